"""Run with no compiler: each micro-kernel for this processor is there, loads and is right.

The arguments are the plugins that must be there.
"""

import shutil
import sys
import warnings

import numpy as np

import opdock as od
from _opdock_tools.kit.sampling import draw
from opdock.testing import assert_same

warnings.simplefilter("error", RuntimeWarning)
assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
assert {each.name: each.status for each in od.plugins()} == dict.fromkeys(sys.argv[1:], "loaded")

levels = od.devices()[0].features
for operator in od.operators():
    function = getattr(od.ops, operator.name)
    for dtype in operator.dtypes:
        assert od.which(operator.name, dtype).backend != "numpy"
        usable = od.kernels(operator.name, dtype, "cpu")
        suited = [kernel for kernel in od.kernels(operator.name, dtype) if kernel.isa in levels]
        assert set(suited) <= set(usable)

        sample = next(operator.sample_calls(dtype, (5, 67)))
        inputs = draw(sample, dtype, np.random.default_rng(0))
        # A reference that is only within a tolerance does not fix the bits.
        judge = usable[-2 if operator.tolerance else -1]
        expected = function(*inputs, **sample.attributes, kernel=judge)
        for kernel in usable[:-1]:
            if od.validate(operator.name, *inputs, **sample.attributes, kernel=kernel):
                assert_same(function(*inputs, **sample.attributes, kernel=kernel), expected)

print(od.__file__)
