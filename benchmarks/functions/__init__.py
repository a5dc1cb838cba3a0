"""Functions that every library gets unchanged. `whole` has them, and `decorated` the decorators."""
