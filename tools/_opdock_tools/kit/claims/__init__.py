"""Holding claims on NumPy functions against the functions that they claim."""
