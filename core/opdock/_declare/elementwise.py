"""Elementwise: an operator whose inputs broadcast, and whose loops the core runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from .._base.errors import PluginError, ValidationError
from .._values import dtypes
from .._values.info import Quant, Shape, TensorInfo, broadcast_shapes, known_info
from . import output_type
from .call import MAX_RESULTS, Call, items_of
from .laws import Independent, Law
from .operator import Attribute, Operand, Operator, as_operands
from .output_type import OutputType, OutputTypeLike
from .samples import Sample, sample_quant
from .signature import Signature

MAX_INPUTS = 4


def _as_quant(quant: Any) -> Quant:
    if not isinstance(quant, Quant):
        raise TypeError(f"expected an od.Quant(scale, zero_point), but got {quant!r}.")
    return quant


_OUT_QUANT = Attribute("out_quant", None, convert=_as_quant, from_out=lambda out: out.quant)


def _as_plain_operands(inputs: Sequence[Operand | str]) -> tuple[Operand, ...]:
    operands = as_operands(inputs)
    if len(operands) > MAX_INPUTS:
        raise PluginError(f"an Elementwise operator has at most {MAX_INPUTS} inputs.")
    for each in operands:
        if each.optional or each.role != "value":
            raise PluginError(
                f"every input of an Elementwise operator is a required value, but {each.name} is "
                "not. Declare an Operator for optional inputs and indices."
            )
    return tuple(Operand(each.name, in_place=True, dtype=each.dtype) for each in operands)


@attrs.frozen(eq=False, repr=False)
class Elementwise(Operator):
    """An operator whose inputs broadcast. The output has their type, unless `out_dtype` says.

    If the output can be quantized, the operator gains the attribute `out_quant`.
    """

    inputs: tuple[Operand, ...] = attrs.field(converter=_as_plain_operands, kw_only=True)
    out_dtype: OutputTypeLike | tuple[OutputTypeLike, ...] = attrs.field(default=None, kw_only=True)
    """A type, a mapping from the call's type, or an Attribute whose choices are types. A tuple of
    those declares several results."""
    infer: Any = attrs.field(init=False, default=attrs.Factory(lambda op: op._infer, True))
    law: Law = attrs.field(factory=Independent, init=False)
    _outputs: tuple[OutputType, ...] = attrs.field(init=False)
    _signatures: dict[str, tuple[Signature, ...]] = attrs.field(init=False, factory=dict)

    def __attrs_post_init__(self) -> None:
        outputs = tuple(output_type.settle(self, each) for each in items_of([self.out_dtype]))
        object.__setattr__(self, "_outputs", outputs)
        types = {out for each in outputs for dtype in self.dtypes for out in each.choices(dtype)}
        is_quantized = not types.isdisjoint(dtypes.QUANTIZED)
        if type(self.out_dtype) is tuple:
            if is_quantized or not 1 < len(outputs) <= MAX_RESULTS:
                raise PluginError(f"{self.name}: a tuple has 2 to {MAX_RESULTS} unquantized types.")
            apart = tuple(attrs.evolve(each, in_place=False) for each in self.inputs)
            object.__setattr__(self, "inputs", apart)  # a later result reads them again
        if is_quantized and _OUT_QUANT not in self.attributes:
            object.__setattr__(self, "attributes", (*self.attributes, _OUT_QUANT))
        Operator.__attrs_post_init__(self)

    @property
    def out_has_call_type(self) -> bool:
        return self.out_dtype is None

    def signatures(self, dtype: str) -> tuple[Signature, ...]:
        if dtype not in self._signatures:
            inputs = tuple(operand.dtype or dtype for operand in self.inputs)
            # A bool input is a mask, whatever the others are computed in.
            values = {dtype, *inputs} - {"bool"} or {"bool"}
            compute = dtype if dtype in dtypes.QUANTIZED else dtypes.narrowest_for(values)
            assert compute
            self._signatures[dtype] = tuple(
                Signature(
                    compute,
                    out,
                    inputs if set(inputs) != {compute} else (),
                    quantizes=out in dtypes.QUANTIZED and self.out_dtype is not None,
                    result=result if self._outputs[1:] else None,
                )
                for result, output in enumerate(self._outputs)
                for out in output.choices(dtype)
            )
        return self._signatures[dtype]

    def _infer(self, call: Call) -> TensorInfo | tuple[TensorInfo, ...]:
        shape = broadcast_shapes(*[info.shape for info in call.inputs.values()])
        if shape is None:
            shapes = " and ".join(f"{name} is {info.shape}" for name, info in call.inputs.items())
            raise ValidationError(
                f"the shapes do not broadcast: {shapes}. Counted from the last axis, extents must "
                "be equal or 1."
            )
        dtype, *others = [each.of(call.dtype, call.attributes) for each in self._outputs]
        if others:
            return tuple(known_info(shape, each) for each in (dtype, *others))
        quant = call.attributes.get("out_quant")
        if (quant is None) == (dtype in dtypes.QUANTIZED):
            raise ValidationError(self._quantization_fault(dtype))
        return TensorInfo(shape, dtype, quant) if quant else known_info(shape, dtype)

    def _quantization_fault(self, dtype: str) -> str:
        if dtype in dtypes.QUANTIZED:
            subject = "inputs need the output's" if self.out_has_call_type else "results need a"
            return (
                f"{dtype} {subject} quantization. Pass out_quant=od.Quant(scale, zero_point), or a "
                "quantized Tensor as out."
            )
        fault = "the output is quantized (by out or out_quant), but"
        if self.out_has_call_type:
            remedy = "Quantize them with od.Tensor.quantize, or drop the quantization."
            return f"{fault} the inputs are {dtype}. {remedy}"
        offered = [each for each in self._outputs[0].choices(dtype) if each in dtypes.QUANTIZED]
        remedy = f"Ask for {' or '.join(offered)}, or drop" if offered else "Drop"
        return f"{fault} its type is {dtype}. {remedy} the quantization."

    def _default_samples(self, shape: Shape) -> Iterator[Sample]:
        choosers = [each.attribute for each in self._outputs if each.attribute]
        for sample in Operator._default_samples(self, shape):
            for chooser in (each for each in choosers if each.default is None):
                sample.attributes.setdefault(chooser.name, chooser.choices[0])
            yield sample

    def completed(self, sample: Sample, dtype: str) -> Sample:
        sample = Operator.completed(self, sample, dtype)
        if quant := sample_quant(self._outputs[0].of(dtype, sample.attributes), len(self.inputs)):
            sample.attributes.setdefault("out_quant", quant)
        return sample
