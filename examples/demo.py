"""Clean up a photograph of the sky and find its brightest pixels, on the CPU and on OpenCL.

python examples/demo.py [IMAGE] [-o PICTURE]
"""

import argparse
import io
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

import opdock as od
from opdock.plugin import Array

CREDIT = "Hubble eXtreme Deep Field. Credit: NASA, public domain"

BINS, BIN_WIDTH = 23, 32  # enough for the sum of three posterized channels, 720 at most
TOP_BITS = 0b1111_0000
MAX_MARKS = 500
GREEN = (70, 255, 150)
RING = np.argwhere(abs(np.hypot(*np.ogrid[-20:21, -20:21]) - 18) < 1) - 20  # (row, column) offsets


class Result(NamedTuple):
    picture: Array
    brightest: Array
    histogram: Array


def prepare(image: Array) -> tuple[Array, Array]:
    """The colour of the sky, and a mask that keeps an oval field of view."""
    sky = np.percentile(image, 25, axis=(0, 1)).astype(np.uint8)
    down, across = ((np.arange(extent) + 0.5) / extent * 2 - 1 for extent in image.shape[:2])
    inside = np.hypot(down[:, None], across) < 1
    return sky, inside[..., None] * np.full(3, 0xFF, np.uint8)


def develop(image: Array, sky: Array, mask: Array) -> tuple[Array, Array, Array]:
    """Plain NumPy: remove the sky, mask, posterize, and give each pixel a brightness and a bin."""
    poster = (np.maximum(image, sky) - sky) & mask & TOP_BITS
    brightness = poster[..., 0].astype(np.float32) + poster[..., 1] + poster[..., 2]
    return poster, brightness, np.floor(brightness / BIN_WIDTH).astype(np.uint8)


fused_develop = od.fuse(develop)


@od.fuse
def annotate(poster: Array, brightest: Array, bins: Array) -> tuple[Array, Array]:
    """Ring the brightest pixels, but for what lies beyond the edge, and count each bin."""
    rings = brightest[:, None] + RING
    od.ops.scatter(poster, rings, GREEN, out_of_range="skip", out=poster)
    return poster, od.ops.scatter(None, (bins,), 1, reduce="add", shape=(BINS,))


def job(image: Array, sky: Array, mask: Array, device: str = "cpu") -> Result:
    """The whole job, for an RGB image of uint8. The pixels go to the device and come back once."""
    poster, brightness, bins = fused_develop(*(od.Tensor(x).to(device) for x in (image, sky, mask)))
    brightest = od.ops.minmax_location(brightness, limit=(0, MAX_MARKS)).max_locations
    picture, histogram = annotate(poster, brightest, bins)
    return Result(picture.numpy(), brightest, histogram.numpy())


def job_in_numpy(image: Array, sky: Array, mask: Array) -> Result:
    """The same job without opdock, to check against."""
    poster, brightness, bins = develop(image, sky, mask)
    brightest = np.argwhere(brightness == brightness.max())[:MAX_MARKS]
    rings = (brightest[:, None] + RING).reshape(-1, 2)
    rows, columns = rings[((rings >= 0) & (rings < brightness.shape)).all(axis=1)].T
    poster[rows, columns] = GREEN
    return Result(poster, brightest, np.bincount(bins.ravel(), minlength=BINS))


# The rest reports on the job, and draws the picture.


class Step(NamedTuple):
    op: str
    dtype: str
    kernel: od.Kernel
    reason: str


def best_time(function: Any, *inputs: Any) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        function(*inputs)
        times.append(time.perf_counter() - started)
    return min(times) * 1000


def passes_of(image: Array, sky: Array, mask: Array, device: str) -> list[list[Step]]:
    """The steps of each of the job's passes over memory. Plans know them without any data."""
    first = fused_develop.configure(image, sky, mask, device=device)
    poster, brightness, bins = first.out
    search = od.configure("minmax_location", brightness, limit=(0, MAX_MARKS), device=device)
    reason = next(each.reason for each in search.explain().verdicts if each.chosen)
    last = annotate.configure(poster, od.TensorInfo((MAX_MARKS, 2), "int64"), bins, device=device)
    before, after = (
        [[Step(x.op, x.dtype, x.kernel, x.reason) for x in each.steps] for each in passes]
        for passes in (first.explain().passes, last.explain().passes)
    )
    return [*before, [Step(search.kernel.op, brightness.dtype, search.kernel, reason)], *after]


def print_passes(passes: dict[str, list[list[Step]]]) -> None:
    rows = [["pass", "operator", "type", *passes]]
    reasons: dict[str, dict[str, None]] = {}
    for number, on_each_device in enumerate(zip(*passes.values(), strict=True), 1):
        for place, steps in enumerate(zip(*on_each_device, strict=True)):
            kernels = [step.kernel.name for step in steps]
            rows.append(["" if place else str(number), steps[0].op, steps[0].dtype, *kernels])
            for step in steps:
                reasons.setdefault(step.reason, {})[step.kernel.name] = None
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("   ".join(map(str.ljust, row, widths)).rstrip())

    print("\nWhy these kernels:")
    for reason, names in reasons.items():
        print(f"  {', '.join(names)}:\n      {reason}")


