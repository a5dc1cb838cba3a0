import pytest

from _opdock_tools.timing import Timing
from _opdock_tools.tuner.decision import Improvement, decide

DEFAULT = 256


def timing(median, spread=0.0):
    return Timing(tuple(median + spread * step for step in (-2, -1, 0, 1, 2)))


def decide_on(*measurements):
    """Each is all that one measurement can give, by value. One more would raise."""
    remaining = list(measurements)

    def measure(values):
        current = remaining.pop(0)
        return {value: current[value] for value in values}

    found = decide(measure, DEFAULT, measurements[0])
    assert not remaining
    return found


def test_a_winner_gets_the_figure_of_its_confirmation():
    search = {DEFAULT: timing(100), 64: timing(50), 512: timing(120)}
    assert decide_on(search, {DEFAULT: timing(100), 64: timing(80)}) == Improvement(64, 1.25)


def test_a_lucky_winner_is_not_kept():
    search = {DEFAULT: timing(100), 64: timing(50)}
    assert decide_on(search, {DEFAULT: timing(100), 64: timing(100)}) is None


def test_the_runner_up_wins_if_only_it_is_confirmed():
    search = {DEFAULT: timing(100), 64: timing(50), 128: timing(80)}
    assert decide_on(search, search | {64: timing(99)}).value == 128


@pytest.mark.parametrize(
    ("default", "other"),
    [
        (timing(100, spread=5), timing(90)),
        (timing(100), timing(90, spread=5)),
        (timing(100), timing(98)),
        (timing(100), timing(150)),
    ],
)
def test_a_gain_within_the_noise_is_none(default, other):
    assert decide_on({DEFAULT: default, 64: other}) is None


def test_a_gain_beyond_the_noise_is_kept():
    both = {DEFAULT: timing(100, spread=1), 64: timing(90, spread=1)}
    assert decide_on(both, both).value == 64


def test_the_default_alone_is_not_measured():
    assert decide(pytest.fail, DEFAULT, [DEFAULT]) is None
