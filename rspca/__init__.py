"""Principal components and colour composites of multiband rasters."""
