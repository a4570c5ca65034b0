"""Ways to call rspca. Each only translates to a pipeline and presents the result."""
