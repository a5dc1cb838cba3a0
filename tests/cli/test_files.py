"""The files that `opdock run` reads and writes."""

import io
import os
import pickle
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

Image = pytest.importorskip("PIL.Image")
tifffile = pytest.importorskip("tifffile")

pytestmark = pytest.mark.usefixtures("same")


def noise(dtype, *shape):
    values = np.random.default_rng(0).integers(0, 2**32, shape)
    return values % 2 == 0 if dtype == "bool" else values.astype(dtype)


def assert_reads(cli, name, expected):
    outcome = cli("run", "same", name, "-o", "read.npy")
    assert outcome.code == 0, outcome.err
    np.testing.assert_array_equal(np.load("read.npy"), expected, strict=True)
    return outcome


def write_png(name, width, height, bits, colour, rows, interlaced=0):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = struct.pack(">IIBBxxB", width, height, bits, colour, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_in_any_layout_under_any_name(cli, version):
    values = noise("int32", 3, 5)
    for array in (values.T, values.astype(">i4"), values[:0], np.array(values[0, 0])):
        with open("data.png", "wb") as file:
            np.lib.format.write_array(file, array, version)
        assert_reads(cli, "data.png", array.astype("int32"))


def test_a_pipe(cli):
    reader, writer = os.pipe()
    data = io.BytesIO()
    np.save(data, np.int8([1, 2]))
    os.write(writer, data.getvalue())
    os.close(writer)
    assert_reads(cli, f"/dev/fd/{reader}", np.int8([1, 2]))
    os.close(reader)


def test_pickles_are_never_loaded(cli):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    np.save("objects.npy", np.array([Trap()]))
    Path("pickle.npy").write_bytes(pickle.dumps(Trap()))
    for name in ("objects.npy", "pickle.npy"):
        cli("run", "same", name).refuses(name, "pickle")
    assert not os.path.exists("sprung")


def test_other_files_are_refused_by_name(cli):
    np.savez("archive.npz", [1])
    np.save("complex.npy", [1j])
    Path("text.png").write_text("not an image")
    Path("empty.npy").touch()
    causes = {"archive.npz": "zip", "complex.npy": "complex128", "text.png": "not a .npy, PNG"}
    for name, cause in (causes | {"empty.npy": "is empty", ".": "directory"}).items():
        cli("run", "same", name).refuses(f"cannot read {name}", cause)


LOSSLESS = [("bool", ()), ("uint8", ()), ("uint16", ()), *(("uint8", (n,)) for n in (2, 3, 4))]


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [
        *((suffix, *case) for suffix in ("png", "TIF") for case in LOSSLESS),
        ("tiff", "int32", ()),
        ("tiff", "float32", ()),
        ("tiff", "uint16", (9,)),
        ("tiff", "uint8", (9, 3)),
    ],
)
def test_images_round_trip(cli, suffix, dtype, channels):
    array = noise(dtype, 5, 7, *channels)
    np.save("in.npy", array)
    assert cli("run", "same", "in.npy", "-o", f"out.{suffix}").code == 0
    other_reader = Image.open if suffix == "png" else tifffile.imread
    assert np.array_equal(other_reader(f"out.{suffix}"), array)
    os.rename(f"out.{suffix}", "misnamed.npy")
    assert_reads(cli, "misnamed.npy", array)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int16", "uint32", "int32", "float32"])
def test_grey_tiffs_are_read_exactly_or_refused(cli, dtype, options, order):
    array = noise(dtype, 20, 37)
    tifffile.imwrite("in.tif", array, byteorder=order, **options)
    swapped = "compression" in options and dtype not in ("int8", "uint16")
    if order == ">" and (swapped or dtype == "uint32"):
        cli("run", "same", "in.tif").refuses("in.tif", ".npy")
    else:
        assert_reads(cli, "in.tif", array)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_white_is_always_the_largest_value(cli, dtype):
    array = noise(dtype, 5, 7)
    tifffile.imwrite("in.tif", array, photometric="miniswhite")
    assert_reads(cli, "in.tif", ~array)


def test_a_tiff_with_separate_planes(cli):
    planes = noise("uint8", 3, 5, 7)
    tifffile.imwrite("in.tif", planes, photometric="rgb", planarconfig="separate")
    assert_reads(cli, "in.tif", planes.transpose(1, 2, 0))


def test_16_bit_colour_is_never_cut(cli):
    for colour, channels in [(2, 3), (4, 2), (6, 4)]:
        write_png("in.png", 2, 1, 16, colour, [bytes(4 * channels)])
        cli("run", "same", "in.png").refuses("in.png", "16 bits")
    for shape, planes in [((5, 7, 3), "contig"), ((3, 5, 7), "separate")]:
        tifffile.imwrite("in.tif", noise("uint16", *shape), photometric="rgb", planarconfig=planes)
        cli("run", "same", "in.tif").refuses("in.tif", "16 bits")


def test_palette_images_give_their_colours(cli):
    image = Image.fromarray(np.uint8([[1, 0]]))
    image.putpalette([10, 20, 30, 40, 50, 60])
    for name in ("in.png", "in.tif"):
        image.save(name)
        assert_reads(cli, name, np.uint8([[[40, 50, 60], [10, 20, 30]]]))
    image.save("in.png", transparency=0)
    assert_reads(cli, "in.png", np.uint8([[[40, 50, 60, 255], [10, 20, 30, 0]]]))


