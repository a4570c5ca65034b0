"""Mixed noise: a model fitted on a sample, and applied to blocks."""
