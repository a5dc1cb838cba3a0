"""From a caller's arguments to arrays and their descriptions, by the rules for all operators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from .._base.errors import SignatureError, ValidationError, errors_about, suggest
from .._declare.call import items_of, map_items
from .._declare.elementwise import Elementwise
from .._declare.operator import Operator
from .._values import arrays, dtypes, literals, providers
from .._values.backend import Resident, Session
from .._values.info import TensorInfo
from .._values.overlap import why_unwritable
from .._values.tensor import Tensor, info_of, unwrap

_INT64 = np.dtype("int64")


@attrs.frozen
class Argument:
    """One operand. `array` is a NumPy array, a Resident, or None for a mere description."""

    array: Any
    info: TensorInfo


@attrs.frozen
class Operands:
    dtype: str
    inputs: dict[str, Argument | tuple[Argument, ...] | None]
    out: Argument | None
    outs: tuple[Argument | None, ...]
    """In place of `out`, if that was a tuple."""

    def flat(self) -> list[Argument | None]:
        """In the order that kernels take them, with `out` last."""
        return items_of([*self.inputs.values(), self.outs or self.out])

    def arrays(self) -> list[Any]:
        """As `flat`, for a call that is to run."""
        flat = self.flat()
        if any(given and given.array is None for given in flat):
            raise ValidationError(
                "a TensorInfo has no data to run on. Pass arrays, or use od.validate or "
                "od.configure."
            )
        return [given and given.array for given in flat]

    def infos(self) -> dict[str, Any]:
        return map_items(self.inputs, lambda given: given and given.info)

    def session(self) -> Session | None:
        """Where the operands on a device live."""
        return session_among([each.array for each in self.flat() if each])


def session_among(data: Iterable[Any]) -> Session | None:
    sessions = [each._session for each in data if isinstance(each, Resident)]
    for other in sessions[1:]:
        if other is not sessions[0]:
            one, two = sessions[0].device, other.device
            places = f"{one} and {two}" if one != two else f"two queues of {one}"
            raise ValidationError(
                f"the operands live on {places}, and data never moves between them unasked. "
                "Pass the .numpy() of an input, which is then carried to the others."
            )
    return sessions[0] if sessions else None


def bind(
    operator: Operator, args: tuple[Any, ...], keywords: Mapping[str, Any], others: list[str]
) -> dict[str, Any]:
    """Arguments by name. The `others` come by name, unless they are positional attributes."""
    names = [operand.name for operand in operator.inputs]
    names += [each.name for each in operator.attributes if each.positional and each.name in others]
    if len(args) > len(names):
        raise SignatureError(
            f"{operator.name} takes the inputs ({', '.join(names)}), but got {len(args)} "
            "positional arguments. Pass the others by name, as in out=."
        )
    bound = dict(zip(names, args, strict=False))
    for name, value in keywords.items():
        if name in bound:
            raise SignatureError(f"{operator.name}: {name} is given twice.")
        if name not in names and name not in others:
            hint = suggest(name, names + others)
            raise SignatureError(f"{operator.name}: unexpected argument {name!r}. {hint}")
        bound[name] = value
    for operand in operator.inputs:
        if operand.name not in bound and not operand.optional:
            raise SignatureError(f"{operator.name}: the input {operand.name} is missing.")
    return bound


def bind_call(
    operator: Operator, args: tuple[Any, ...], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    attributes = [attribute.name for attribute in operator.attributes]
    return bind(
        operator, args, keywords, [*attributes, *["out"] * bool(operator.infer), "device", "kernel"]
    )


def typed(value: Any) -> tuple[Any, ...]:
    """Tells 1 from True and from 1.0, and 0.0 from -0.0."""
    if isinstance(value, tuple):
        return type(value), *map(typed, value)
    return type(value), value, value == 0 and str(value)


def adapter_for(bound: Mapping[str, Any]) -> Any:
    """The adapter that a call's arrays need, or None."""
    return providers.adapter_for(map(unwrap, items_of(bound.values())))


def take(value: Any, writable: bool = False) -> Argument:
    if isinstance(value, TensorInfo):
        return Argument(None, value)
    if type(value) is np.ndarray:
        return Argument(value, info_of(value.shape, value.dtype, None))
    if not (isinstance(value, Tensor) or providers.adapter_for([value])):
        value = arrays.host_array(value, writable)
    tensor = value if isinstance(value, Tensor) else Tensor(value)
    return Argument(None if arrays.is_dask(tensor._data) else tensor._data, tensor.info)


def take_out(value: Any) -> Argument:
    if literals.is_literal(value):
        raise ValidationError(f"expected an array or a Tensor, but got {type(value).__name__}.")
    out = take(value, writable=True)
    check_out(out.array)
    return out


def check_out(array: Any) -> None:
    if array is not None and (fault := why_unwritable(array)):
        raise ValidationError(f"it {fault}. Pass a writable array, or leave out= away.")


def require_same_out(given: Any, result: Any, name: str = "out") -> None:
    """Each is a TensorInfo, or a tuple of them. What is not given fits anything."""
    if given and isinstance(result, tuple):
        if not isinstance(given, tuple) or len(given) != len(result):
            raise ValidationError(
                f"out is a tuple with an array or None for each of the {len(result)} results."
            )
        for place, (one, made) in enumerate(zip(given, result, strict=True)):
            require_same_out(one, made, f"out[{place}]")
    elif isinstance(given, tuple):
        raise ValidationError("out: expected an array or a Tensor, but got tuple.")
    elif given and given != result:
        raise ValidationError(f"{name} is {given}, but the result is {result}. Make them agree.")


