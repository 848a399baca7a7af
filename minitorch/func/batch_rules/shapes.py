"""Pointwise ops, reductions, scans, views and copies: the batch is one more dimension."""

from typing import Any

from minitorch.core import dtypes, layouts
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.promotion import comparison_type, result_type
from minitorch.core.shapes import Shape, span
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Runs, whole
from minitorch.func.batch_rules.call import BatchedCall, Rule, rule


def pointwise(call: BatchedCall, *args: Any) -> Any:
    operands = [x for x in args if isinstance(x, Tensor)]
    rank = max([x.ndim for x in operands])
    if len({x.dtype for x in operands}) > 1 and call.varies(*[x for x in operands if not x.ndim]):
        return call(*_promoted(call, args, rank))
    return call(*[call.aligned(x, rank) for x in args])


def _promoted(call: BatchedCall, args: tuple[Any, ...], rank: int) -> list[Any]:
    """A batch of 0-d tensors has a dimension, and so would have more say in the dtype."""
    formula = call.op.formula
    tensors = [i for i, x in enumerate(args) if isinstance(x, Tensor)]
    promoted = formula.typing.promoted if formula else tensors
    operands = [args[i] for i in promoted]
    is_test = formula and formula.typing.result == "bool"
    dtype = comparison_type(call.op.name, *operands) if is_test else result_type(*operands)
    aligned = [call.aligned(x, rank) for x in args]
    return [x.to(dtype) if i in promoted and i in tensors else x for i, x in enumerate(aligned)]


@rule("alias copy_ detach require_within to_dense to_device triangle zero_")
@rule("view_as_complex view_as_real")
def leading(call: BatchedCall, *args: Any) -> Any:
    """For an op that counts its dimensions from the end. The samples' own may broadcast."""
    first, *others = args
    return call(call.full(first), *[call.aligned(x, first.ndim) for x in others])


@rule("fill_")
def _fill(call: BatchedCall, self: Tensor, value: Any) -> Any:
    if not call.varies(value):
        return call(call.full(self), value)
    return call.full(self).copy_(call.aligned(value, self.ndim))


def _after_batch(dims: Any) -> Any:
    if isinstance(dims, int):
        return dims + (dims >= 0)
    return tuple(map(_after_batch, dims))


def along(*positions: int) -> Rule:
    """For an op whose arguments at these positions are dimensions, or tuples of them."""

    def shifted(call: BatchedCall, *args: Any) -> Any:
        def samples(x: Tensor) -> Tensor:
            return call.full(x) if x.ndim else call.full(x).unsqueeze(1)

        pairs = enumerate(args)
        return call(
            *[_after_batch(x) if i in positions else map_tensors(samples, x) for i, x in pairs]
        )

    return shifted


rule("cat cumprod cumsum flip leaders log_softmax logcumsumexp select slice softmax")(along(1))
rule("argsort fft irfft rfft squeeze unfold")(along(1))
rule("softmax_backward trailing_sums")(along(2))
rule("transpose")(along(1, 2))
rule("diagonal")(along(2, 3))


def reduction(position: int) -> Rule:
    """As `along`, but a 0-d operand is a reduced one, unless all are 0-d."""

    def reduce(call: BatchedCall, *args: Any) -> Any:
        before, dims, after = args[:position], args[position], args[position + 1 :]
        if not any(x.ndim for x in tensors_in(before)):
            return along(position)(call, *before, (0,), *after)
        return call(*map_tensors(call.full, before), _after_batch(dims), *after)

    return reduce


rule("all amax amin any logsumexp mean norm prod sum variance")(reduction(1))
rule("logsumexp_backward")(reduction(2))
rule("extreme_backward norm_backward variance_backward")(reduction(3))


@rule("max min")
def _extreme(call: BatchedCall, self: Tensor, *others: Any) -> Any:
    if not others:
        rows = call.full(self).reshape(call.size, self.numel())
        return rows.amax(1) if call.op.name == "max" else rows.amin(1)
    return NotImplemented if call.op.is_composed else along(1)(call, self, *others)


@rule("argmax argmin")
def _place_of_extreme(call: BatchedCall, self: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is None:
        return call(call.full(self).reshape(call.size, self.numel()), 1, False)
    return along(1)(call, self, dim, keepdim)


@rule("arc complex_power distance distance_backward")
def _of_one_rank(call: BatchedCall, *args: Any) -> Tensor:
    return call(*map_tensors(call.full, args))


@rule("reshape view")
def _reshape(call: BatchedCall, self: Tensor, shape: Shape) -> Tensor:
    return call(call.full(self), call.result_shape())


@rule("expand")
def _expand(call: BatchedCall, self: Tensor, size: Shape) -> Tensor:
    return call(call.aligned(self, len(size)), call.result_shape())


@rule("unsqueeze")
def _unsqueeze(call: BatchedCall, self: Tensor, dim: int) -> Tensor:
    return call(call.full(self), _after_batch(dim))


@rule("stack")
def _stack(call: BatchedCall, tensors: tuple[Tensor, ...], dim: int) -> Tensor:
    return call(map_tensors(call.full, tensors), _after_batch(dim))


@rule("permute")
def _permute(call: BatchedCall, self: Tensor, dims: Shape) -> Tensor:
    return call(call.full(self), (0, *_after_batch(dims)))


@rule("as_strided")
def _as_strided(call: BatchedCall, self: Tensor, size: Shape, stride: Shape, shift: int) -> Tensor:
    values, spec = call.full(self), self._spec
    step = values.stride(0)
    are_interleaved = call.size > 1 and 0 < step < spec.span
    has_own_steps = all(
        n == 1 or s in (0, *spec.strides) for n, s in zip(size, stride, strict=True)
    )
    is_inside = 0 <= shift <= spec.span - span(size, stride)
    if 0 not in size and not (is_inside and (has_own_steps or not are_interleaved)):
        raise RuntimeError(
            f"vmap: as_strided with size {list(size)} and stride {list(stride)} could read other "
            "samples' memory. Call it on a clone(), and stay within that."
        )
    return call(values, (call.size, *size), (step, *stride), shift)


@rule("clone empty_like to_copy")
def _copy(call: BatchedCall, self: Tensor, *options: Any) -> Tensor:
    """A memory format is of one sample, so the level sees to it."""
    *dtype, memory_format = options
    is_dense = memory_format is layouts.contiguous_format or self.is_contiguous()
    return call(call.full(self), *dtype, layouts.contiguous_format if is_dense else None)


@rule("rearrange")
def _rearrange(call: BatchedCall, self: Tensor, runs: Runs, fill: dtypes.Number) -> Tensor:
    return call(call.full(self), (whole(call.size), *runs), fill)
