"""The conformance kit. These types stand for the others, which `opdock check` covers too."""

from opdock.testing import conformance_tests

test_conformance = conformance_tests(
    "sub", "uint8", "bfloat16", "qasymm8", device_dtypes=["uint8", "qasymm8"]
)
