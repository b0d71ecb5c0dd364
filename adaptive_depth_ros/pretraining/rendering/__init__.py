"""Procedural streets and rooms with exact depth and sky, seen from any mount."""
