"""Compiled passes: a hot chain becomes one loop, from its steps' own sources. See tiers.py."""
