"""Find samples that the sensor got wrong."""
