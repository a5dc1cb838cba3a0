import pytest

import opdock as od


@pytest.fixture(params=["native", "numpy", "opencl"])
def backend(request):
    """The options that send a call of `op` to each back end."""
    if request.param == "numpy":
        return lambda op: {"kernel": od.kernels(op)[-1]}
    device = "cpu" if request.param == "native" else request.getfixturevalue("opencl")
    return lambda op: {"device": device}
