"""The files that `opdock run` reads and writes."""

import io
import os
import pickle
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

Image = pytest.importorskip("PIL.Image")
imagecodecs = pytest.importorskip("imagecodecs")
tifffile = pytest.importorskip("tifffile")

pytestmark = pytest.mark.usefixtures("same")


def noise(dtype, *shape):
    values = np.random.default_rng(0).integers(0, 2**15 if dtype == "float16" else 2**32, shape)
    return values % 2 == 0 if dtype == "bool" else values.astype(dtype)


def assert_reads(cli, name, expected):
    outcome = cli("run", "same", name, "-o", "read.npy")
    assert outcome.code == 0, outcome.err
    np.testing.assert_array_equal(np.load("read.npy"), expected, strict=True)
    return outcome


def write_png(name, width, height, bits, colour, rows, interlaced=0, **more):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = struct.pack(">IIBBxxB", width, height, bits, colour, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = {"IHDR": header, **more, "IDAT": pixels, "IEND": b""}
    body = b"".join(chunk(kind.encode(), data) for kind, data in chunks.items())
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + body)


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
    np.savez("objects.npz", np.array([Trap()]))
    for name in ("objects.npy", "pickle.npy", "objects.npz"):
        cli("run", "same", name).refuses(name, "pickle")
    assert not os.path.exists("sprung")


def test_other_files_are_refused_by_name(cli):
    zipfile.ZipFile("archive.npz", "w").close()
    np.save("complex.npy", [1j])
    Path("text.png").write_text("not an image")
    Path("empty.npy").touch()
    causes = {"archive.npz": "zip", "complex.npy": "complex128", "text.png": "not a .npy, "}
    for name, cause in (causes | {"empty.npy": "is empty", ".": "directory"}).items():
        cli("run", "same", name).refuses(f"cannot read {name}", cause)


def test_an_npz_that_run_wrote_is_read(cli):
    assert cli("run", "same", "1,2", "-o", "out.npz").code == 0
    assert_reads(cli, "out.npz", np.int64([1, 2]))
    assert cli("run", "minmax_location", "[[9,1],[3,9]]", "-o", "parts.npz").code == 0
    cli("run", "same", "parts.npz").refuses("min, max", "parts.npz:min")
    assert_reads(cli, "parts.npz:min", np.array(1))
    assert_reads(cli, "parts.npz:max_locations", np.int64([[0, 0], [1, 1]]))
    cli("run", "same", "parts.npz:mx").refuses("Did you mean 'max'")


def test_a_colon_in_a_name(cli):
    np.savez_compressed("12:30.npz", one=[1], two=[2])
    np.save("a.npy", [3])
    np.save("a.npy:b.npy", [4])
    assert_reads(cli, "12:30.npz:two", np.array([2]))
    assert_reads(cli, "a.npy:b.npy", np.array([4]))
    cli("run", "same", "a.npy:b").refuses("only an .npz")


def test_a_changed_byte_in_an_npz_is_noticed(cli):
    np.savez("in.npz", np.full(10_000, 7, np.uint8))
    Path("in.npz").write_bytes(Path("in.npz").read_bytes().replace(b"\7\7\7", b"\7\6\7", 1))
    cli("run", "same", "in.npz").refuses("in.npz", "damaged")


@pytest.mark.parametrize("name", ["out.npy", "out.npz"])
def test_bfloat16_is_stored_as_numpy_stores_it(cli, name):
    assert "ml_dtypes.bfloat16" in cli("run", "cast", "1.5,257", "BF16", "-o", name).err
    stored = np.load(name) if name == "out.npy" else dict(np.load(name))["result"]
    assert stored.view(ml_dtypes.bfloat16).tolist() == [1.5, 256]
    outcome = cli("run", "cast", name, "int16")
    assert outcome.out.endswith("[  1, 256]\n")


