"""Charts, maps and pictures."""
