"""Which plugins are loaded, and which of their kernels serves a call."""
