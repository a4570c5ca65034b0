"""Files to sources and back."""
