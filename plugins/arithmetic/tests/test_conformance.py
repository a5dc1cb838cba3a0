"""The conformance kit. This type stands for the others, which `opdock check` covers too."""

from opdock.testing import conformance_tests

test_conformance = conformance_tests("arithmetic", "float32", device_dtypes=[])
