"""The back ends, which build and run kernels: native, OpenCL and NumPy.

Each gives the core a `Backend`; see opdock/_values/backend.py.
"""

import opdock  # noqa: F401  (first, since the facade imports this package in turn)
