"""Gather the facts of a run for its report."""
