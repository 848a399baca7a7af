import gc
import threading
import weakref

import pytest
from oracle import check, check_raises

import minitorch as mt


def leaf(*values):
    return mt.tensor(values or (1.0, 2.0), requires_grad=True)


def test_gradients_start_as_none_and_add_up():
    x, unused = leaf(), leaf()
    assert x.grad is None
    for _ in range(2):
        (x * x).sum().backward()
    assert (x.grad.tolist(), x.grad.requires_grad, unused.grad) == ([4, 8], False, None)


def test_a_leafs_gradient_has_its_strides():
    for x in (mt.ones(3, 4).t(), mt.ones(2, 3, 4, 5).to(memory_format=mt.channels_last)):
        x.requires_grad_().sum().backward()
        assert x.grad.stride() == x.stride()


def test_saved_tensors_are_freed_as_backward_passes_with_no_cycles():
    gc.disable()
    try:
        x = leaf()
        first = x.exp()
        second = first.sin().exp()
        second._storage.hold(second.detach().numpy().copy())  # memory that can be watched
        memory, alive = weakref.ref(second._storage.keeper), []
        first.register_hook(lambda grad: alive.append(memory() is not None))
        loss = second.sum()
        del second
        assert memory() is not None
        loss.backward()
        assert alive == [False]

        y = x * 1
        y.add_(y.sin())  # its history now includes a node that saved it
        y[0].mul_(y.exp()[1])
        node = weakref.ref(y.grad_fn)
        del y
        assert node() is None
    finally:
        gc.enable()


def test_retain_graph():
    x = leaf()
    y = (x * 2).sum()
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.tolist() == [4, 4]
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()


def test_create_graph():
    x = leaf()
    (x**3).sum().backward(create_graph=True)
    (second,) = mt.autograd.grad(x.grad.sum(), x, create_graph=True)
    assert (second.tolist(), mt.autograd.grad(second.sum(), x)[0].tolist()) == ([6, 12], [6, 6])


def test_grad_stops_at_its_inputs_and_fills_no_grad():
    x, w = leaf(), leaf()
    hidden = x.exp()
    grads = mt.autograd.grad((hidden * hidden).sum(), [hidden, w], allow_unused=True)
    assert mt.equal(grads[0], 2 * hidden.detach())
    assert (grads[1], x.grad) == (None, None)
    hidden.sum().backward()  # its node did not run, so it still can


def test_backward_with_inputs():
    x, w = leaf(), leaf()
    (x * w).sum().backward(inputs=[w])
    assert (x.grad, w.grad.tolist()) == (None, [1, 2])


def test_several_roots_one_of_which_feeds_another():
    x = leaf()
    y = x * 2
    mt.autograd.backward([y, y.sum(), x], [mt.ones(2), None, mt.ones(2)])
    assert x.grad.tolist() == [5, 5]


def test_hooks_see_the_whole_gradient_in_order_and_can_be_removed():
    x, seen = leaf(), []
    y = x * 1
    y.register_hook(lambda grad: grad * 10)
    y.register_hook(lambda grad: seen.append(grad.tolist()))
    y.register_hook(lambda grad: grad * 0).remove()
    y.retain_grad()
    x.register_post_accumulate_grad_hook(lambda tensor: seen.append(tensor.grad.tolist()))
    (y + 2 * y).sum().backward()
    assert seen == [[30, 30], [30, 30]] == [y.grad.tolist(), x.grad.tolist()]


def test_an_exception_in_a_hook_leaves_the_library_usable():
    x = leaf()
    y = x * 2
    y.register_hook(lambda grad: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()
    assert mt.is_grad_enabled()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_no_grad_is_for_one_thread():
    x, seen = leaf(), []
    with mt.no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
        seen.append((x * 2).requires_grad)
        with mt.enable_grad():
            seen.append((x * 2).requires_grad)
    assert seen == [True, False, True]


def test_grad_modes_as_decorators():
    @mt.no_grad
    def generate():
        yield mt.is_grad_enabled()

    assert [(inside, mt.is_grad_enabled()) for inside in generate()] == [(False, True)]
    assert not mt.inference_mode()(mt.is_grad_enabled)()
    assert not mt.set_grad_enabled(False)(mt.is_grad_enabled)()
    assert mt.is_grad_enabled()


def test_threads_may_add_to_one_leaf():
    x = mt.zeros(50_000, requires_grad=True)
    threads = [
        threading.Thread(target=lambda: [(x * 1).sum().backward() for _ in range(25)])
        for _ in range(4)
    ]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert x.grad.unique().tolist() == [100]


def test_data_escapes_the_version_check_and_detach_does_not():
    x = leaf()
    y = (x * x).sum()
    x.data.mul_(2)
    x.data[0] = 5
    y.backward(retain_graph=True)
    assert x.grad.tolist() == [10, 8]
    x.detach().mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_assigning_data_changes_what_gradients_must_look_like():
    x = leaf()
    x.data = mt.ones(3, dtype=mt.float64)
    x.sum().backward()
    assert (x.grad.shape, x.grad.dtype) == ((3,), mt.float64)


def test_only_what_the_wanted_derivatives_read_is_saved():
    x, constant = leaf() * 1, mt.ones(2)
    y = x * constant
    x.add_(1)
    assert y.sum().backward() is None
    assert y.grad_fn.name() == "MulBackward0"


def test_a_missing_derivative_raises():
    share = mt.igamma(leaf(), mt.ones(2))
    with pytest.raises(NotImplementedError, match="derivative of gammainc"):
        share.sum().backward()


def test_anomaly_detection_names_the_op():
    with mt.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match="SqrtBackward0"):
        (leaf(0.0).sqrt() * 0).backward()


def test_gradients_take_their_tensors_dtype():
    check(lambda t, a, b: a * b.double() + a.half(), (3,), (2, 3), tolerance=2e-3)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t, x: (x * 2).backward(),
        lambda t, x: (x * 2).backward(t.ones(4)),
        lambda t, x: x.detach().sum().backward(),
        lambda t, x: t.autograd.grad(x.sum(), t.ones(1, requires_grad=True)),
        lambda t, x: x.long().requires_grad_(),
        lambda t, x: (x * 2).requires_grad_(False),
        lambda t, x: x.detach().register_hook(print),
        lambda t, x: setattr(x, "grad", t.ones(4)),
        lambda t, x: x.numpy(),
        lambda t, x: (x.register_hook(lambda grad: grad[:1]), x.sum().backward()),
    ],
)
def test_mistakes_raise_as_in_pytorch(mistake):
    check_raises(mistake, (3,), grad=True)
