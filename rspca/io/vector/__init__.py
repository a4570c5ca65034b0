"""Polygons, points and tables."""
