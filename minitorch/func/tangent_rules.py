"""The tangents of a primitive's results. No op states them: they follow from its kind.

A rule gets the primal arguments, and the tangents of some by their positions. It returns the
results and their tangents, which may be None or need broadcasting.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd.grad_mode import enable_grad
from minitorch.autograd.variables import Variables, has_history, without_history
from minitorch.core import keys
from minitorch.core.nested import as_tuple, key_of, map_tensors, tensors_in
from minitorch.core.requests import SKIP, WRITE, Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.creation import zeros
from minitorch.ops.generated import functions as table
from minitorch.planning.op import Op

Args = tuple[Any, ...]
Tangents = dict[int, Any]
Pushed = tuple[Sequence[Any], Sequence[Any]]

# Linear in all their differentiable arguments together, as every view is.
_LINEAR = frozenset(
    [
        "avg_pool",
        "avg_pool_backward",
        "cat",
        "clone",
        "conj",
        "cumsum",
        "embedding",
        "fft",
        "flip",
        "gather",
        "index",
        "irfft",
        "rfft",
        "max_pool_backward",
        "mean",
        "resample_backward",
        "stack",
        "sum",
        "to_copy",
        "to_dense",
        "to_device",
        "triangle",
    ]
)
_LINEAR_WRITES = frozenset(("copy_", "fill_", "index_put_", "scatter_", "zero_"))
_WITH_FILL = frozenset(("rearrange", "resample"))  # linear, but for the number that comes last
# Linear in each argument on its own. Some then add a bias.
_PRODUCTS = frozenset(("bilinear", "convolution_weight", "mm", "triple_outer_sum"))
_BIASED = frozenset(("convolution", "convolution_transpose", "linear"))


def push(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    name = op.name if op.is_built_in else ""
    is_complex = key_of(args) & keys.COMPLEX or complex in map(type, args)
    if op.kind == "pointwise" and (op.complex == "holomorphic" or not is_complex):
        rule = _pointwise
    elif name == "as_strided":
        rule = _as_strided
    elif name in _LINEAR or name in _WITH_FILL or op.returns_view:
        rule = _linear
    elif name in _PRODUCTS or name in _BIASED:
        rule = _product
    elif name in ("batch_norm", "group_norm", "layer_norm"):
        rule = _norm
    elif name == "max_pool":
        rule = _max_pool
    else:
        rule = _by_backward
    return rule(op, args, tangents, requests)


def _with(args: Args, replacements: Tangents) -> list[Any]:
    return [replacements.get(position, arg) for position, arg in enumerate(args)]


def _total(terms: list[Tensor | None]) -> Tensor | None:
    present = [term for term in terms if term is not None]
    return functools.reduce(operator.add, present) if present else None


def _zero_like(x: Tensor) -> Tensor:
    return zeros((), dtype=x.dtype, device=x.device).expand(x._shape)


def _pointwise(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    """The Jacobian is diagonal, so the derivative takes a tangent as it does a gradient."""
    result, backward = op.call(*args, requests), op.backward
    if not result.dtype.is_inexact:
        return (result,), (None,)
    assert backward and backward.function
    saved = []
    for item in backward.saved:
        value = result if item.is_result else args[item.position]
        saved.append(_attribute(value, item.attribute) if item.attribute else value)
    terms = []
    for position, tangent in tangents.items():
        wanted = tuple([WRITE if i == position else SKIP for i in backward.inputs])
        if tangent._spec is not result._spec:
            tangent = tangent.to(result.device, result.dtype).expand(result._shape)
        terms.append(backward.function(tangent, *saved, wanted)[backward.inputs.index(position)])
    return (result,), (_total(terms),)


def _attribute(x: Tensor, name: str) -> Any:
    return x._spec if name == "spec" else getattr(x._spec, name)


def _linear(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    moved = _with(args, tangents)
    if type(args[0]) is tuple:
        moved[0] = [
            _zero_like(x) if t is None else t for x, t in zip(args[0], moved[0], strict=True)
        ]
    if op.is_built_in and op.name in _WITH_FILL:
        moved[-1] = 0
    return (op.call(*args, requests),), (op.call(*moved, requests),)


def _as_strided(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    """A tangent has no gaps in its memory, though its primal may."""
    primal, tangent = args[0], tangents[0]
    if tangent._spec.span != primal._spec.span:
        memory = tangent.new_zeros(primal._spec.span)
        tangent = memory.as_strided(primal._shape, primal.stride()).copy_(tangent)
    return _linear(op, args, {0: tangent}, requests)


def _product(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    result, terms = op.call(*args, requests), []
    no_bias = {2: None} if op.name in _BIASED else {}
    for position, tangent in tangents.items():
        if position not in no_bias:
            terms.append(op.call(*_with(args, {position: tangent} | no_bias), requests))
        else:
            terms.append(tangent if op.name == "linear" else _by_channel(tangent, result))
    return (result,), (_total(terms),)


def _by_channel(parameter: Tensor, images: Tensor) -> Tensor:
    return parameter.reshape(parameter.numel(), *[1] * (images.ndim - 2))


def _norm(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    """Without its weight, the Jacobian of a norm is symmetric, so backward serves both ways."""
    results = op.call(*args, requests)
    (input, weight, _, *options), (_, *statistics) = args, results
    plain = options
    if op.name == "batch_norm":
        *running, training, _, eps = options
        plain, options = [*([None, None] if training else running), *options[2:]], [training, eps]

    def spread(parameter: Tensor) -> Tensor:
        return parameter if op.name == "layer_norm" else _by_channel(parameter, input)

    terms = [spread(tangents[2]) if 2 in tangents else None]
    if 0 in tangents:
        backward = getattr(table, f"_{op.name}_backward")
        moved = backward(tangents[0], input, None, *statistics, *options, (WRITE, SKIP, SKIP))[0]
        terms.append(moved if weight is None else moved * spread(weight))
    if 1 in tangents:
        terms.append(op.call(input, None, None, *plain, requests)[0] * spread(tangents[1]))
    return results, (_total(terms), None, None)


def _max_pool(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    output, taps = op.call(*args, requests)
    winners = table._pooled_pixels(taps, args[1]).flatten(2)
    return (output, taps), (tangents[0].flatten(2).gather(2, winners).view(output._shape), None)


def _by_backward(op: Op, args: Args, tangents: Tangents, requests: Requests) -> Pushed:
    """Backward is linear in the incoming gradient, so its own backward gives the tangents."""
    pairs = [
        (x, tangent)
        for position in tangents
        for x, tangent in zip(as_tuple(args[position]), as_tuple(tangents[position]), strict=True)
        if tangent is not None
    ]
    inputs, given = zip(*pairs, strict=True)
    variables = Variables(inputs)
    remaining = iter(variables.tensors)

    def stand_in(x: Any, tangent: Any) -> Any:
        if type(x) is tuple:
            return tuple(map(stand_in, x, tangent))
        return x if tangent is None else next(remaining)

    moved = _with(args, {i: stand_in(args[i], tangent) for i, tangent in tangents.items()})
    keeps_history = variables.has_outside and has_history([*tensors_in(args), *given])
    with enable_grad():
        if op.returns_mutated:
            moved[0] = moved[0].clone()
        results = as_tuple(op.call(*moved, requests))
        outputs = [y for y in results if y is not None and y.requires_grad]
        seeds = Variables([zeros(y._shape, dtype=y.dtype, device=y.device) for y in outputs])
        gradients = variables.gradients(outputs, seeds.tensors, True, True)
        found = iter(seeds.gradients(gradients, given, keeps_history, keeps_history))
    pushed = [next(found) if y is not None and y.requires_grad else None for y in results]
    if keeps_history:
        return results, pushed
    return map_tensors(without_history, results), pushed


def writes_linearly(op: Op) -> bool:
    return op.is_random or (op.is_built_in and op.name in _LINEAR_WRITES)


def write(op: Op, args: Args, tangent_of: Callable[[Any], Any], requests: Requests) -> None:
    """Repeat such a write on the tangents. A constant's is zero, and so is a random number's."""
    assert op.backward
    if op.is_random or len(op.backward.inputs) == 1:
        tangent_of(args[0]).zero_()
        return
    tangents = {
        i: _zero_like(args[i]) if (tangent := tangent_of(args[i])) is None else tangent
        for i in op.backward.inputs
    }
    op.call(*_with(args, tangents), requests)
