"""Formulas on sparse operands. An entry's `storage` rule says which rows the result has."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core import shapes
from minitorch.core.nested import map_tensors
from minitorch.core.requests import WRITE_ONE, Requests, without_targets
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.protocol import Op
from minitorch.kernels.sparse import coo


def kind_of(operand: Any) -> str:
    if isinstance(operand, Tensor) and operand.is_sparse:
        return "sparse"
    return "dense" if isinstance(operand, Tensor) and operand._shape else "scalar"


def rule_for(op: Op, kinds: list[str]) -> str | None:
    for pattern, rule in op.storage.items():
        if all(wanted in (kind, "any") for wanted, kind in zip(pattern, kinds, strict=True)):
            return rule
    return None


class Rows:
    """A call's operands, ready to be read at any rows."""

    def __init__(self, args: tuple[Any, ...], shape: Shape, dtype: np.dtype) -> None:
        self.args, self.shape, self.dtype = args, shape, dtype
        self.sparse = {id(a): coo.coalesced(a, dtype) for a in args if kind_of(a) == "sparse"}
        values = next(iter(self.sparse.values()))[1]
        self.sparse_shape = shape[: len(shape) - values.ndim + 1]

    def combined(self, combine: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        return functools.reduce(combine, [rows for rows, _ in self.sparse.values()])

    def subscript(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(coo.indices_of(rows, self.sparse_shape))

    def as_rows(self, dense: Tensor) -> np.ndarray:
        return dense._plain_array().reshape(
            math.prod(self.sparse_shape), *self.shape[len(self.sparse_shape) :]
        )

    def at(self, rows: np.ndarray) -> tuple[Any, ...]:
        def read(operand: Tensor) -> Tensor:
            if operand.is_sparse:
                return from_array(coo.rows_at(*self.sparse[id(operand)], rows))
            if operand._shape == self.shape and operand.is_contiguous():
                return from_array(coo.cast(self.as_rows(operand).take(rows, 0), self.dtype))
            whole = np.broadcast_to(operand._plain_array(), self.shape)
            return from_array(coo.cast(whole[self.subscript(rows)], self.dtype))

        return map_tensors(read, self.args)

    def elsewhere(self) -> tuple[Any, ...]:
        """As they are outside the sparse operands' rows."""
        zeros = np.broadcast_to(np.zeros((), self.dtype), self.shape)

        def read(operand: Tensor) -> Tensor:
            return from_array(
                zeros if operand.is_sparse else coo.cast(operand._plain_array(), self.dtype)
            )

        return map_tensors(read, self.args)


def _line_up(op: Op, args: tuple[Any, ...]) -> Shape | None:
    """The result's shape, if every sparse operand has it, with the same sparse dimensions."""
    shape = shapes.broadcast(op.name, *(a._shape for a in args if isinstance(a, Tensor)))
    forms = {(a._shape, len(coo.parts(a).indices)) for a in args if kind_of(a) == "sparse"}
    (form, sparse_dim), *others = forms
    return shape if form == shape and sparse_dim and not others else None


def _run(op: Op, args: tuple[Any, ...], requests: Requests = WRITE_ONE) -> Any:
    return op.compute(*args, requests)


@np.errstate(all="ignore")
def _keeps_zero(formula: Formula, args: tuple[Any, ...]) -> bool:
    """A scalar has the last word: x / 0 and x ** 0 are not sparse."""
    numbers = [
        0 if kind_of(a) == "sparse" else a._plain_array() if isinstance(a, Tensor) else a
        for a in args
    ]
    return not formula.functions[0](*map(np.float64, numbers))


def forward(op: Op, args: tuple[Any, ...], requests: Requests) -> Any:
    formula = op.formula
    assert formula is not None
    kinds = [kind_of(args[position]) for position in formula.typing.promoted]
    rule, shape = rule_for(op, kinds), _line_up(op, args)
    if rule is None or shape is None:
        return NotImplemented
    working, dtype = formula.typing.dtypes(args)
    request = requests[0]
    if rule == "union" and "dense" not in kinds and not _keeps_zero(formula, args):
        rule = "dense"

    operands = Rows(args, shape, working.numpy)
    rows = operands.combined(np.intersect1d if rule == "intersection" else np.union1d)
    values = coo.cast(_run(op, operands.at(rows))._plain_array(), dtype.numpy)
    if rule in ("union", "intersection"):
        return coo.from_rows(rows.copy(), values, shape)
    if len(rows) == math.prod(operands.sparse_shape):  # no zeros elsewhere, to divide by
        return from_array(values.reshape(shape))
    result = args[0]
    if not (rule == "update" and result._shape == shape and request.target is result):
        result = from_array(coo.cast(_run(op, operands.elsewhere())._plain_array(), dtype.numpy))
    result._plain_array()[operands.subscript(rows)] = values
    return result


def backward(op: Op, args: tuple[Any, ...], requests: Requests) -> Any:
    """Sparse, on the gradient's rows, if the gradient and all that it is combined with are."""
    grad = args[0]
    if not grad.is_sparse or "dense" in map(kind_of, args) or not _line_up(op, args):
        return _run(op, map_tensors(coo.densified, args), requests)
    operands = Rows(args, grad._shape, coo.working_dtype(grad.dtype))
    rows = operands.sparse[id(grad)][0]
    results = _run(op, operands.at(rows), without_targets(requests))
    return map_tensors(lambda r: coo.from_rows(rows.copy(), r._plain_array(), grad._shape), results)
