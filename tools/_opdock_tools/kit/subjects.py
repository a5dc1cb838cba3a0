"""What is tested: one kernel, on one device, for one type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from _opdock_backends.native import threads
from opdock._api.registry import Registry, Status
from opdock._base.errors import NoKernelError, PluginError, ValidationError, suggest
from opdock._declare.kernel import Kernel
from opdock._declare.operator import Operator, as_dtypes
from opdock._plans.operands import bind_call
from opdock._plans.plan import Plan
from opdock._select.selector import Selection
from opdock._values import devices
from opdock._values.device import Device, DeviceLike
from opdock._values.dtypes import DTypeLike


@attrs.frozen
class Subject:
    registry: Registry = attrs.field(repr=False)
    kernel: Kernel
    device: Device
    dtype: str

    @property
    def operator(self) -> Operator:
        return self.registry._planner.catalog.operator(self.kernel.op)

    @property
    def on_host(self) -> bool:
        return self.device.name == "cpu"

    def unbuildable(self) -> str | None:
        return self.kernel._implementation.unbuildable(self.operator, self.dtype, True)

    def _forced(self, options: dict[str, Any]) -> dict[str, Any]:
        return {"kernel": self.kernel.name, "device": self.device, **options}

    def call(self, /, *inputs: Any, **options: Any) -> Any:
        return getattr(self.registry.ops, self.kernel.op)(*inputs, **self._forced(options))

    def validate(self, /, *inputs: Any, **options: Any) -> Status:
        return self.registry.validate(self.kernel.op, *inputs, **self._forced(options))

    def declines(self, /, *inputs: Any, **options: Any) -> bool:
        operator = self.operator
        try:
            self.registry._planner.validate(
                operator, bind_call(operator, inputs, self._forced(options))
            )
        except (NoKernelError, ValidationError) as error:
            return isinstance(error, NoKernelError)
        return False

    def configure(self, /, *inputs: Any, **options: Any) -> Plan:
        return self.registry.configure(self.kernel.op, *inputs, **self._forced(options))

    def peer(self) -> Subject | None:
        """The last in rank of the exact kernels on the host, if this is another exact one."""
        host, reference = devices.find("cpu"), self.reference().kernel
        usable = self.registry.kernels(self.kernel.op, self.dtype, host)
        last = next((each for each in usable[::-1] if each.exact and each != reference), None)
        if last is None or not self.kernel.exact or self.kernel in (last, reference):
            return None
        return attrs.evolve(self, kernel=last, device=host)

    def reference(self) -> Subject:
        kernel = self.registry._planner.catalog.kernels[self.operator][-1]
        return attrs.evolve(self, kernel=kernel, device=devices.find("cpu"))


@contextlib.contextmanager
def thread_count(count: int) -> Iterator[None]:
    before = threads.get_num_threads()
    threads.set_num_threads(count)
    try:
        yield
    finally:
        threads.set_num_threads(before)


def chosen_devices(wanted: Sequence[DeviceLike], kernels: Iterable[Kernel]) -> list[Device]:
    """By default all that the kernels could use. The CPU alone never loads PyOpenCL."""
    if wanted:
        return list(dict.fromkeys(map(devices.find_local, wanted)))
    if any(kernel.backend == "opencl" or kernel._composer for kernel in kernels):
        return devices.local_devices()
    return [devices.find("cpu")]


def includes_host(wanted: Sequence[DeviceLike]) -> bool:
    return any(device.is_host for device in chosen_devices(wanted, ()))


def kernels_of(registry: Registry, plugin: str) -> list[Kernel]:
    """The kernels that a plugin provides, for its own operators and for others'."""
    known = registry.plugins()
    named = [each for each in known if each.name.lower() == plugin.lower()]
    if not named:
        hint = suggest(plugin, [each.name for each in known])
        raise PluginError(f"there is no plugin {plugin!r}. {hint}")
    found = min(named, key=lambda each: (each.status != "failed", each.status != "loaded"))
    if found.status != "loaded":
        state = "failed to load" if found.status == "failed" else f"is {found.status}"
        raise PluginError(f"the plugin {found.name} {state}: {found.reason}")
    kernels = [kernel for kernel in registry.kernels() if kernel.plugin == found.name]
    claimants = {each.plugin for each in registry._planner.catalog.claims.values()}
    if found.reason and not kernels and found.name not in claimants:
        raise PluginError(f"the plugin {found.name} has nothing to check: {found.reason}")
    return kernels


def subjects_of(
    registry: Registry,
    kernels: Sequence[Kernel],
    wanted: Sequence[DeviceLike] = (),
    dtypes: Iterable[DTypeLike] = (),
    device_dtypes: Iterable[DTypeLike] | None = None,
) -> list[Subject]:
    """Each combination that fits, built or not. `device_dtypes` limits the types off the CPU."""
    names, catalog = as_dtypes(dtypes), registry._planner.catalog
    off_host = None if device_dtypes is None else as_dtypes(device_dtypes)
    return [
        Subject(registry, kernel, device, dtype)
        for device in chosen_devices(wanted, kernels)
        for kernel in kernels
        for dtype in kernel.dtypes
        if dtype in (names or [dtype])
        and (device.name == "cpu" or off_host is None or dtype in off_host)
        and not Selection(catalog, catalog.operator(kernel.op), dtype, device).mismatch(kernel)
    ]
