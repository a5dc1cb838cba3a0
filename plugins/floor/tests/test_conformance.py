"""The conformance kit."""

from opdock.testing import conformance_tests

test_conformance = conformance_tests("floor")
