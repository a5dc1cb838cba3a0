"""The conformance kit. These types stand for the others, which `opdock check` covers too."""

from opdock.testing import conformance_tests

test_conformance = conformance_tests(
    "scatter", "uint8", "int32", "float16", "float64", device_dtypes=["int32", "float16"]
)
