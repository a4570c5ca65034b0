"""What each provider's files say of their bands."""
