"""C micro-kernels: ISA levels, compiling, caching and loading."""
