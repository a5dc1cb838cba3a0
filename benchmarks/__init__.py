"""opdock against NumPy, OpenCV and PyTorch. Run `python -m benchmarks --help`."""
