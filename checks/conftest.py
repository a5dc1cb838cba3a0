import os

import pytest

import opdock as od


@pytest.fixture(params=od.devices(), ids=str)
def device(request):
    if os.environ.get("CI") and len(od.devices()) == 1:
        pytest.fail("this machine has no OpenCL device")
    return request.param
