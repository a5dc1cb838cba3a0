"""What an installed plugin changes of what would run without it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from _opdock_fusion.refusals import name_of
from opdock._declare.kernel import Kernel
from opdock._select.catalog import Catalog
from opdock._select.discovery import Candidate


class Overrides(NamedTuple):
    kernels: list[str]
    """Other plugins' operators, for which it has a kernel that outranks another's."""
    operators: list[str]
    """Those that it takes from another plugin. By taking a plugin's name, it takes all of them."""
    claims: list[str]
    """The functions that it stands for in fused functions, in another plugin's place or NumPy's."""

    def __str__(self) -> str:
        parts = (f"{kind}: {', '.join(names)}" for kind, names in self._asdict().items() if names)
        return "; ".join(parts)


def _outranks(plugin: str, kernels: Sequence[Kernel]) -> bool:
    """Anything outranks the reference, so that counts only if the others have nothing else."""
    owners = [each.plugin for each in kernels[:-1] if each.exact]
    rivals = [place for place, each in enumerate(owners) if each != plugin]
    return plugin in owners[: rivals[-1] if rivals else None]


def overrides_of(catalog: Catalog, candidate: Candidate) -> Overrides:
    name, own = candidate.name, catalog.admitted.get(candidate)
    if own is None or candidate.bundled:
        return Overrides([], [], [])
    others = (each for each in catalog.operators.values() if each.plugin != name)
    kernels = [each.name for each in others if _outranks(name, catalog.kernels[each])]
    namesakes = sum(each.name.lower() == name.lower() for each in catalog.outcomes) - 1
    taken = {op for _, op in catalog.displaced}
    operators = [each.name for each in own.operators if namesakes or each.name in taken]
    claims = [name_of(key) for key, claim in catalog.claims.items() if claim.plugin == name]
    return Overrides(kernels, sorted(operators), sorted(claims))
