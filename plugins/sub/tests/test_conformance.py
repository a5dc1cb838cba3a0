"""The conformance kit. These types stand for the others, which `opdock check` covers too."""

from opdock.testing import conformance_tests

test_conformance = conformance_tests(
    "sub",
    "uint8",
    "int16",
    "uint32",
    "int64",
    "float16",
    "float32",
    "float64",
    "qasymm8",
    "qsymm16",
)
