"""Pixels on demand: sources that stack, align, mask, correct and transform one another."""
