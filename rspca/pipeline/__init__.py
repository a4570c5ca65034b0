"""Checked settings in, a finished run out."""
