"""od.fuse: trace a NumPy function, and run it in few passes. It knows no operator."""
