"""The conformance kit, which `opdock.testing` exports."""
