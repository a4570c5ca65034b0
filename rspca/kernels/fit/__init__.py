"""Statistics of bands, and the linear models that follow from them."""
