"""OpenCL. `discovery`, `session` and `program` import PyOpenCL, so they load only when needed."""
