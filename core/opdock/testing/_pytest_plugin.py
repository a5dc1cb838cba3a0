"""The fixtures of the kit."""
