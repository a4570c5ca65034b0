"""How settings are declared, and those that belong to a whole run."""
