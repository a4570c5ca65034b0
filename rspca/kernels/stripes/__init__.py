"""Stripes and dead detectors: a survey of each detector, the fit, and the correction."""