def _take_index(value: Any) -> Argument:
    if literals.is_literal(value):
        natural = literals.natural_array(value)
        # NumPy makes floats of an empty list, and of integers that no one type holds.
        whole = natural.dtype.kind in "iu" or all(
            isinstance(item, int | np.integer) and not isinstance(item, bool)
            for item in np.asarray(value, object).flat
        )
        typed = isinstance(value, np.generic) or not whole
        value = natural if typed else literals.literal_array(value, _INT64, fixed=True)
    given = take(value)
    if given.info.dtype not in dtypes.INTEGERS:
        hint = providers.advice.cast("indices", "int64")
        if given.info.dtype == "bool":
            mask = "mask" if isinstance(given.array, np.ndarray) else "od.Tensor(mask).numpy()"
            hint = f"np.nonzero({mask})"
        raise ValidationError(
            f"indices are integers, but these are {given.info.dtype}. Use {hint}."
        )
    return given


def _common_type(operator: Operator, values: Mapping[str, Argument]) -> str | None:
    types = {name: given.info.dtype for name, given in values.items()}
    if len(set(types.values())) <= 1:
        return next(iter(types.values()), None)
    first, one = next(iter(types.items()))
    second, two = next(item for item in types.items() if item[1] != one)
    remedy = providers.advice.to_one_type(types, operator.dtypes)
    raise ValidationError(f"{first} is {one} but {second} is {two}. {remedy}")


def _take_fixed(name: str, value: Any, dtype: str) -> Argument:
    if literals.is_literal(value):
        return take(literals.literal_array(value, dtypes.TABLE[dtype].storage, fixed=True))
    given = take(value)
    if given.info.dtype != dtype:
        remedy = providers.advice.cast(name, dtype)
        raise ValidationError(f"expected {dtype}, but got {given.info.dtype}. Use {remedy}.")
    return given


def _default_type(operator: Operator, untyped: Mapping[str, Any]) -> str:
    """NumPy's choice, in which Python numbers yield to NumPy scalars and lists.

    Integers stay integers where that choice would round them, if the operator takes any.
    """
    kinds, past_int64 = [], False
    for name, value in untyped.items():
        with errors_about(name):
            array = literals.natural_array(value)
        weak = type(value) in (int, float, bool) and len(untyped) > 1
        past_int64 |= array.dtype in (np.uint64, object)
        kinds.append(value if weak else np.float64 if array.dtype == object else array.dtype)
    try:
        default = dtypes.name_of(np.result_type(*kinds))
    except TypeError:  # bfloat16 beside a type that NumPy cannot join it with
        return "float64"
    in_doubt = default == "float64" or (default == "int64" and past_int64)
    # A route is keyed by a NumPy scalar's type alone, so its value must not choose the call's.
    by_value = not any(isinstance(value, np.generic) for value in untyped.values())
    if in_doubt and by_value and not set(operator.dtypes).isdisjoint(dtypes.INTEGERS):
        exact = literals.type_for_large_integers(*untyped.values())
        return default if exact is None else exact.name
    return default


def _literal_type(operator: Operator, untyped: Mapping[str, Any], out: Argument | None) -> str:
    """With no array beside them: `out`'s type, unless it says nothing about the inputs."""
    if out is None:
        return _default_type(operator, untyped)
    wanted = out.info.dtype
    if operator.out_has_call_type:
        return wanted

    def gives_out(dtype: str) -> bool:
        return dtype in operator.dtypes and any(
            each.out == wanted for each in operator.signatures(dtype)
        )

    default = _default_type(operator, untyped)
    return wanted if gives_out(wanted) and not gives_out(default) else default


def _require_alike(operator: Operator, bound: Mapping[str, Any]) -> None:
    names = [*(each.name for each in operator.inputs), "out"]
    found = {name: literals.foreign_items(bound.get(name)) for name in names}
    if sum(not isinstance(x, Tensor | TensorInfo) for items in found.values() for x in items) > 1:
        unitless = [x.name for x in operator.inputs if x.role == "index" or x.dtype == "bool"]
        addressed = None if isinstance(operator, Elementwise) else names[0]
        providers.foreign().check_alike(found, unitless, addressed)


def gather(operator: Operator, bound: Mapping[str, Any], expected: str | None = None) -> Operands:
    """With no array to go by, literals take the `expected` type if there is one."""
    inputs: dict[str, Any] = dict.fromkeys(operand.name for operand in operator.inputs)
    values, untyped = {}, {}
    _require_alike(operator, bound)
    for operand in operator.inputs:
        name, value = operand.name, bound.get(operand.name)
        with errors_about(name):
            if value is None:
                if not operand.optional:
                    raise ValidationError("expected an array, a list or a number, but got None.")
            elif operand.role == "index":
                many = isinstance(value, tuple)
                inputs[name] = tuple(map(_take_index, value)) if many else _take_index(value)
            elif operand.dtype:
                inputs[name] = _take_fixed(name, value, operand.dtype)
            elif literals.is_literal(value):
                untyped[name] = value
            else:
                inputs[name] = values[name] = take(value)
    with errors_about("out"):
        given = bound.get("out")
        several = given if isinstance(given, tuple) else ()
        outs = tuple([None if each is None else take_out(each) for each in several])
        out = None if given is None or outs else take_out(given)

    dtype = _common_type(operator, values) or expected or _literal_type(operator, untyped, out)
    for name, value in untyped.items():
        with errors_about(name):
            if dtype in dtypes.QUANTIZED:
                raise ValidationError(
                    f"a plain number or list has no meaning beside {dtype} data. Give it a "
                    f'quantization with od.Tensor.quantize({name}, quant, "{dtype}").'
                )
            inputs[name] = take(literals.literal_array(value, dtypes.TABLE[dtype].storage))
    return Operands(dtype, inputs, out, outs)
