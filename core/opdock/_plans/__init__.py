"""From arguments to a plan, and from a plan to a result."""