LOSSLESS = [("bool", ()), ("uint8", ()), ("uint16", ())]
LOSSLESS += [(dtype, (n,)) for dtype in ("uint8", "uint16") for n in (2, 3, 4)]


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [
        *((suffix, *case) for suffix in ("png", "TIF") for case in LOSSLESS),
        *(("tiff", dtype, ()) for dtype in ("int8", "int32", "uint64", "float16", "float64")),
        ("tiff", "float32", (3,)),
        ("tiff", "uint16", (9,)),
        ("tiff", "uint8", (9, 3)),
    ],
)
def test_images_round_trip(cli, suffix, dtype, channels):
    array = noise(dtype, 5, 7, *channels)
    np.save("in.npy", array)
    assert cli("run", "same", "in.npy", "-o", f"out.{suffix}").code == 0
    readers = {"png": imagecodecs.imread if dtype == "uint16" else Image.open}
    other_reader = readers.get(suffix, tifffile.imread)
    assert np.array_equal(other_reader(f"out.{suffix}"), array)
    os.rename(f"out.{suffix}", "misnamed.npy")
    assert_reads(cli, "misnamed.npy", array)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int16", "uint32", "float32", "float64"])
def test_grey_tiffs_are_read_exactly(cli, dtype, options, order):
    array = noise(dtype, 20, 37)
    tifffile.imwrite("in.tif", array, byteorder=order, **options)
    assert_reads(cli, "in.tif", array)


GREY, RGB = {"photometric": "minisblack"}, {"photometric": "rgb"}
PLANAR = {"planarconfig": "separate"}


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((5, 7, 3), RGB),
        ((5, 7, 4), RGB | {"extrasamples": ["unspecified"]}),
        ((5, 7, 4), RGB | {"extrasamples": ["assocalpha"]}),
        ((5, 7, 6), GREY | {"planarconfig": "contig"}),
        ((5, 7, 2), GREY | PLANAR | {"extrasamples": ["unassalpha"]}),
        ((5, 7, 3), RGB | PLANAR),
        ((2, 5, 7, 3), RGB | PLANAR),
        ((6, 5, 7), {"imagej": True}),
        ((6, 5, 7), {"imagej": True, "truncate": True}),
        ((6, 5, 7), {"truncate": True}),
        ((6, 5, 7), {"ome": True}),
        ((6, 5, 7), {"volumetric": True}),
        ((6, 20, 20), {"volumetric": True, "tile": (4, 16, 16), "compression": "zlib"}),
        ((5, 7), {"description": '{"shape": [9, 9, 9]}', "metadata": None}),
    ],
    ids=str,
)
def test_a_tiff_gives_its_stored_samples_whole(cli, dtype, shape, options):
    array = noise(dtype, *shape)
    planar = options.get("planarconfig") == "separate"
    tifffile.imwrite("in.tif", np.moveaxis(array, -1, -3) if planar else array, **options)
    assert assert_reads(cli, "in.tif", array).err == ""


def test_the_frames_of_a_hyperstack_lie_along_one_axis(cli):
    array = noise("uint8", 2, 3, 2, 5, 7)
    tifffile.imwrite("in.tif", array, imagej=True)
    assert_reads(cli, "in.tif", array.reshape(12, 5, 7))


def test_a_page_that_was_copied_out_of_a_stack(cli):
    page = noise("uint8", 5, 7)
    Image.fromarray(page).save("in.tif", description="ImageJ=1.54\nimages=90\nslices=90\n")
    assert "90 images" in assert_reads(cli, "in.tif", page).err


def test_a_sparse_tiff(cli):
    tile = noise("uint8", 16, 16)
    tifffile.imwrite("in.tif", iter([tile, None]), shape=(16, 32), dtype="u1", tile=(16, 16))
    assert_reads(cli, "in.tif", np.hstack([tile, 0 * tile]))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("YCbCr", "tiff_lzw"), ("L", "packbits")],
)
def test_tiffs_that_libtiff_compressed(cli, mode, compression):
    Image.fromarray(noise("uint8", 20, 37, 3)).convert(mode).save("in.tif", compression=compression)
    with Image.open("in.tif") as image:
        assert_reads(cli, "in.tif", np.asarray(image if len(mode) == 1 else image.convert("RGB")))


def overwrite(name, tag, change):
    with tifffile.TiffFile(name, mode="r+b") as file:
        tag = file.pages[0].tags[tag]
        tag.overwrite(change(tag.value))


