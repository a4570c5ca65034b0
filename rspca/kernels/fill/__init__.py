"""Estimate the samples in holes."""
