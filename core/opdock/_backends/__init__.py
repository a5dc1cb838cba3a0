"""The back ends, which build and run kernels: native, OpenCL and NumPy."""
