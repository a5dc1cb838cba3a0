"""The conformance kit. These types stand for the others, which `opdock check` covers too."""

from opdock.testing import conformance_tests

test_conformance = conformance_tests("minmax", "uint8", "float32", device_dtypes=["float32"])
