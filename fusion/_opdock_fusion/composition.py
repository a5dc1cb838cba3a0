"""A fused kernel's function, traced for one call."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from opdock._base.errors import Error, NoKernelError, PluginError, ValidationError
from opdock._base.locks import cached_property
from opdock._declare.call import Call, grouped_like, items_of
from opdock._declare.kernel import Kernel
from opdock._select.catalog import Catalog
from opdock._values import devices
from opdock._values.backend import Resident, Session
from opdock._values.tensor import unwrap
from . import eager, refusals, running
from .context import context_for
from .graph import in_order
from .program import Program
from .steps import kind_for
from .trace import Trace
from .traced import Traced

_underway = threading.local()


class Composition:
    """The steps number the call's inputs first."""

    def __init__(
        self, function: Callable[..., Any], kernel: Kernel, catalog: Catalog, call: Call
    ) -> None:
        assert call.out
        self._context = context_for(catalog, call.device)
        trace = Trace(self._context, Traced, eager.refuser("a kernel is planned without it"))
        infos = items_of(call.inputs.values())
        leaves = [info and trace.leaf(kind_for(info), None) for info in infos]
        inputs = grouped_like(call.inputs.values(), leaves)
        operator = catalog.operator(call.op, kernel.plugin)
        known = (x.name for x in operator.attributes if not x.added or x.name in kernel._attributes)
        try:
            trace.plugin = kernel.plugin
            result = trace.lift(function(*inputs, **{name: call[name] for name in known}))
        except Error as error:
            refusals.locate(error)
            raise
        finally:
            trace.is_open = False
        if result._kind.info != call.out:
            raise PluginError(
                f"it returns {result._kind.info}, but the operator infers {call.out}. "
                "Cast or reshape its result."
            )
        self.steps, self.result = trace.steps, result._number
        self.constants = {x: unwrap(data) for x, data in trace.data.items() if data is not None}
        self._nodes = running.nodes_of(self._context, self.steps, [self.result])
        self.kernels = [node.engine.kernel for node in in_order(self._nodes) if node.engine]

    @cached_property
    def _program(self) -> Program:
        return running.program_of(self._context, self.steps, [self.result])

    @cached_property
    def _session(self) -> Session:
        return devices.session_of(self._context.device)

    def prepare(self) -> None:
        self._program.prepare(self._session)

    def __call__(self, *operands: Any) -> Any:
        """A runner."""
        *given, out = operands
        inputs = [each for each in given if each is not None]
        session = inputs[0]._session if isinstance(inputs[0], Resident) else self._session
        return self._program.run([*inputs, *self.constants.values()], [out], session)[0]

    def run_lazily(self, adapter: Any, operands: Sequence[Any], device: Any) -> Any:
        data = [*(each for each in operands if each is not None), *self.constants.values()]
        return adapter.run_fused_lazily(self._context, self._nodes, data, device)[0]


def compose(
    function: Callable[..., Any], kernel: Kernel, catalog: Catalog, call: Call
) -> Composition | str:
    """Or why the kernel cannot serve the call."""
    active: list[Kernel] = vars(_underway).setdefault("kernels", [])
    if kernel in active:
        return "cannot serve one of its own steps"
    active.append(kernel)
    try:
        return Composition(function, kernel, catalog, call)
    except (NoKernelError, ValidationError) as error:
        return str(error).partition("\n")[0].rstrip(".")
    finally:
        active.pop()
