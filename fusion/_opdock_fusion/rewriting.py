"""A function compiled again from its source, so that all it calls or writes passes the gate.

Nested functions stay as they are, and are rewritten in their turn if the gate follows them.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import copy
import dis
import itertools
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any

from . import _tracer

_MARK = "\0gate"
# These differ with what else the module holds, such as its imports.
_INCIDENTAL = {"PUSH_NULL", "PRECALL", "EXTENDED_ARG", "NOP"}
_LEFT_ALONE = ast.Name | ast.Constant | ast.expr_context | ast.operator | ast.pattern | None
# Each operator with its method and the reflected one, in the order that statements.c has them.
_METHODS = """Lt:lt:gt LtE:le:ge Eq:eq:eq NotEq:ne:ne Gt:gt:lt GtE:ge:le Subscript:getitem
Add:add Sub:sub Mult:mul Div:truediv FloorDiv:floordiv Mod:mod LShift:lshift RShift:rshift
BitAnd:and BitOr:or BitXor:xor MatMult:matmul Pow:pow"""
_OPERATORS = {
    getattr(ast, kind): (row, f"__{name}__()", f"__{other[0] if other else 'r' + name}__()")
    for row, (kind, name, *other) in enumerate(each.split(":") for each in _METHODS.split())
}
_UNARY = {
    kind: (row, f"__{name}__()")
    for row, (kind, name) in enumerate(
        [(ast.USub, "neg"), (ast.UAdd, "pos"), (ast.Invert, "invert")]
    )
}
# The other places where Python runs an object's own code, such as its __bool__, with their gates.
_PLACES: dict[type, dict[str, str]] = {
    **{kind: {"test": "used"} for kind in (ast.If, ast.While, ast.IfExp, ast.Assert)},
    ast.UnaryOp: {"operand": "used"},
    ast.BoolOp: {"values": "used"},
    ast.Starred: {"value": "used"},
    ast.Match: {"subject": "used"},
    ast.match_case: {"guard": "used"},
    ast.For: {"iter": "iterate"},
    ast.comprehension: {"iter": "iterate", "ifs": "used"},
    ast.YieldFrom: {"value": "iterate"},
    ast.withitem: {"context_expr": "manager"},
}
_IN_UPDATES = ast.AugAssign | ast.BinOp | ast.USub | ast.UnaryOp | _LEFT_ALONE
_BUILTIN = ast.Constant | ast.Tuple | ast.Set | None


def is_gated(code: types.CodeType) -> bool:
    return code.co_consts[-1:] == (_MARK,)


def _gate(name: str, *args: ast.expr) -> ast.Call:
    # A constant that _linked replaces. The compiler would warn of a string that is called.
    function = ast.IfExp(ast.Constant(True), ast.Constant(_MARK + name), ast.Constant(None))
    return ast.Call(function, list(args), [])


def _operation(kind: type, a: ast.expr, b: ast.expr) -> ast.Call:
    name = "look_up" if kind is ast.Subscript else "operate"
    return _gate(name, a, b, ast.Constant(_OPERATORS[kind]))  # type: ignore[arg-type]


def _through(gate: str, node: Any) -> Any:
    if type(node) is list:
        return [_through(gate, each) for each in node]
    is_test = isinstance(node, ast.BoolOp | ast.Compare | ast.UnaryOp)  # whose parts have passed
    return node if isinstance(node, _BUILTIN) or (is_test and gate == "used") else _gate(gate, node)


def _on_line(new: ast.Call, old: ast.expr, line: int | None) -> ast.Call:
    """In a chain over several lines, Python puts an attribute and its call on the name's line."""
    if line and line != old.lineno:
        ast.copy_location(new, old)
        new.lineno, new.col_offset = line, 0
    return new


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _names_in_update(node: Any) -> list[str]:
    """Empty unless it is `name += expression`, of names, constants and arithmetic alone."""
    is_plain = type(node) is ast.AugAssign and all(
        isinstance(x, _IN_UPDATES) for x in ast.walk(node)
    )
    names = [x.id for x in ast.walk(node) if type(x) is ast.Name] if is_plain else []
    return [] if ".item" in names else names