def test_a_fax_with_a_run_of_no_pixels(cli):
    """Its first row is 2 white, 0 black, 2 white and 2 black, and the next two follow that."""
    bits = "001 0111 0000110111  001 0111 11  1" + " 1" * 10 + " 000000000001" * 2
    strip = int(bits.replace(" ", "").ljust(64, "0"), 2).to_bytes(8)
    options = {"compression": "zlib", "photometric": "miniswhite", "metadata": None}
    tifffile.imwrite("in.tif", iter([strip]), shape=(3, 8), dtype=bool, **options)
    overwrite("in.tif", "Compression", lambda _: tifffile.COMPRESSION.CCITTFAX4)
    with Image.open("in.tif") as image:
        assert (~np.asarray(image)).sum(axis=1).tolist() == [2, 4, 4]
        assert_reads(cli, "in.tif", np.asarray(image))


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
def test_the_pages_of_a_fax(cli, compression):
    pages = noise("bool", 3, 20, 37)
    first, *others = map(Image.fromarray, pages)
    first.save("in.tif", compression=compression, save_all=True, append_images=others)
    assert_reads(cli, "in.tif", pages)


LOSSLESS = [None, "zlib", "lzw", "packbits", "zstd", "lzma"]


@pytest.mark.parametrize("compression", LOSSLESS)
@pytest.mark.parametrize(("rows", "planes"), [(20, "contig"), (20, "separate"), (9, "contig")])
def test_a_last_strip_that_is_filled_up(cli, compression, rows, planes):
    image = noise("uint16", 32 if rows > 16 else 16, 21, 3)
    stored = image if planes == "contig" else np.moveaxis(image, 2, 0)
    options = {"photometric": "rgb", "planarconfig": planes, "rowsperstrip": 16, "metadata": None}
    tifffile.imwrite("in.tif", stored, compression=compression, **options)
    overwrite("in.tif", "ImageLength", lambda _: rows)
    assert_reads(cli, "in.tif", image[:rows])


@pytest.mark.parametrize("compression", LOSSLESS)
def test_an_overstated_last_strip_is_read_but_not_a_cut_one(cli, compression):
    image = noise("uint8", 32, 50)
    tifffile.imwrite("in.tif", image, compression=compression, rowsperstrip=16)
    overwrite("in.tif", "StripByteCounts", lambda counts: (counts[0], counts[1] + 999))
    assert_reads(cli, "in.tif", image)
    Path("in.tif").write_bytes(Path("in.tif").read_bytes()[:-40])
    cli("run", "same", "in.tif").refuses("in.tif", "truncated")


def test_a_damaged_last_strip_is_refused(cli):
    tifffile.imwrite("in.tif", noise("uint8", 20, 50), compression="zlib", rowsperstrip=16)
    data = bytearray(Path("in.tif").read_bytes())
    data[-30] ^= 1
    Path("in.tif").write_bytes(data)
    cli("run", "same", "in.tif").refuses("in.tif", "damaged")


def test_shallow_grey_is_scaled(cli):
    write_png("in.png", 2, 1, 4, 0, [b"\x1f"])
    tifffile.imwrite("in.tif", np.uint8([[1, 15]]), bitspersample=4)
    for name in ("in.png", "in.tif"):
        assert_reads(cli, name, np.uint8([[17, 255]]))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_white_is_always_the_largest_value(cli, dtype):
    array = noise(dtype, 5, 7)
    tifffile.imwrite("in.tif", array, photometric="miniswhite")
    assert_reads(cli, "in.tif", ~array)


@pytest.mark.parametrize(("colour", "channels"), [(2, 3), (4, 2), (6, 4)])
def test_a_png_of_16_bit_colour(cli, colour, channels):
    array = noise("uint16", 3, 2, channels)
    write_png("in.png", 2, 3, 16, colour, [row.astype(">u2").tobytes() for row in array])
    assert_reads(cli, "in.png", array)


@pytest.mark.parametrize(
    "more",
    [
        {"tRNS": b"\0\1"},
        {"gAMA": (100_000).to_bytes(4)},
        {"iCCP": b"odd\0\0" + zlib.compress(b"profile")},
        {"zTXt": b"history\0\0" + zlib.compress(bytes(2 << 20))},
    ],
    ids=lambda more: next(iter(more)),
)
def test_what_a_png_says_besides_changes_no_sample(cli, more):
    write_png("in.png", 2, 1, 8, 0, [b"\1\x80"], **more)
    assert assert_reads(cli, "in.png", np.uint8([[1, 128]])).err == ""


def test_a_png_that_is_too_wide_for_libpng(cli):
    row = noise("uint8", 1, 1_000_001)
    write_png("in.png", row.size, 1, 8, 0, [row.tobytes()])
    assert_reads(cli, "in.png", row)


