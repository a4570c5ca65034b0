"""Defaults that both settings and kernels state. Settings may not wait for NumPy to load."""

GATE = 1.3
THRESHOLD = 7.0
LONE_THRESHOLD = 16.0
