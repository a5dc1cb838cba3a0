"""The one table of cases."""

from . import demo, elementwise, minmax, scatter
from .case import Case, Scale


def table(scale: Scale) -> list[Case]:
    return [case for family in (elementwise, minmax, scatter, demo) for case in family.cases(scale)]
