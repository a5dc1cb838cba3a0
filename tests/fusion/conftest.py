import pytest

import opdock as od


@pytest.fixture
def opencl():
    if len(od.devices()) == 1:
        pytest.skip("no OpenCL device")
    return "opencl"


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return request.param if request.param == "cpu" else request.getfixturevalue("opencl")
