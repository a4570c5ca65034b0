"""Single rasters and arrays, read and written with their metadata."""
