"""Ops that other packages define, and the helpers that libraries call."""

import itertools

import numpy as np
import pytest
import torch.utils.checkpoint  # noqa: F401
from oracle import check, check_raises

import minitorch

NAMESPACES = (f"example_{number}" for number in itertools.count())


def scaled_square(t, with_derivative=True):
    namespace = next(NAMESPACES)

    @t.library.custom_op(f"{namespace}::square", mutates_args=())
    def square(x: t.Tensor, shift: float = 1.0, *, scale: float = 2.0) -> t.Tensor:
        return t.from_numpy(scale * (x.detach().numpy() + shift) ** 2)

    def setup_context(ctx, inputs, keyword_only_inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.shift, ctx.scale = inputs[1], keyword_only_inputs["scale"]

    def backward(ctx, grad):
        assert ctx.needs_input_grad[0]
        return 2 * ctx.scale * (ctx.saved_tensors[0] + ctx.shift) * grad, None

    square.register_fake(lambda x, shift=1.0, *, scale=2.0: t.empty_like(x))
    if with_derivative:
        t.library.register_autograd(f"{namespace}::square", backward, setup_context=setup_context)
    return getattr(t.ops, namespace).square


def test_a_custom_op_has_the_derivative_that_it_was_given():
    check(lambda t, x: scaled_square(t)(x, scale=3.0), (2, 3), twice=True)
    check(lambda t, x: scaled_square(t).default(x.to("meta")).shape, (2, 3), grad=False)
    check_raises(lambda t, x: scaled_square(t, False)(x).sum().backward(), (2,), grad=True)


def test_autograd_sees_through_a_composite_kernel():
    def triple(t, x):
        library = t.library.Library(next(NAMESPACES), "DEF")
        library.define("triple(Tensor x) -> Tensor")
        library.impl("triple", lambda x: 3 * x, "CompositeImplicitAutograd")
        return getattr(t.ops, library.ns).triple(x)

    check(triple, (3,))


def test_built_in_ops_cannot_be_replaced():
    with pytest.raises(RuntimeError, match="aten::add"):
        minitorch.library.Library("aten", "IMPL").impl("add", max, "CPU")
    with pytest.raises(ValueError, match="another namespace"):
        minitorch.library.define("sum::op", "() -> ()")


ENDS = np.array([4, 4, 12], np.int32)


@pytest.mark.parametrize(
    "shapes", [[(12, 4), (3, 4, 8)], [(3, 4, 8), (8, 12)], [(4, 12), (12, 8)]], ids=str
)
def test_grouped_mm(shapes):
    check(lambda t, a, b, offs: t.nn.functional.grouped_mm(a, b, offs=offs), *shapes, ENDS)
    check_raises(lambda t, a, b: t.nn.functional.grouped_mm(a, b), *shapes)


def test_grouped_mm_refuses_ends_that_do_not_fit():
    a, b = minitorch.ones(4, 2), minitorch.ones(2, 2, 3)
    for ends in ([3, 1], [1, 5], [4]):
        with pytest.raises(RuntimeError, match="grouped_mm"):
            minitorch.nn.functional.grouped_mm(a, b, offs=minitorch.tensor(ends))


def test_small_helpers():
    check(lambda t, x: str(t._C._nn._parse_to(x, True)), (1,))
    check(lambda t: str(t._C._nn._parse_to("cpu", dtype=t.half)))
    check(lambda t: t.get_device_module().device_count())
    check_raises(lambda t: t._check(False, lambda: "no"))
    check_raises(lambda t, x: t._check_tensor_all_with(ValueError, x > 9), (2,))
    check(lambda t, g, y: t._softmax_backward_data(g, y, 1, y.dtype), (2, 3), (2, 3))
    check(lambda t, x: t.utils.checkpoint.get_device_states(x), (2,), grad=False)
    check_raises(lambda t, x: t._assert_async(x > 9), (1,))


def test_tensors_saved_on_the_cpu_give_the_same_gradients():
    def square(t, x):
        with t.autograd.graph.save_on_cpu():
            return x * x

    check(square, (3,))


def test_placements_can_be_described_but_not_used():
    from minitorch.distributed.tensor import Shard, distribute_tensor
    from minitorch.distributed.tensor.placement_types import Placement

    assert Shard(0) == Shard(0) != Shard(1) and isinstance(Shard(0), Placement)
    with pytest.raises(NotImplementedError, match="distribute_tensor"):
        distribute_tensor(minitorch.ones(2), None, [Shard(0)])
