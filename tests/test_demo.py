"""The demo in examples/."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

import opdock as od

Image = pytest.importorskip("PIL.Image")

_spec = importlib.util.spec_from_file_location(
    "demo", Path(__file__).parents[1] / "examples" / "demo.py"
)
demo = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(demo)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_opencl(monkeypatch):
    to = od.Tensor.to

    def to_the_cpu_only(tensor, device):
        if device == "opencl":
            raise od.DeviceError("there is no device 'opencl'.")
        return to(tensor, device)

    monkeypatch.setattr(od.Tensor, "to", to_the_cpu_only)


def test_the_default_run(capsys):
    pytest.importorskip("skimage")
    demo.main([])
    out = capsys.readouterr().out
    assert out.count("the same bits as NumPy") == min(len(od.devices()), 2)
    assert "NASA" in out
    assert ".numpy" not in out
    for plugin in ("arithmetic", "sub", "bitwise", "cast", "minmax", "scatter", "floor"):
        assert f" {plugin}." in out
    assert od.explain("sub", "U8").kernel.name in out.partition("Why these kernels")[2]
    with Image.open("build/demo.png") as picture:
        assert picture.width > picture.height > 500


def test_the_job_finds_a_star():
    image = np.full((60, 80, 3), 20, np.uint8)
    image[30, 70] = 220, 120, 60
    image[0, 0] = 255  # brighter, but outside the field of view
    result = demo.job(image, *demo.prepare(image))
    assert result.brightest.tolist() == [[30, 70]]
    assert result.picture[30, 70].tolist() == [192, 96, 32]
    assert tuple(result.picture[30, 70 - 18]) == demo.GREEN
    assert not result.picture[:, :40].any()
    assert result.histogram[0] == 60 * 80 - 1 == result.histogram.sum() - 1


@pytest.mark.parametrize(
    ("mode", "size"),
    [
        *((mode, (31, 17)) for mode in ("1", "L", "P", "RGBA", "CMYK", "I;16", "F")),
        *(("RGB", size) for size in [(1, 1), (2000, 1), (1, 2000)]),
    ],
)
def test_any_image_works(capsys, without_opencl, mode, size):
    Image.linear_gradient("L").resize(size).convert(mode).save("in.tif")
    demo.main(["in.tif", "-o", "out.jpg"])
    out = capsys.readouterr().out
    assert "Skipping OpenCL" in out
    assert "the same bits as NumPy" in out
    assert Path("out.jpg").read_bytes().startswith(b"\xff\xd8")


def test_16_bit_grey_is_scaled_not_clipped():
    Image.fromarray(np.uint16([[0, 13107, 65535]])).save("in.png")
    assert demo.load(Path("in.png"))[0, :, 0].tolist() == [0, 51, 255]


def test_a_wrong_result_fails_the_demo(monkeypatch, without_opencl):
    right = demo.job_in_numpy
    monkeypatch.setattr(demo, "job_in_numpy", lambda *inputs: right(*inputs)._replace(histogram=0))
    Image.new("L", (4, 4)).save("in.png")
    with pytest.raises(SystemExit, match="differs from NumPy"):
        demo.main(["in.png"])


@pytest.mark.parametrize("name", ["absent.png", "text.png"])
def test_a_bad_image_is_refused_by_name(name):
    Path("text.png").write_text("not an image")
    with pytest.raises(SystemExit, match=f"cannot read '{name}'"):
        demo.main([name])