def test_an_interlaced_png(cli):
    write_png("in.png", 2, 2, 8, 0, [b"\1", b"\2", b"\3\4"], interlaced=1)
    assert_reads(cli, "in.png", np.uint8([[1, 2], [3, 4]]))


def test_cmyk_becomes_rgb_with_a_warning(cli):
    Image.new("CMYK", (1, 1), (0, 255, 255, 0)).save("in.tif")
    outcome = assert_reads(cli, "in.tif", np.uint8([[[255, 0, 0]]]))
    assert outcome.err.startswith("opdock: warning: a CMYK image")


@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.tif"])
def test_images_are_turned_upright(cli, name):
    blocks = np.uint8([[0, 40, 80], [120, 160, 200]]).repeat(8, 0).repeat(8, 1)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(blocks).save(name, exif=exif, **({"quality": 100} if "jpg" in name else {}))
    assert_reads(cli, name, np.rot90(blocks, -1))


def test_thumbnails_are_skipped_and_unlike_pages_refused(cli):
    page = noise("uint8", 8, 8)
    for name, subfiletype in [("thumbnail.tif", 1), ("unlike.tif", 0)]:
        with tifffile.TiffWriter(name) as writer:
            writer.write(page)
            writer.write(page[::2, ::2], subfiletype=subfiletype)
    assert_reads(cli, "thumbnail.tif", page)
    cli("run", "same", "unlike.tif").refuses("unlike.tif", "pages differ")


def test_the_frames_of_a_png_are_pages(cli):
    frames = noise("uint8", 2, 5, 7, 3)
    first, second = map(Image.fromarray, frames)
    first.save("in.png", save_all=True, append_images=[second])
    assert_reads(cli, "in.png", frames)


@pytest.mark.parametrize("name", ["in.npy", "in.png", "in.jpg", "in.tif", "zip.tif", "pages.tif"])
def test_truncated_files_are_refused_by_name(cli, name):
    array = noise("uint8", 40, 50)
    if name == "in.npy":
        np.save(name, array)
    elif name == "pages.tif":
        tifffile.imwrite(name, np.stack([array] * 2))
    else:
        Image.fromarray(array).save(name, **({"compression": "tiff_lzw"} if "zip" in name else {}))
    whole = Path(name).read_bytes()
    for length in (2, 7, 20, 100, len(whole) // 2, len(whole) * 3 // 4, len(whole) - 100):
        Path(name).write_bytes(whole[:length])
        cli("run", "same", name).refuses(name, "truncated")


@pytest.mark.parametrize("shape", [(10**6, 10**6), (2**70,), (-1,), (0, 2**70), (1,) * 40])
def test_absurd_npy_headers(cli, shape):
    with open("in.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(64))
    cli("run", "same", "in.npy").refuses("cannot read in.npy")


@pytest.mark.parametrize("extent", [9000, 60000])
def test_absurd_image_headers(cli, extent):
    write_png("in.png", extent, extent, 8, 0, [bytes(extent)])
    Image.new("L", (8, 8)).save("in.jpg")
    before, marker, after = Path("in.jpg").read_bytes().partition(b"\xff\xc0\0\x0b\x08")
    Path("in.jpg").write_bytes(before + marker + struct.pack(">HH", extent, extent) + after[4:])
    tifffile.imwrite("in.tif", noise("uint8", 8, 8))
    with tifffile.TiffFile("in.tif", mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(extent)
    for name in ("in.png", "in.jpg", "in.tif"):
        cli("run", "same", name).refuses(name, "header claims")


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("out.png", "float32", (5, 7)),
        ("out.png", "int16", (5, 7)),
        ("out.png", "uint16", (5, 7, 3)),
        ("out.png", "uint8", (5,)),
        ("out.png", "uint8", (5, 7, 9)),
        ("out.png", "uint8", (0, 7)),
        ("out.tif", "float64", (5, 7)),
        ("out.jpg", "uint16", (5, 7)),
        ("out.jpg", "uint8", (5, 7, 4)),
        ("out.jpg", "uint8", (1, 70000)),
    ],
)
def test_a_format_that_would_lose_values_is_refused(cli, name, dtype, shape):
    np.save("in.npy", np.zeros(shape, dtype))
    Path(name).write_bytes(b"precious")
    cli("run", "same", "in.npy", "-o", name).refuses(name, dtype, "Use .npy")
    assert Path(name).read_bytes() == b"precious"


def test_jpeg_is_written_with_a_warning(cli):
    np.save("in.npy", np.full((8, 8, 3), 128, np.uint8))
    assert "warning: JPEG changes values" in cli("run", "same", "in.npy", "-o", "out.jpg").err
    assert_reads(cli, "out.jpg", np.load("in.npy"))


def test_without_pillow(cli, monkeypatch):
    Image.new("L", (2, 2)).save("in.png")
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    cli("run", "same", "in.png").refuses("in.png", "pip install pillow")
    cli("run", "same", "1", "-o", "out.png").refuses("out.png", "pip install pillow")