def load(path: Path | None) -> Array:
    """Any image as 8-bit RGB: upright, with what is transparent as black."""
    if path is None:
        from skimage.data import hubble_deep_field

        return np.asarray(hubble_deep_field())  # type: ignore[no-untyped-call]
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        sys.exit(f"demo: cannot read {str(path)!r}: {getattr(error, 'strerror', None) or error}")
    if image.mode[0] in "IF":  # deep grey, which Pillow would clip at 255
        grey = np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0)
        image = Image.fromarray(np.rint((grey - grey.min()) / (np.ptp(grey) or 1) * 255))
    black = Image.new("RGBA", image.size, "black")
    return np.asarray(Image.alpha_composite(black, image.convert("RGBA")).convert("RGB"))


def draw(image: Array, result: Result, caption: str) -> Image.Image:
    """Before and after, above the histogram."""
    width, margin, chart, ink, faint = 760, 32, 130, "#e8ecf4", "#8a93a6"
    rows, columns = image.shape[:2]
    scale = width / max(rows, columns)
    size = max(round(columns * scale), 1), max(round(rows * scale), 1)
    top, base = 2 * margin, 4 * margin + size[1] + chart
    canvas = Image.new("RGB", (2 * width + 3 * margin, base + 2 * margin), "#12151d")
    pen, large, small = ImageDraw.Draw(canvas), *map(ImageFont.load_default, (20, 14))

    after = "After: sky removed, masked, posterized, brightest pixels ringed"
    smoothing = Image.Resampling.LANCZOS if scale < 1 else Image.Resampling.NEAREST
    for left, title, pixels in [(margin, "Before", image), (width + top, after, result.picture)]:
        pen.text((left, top - 12), title, ink, large, anchor="ls")
        panel = Image.fromarray(pixels).resize(size, smoothing)
        canvas.paste(panel, (left + (width - size[0]) // 2, top))

    title = "Pixels by brightness, afterwards (logarithmic)"
    pen.text((margin, base - chart - 14), title, ink, large, anchor="ls")
    step = (canvas.width - 2 * margin) / len(result.histogram)
    heights = np.log1p(result.histogram) / np.log1p(result.histogram.max()) * chart
    for place, height in enumerate(heights):
        start, glow = margin + place * step, place / len(heights)
        colour = round(60 + 195 * glow), round(110 + 115 * glow), round(230 - 70 * glow)
        pen.rectangle((start, base - height, start + step - 4, base), colour)
    pen.text((margin, base + 22), "dark", faint, small, anchor="ls")
    pen.text((canvas.width - margin, base + 22), "bright", faint, small, anchor="rs")
    pen.text((canvas.width // 2, base + 44), caption, faint, small, anchor="ms")
    return canvas


def save(picture: Image.Image, path: Path) -> None:
    encoded = io.BytesIO()  # first, so that a format that fails leaves an old file alone
    picture.save(encoded, Image.registered_extensions()[path.suffix.lower()])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.getvalue())


def run(source: Path | None, output: Path) -> bool:
    """Whether every device gave NumPy's result."""
    image, caption = load(source), ascii(source.name)[1:-1] if source else CREDIT
    print(f"{caption} ({image.shape[1]} x {image.shape[0]})")
    inputs = image, *prepare(image)
    results, passes = {}, {}
    for device in ("cpu", "opencl"):
        try:
            results[device] = job(*inputs, device)
        except od.DeviceError as error:
            if device == "cpu":
                raise
            print(f"Skipping OpenCL: {error}")
        else:
            passes[device] = passes_of(*inputs, device)
            found = od.Tensor.empty((), "bool", device).device
            print(f"{device}: {found.model}, a {found.kind.upper()}")
    print_passes(passes)

    print("\nThe whole job, with any copies to and from the device:")
    print(f"  {'NumPy':6} {best_time(job_in_numpy, *inputs):8.2f} ms")
    expected, agreements = job_in_numpy(*inputs), []
    for device, result in results.items():
        agreements.append(all(map(np.array_equal, result, expected)))
        verdict = "the same bits as NumPy" if agreements[-1] else "DIFFERS FROM NUMPY"
        print(f"  {device:6} {best_time(job, *inputs, device):8.2f} ms   {verdict}")

    save(draw(image, results["cpu"], caption), output)
    print(f"\nRinged {len(results['cpu'].brightest)} of the brightest pixels, and saved {output}")
    return all(agreements)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", type=Path, help=f"default: the {CREDIT}")
    parser.add_argument(
        "-o", "--output", type=Path, default="build/demo.png", help="default: %(default)s"
    )
    options = parser.parse_args(arguments)
    if Image.registered_extensions().get(options.output.suffix.lower()) not in Image.SAVE:
        parser.error(f"{str(options.output)!r} needs an image's suffix, such as .png")
    if options.image and options.image.resolve() == options.output.resolve():
        parser.error("the picture would overwrite the image; give -o another name")
    try:
        agreed = run(options.image, options.output)
    except ModuleNotFoundError as error:
        sys.exit(f"demo: {error}. Give an image of your own, or pip install scikit-image.")
    except (od.Error, OSError) as error:
        sys.exit(f"demo: {error}")
    if not agreed:
        sys.exit("demo: a result differs from NumPy's. `opdock check` finds the kernel at fault.")


if __name__ == "__main__":
    main()
