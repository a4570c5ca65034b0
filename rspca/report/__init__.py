"""Figures and the HTML page that describe a run."""
