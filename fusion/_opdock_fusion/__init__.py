"""od.fuse: trace a NumPy function, and run it in few passes. It knows no operator."""

import opdock  # noqa: F401  (first, since the facade imports this package in turn)
