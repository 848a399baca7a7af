"""Sums of products over named dimensions, computed as batches of matrix products."""

import math
import re
import string
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.products import matmul
from minitorch.planning import autocast

__all__ = ["einsum", "tensordot"]

# A letter, or for a dimension under an ellipsis, its place counted from the ellipsis's end.
Label = str | int

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def _reshaped(tensor: Tensor, shape: list[int]) -> Tensor:
    return tensor if tensor._shape == tuple(shape) else tensor.reshape(shape)


class _Factor(NamedTuple):
    """A tensor with a different label on each dimension."""

    tensor: Tensor
    labels: list[Label]

    def sizes(self, labels: Sequence[Label]) -> list[int]:
        return [self.tensor._shape[self.labels.index(label)] for label in labels]

    def arranged(self, labels: Sequence[Label]) -> Tensor:
        order = [self.labels.index(label) for label in labels]
        return self.tensor if order == sorted(order) else self.tensor.permute(order)

    def grouped(self, *groups: list[Label]) -> Tensor:
        """With one dimension for each group of labels."""
        arranged = self.arranged([label for group in groups for label in group])
        return _reshaped(arranged, [math.prod(self.sizes(group)) for group in groups])

    def summed_to(self, kept: Collection[Label]) -> "_Factor":
        dims = [dim for dim, label in enumerate(self.labels) if label not in kept]
        tensor = self.tensor.sum(dims) if dims else self.tensor
        return _Factor(tensor, [label for label in self.labels if label in kept])


def _product(a: _Factor, b: _Factor, kept: Collection[Label]) -> _Factor:
    """a * b, summed over the labels that both have and that are not kept."""
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in kept]
    inner = [label for label in shared if label not in kept]
    rows = [label for label in a.labels if label not in shared]
    columns = [label for label in b.labels if label not in shared]
    apart = [[label] for label in batch]  # merging these might take a copy
    left, right = a.grouped(*apart, rows, inner), b.grouped(*apart, inner, columns)
    result = matmul(left, right) if inner else left * right
    shape = a.sizes(batch + rows) + b.sizes(columns)
    return _Factor(_reshaped(result, shape), batch + rows + columns)


def _labels(term: str, hidden: int) -> list[Label]:
    """The labels of one term, whose ellipsis, if it has one, stands for `hidden` dimensions."""
    match = _TERM.fullmatch(term)
    if not match:
        raise RuntimeError(f"einsum: {term!r} must be letters, with at most one '...'")
    before, ellipsis, after = match.groups()
    return [*before, *range(-hidden if ellipsis else 0, 0), *after]


def _factor(term: str, tensor: Tensor) -> _Factor:
    """A letter that appears twice in a term picks the diagonal."""
    labels = _labels(term, tensor.ndim - len(term.replace("...", "")))
    if len(labels) != tensor.ndim:
        raise RuntimeError(
            f"einsum: {term!r} does not fit an operand of shape {list(tensor.shape)}"
        )
    for label in list(labels):
        if labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            if tensor._shape[first] != tensor._shape[second]:
                raise RuntimeError(f"einsum: {label!r} is repeated in {term!r} with two sizes")
            tensor = tensor.diagonal(0, first, second)
            del labels[second], labels[first]
            labels.append(label)
    return _Factor(tensor, labels)


def _without_broadcasting(factors: list[_Factor]) -> list[_Factor]:
    """Drop each dimension of size 1 whose label has another size elsewhere."""
    sizes: dict[Label, int] = {}
    for tensor, labels in factors:
        for label, size in zip(labels, tensor._shape, strict=True):
            if size != 1 and sizes.setdefault(label, size) != size:
                name = label if isinstance(label, str) else "..."
                raise RuntimeError(f"einsum: {name!r} has the sizes {sizes[label]} and {size}")
    result = []
    for tensor, labels in factors:
        dims = [d for d, label in enumerate(labels) if tensor._shape[d] != sizes.get(label, 1)]
        kept = [label for dim, label in enumerate(labels) if dim not in dims]
        result.append(_Factor(tensor.squeeze(dims) if dims else tensor, kept))
    return result


def _from_sublists(args: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The equation and the operands of `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""

    def term(sublist: Sequence[Any]) -> str:
        if not all(item is Ellipsis or item in range(len(_LETTERS)) for item in sublist):
            raise ValueError(f"einsum: the subscripts {sublist} must lie in [0, {len(_LETTERS)})")
        return "".join("..." if item is Ellipsis else _LETTERS[item] for item in sublist)

    equation = ",".join(map(term, args[1::2]))
    return equation + (f"->{term(args[-1])}" if len(args) % 2 else ""), args[:-1:2]


@declare("function")
def einsum(*args: Any) -> Tensor:
    """`einsum("ij,jk->ik", a, b)`: multiply, and sum over the letters that the result lacks.

    Without "->", the result has the letters that appear once, in alphabetical order.
    The operands are multiplied from left to right.
    """
    if len(args) < 2:
        raise ValueError("einsum needs an equation and at least one operand")
    equation, given = (args[0], args[1:]) if isinstance(args[0], str) else _from_sublists(args)
    if isinstance(given[0], list | tuple) and len(given) == 1:
        given = given[0]
    operands = arguments.sequence("einsum", "operands", given, arguments.tensor)
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(operands):
        raise RuntimeError(f"einsum: {equation!r} takes {len(terms)} operands, not {len(operands)}")
    factors = _without_broadcasting(list(map(_factor, terms, operands)))

    known = {label for factor in factors for label in factor.labels}
    if not arrow:
        output = "..." + "".join([letter for letter in _LETTERS if inputs.count(letter) == 1])
    wanted = _labels(output, sum(isinstance(label, int) for label in known))
    if len(known.intersection(wanted)) != len(wanted):
        raise RuntimeError(
            f"einsum: the result {output!r} must use letters of {inputs!r}, once each"
        )

    result, *rest = factors
    while rest:
        factor = rest.pop(0)
        kept = set(wanted).union(*(later.labels for later in rest))
        result = result.summed_to(kept.union(factor.labels))
        result = _product(result, factor.summed_to(kept.union(result.labels)), kept)
    product = result.summed_to(wanted).arranged(wanted)
    if len(factors) > 1 and 1 in product._shape and product.is_contiguous():
        return product.flatten().reshape(product._shape)  # not as if channels-last
    return product


@declare("function, out")
@autocast.exempt
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum a * b over the last `dims` dimensions of a and the first of b, or over two lists."""
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise RuntimeError(f"tensordot: cannot pair {dims} dimensions of {a.shape}, {b.shape}")
        dims = range(-dims, 0), range(dims)
    if len(dims[0]) != len(dims[1]):
        raise RuntimeError(f"tensordot: the lists of dimensions {dims} differ in length")
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for of_a, of_b in zip(*dims, strict=True):
        right[of_b] = left[of_a]
    return einsum(a, left, b, right)
