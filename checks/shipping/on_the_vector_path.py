"""Run with no compiler: each micro-kernel for this processor is there, loads and is right."""

import shutil
import warnings

import numpy as np

import opdock as od
from opdock.testing import assert_same
from opdock.testing._sampling import draw

warnings.simplefilter("error", RuntimeWarning)
assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
assert [plugin.status for plugin in od.plugins()] == ["loaded"] * 5

levels = od.devices()[0].features
for operator in od.operators():
    function = getattr(od.ops, operator.name)
    for dtype in operator.dtypes:
        assert od.which(operator.name, dtype).backend == "native"
        usable = od.kernels(operator.name, dtype, "cpu")
        suited = [kernel for kernel in od.kernels(operator.name, dtype) if kernel.isa in levels]
        assert set(suited) <= set(usable)

        sample = next(operator.sample_calls(dtype, (5, 67)))
        inputs = draw(sample, dtype, np.random.default_rng(0))
        expected = function(*inputs, **sample.attributes, kernel=usable[-1])
        for kernel in suited:
            if od.validate(operator.name, *inputs, **sample.attributes, kernel=kernel):
                assert_same(function(*inputs, **sample.attributes, kernel=kernel), expected)

print(od.__file__)
