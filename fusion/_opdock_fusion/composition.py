"""A fused kernel's function, traced for one call."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from opdock._base.errors import Error, NoKernelError, PluginError, ValidationError
from opdock._base.locks import cached_property
from opdock._base.memo import Memo
from opdock._declare.call import Call, grouped_like, items_of
from opdock._declare.kernel import Kernel
from opdock._select.catalog import Catalog
from opdock._values import devices
from opdock._values.backend import Resident, Session
from . import _tracer, claims, hooks, making, refusals, views  # noqa: F401
from .graph import Graph, in_order, push_views
from .program import Program
from .running import run
from .steps import context_for, info_of_value
from .trace import Trace

_underway = threading.local()


class Composition:
    def __init__(
        self, body: Callable[..., Any], kernel: Kernel, catalog: Catalog, call: Call
    ) -> None:
        self._context = context_for(catalog, call.device)
        trace = Trace(self._context, pure=True, strict=True)
        leaves = [info and trace.adopt(info) for info in items_of(call.inputs.values())]
        inputs = grouped_like(call.inputs.values(), leaves)
        places = {id(x._value.data): n for n, x in enumerate(x for x in leaves if x is not None)}
        operator = catalog.operator(call.op, kernel.plugin)
        known = (x.name for x in operator.attributes if not x.added or x.name in kernel._attributes)
        try:
            returned = claims.as_plugin(
                kernel.plugin, trace.run, body, *inputs, **{x: call[x] for x in known}
            )
            values = returned if call.outs and isinstance(returned, tuple | list) else [returned]
            self.results = [views.copy_of(making.lift(each, None, trace)) for each in values]
        except Error as error:
            refusals.locate(error)
            raise
        if (infos := tuple(map(info_of_value, self.results))) != call._results:
            made, wanted = (" and ".join(map(str, each)) for each in (infos, call._results))
            raise PluginError(
                f"it returns {made}, but the operator infers {wanted}. Cast or reshape it."
            )
        *_, self.steps, data = _tracer.flatten(self.results)
        self.sources = [places.get(id(each), each) for each in data]
        """For each leaf: its place among the inputs, or its array."""
        graph = Graph(self._context).read(self.steps, self.results, range(len(data)))
        self._nodes = push_views(self._context, graph)
        self.kernels = [node.engine.kernel for node in in_order(self._nodes) if node.engine]
        self._actions: Memo[Any] = Memo(4)

    @cached_property
    def _program(self) -> Program:
        session = devices.session_of(self._context.device)
        return Program(self._context, self.steps, self.results, (), session, is_checked=False)

    def prepare(self, session: Session | None = None) -> Any:
        session = session or devices.session_of(self._context.device)
        return self._actions.get(session, lambda: self._program.actions(session, ()))

    def _data(self, operands: Sequence[Any]) -> list[Any]:
        inputs = [each for each in operands if each is not None]
        return [inputs[x] if type(x) is int else x for x in self.sources]

    def __call__(self, *operands: Any) -> Any:
        """A runner."""
        first = next(each for each in operands if each is not None)
        session = (
            first._session
            if isinstance(first, Resident)
            else devices.session_of(self._context.device)
        )
        split = -len(self.results)
        data, outs = self._data(operands[:split]), operands[split:]
        made = run((self._program, self.prepare(session)), self.results, data, outs, session)
        results = [each if out is None else out for each, out in zip(made, outs, strict=True)]
        return tuple(results) if results[1:] else results[0]

    def run_lazily(self, adapter: Any, operands: Sequence[Any], device: Any) -> Any:
        return adapter.run_fused_lazily(self._context, self._nodes, self._data(operands), device)


def compose(
    body: Callable[..., Any], kernel: Kernel, catalog: Catalog, call: Call
) -> Composition | str:
    """Or why the kernel cannot serve the call."""
    active: list[Kernel] = vars(_underway).setdefault("kernels", [])
    if kernel in active:
        return "cannot serve one of its own steps"
    active.append(kernel)
    try:
        return Composition(body, kernel, catalog, call)
    except (NoKernelError, ValidationError) as error:
        return str(error).partition("\n")[0].rstrip(".")
    finally:
        active.pop()