class _Updates(ast.NodeTransformer):
    """Puts each run of such statements between two gates; see updates.py."""

    def generic_visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            return node
        super().generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            runs = itertools.groupby(
                getattr(node, field, ()), lambda x: bool(getattr(x, "named", ()))
            )
            if new := [x for is_run, run in runs for x in self._together([*run], is_run)]:
                setattr(node, field, new)
        return node

    def _together(self, run: list[Any], is_run: bool) -> list[Any]:
        targets = list(dict.fromkeys(each.target.id for each in run)) if is_run else []
        if len(targets) < 2:
            return run
        names = dict.fromkeys([*targets, *(name for each in run for name in each.named)])
        begin = _gate("begin_updates", ast.Constant(len(targets)), *map(_load, names))
        held: list[ast.expr] = [ast.Name(".updates", ast.Store())]
        # A name that is not bound must raise at its own line.
        unbound = ast.ExceptHandler(
            _gate("NameError").func, None, [ast.Assign(held, ast.Constant(None))]
        )
        end = (
            ast.Expr(_gate("end_updates", _load(".updates"))),
            ast.Delete([ast.Name(".updates", ast.Del())]),
        )
        statements = (
            ast.Try([ast.Assign(held, begin)], [unbound], [], []),
            ast.Try(run, [], [], [*end]),
        )
        return [ast.copy_location(each, run[0]) for each in statements]


