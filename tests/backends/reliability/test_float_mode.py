"""The caller's floating-point mode changes no result, and is left as it was."""

import ctypes
import platform
import struct

import numpy as np
import pytest

import opdock as od

# Where glibc's fenv_t has the control register, which bits of it are modes, and the modes to try:
# flush to zero with each directed rounding.
REGISTERS = {
    "x86_64": (28, 0xFFC0, [0x9FC0 | 0x2000, 0x9FC0 | 0x4000, 0x9FC0 | 0x6000]),
    "aarch64": (0, 0xFFFFFFFF, [0x1080000 | 0x400000, 0x1080000 | 0x800000, 0x1080000 | 0xC00000]),
}


def swap_mode(mode=None):
    place, mask, _ = REGISTERS[platform.machine()]
    libm, state = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(64)
    libm.fegetenv(state)
    (former,) = struct.unpack_from("I", state, place)
    if mode is not None:
        struct.pack_into("I", state, place, mode)
        libm.fesetenv(state)
    return former & mask


def cases():
    """(operator, type, inputs, options, the result by NumPy in the default mode)"""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 100_003)).astype(np.float32)
    a[::3], b[::3] = a[::3] * np.float32(1e-40), b[::3] * np.float32(1e-40)
    for length in (1, 67, a.size):
        yield "floor", "float32", [-abs(a[:length])], {}, np.floor(-abs(a[:length]))
    yield "sub", "float32", [a, b], {}, a - b
    yield "sub", "float32", [a, 0.1], {}, a - np.float32(0.1)
    yield "sub", "float32", [a, 1e-40], {}, a - np.float32(1e-40)
    yield "minmax", "float32", [a[::3]], {}, np.array([a[::3].min(), a[::3].max()])
    halves = (a * 1e-3).astype(np.float16), (b * 1e-4).astype(np.float16)
    yield "sub", "float16", halves, {}, halves[0] - halves[1]

    p, q = rng.integers(0, 256, (2, 100_003), dtype=np.uint8)
    scales = np.float32([0.1, 0.3]) / np.float32(0.2)
    exact = np.clip(np.rint(p * scales[0] - q * scales[1]) + 128, 0, 255).astype(np.uint8)
    tensors = od.Tensor(p, od.Quant(0.1)), od.Tensor(q, od.Quant(0.3))
    yield "sub", "qasymm8", tensors, {"out_quant": od.Quant(0.2, 128)}, exact

    indices, sums = np.arange(a.size) % 300, b[:300].copy()
    np.add.at(sums, indices, a)
    yield "scatter", "float32", [b[:300], indices, a], {"reduce": "add"}, sums


def in_other_modes(device):
    prepared, tiny = list(cases()), np.float32([1e-40])
    for mode in REGISTERS[platform.machine()][2]:  # the first is set before any thread starts
        swap_mode(mode)
        mode = swap_mode()
        assert (tiny + tiny).tobytes() == bytes(4)
        for op, dtype, inputs, options, expected in prepared:
            for kernel in od.kernels(op, dtype, device):
                forced = {**options, "device": device, "kernel": kernel}
                if kernel.exact and od.validate(op, *inputs, **forced):
                    for _ in ("planned", "remembered"):
                        result = getattr(od.ops, op)(*inputs, **forced)
                        assert np.asarray(result).tobytes() == expected.tobytes(), (kernel, dtype)
                        assert swap_mode() == mode
        with pytest.raises(IndexError):
            od.ops.scatter(tiny, [5], tiny, device=device)
        assert swap_mode() == mode


@pytest.mark.skipif(platform.machine() not in REGISTERS, reason="its control register is unknown")
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cpu", "opencl"])
def test_flush_to_zero_and_directed_rounding(apart, kind, request):
    device = kind if kind == "cpu" else request.getfixturevalue("opencl")
    apart(in_other_modes, device, OPDOCK_NUM_THREADS=3).wait()


def with_fast_math(sources):
    import sys

    sys.path.insert(0, sources)
    import offset

    before = swap_mode()
    assert offset.report()["built"]
    assert swap_mode() == before


@pytest.mark.skipif(platform.machine() not in REGISTERS, reason="its control register is unknown")
def test_fast_math_in_cc_is_overruled(apart, sources, cache):
    (sources / "offset.h").write_text("#ifndef __FAST_MATH__\n#define OFFSET 1\n#endif\n")
    apart(with_fast_math, sources, CC="cc -ffast-math", OPDOCK_CACHE_DIR=cache).wait()
