import numpy as np
import pytest

import opdock as od
from _opdock_backends.tuning import read_values
from _opdock_tools.timing import Timing
from _opdock_tools.tuner import trials
from opdock.plugin import Elementwise, opencl_kernel

FLOOR = ("tune", "floor", "--dtype", "F32", "--device")
X = np.random.default_rng(0).normal(0, 100, 50_001).astype("float32")

needs_opencl = pytest.mark.skipif(len(od.devices()) < 2, reason="no OpenCL device")


@pytest.fixture(autouse=True)
def small_search(monkeypatch):
    monkeypatch.setattr(trials, "CLASS_SIZES", {"small": 1 << 12, "large": 1 << 15})
    monkeypatch.setattr(trials, "GROUP_SIZES", (32,))
    threads = od.get_num_threads()
    od.set_num_threads(2)
    yield
    od.set_num_threads(threads)


@pytest.fixture
def inject(monkeypatch):
    """Replaces the clock by a function of the value."""

    def install(seconds):
        def measure(_, values):
            return {value: Timing((seconds(value),)) for value in values}

        monkeypatch.setattr(trials._Contest, "measure", measure)

    return install


@pytest.mark.parametrize(
    ("device", "parameter"),
    [("cpu", "min_workload"), pytest.param("opencl", "group_size", marks=needs_opencl)],
)
def test_plans_use_and_show_a_result_with_the_same_bits(cli, inject, version_1, device, parameter):
    others = read_values()
    assert od.Registry().configure("floor", X, device=device).tuning == {}
    inject(lambda value: value)
    done = cli(*FLOOR, device)
    assert done.code == 0, done.err

    ((key, value),) = read_values().items() - others.items()
    assert others.items() < read_values().items()
    assert f"{value}, 8.00 times as fast" in done.out
    plan = od.Registry().configure("floor", X, device=device)
    assert (plan.kernel.name, plan.tuning) == (key.kernel, {parameter: value})
    assert f"tuned: {parameter} = {value}" in str(plan.explain())
    assert f"tuned {parameter}={value}" in repr(plan)
    assert plan.run(X).tobytes() == np.floor(X).tobytes()
    assert od.Registry().configure("floor", X.astype("float16"), device=device).tuning == {}


def test_a_result_that_no_longer_wins_is_dropped(cli, inject):
    inject(lambda value: value)
    cli(*FLOOR, "cpu")
    (value,) = read_values().values()
    inject(lambda value: 1.0)
    assert f"dropped {value}" in cli(*FLOOR, "cpu").out
    assert read_values() == {}


def test_an_earlier_value_outside_the_search_competes(cli, inject, tuning_file):
    inject(lambda value: value)
    cli(*FLOOR, "cpu")
    (value,) = read_values().values()
    tuning_file.write_text(tuning_file.read_text().replace(f'"value": {value}', '"value": 777'))
    cli(*FLOOR, "cpu")
    assert list(read_values().values()) == [777]


@needs_opencl
def test_a_group_size_that_changes_the_bits_is_not_kept(cli, inject, registry, plugin):
    same = Elementwise("same", inputs=["x"], dtypes="float32", reference=np.copy)
    kernel = opencl_kernel(same, "group_size.cl", group_size=64)
    registry.register(plugin([same], [kernel]), "fragile")
    inject(lambda value: value)
    assert "Left at the default: 1" in cli("tune", "same", "--device", "opencl").out
    assert read_values() == {}


@needs_opencl
def test_a_group_size_that_the_device_lowers_is_not_kept(cli, inject, monkeypatch):
    monkeypatch.setattr(trials, "GROUP_SIZES", (48,))
    inject(lambda value: value)
    assert "Left at the default: 1" in cli(*FLOOR, "opencl").out


def test_with_the_real_clock(cli):
    done = cli(*FLOOR, "cpu")
    assert (done.code, done.err) == (0, "")
    assert "Configurations measured: 1." in done.out


def test_a_damaged_file_stops_it_before_it_measures(cli, inject, version_1):
    version_1.write_text("{")
    inject(pytest.fail)
    done = cli(*FLOOR, "cpu")
    assert (done.code, version_1.read_text()) == (1, "{")
    assert str(version_1) in done.err


def test_one_thread_has_nothing_to_tune(cli, tuning_file):
    od.set_num_threads(1)
    done = cli(*FLOOR, "cpu")
    assert (done.code, tuning_file.exists()) == (1, False)
    assert "with one thread" in done.err
