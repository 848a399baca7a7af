"""Write requests: outputs that are skipped, written, written in place or added to."""

import numpy as np
import pytest
from oracle import check, check_raises, through_convolution

import minitorch as mt
import minitorch.nn.functional as F


def backward_events(y):
    seed = mt.ones_like(y)
    with mt.profiler.trace() as events:
        y.backward(seed)
    return [(event.op, event.request) for event in events if event.op != "reorder"]


def test_a_tensor_used_twice_gets_its_gradient_with_no_temporary():
    x = mt.randn(4, 5, requires_grad=True)
    assert backward_events(x.sin() + x.cos()) == [
        ("cos_backward", "write"),
        ("sin_backward", "add"),
    ]
    assert mt.allclose(x.grad, x.cos() - x.sin())


def test_a_residual_block_adds_into_the_skip_paths_gradient():
    x, w = mt.randn(2, 16, 6, 6, requires_grad=True), mt.randn(16, 16, 3, 3)
    hidden = F.conv2d(x, w, padding=1)
    events = backward_events((F.conv2d(hidden, w, padding=1).tanh() + hidden).relu())
    assert ("convolution_backward", "add,skip,skip") in events
    assert not [op for op, _ in events if op == "add"]


def test_a_shared_weight_is_added_to_by_the_product():
    x, w = mt.randn(3, 4), mt.randn(4, 4, requires_grad=True)
    events = backward_events(F.linear(F.linear(x, w), w))
    assert events == [("mm", "write"), ("outer_sum", "write"), ("outer_sum", "add")]


def test_a_gradient_that_the_engine_owns_is_overwritten():
    x = mt.randn(5, requires_grad=True)
    assert backward_events(x.sin().exp()) == [
        ("exp_backward", "write"),
        ("sin_backward", "inplace"),
    ]
    assert mt.allclose(x.grad, x.sin().exp() * x.cos())


@pytest.mark.parametrize(
    ("name", "norm"),
    [
        ("batch", lambda F, x, w: F.batch_norm(x, None, None, w, training=True)),
        ("group", lambda F, x, w: F.group_norm(x, 2, w)),
    ],
)
def test_a_norm_writes_its_input_gradient_over_the_incoming_one(name, norm):
    def run(t, x, w):
        return norm(t.nn.functional, through_convolution(t, x), w).tanh()

    x, w = mt.randn(3, 20, 4, 5, requires_grad=True), mt.randn(20, requires_grad=True)
    assert (f"{name}_norm_backward", "inplace,write,skip") in backward_events(run(mt, x, w))
    check(run, (3, 20, 4, 5), (20,))


def test_an_unwanted_gradient_is_skipped():
    x, y = mt.randn(3, requires_grad=True), mt.randn(3)
    assert backward_events(x * y) == [("mul_backward", "write,skip")]


def test_x_plus_x_leaves_the_seed_alone():
    x, seed = mt.randn(3, requires_grad=True), mt.ones(3)
    (x + x + x).backward(seed)
    x.grad.mul_(2)
    assert (x.grad.tolist(), seed.tolist()) == ([6, 6, 6], [1, 1, 1])


def test_the_two_inputs_of_an_add_get_gradients_of_their_own():
    a, b = (mt.randn(3, requires_grad=True) for _ in range(2))
    ((a + b) * 2).sum().backward()
    a.grad.zero_()
    assert b.grad.tolist() == [2, 2, 2]


@pytest.mark.parametrize("where", ["tensor", "node", "function"])
def test_a_gradient_that_someone_kept_is_never_added_to(where):
    kept = []

    class Keep(mt.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: kept.append(grad) or grad)

    x = mt.zeros(3, requires_grad=True)
    other = x.exp()
    y = Keep.apply(x) if where == "function" else x + 0
    if where == "tensor":
        y.register_hook(kept.append)
    elif where == "node":
        y.grad_fn.register_hook(lambda inputs, outputs: kept.append(inputs[0]))
    (other.sum() + (y * 5).sum()).backward()
    assert (kept[0].tolist(), x.grad.tolist()) == ([5, 5, 5], [6, 6, 6])


def test_in_place_and_out_write_straight_to_their_target():
    x, out = mt.ones(3), mt.empty(3)
    with mt.profiler.trace() as events:
        x.mul_(2)
        mt.add(x, x, out=out)
    assert [(event.op, event.request) for event in events] == [("mul", "inplace"), ("add", "write")]
    assert out.tolist() == [4, 4, 4]


@pytest.mark.parametrize("dtype", [mt.float32, mt.float64, mt.int64, mt.bfloat16])
@pytest.mark.parametrize("size", [6, 200])
def test_an_output_that_overlaps_an_input_gives_the_right_answer(dtype, size):
    def fresh():
        return (mt.arange(size * size) % 7).to(dtype).reshape(size, size)

    for target, source in [
        (lambda x: x, lambda x: x.t()),
        (lambda x: x[1:], lambda x: x[:-1]),
        (lambda x: x[:, :-1], lambda x: x[:, 1:]),
        (lambda x: x, lambda x: x[0]),
        (lambda x: x, lambda x: x[1, 1]),
    ]:
        for write in (mt.Tensor.add_, mt.Tensor.copy_, lambda a, b: mt.mul(b, a, out=a)):
            x, y = fresh(), fresh()
            write(target(x), source(x))
            write(target(y), source(y).clone())
            assert mt.equal(x, y)
    x = fresh()
    assert mt.equal(mt.mm(x, x, out=x), fresh() @ fresh())


def test_targets_that_cannot_hold_the_result_are_refused_untouched():
    check_raises(lambda t, a, b: a.add_(b), (3,), (2, 3))
    check_raises(lambda t, a: a.long().mul_(0.5), (3,))
    check_raises(lambda t, a: a.expand(2, 3).add_(1), (3,))
    check_raises(lambda t, a: t.exp(a, out=a.long()), (3,))
    check_raises(lambda t, a: t.exp(a, out=a.detach().clone()), (3,), grad=True)
    frozen = np.ones(3, np.float32)
    frozen.flags.writeable = False
    with pytest.raises(RuntimeError, match="read-only"):
        mt.from_numpy(frozen).add_(1)
    assert frozen.tolist() == [1, 1, 1]


@pytest.mark.parametrize("dtype", [mt.float16, mt.bfloat16])
def test_sixteen_bit_floats_compute_in_float32_and_round_once(dtype):
    a, b, c = (mt.randn(64, 64).to(dtype) for _ in range(3))
    for op in (
        mt.addcmul,
        lambda a, b, c: a.add(b, alpha=0.3),
        lambda a, b, c: (a @ b, a.sum(0))[0],
    ):
        assert mt.equal(op(a, b, c), op(a.float(), b.float(), c.float()).to(dtype))
    assert (
        mt.ones(4096, dtype=dtype).sum().item() == mt.ones(4096, dtype=dtype).cumsum(0)[-1] == 4096
    )


def test_repeated_indices_add_up_in_float32():
    x = mt.ones(2, dtype=mt.bfloat16, requires_grad=True)
    x[mt.zeros(1024, dtype=mt.long)].sum().backward()
    assert x.grad.tolist() == [1024, 0]


def test_mixed_formats_meet_in_one_gradient():
    def run(t, x):
        y = through_convolution(t, x)
        return y.tanh(), y.flatten(1) * 2, through_convolution(t, y), y[:, 1].exp(), y.sum((2, 3))

    check(run, (2, 17, 3, 4))
