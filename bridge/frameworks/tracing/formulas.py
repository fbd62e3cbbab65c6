"""`DataFrame.eval`, whose formulas are Python with a few rules of their own."""

import ast
import operator
import re
from functools import reduce
from typing import Any

import numpy as np

from bridge.frameworks.tracing.frames import result
from bridge.frameworks.tracing.objects import FRAMES, Traced, member
from bridge.frameworks.tracing.trace import users_frame

_SPECIAL = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`|@(\w+)|([&|])""")
_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.And: operator.and_, ast.Or: operator.or_},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.invert, ast.Invert: operator.invert},
}
_OWN = "This formula cannot be exported. Write it in Python, as in `X['a'] / X['b']`"


@member("eval", FRAMES)
def evaluated(self: Traced, expr: str, inplace: bool = False, engine: Any = None) -> Any:
    made, caller = self.copy(), users_frame()
    columns: dict[str, str] = {}
    variables: dict[str, Any] = {}

    def as_python(found: re.Match[str]) -> str:
        column, variable, logic = found.groups()
        name = f"_at_{len(columns) + len(variables)}"
        if column is not None:
            columns[name] = column
        elif variable and caller:
            variables[name] = (caller.f_locals if variable in caller.f_locals else caller.f_globals)[variable]
        else:  # In a formula, `&` and `|` bind as loosely as `and` and `or`.
            return {"&": " and ", "|": " or "}.get(logic, found[0])
        return name

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(item):
                return item
            case ast.Name(name):
                return variables[name] if name in variables else made[columns.get(name, name)]
            case ast.List(items) | ast.Tuple(items):
                return [*map(value, items)]
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.BoolOp(op, operands):
                return reduce(_OPERATORS[type(op)], map(value, operands))
            case ast.Compare(left, ops, others):
                sides = [*map(value, (left, *others))]
                return reduce(operator.and_, map(_compared, ops, sides, sides[1:]))
            case ast.Call(ast.Name(name), args, []) if isinstance(getattr(np, name, None), np.ufunc):
                return getattr(np, name)(*map(value, args))
        self.trace.refuse(_OWN)

    for line in filter(None, map(str.strip, expr.splitlines())):
        match ast.parse(_SPECIAL.sub(as_python, line).strip()).body:
            case [ast.Assign([ast.Name(name)], formula)]:
                made[columns.get(name, name)] = value(formula)
            case [ast.Expr(formula)]:
                return value(formula)
            case _:
                self.trace.refuse(_OWN)
    return result(self, made, inplace)


def _compared(op: ast.cmpop, left: Any, right: Any) -> Any:
    """With a list, `==` means `in`."""
    if isinstance(right, list | tuple) and isinstance(op, ast.In | ast.Eq | ast.NotIn | ast.NotEq):
        return left.isin(right) if isinstance(op, ast.In | ast.Eq) else ~left.isin(right)
    return _OPERATORS[type(op)](left, right)
