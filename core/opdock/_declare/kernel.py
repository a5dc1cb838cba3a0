"""Kernels: what they serve, what they need, and how they rank."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import attrs

from .._base.errors import PluginError
from .._values.chain import Count, Lookup
from .._values.device import Device
from .._values.dtypes import DTypeLike
from .._values.info import Shape
from .call import Call
from .operator import Operator, as_dtypes, check_name

Runner: TypeAlias = Callable[..., Any]
"""Takes the flattened inputs, and `out` or None for each result. Returns one, or a tuple."""

Condition: TypeAlias = Callable[[Call], str | None]
Role: TypeAlias = Callable[[Call], Lookup | Count | None]


class Built(NamedTuple):
    """A kernel that is bound to one call."""

    run: Runner
    any_layout: bool = False
    """Whether it takes unaligned and byte-swapped arrays on the host."""
    prepare: Callable[[], int | None] = lambda: None
    """Does now what the first run would. Returns the tuned number, if the device changed it."""
    link: Any = None
    """If the core runs its loops: what its back end needs to make it a step of a fused pass."""
    partials: Any = None
    """If it is a reduction that can work in pieces: what folds, joins and finishes those."""
    for_shape: Callable[[Shape], Runner] | None = None
    """If only the result's shape ties it to its lengths: makes `run` for another."""
    apart: tuple[Built, ...] = ()
    """If it can give each of several results by itself."""


def _as_names(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@attrs.frozen
class Requires:
    """What a kernel needs of a device. `vendor` and `model` match a part, in any letter case."""

    features: tuple[str, ...] = attrs.field(default=(), converter=_as_names)
    name: str | None = None
    kind: str | None = None
    vendor: str | None = None
    model: str | None = None

    def unmet(self, device: Device) -> str | None:
        missing = [feature for feature in self.features if feature not in device.features]
        if missing:
            return f"needs {', '.join(missing)}, which {device} lacks"
        for field in ("name", "kind", "vendor", "model"):
            wanted, actual = getattr(self, field), getattr(device, field)
            partial = field in ("vendor", "model")
            if wanted and not (wanted.lower() in actual.lower() if partial else wanted == actual):
                return f"needs the {field} {wanted!r}, but {device} has {actual!r}"
        return None


class Implementation:
    """A back end's side of a kernel. All but `build` have defaults."""

    __slots__ = ()

    @property
    def rank(self) -> int:
        """Breaks ties of priority; higher wins."""
        return -1

    def unmet(self, device: Device, types: Sequence[str]) -> str | None:
        """Why the device cannot run it on operands of these types, by the description alone."""
        return None

    def unbuildable(self, operator: Operator, dtype: str | None, probe: bool) -> str | None:
        """Why it cannot be built here. Only with `probe` may a compiler be tried."""
        return None

    def caveats(self, device: Device) -> list[str]:
        """How the device may give other bits than the CPU."""
        return []

    def configure(self, operator: Operator, call: Call) -> Any:
        """What `build` needs from the plugin's own functions. `validate` sees their faults here."""

    def default_tuning(self, operator: Operator, call: Call) -> int | None:
        """The number that the tuner may replace, if the back end has one."""
        return None

    def build(self, operator: Operator, call: Call, settings: Any, tuned: int | None) -> Built:
        """`settings` come from `configure`."""
        raise NotImplementedError


class KernelOptions(TypedDict, total=False):
    """The options that `native_kernels`, `opencl_kernel` and `numpy_kernel` share."""

    name: str
    """Tells a plugin's kernels for one operator apart: PLUGIN.NAME.avx2."""
    dtypes: Iterable[DTypeLike] | DTypeLike
    """Default: the operator's. Required when the operator is given as a string."""
    priority: int
    """Higher wins. Default: 10."""
    exact: bool
    """False for a kernel that may differ from the others; it then runs only when forced."""
    requires: Requires | Iterable[str] | str
    """Device features, or a Requires."""
    declines: Condition
    """Returns why the kernel cannot serve a call, or None."""
    defers: Condition
    """Returns why another kernel would serve a call better, or None. Forcing overrides it."""
    attributes: Iterable[str] | str
    """The attributes with `added=True` that the kernel knows."""
    role: Role
    """Returns what a call amounts to, if a fused pass may do that in the kernel's place."""


@attrs.frozen(repr=False, cache_hash=True)
class Kernel:
    """One way to run an operator. Made by `native_kernels`, `opencl_kernel` and `numpy_kernel`."""

    name: str
    op: str
    backend: str
    isa: str | None
    dtypes: tuple[str, ...]
    plugin: str = ""
    priority: int = 10
    exact: bool = True
    _requires: Requires = attrs.field(default=Requires(), eq=False)
    _declines: Condition | None = attrs.field(default=None, eq=False)
    _defers: Condition | None = attrs.field(default=None, eq=False)
    _attributes: tuple[str, ...] = attrs.field(default=(), eq=False)
    _role: Role | None = attrs.field(default=None, eq=False)
    _composer: Callable[[Kernel, Any, Call], Any] | None = attrs.field(default=None, eq=False)
    """Of a fused kernel: gives its steps for a call in a catalog, or why it has none."""
    _implementation: Implementation = attrs.field(default=None, eq=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as its description, which is enough for `kernel=` to find it by name."""
        fields = self.name, self.op, self.backend, self.isa, self.dtypes
        return Kernel, (*fields, self.plugin, self.priority, self.exact)

    def __repr__(self) -> str:
        return f"<Kernel {self.name} of {self.op}: {self.backend}, priority {self.priority}>"

    def __str__(self) -> str:
        return self.name


def declared_dtypes(op: Operator | str, options: KernelOptions) -> tuple[str, ...]:
    if "dtypes" in options:
        return as_dtypes(options["dtypes"])
    if isinstance(op, Operator):
        return op.dtypes
    raise PluginError(f"a kernel that names its operator {op!r} by string must list its dtypes.")


def known_attributes(options: KernelOptions) -> tuple[str, ...]:
    return _as_names(options.get("attributes", ()))


def declare(
    op: Operator | str,
    backend: str,
    implementation: Implementation,
    options: KernelOptions,
    isa: str | None = None,
) -> Kernel:
    """A kernel without its plugin's name, which the registry puts in front."""
    if unknown := set(options) - set(KernelOptions.__annotations__):
        raise PluginError(f"unknown kernel option {unknown.pop()!r}.")
    if "name" in options:
        check_name(options["name"], "a kernel")
    if not isinstance(options.get("priority", 0), int):
        raise PluginError(f"a priority is an integer, but got {options['priority']!r}.")
    requires = options.get("requires", ())
    return Kernel(
        name=".".join(filter(None, [options.get("name"), isa or backend])),
        op=op.name if isinstance(op, Operator) else op,
        backend=backend,
        isa=isa,
        dtypes=declared_dtypes(op, options),
        priority=options.get("priority", 10),
        exact=bool(options.get("exact", True)),
        requires=requires if isinstance(requires, Requires) else Requires(requires),
        declines=options.get("declines"),
        defers=options.get("defers"),
        attributes=known_attributes(options),
        role=options.get("role"),
        implementation=implementation,
    )