def test_palette_images_give_their_colours(cli):
    image = Image.fromarray(np.uint8([[1, 0]]))
    image.putpalette([10, 20, 30, 40, 50, 60])
    for name in ("in.png", "in.tif"):
        image.save(name)
        assert_reads(cli, name, np.uint8([[[40, 50, 60], [10, 20, 30]]]))
    image.save("in.png", transparency=0)
    assert_reads(cli, "in.png", np.uint8([[[40, 50, 60, 255], [10, 20, 30, 0]]]))


def test_a_tiff_palette_of_8_bit_colours(cli):
    ramp = np.arange(256, dtype=np.uint16)
    tifffile.imwrite("in.tif", np.uint8([[0, 200]]), colormap=[ramp, ramp // 2, 255 - ramp])
    assert_reads(cli, "in.tif", np.uint8([[[0, 0, 255], [200, 100, 55]]]))


def test_an_interlaced_png(cli):
    write_png("in.png", 2, 2, 8, 0, [b"\1", b"\2", b"\3\4"], interlaced=1)
    assert_reads(cli, "in.png", np.uint8([[1, 2], [3, 4]]))


def test_cmyk_becomes_rgb_with_a_warning(cli):
    Image.new("CMYK", (1, 1), (0, 255, 255, 0)).save("in.tif")
    outcome = assert_reads(cli, "in.tif", np.uint8([[[255, 0, 0]]]))
    assert outcome.err.startswith("opdock: warning: a CMYK image")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.tif"])
def test_images_are_turned_upright(cli, name, orientation):
    blocks = np.uint8([[0, 40, 80], [120, 160, 200]]).repeat(8, 0).repeat(8, 1)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(blocks).save(name, exif=exif, **({"quality": 100} if "jpg" in name else {}))
    views = [blocks, np.fliplr(blocks), np.rot90(blocks, 2), np.flipud(blocks), blocks.T]
    views += [np.rot90(blocks, -1), np.rot90(blocks, 2).T, np.rot90(blocks)]
    assert_reads(cli, name, views[orientation - 1])


@pytest.mark.parametrize("subifds", [None, 1])
def test_a_thumbnail_first(cli, subifds):
    page = noise("uint8", 8, 8)
    with tifffile.TiffWriter("in.tif") as writer:
        writer.write(page[::2, ::2], subfiletype=1, subifds=subifds, metadata=None)
        writer.write(page, metadata=None)
    assert_reads(cli, "in.tif", page)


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


TIFFS = ["in.tif", "zip.tif", "pages.tif", "imagej.tif", "shaped.tif"]


@pytest.mark.parametrize("name", ["in.npy", "in.npz", "in.png", "in.jpg", *TIFFS])
def test_truncated_files_are_refused_by_name(cli, name):
    array = noise("uint8", 40, 50)
    if name == "in.npy":
        np.save(name, array)
    elif name == "in.npz":
        np.savez(name, array)
    elif name in ("imagej.tif", "shaped.tif"):
        tifffile.imwrite(name, np.stack([array] * 20), imagej="imagej" in name, truncate=True)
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
        cli("run", "same", name).refuses(name, "truncated" if extent < 10_000 else "the limit")


def test_the_limit_counts_every_frame_and_band(cli):
    tifffile.imwrite("stack.tif", shape=(200, 1000, 1000), dtype="u1", imagej=True, truncate=True)
    cli("run", "same", "stack.tif").refuses("the limit")
    tifffile.imwrite("bands.tif", noise("float64", 8, 8))
    with tifffile.TiffFile("bands.tif", mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(13_000)
        tiff.pages[0].tags["SamplesPerPixel"].overwrite(60_000)
    cli("run", "same", "bands.tif").refuses("memory")


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("out.png", "float32", (5, 7)),
        ("out.png", "int16", (5, 7)),
        ("out.png", "bool", (5, 7, 3)),
        ("out.png", "uint8", (5,)),
        ("out.png", "uint8", (5, 7, 9)),
        ("out.png", "uint8", (0, 7)),
        ("out.tif", "bool", (5, 7, 3)),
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


@pytest.mark.parametrize("library", ["PIL.Image", "tifffile", "imagecodecs"])
def test_without_the_extra(cli, monkeypatch, library):
    Image.new("L", (2, 2)).save("in.png")
    monkeypatch.setitem(sys.modules, library, None)
    remedy = "pip install pillow tifffile imagecodecs"
    cli("run", "same", "in.png").refuses("in.png", remedy)
    cli("run", "same", "1", "-o", "out.png").refuses("out.png", remedy)
