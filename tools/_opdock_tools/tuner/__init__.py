"""The tuner: what to try, how to judge it, and keeping the results."""
