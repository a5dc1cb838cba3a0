"""An OD_KERNEL reads an operand that is a 16-bit float, whatever the call's type."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Operand, Operator, native_kernels, opencl_kernel
from opdock.testing import assert_same, input_grid

pytestmark = pytest.mark.slow


def launch(launcher, x, by, out):
    launcher.launch("scale", launcher.groups_for(x.size), x, by, out, x.size)


@pytest.mark.parametrize(
    ("dtype", "widen"), [("float16", "od_from_half"), ("bfloat16", "od_from_bfloat")]
)
def test_every_value_is_read(plug_in, device, dtype, widen):
    op = Operator(
        "scale",
        inputs=["x", Operand("by", dtype=dtype)],
        dtypes="float32",
        reference=lambda x, by: x * by.astype(np.float32),
        infer=lambda call: call["x"],
    )
    source, defines = "faulty/side.c", {"WIDEN": widen}
    (in_c,) = native_kernels(op, source, defines=defines, isas="baseline")
    plug_in(operators=[op], kernels=[in_c, opencl_kernel(op, source, defines=defines, run=launch)])
    (by,) = input_grid(dtype)
    x = np.full(by.shape, 2.0**30, np.float32)
    kernel = "trial.baseline" if device == "cpu" else "trial.opencl"
    with np.errstate(all="ignore"):
        assert_same(od.ops.scale(x, by, device=device, kernel=kernel), op.reference(x, by))
