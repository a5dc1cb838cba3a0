"""Kernels with a known fault each. A tool that stays silent about one is not watching."""
