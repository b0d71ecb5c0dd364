"""Cameras and their calibration, pictures, masks and obstacles."""
