import pytest

import opdock as od
from _opdock_tools.quantities import read_count, show_count
from _opdock_tools.timing import Race, Timing


def clock(name, seconds_per_call, log):
    def batch(calls):
        log.append((name, calls))
        return calls * seconds_per_call + 1e-6

    return batch


def test_an_outlier_sways_neither_the_figure_nor_the_noise():
    timing = Timing((10, 11, 9, 10, 500))
    assert (timing.median, timing.noise) == (10, pytest.approx(1.4826))


def test_the_overhead_of_a_batch_vanishes_from_a_small_call():
    timings = Race({"small": clock("small", 3e-7, [])}, seconds=0.003).run(1)
    assert timings["small"].median == pytest.approx(3e-7, rel=0.001)


def test_rivals_warm_up_and_take_turns_to_go_first():
    log = []
    Race({name: clock(name, 1, log) for name in "abc"}, seconds=0.003).run(3)
    assert "".join(name for name, _ in log) == "aabbcc" + "bbccaa" + "ccaabb"


def test_a_retired_rival_keeps_its_timing():
    race = Race({name: clock(name, 1, []) for name in "ab"}, seconds=0.003)
    race.run(1)
    race.retire("a")
    assert [len(timing.samples) for timing in race.run(2).values()] == [1, 3]
    race.retire("b")
    assert [len(timing.samples) for timing in race.run(2).values()] == [1, 3]


@pytest.mark.parametrize(
    ("text", "count"),
    [("1000", 1000), ("1,000", 1000), ("1e6", 10**6), (" 256k", 1 << 18), ("1.5M", 3 << 19)],
)
def test_counts_as_people_type_them(text, count):
    assert read_count(text) == read_count(show_count(count)) == count


@pytest.mark.parametrize("text", ["", "0", "-1", "1.5", "1,5", "M", "inf", "9" * 400])
def test_what_is_no_count_is_refused(text):
    with pytest.raises(od.ValidationError, match="such as 1000"):
        read_count(text)
