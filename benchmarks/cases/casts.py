"""cast, to and from float32."""

from collections.abc import Iterator

from .case import NUMPY, OPENCV, PYTORCH, Case, Idiom, Scale
from .formula import Formula, Input, cases_of

_TAGS = ("cast",)
_OPENCV_TYPES = {"uint8": "8U", "uint16": "16U", "int32": "32S", "float16": "16F", "float32": "32F"}
# Floats that the integer can hold, since beyond those each library goes its own way.
_RANGES = {"uint8": (0, 255), "uint16": (0, 65535), "int32": (-1e9, 1e9)}


def _plain(source: str, target: str, on_device: bool) -> Formula:
    peers = [
        Idiom(NUMPY, "np.copyto(out, a, 'unsafe'); out"),
        Idiom(PYTORCH, "out.copy_(a)"),
    ]
    # OpenCV's convertTo has no Python binding; these reach the same loops.
    if source in _OPENCV_TYPES and target in _OPENCV_TYPES:
        depth = f"cv2.CV_{_OPENCV_TYPES[target]}"
        peers.append(Idiom(OPENCV, f"cv2.add(a, 0.0, dst=out, dtype={depth})"))
    if target == "uint8":
        peers.append(Idiom(OPENCV, "cv2.convertScaleAbs(a, dst=out)"))
    if source == "uint8":
        peers.append(
            Idiom(OPENCV, "cv2.LUT(a, table, dst=out)", "table = np.arange(256, dtype='f')")
        )
    return Formula(
        f"cast {source} to {target}",
        f"od.ops.cast(a, dtype='{target}', out=out)",
        {"a": Input(source, _RANGES.get(target))},
        target,
        peers,
        _TAGS,
        peers_without_out=[
            Idiom(NUMPY, "a.astype(dtype)", "dtype = out.dtype"),
            Idiom(PYTORCH, f"a.to(torch.{target})"),
        ],
        # OpenCV rounds where the others truncate.
        tolerance=1 if target in _RANGES and not on_device else 0,
    )


_QUANT = "quant = od.Quant(0.0235, 131)"
_SCALE = "scale = float(np.float32(0.0235))"
_TABLE = f"{_SCALE}; table = (np.arange(256, dtype='f') - 131) * scale"
_ROUNDED = "t = a / scale; np.rint(t, out=t); t.clip(-131, 124, out=t)"
_HALF_UP = "t = torch.add(half_up, a, alpha=1 / scale).clamp_(0, 255)"
_HALF_UP_SETUP = f"{_SCALE}; half_up = torch.tensor(131.5, device=a.device)"

_QUANTIZE = Formula(
    "cast float32 to qasymm8",
    "od.ops.cast(a, dtype='qasymm8', out_quant=quant, out=out)",
    {"a": Input("float32", (-3, 3))},
    "uint8",
    [
        Idiom(NUMPY, f"{_ROUNDED}; np.add(t, 131, out=out, casting='unsafe')", _SCALE),
        Idiom(OPENCV, "cv2.convertScaleAbs(a, dst=out, alpha=1 / scale, beta=131)", _SCALE),
        Idiom(PYTORCH, f"{_HALF_UP}; out.copy_(t)", _HALF_UP_SETUP),
        Idiom(PYTORCH, "torch.quantize_per_tensor(a, 0.0235, 131, torch.quint8)"),
    ],
    _TAGS,
    peers_without_out=[
        Idiom(NUMPY, f"{_ROUNDED}; t += 131; t.astype('B')", _SCALE),
        Idiom(PYTORCH, f"{_HALF_UP}; t.byte()", _HALF_UP_SETUP),
    ],
    own_setup=f"{_QUANT}; out = od.Tensor(out, quant)",
    tolerance=1,
)
_DEQUANTIZE = Formula(
    "cast qasymm8 to float32",
    "od.ops.cast(a, dtype='float32', out=out)",
    {"a": Input("uint8")},
    "float32",
    [
        Idiom(NUMPY, "t = np.subtract(a, 131, dtype='f', out=out); t *= scale; t", _SCALE),
        Idiom(OPENCV, "cv2.LUT(a, table, dst=out)", _TABLE),
        Idiom(PYTORCH, "out.copy_(a).sub_(131).mul_(0.0235)"),
        Idiom(
            PYTORCH, "q.dequantize()", "q = torch._make_per_tensor_quantized_tensor(a, 0.0235, 131)"
        ),
    ],
    _TAGS,
    own_setup=f"{_QUANT}; a = od.Tensor(a, quant)",
    tolerance=2**-22,
)


def cases(scale: Scale) -> Iterator[Case]:
    for dtype in ("uint8", "uint16", "int32", "float16", "bfloat16"):
        yield from cases_of(_plain(dtype, "float32", scale.on_device), scale)
        yield from cases_of(_plain("float32", dtype, scale.on_device), scale)
    yield from cases_of(_DEQUANTIZE, scale)
    yield from cases_of(_QUANTIZE, scale)
