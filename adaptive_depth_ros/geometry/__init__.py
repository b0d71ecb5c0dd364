"""Cameras, pictures, masks, transforms and obstacles."""