class _Gating(ast.NodeTransformer):
    def __init__(self, modules: set[str], prefix: str) -> None:
        """Private names get the `prefix`."""
        self._modules, self._prefix = modules, prefix

    def visit(self, node: Any) -> Any:
        if isinstance(node, _LEFT_ALONE):
            return node
        new = super().visit(node)
        is_plain = not (getattr(node, "is_async", 0) or type(getattr(node, "ctx", 0)) is ast.Store)
        for field, gate in _PLACES.get(type(node), {}).items() if is_plain else ():
            setattr(node, field, _through(gate, getattr(node, field)))
        for each in new if isinstance(new, list) else [new]:
            ast.copy_location(each, each if hasattr(each, "lineno") else node)
        return new

    def visit_Lambda(self, node: Any) -> Any:
        """Of a definition, only the defaults, decorators and a class's body run now."""
        if hasattr(node, "args"):
            node.args.defaults = list(map(self.visit, node.args.defaults))
            node.args.kw_defaults = list(map(self.visit, node.args.kw_defaults))
        runs_code = getattr(node, "decorator_list", None) or isinstance(node, ast.ClassDef)
        return [ast.Expr(_gate("unseen")), node] if runs_code else node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda

    def _name_of(self, node: ast.Attribute) -> ast.Constant:
        is_private = node.attr.startswith("__") and not node.attr.endswith("__")
        return ast.Constant(self._prefix * is_private + node.attr)

    def visit_Call(self, node: ast.Call) -> Any:
        line = node.func.end_lineno if isinstance(node.func, ast.Attribute) else None
        self.generic_visit(node)
        return _on_line(
            ast.Call(_gate("call").func, [node.func, *node.args], node.keywords), node, line
        )

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        is_constant = type(node.left) is type(node.right) is ast.Constant
        return node if is_constant else _operation(type(node.op), node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        if type(node.op) is ast.Not or type(node.operand) is ast.Constant:
            return node
        return _gate("unary", node.operand, ast.Constant(_UNARY[type(node.op)]))  # type: ignore[arg-type]

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        (kind, *more), other = map(type, node.ops), node.comparators[0]
        if more or kind in (ast.In, ast.NotIn):
            node.left, *node.comparators = _through("used", [node.left, *node.comparators])
            return node
        if kind in _OPERATORS:
            return _operation(kind, node.left, other)
        same = _gate("same", node.left, other)
        gated = same if kind is ast.Is else ast.UnaryOp(ast.Not(), same)
        return node if isinstance(other, ast.Constant) else gated

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _operation(ast.Subscript, node.value, node.slice)
        node.value = _gate("target" if isinstance(node.ctx, ast.Store) else "used", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        is_read = isinstance(node.ctx, ast.Load)
        if is_read and isinstance(node.value, ast.Name) and node.value.id in self._modules:
            return node
        self.generic_visit(node)
        if is_read:
            return _on_line(
                _gate("attribute", node.value, self._name_of(node)), node, node.end_lineno
            )
        node.value = _gate("holder", node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        place, *more = node.targets
        if not more and isinstance(place, ast.Attribute):
            given = self.visit(node.value), self.visit(place.value), self._name_of(place)
            return ast.Expr(_gate("set_attribute", *given))
        self.generic_visit(node)
        if any(isinstance(each, ast.Tuple | ast.List) for each in node.targets):
            node.value = _through("used", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        """The target is evaluated once, by way of names that no source can have."""
        place: Any = node.target
        if isinstance(place, ast.Name):
            vars(node)["named"] = _names_in_update(node)
            node.value = _gate("before_update", _load(place.id), self.visit(node.value))
            return node
        before: list[ast.stmt] = []
        for field in ("value", "slice") if isinstance(place, ast.Subscript) else ("value",):
            before.append(ast.Assign([ast.Name(f".{field}", ast.Store())], getattr(place, field)))
            setattr(place, field, _load(f".{field}"))
        old = copy.copy(place)
        old.ctx, name = ast.Load(), ast.Name(".item", ast.Store())
        names = [".item", ".value", ".slice"][: len(before) + 1]
        statements = [
            *before,
            ast.Assign([name], old),
            ast.AugAssign(name, node.op, node.value),
            ast.Assign([place], _load(".item")),
            ast.Delete([ast.Name(each, ast.Del()) for each in names]),
        ]
        return list(map(self.visit, statements))


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        yield from _codes(each) if isinstance(each, types.CodeType) else ()


def _scopes(code: types.CodeType) -> list[tuple[str, bool]]:
    """The names around it, the innermost first, each with whether it is a class's."""
    pairs = itertools.pairwise(code.co_qualname.split(".")[::-1])
    return [(x, inner != "<locals>" and x.isidentifier()) for inner, x in pairs if x != "<locals>"]


def _compile(node: Any, code: types.CodeType) -> types.CodeType:
    """Inside the classes and functions that its name shows, for private names and its closure."""
    statement: Any = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    free = ast.arguments([], list(map(ast.arg, code.co_freevars)), None, [], [], None, [])
    for name, is_class in _scopes(code):
        outer: Any = ast.parse("class _: 0" if is_class else "def _(): 0").body[0]
        outer.name, outer.args, outer.body, statement = name, free, [statement], outer
    module = ast.fix_missing_locations(ast.Module([statement], []))
    flags = code.co_flags & __future__.annotations.compiler_flag
    found = _codes(compile(module, code.co_filename, "exec", flags, dont_inherit=True))
    same = (
        x for x in found if (x.co_name, x.co_firstlineno) == (code.co_name, code.co_firstlineno)
    )
    return next(same, code.replace(co_consts=(), co_code=b""))


def _meaning(code: Any) -> Any:
    if not isinstance(code, types.CodeType):
        return code if isinstance(code, frozenset) else repr(code)
    steps = [
        (x.opname.replace("_METHOD", "_ATTR"), x.opcode in dis.hasjrel or _meaning(x.argval))
        for x in dis.get_instructions(code)
        if x.opname not in _INCIDENTAL
    ]
    return steps, code.co_varnames, code.co_freevars, code.co_argcount, code.co_kwonlyargcount


def _linked(item: Any) -> Any:
    if isinstance(item, types.CodeType):
        constants = tuple(map(_linked, item.co_consts))
        has_gate = any(isinstance(each, types.BuiltinFunctionType) for each in constants)
        return item.replace(co_consts=(*constants, *[_MARK] * has_gate))
    is_gate = type(item) is str and item.startswith(_MARK)
    return getattr(_tracer, item.removeprefix(_MARK)) if is_gate else item


def _trees(code: types.CodeType, lines: list[str]) -> Iterator[ast.AST]:
    """Its own lines first, since a whole file may take longer than a first call should."""
    first = code.co_firstlineno - 1
    last = max(end or 0 for each in _codes(code) for _, end, _, _ in each.co_positions())
    own = "".join(lines[first:last])
    for text in (
        "\n" * (first - 1) + ("if 1:\n" if own[:1].isspace() else "\n" * (first > 0)) + own,
        "".join(lines),
    ):
        with contextlib.suppress(SyntaxError, ValueError):
            yield ast.parse(text)


def gated(function: types.FunctionType) -> types.CodeType | None:
    """None unless its source, unchanged, compiles to its own code."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    own = {
        x
        for each in _codes(code)
        for x in (*each.co_varnames, *each.co_freevars, *each.co_cellvars)
    }
    names = {x for each in _codes(code) for x in each.co_names} - own
    modules = {x for x in names if type(function.__globals__.get(x)) is types.ModuleType}
    classes = [name for name, is_class in _scopes(code) if is_class]
    prefix = f"_{classes[0].lstrip('_')}" if classes and classes[0].strip("_") else ""
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, RecursionError):
        for node in (each for tree in _trees(code, lines) for each in ast.walk(tree)):
            if not isinstance(node, ast.FunctionDef | ast.Lambda):
                continue
            first = [*getattr(node, "decorator_list", ()), node][0]
            if first.lineno == code.co_firstlineno and _meaning(_compile(node, code)) == _meaning(
                code
            ):
                body: Any = node.body
                holder = _Gating(modules, prefix).visit(
                    ast.Module(body, []) if type(body) is list else ast.Expr(body)
                )
                node.body = _Updates().visit(holder).body if type(body) is list else holder.value
                new = _linked(_compile(node, code))
                return new.replace(co_consts=(*new.co_consts, _MARK))  # type: ignore[no-any-return]
    return None
