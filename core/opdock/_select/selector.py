"""Choosing a kernel by type, ISA, device features and the kernel's own conditions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import attrs

from .._base.errors import NoKernelError, PluginError, describe_exception, suggest
from .._declare.call import Call
from .._declare.kernel import Condition, Kernel
from .._declare.operator import Operator
from .._values.device import Device, backend_name
from .catalog import Catalog
from .discovery import Candidate
from .explanation import Explanation, Verdict


class BrokenHookError(PluginError):
    """A plugin's code raised while a call was being planned. The registry sets it aside."""

    def __init__(self, candidate: Candidate, reason: str) -> None:
        super().__init__(f"the plugin {candidate} is broken: {reason}")
        self.candidate, self.reason = candidate, reason

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return PluginError, (str(self),)


@attrs.frozen
class Selection:
    """Which kernel serves this? Without a `call`, kernels' conditions are not asked."""

    catalog: Catalog
    operator: Operator
    dtype: str | None
    device: Device
    call: Call | None = None
    forced: str | None = None
    probe: bool = True
    """Whether the compiler may be tried, to learn if it works."""
    notes: tuple[str, ...] = ()
    shortlist: tuple[Kernel, ...] = ()
    """The `finalists` of a call that differs only in shapes."""

    @property
    def op(self) -> str:
        return self.operator.name

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return self.catalog.kernels[self.operator]

    def mismatch(self, kernel: Kernel) -> str | None:
        """Why the kernel does not fit, by descriptions alone."""
        reason = self._misfit(kernel) or self._ask(kernel, kernel._declines)
        steps = reason or self._steps(kernel)
        return steps if isinstance(steps, str) else None

    def _steps(self, kernel: Kernel) -> Any:
        """Of a fused kernel: its composition for the call, or why it has none."""
        if not (kernel._composer and self.call):
            return None
        try:
            return kernel._composer(kernel, self.catalog, self.call)
        except BrokenHookError:
            raise
        except Exception as error:
            raise self._blame(kernel, "the function", error) from error

    def described(self, kernel: Kernel) -> Kernel:
        """A fused kernel takes the back end and the ISA level of the slowest of its steps."""
        if not kernel._composer:
            return kernel
        steps = None if self.mismatch(kernel) else self._steps(kernel)
        if not (steps and steps.kernels):
            return attrs.evolve(kernel, backend=backend_name(self.device))
        slowest = min(steps.kernels, key=lambda each: each._implementation.rank)
        return attrs.evolve(kernel, backend=slowest.backend, isa=slowest.isa)

    def _misfit(self, kernel: Kernel) -> str | None:
        """The reasons that hold at any shape."""
        own = self.operator.dtypes
        return (
            (self.dtype not in (None, *own) and f"{self.op} takes {', '.join(own)}")
            or (self._place(kernel) > 0 and "banned by od.using")
            or kernel._implementation.unmet(self.device, self._types())
            or (self.dtype not in (None, *kernel.dtypes) and f"serves {', '.join(kernel.dtypes)}")
            or kernel._requires.unmet(self.device)
            or self._unsupported_attribute(kernel)
        )

    def _place(self, kernel: Kernel) -> int:
        choices = self.catalog.choices
        return choices.place(kernel.name, kernel.plugin) if any(choices) else 0

    def _types(self) -> tuple[str, ...]:
        if self.call:
            results = (each.dtype for each in self.call.outs)
            return (self.call.dtype, *self.operator.signature(self.call).types, *results)
        return (self.dtype,) if self.dtype else ()

    def _unsupported_attribute(self, kernel: Kernel) -> str | None:
        name = self.operator.unknown_attribute(self.call, kernel._attributes) if self.call else None
        return name and f'was written before {name}= was added, or lacks attributes=["{name}"]'

    def unbuildable(self, kernel: Kernel) -> str | None:
        if self.device.remote:
            return None
        return kernel._implementation.unbuildable(self.operator, self.dtype, self.probe)

    def obstacle(self, kernel: Kernel) -> str | None:
        return self.mismatch(kernel) or self.unbuildable(kernel)

    def deferral(self, kernel: Kernel) -> str | None:
        insists = self.catalog.choices.insists_on(kernel)
        return None if insists else self._ask(kernel, kernel._defers)

    def _ask(self, kernel: Kernel, condition: Condition | None) -> str | None:
        try:
            reason = condition(self.call) if condition and self.call else None
        except Exception as error:
            raise self._blame(kernel, "a condition", error) from error
        return str(reason) if reason else None

    def _blame(self, kernel: Kernel, what: str, error: Exception) -> BrokenHookError:
        fault = f"{what} of {kernel.name} failed: {describe_exception(error)}"
        return BrokenHookError(self.catalog.provider(kernel.plugin), fault)

    def _entrants(self) -> list[Kernel]:
        """By rank. The reference is among them only if it was asked for."""
        if self.forced is not None:
            return [each for each in self.kernels if each.name == self.forced]
        return [
            each
            for each in self.catalog.by_preference(self.operator)
            if (each.exact and each is not self.kernels[-1])
            or self.catalog.choices.insists_on(each)
        ]

    def _contenders(self) -> Iterator[Kernel]:
        """In the order of preference: kernels that defer come before the reference only."""
        deferring, is_free = [], self.forced is None
        for kernel in self._entrants():
            if is_free and not self.mismatch(kernel) and self.deferral(kernel):
                deferring.append(kernel)
            else:
                yield kernel
        yield from [*deferring, self.kernels[-1]] if is_free else ()

    def _winner(self) -> Kernel | None:
        for kernel in self.shortlist:
            if not (self._ask(kernel, kernel._declines) or self.deferral(kernel)):
                return kernel
        return next((kernel for kernel in self._contenders() if not self.obstacle(kernel)), None)

    def finalists(self) -> tuple[Kernel, ...]:
        """By rank, the kernels that only their own conditions can stop at another shape."""
        found: list[Kernel] = []
        for kernel in self._entrants():
            if kernel._composer:
                break
            conditions = kernel._declines, kernel._defers
            outranked = any((each._declines, each._defers) == conditions for each in found)
            if not (outranked or self._misfit(kernel) or self.unbuildable(kernel)):
                found.append(kernel)
                if not any(conditions):
                    break
        return tuple(found)

    def answer(self) -> Kernel:
        return self.choose()[0]

    def choose(self) -> tuple[Kernel, Any]:
        """The winner, and the settings that it is built with."""
        if (winner := self._winner()) and winner._composer:
            return self.described(winner), self._steps(winner)
        if winner:
            try:
                settings = self.call and winner._implementation.configure(self.operator, self.call)
            except Exception as error:
                raise self._blame(winner, "params or defines", error) from error
            return winner, settings
        explanation = self.explain()
        reasons = {verdict.kernel.name: verdict.reason for verdict in explanation.verdicts}
        if self.forced is None:
            problem = f"no kernel serves {self.dtype} on {self.device}.\n{explanation}"
        elif self.forced in reasons:
            problem = f"the kernel {self.forced} cannot serve this call: {reasons[self.forced]}."
        else:
            problem = f"unknown kernel {self.forced!r}. {suggest(self.forced, reasons)}"
        raise NoKernelError(f"{self.op}: {problem}", explanation)

    def explain(self) -> Explanation:
        winner = self._winner()
        verdicts = []
        for kernel in self.catalog.by_preference(self.operator):
            obstacle = self.obstacle(kernel)
            reason = obstacle or self._standing(kernel, winner)
            verdicts.append(Verdict(self.described(kernel), kernel is winner, not obstacle, reason))
        judged = [winner] if winner else self.kernels
        caveats = (
            each for kernel in judged for each in kernel._implementation.caveats(self.device)
        )
        notes = tuple(f"{self.device} {caveat}." for caveat in dict.fromkeys(caveats))
        return Explanation(
            self.op, str(self.dtype), self.device, tuple(verdicts), self.notes + notes
        )

    def _standing(self, kernel: Kernel, winner: Kernel | None) -> str:
        """Why a usable kernel won or lost."""
        is_reference = kernel is self.kernels[-1]
        if self.forced is not None:
            return "forced by kernel=" if kernel is winner else f"kernel= forces {self.forced}"
        insists = self.catalog.choices.insists_on(kernel)
        if kernel is winner:
            if self._place(kernel) and (insists or not is_reference):
                return "preferred by od.using"
            if is_reference:
                return "the reference, as no other kernel can serve"
            best = f"{kernel.isa} is the best ISA level that this processor can run it on"
            return (
                f"the highest priority, and {best}"
                if kernel.isa
                else (f"the highest priority of the kernels that serve this call on {self.device}")
            )
        if not (kernel.exact or insists) or winner is None:
            return f'may give other bits, so it runs only when forced: kernel="{kernel.name}"'
        if self._place(winner) < self._place(kernel):
            return f"od.using prefers {winner.name}"
        if is_reference:
            return "the reference, which ranks last"
        if deferred := self.deferral(kernel):
            return deferred
        if kernel.priority != winner.priority:
            return f"{winner.name} has a higher priority"
        if kernel._implementation.rank != winner._implementation.rank:
            return f"{winner.name} has a higher ISA level"
        return f"ties with {winner.name}, whose name sorts first"
