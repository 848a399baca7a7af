"""What backward gets back of the tensors that forward saved."""

import gc
import importlib
import weakref

import numpy as np
import pytest
from oracle import check, check_raises

import minitorch as mt
from minitorch.utils.checkpoint import checkpoint


def define(t, forward, backward):
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (t.autograd.Function,), members).apply


def checkpoint_of(t):
    return importlib.import_module(f"{t.__name__}.utils.checkpoint").checkpoint


USES = {
    "mul": (lambda t, x, w: x * w, (3,), (3,)),
    "div": (lambda t, x, w: x / w, (3,), (3,)),
    "mm": (lambda t, x, w: x.mm(w), (2, 3), (3, 2)),
    "linear": (lambda t, x, w: t.nn.functional.linear(x, w), (2, 3), (4, 3)),
    "conv2d": (lambda t, x, w: t.conv2d(x, w), (1, 2, 4, 4), (3, 2, 3, 3)),
    "checkpoint": (
        lambda t, x, w: checkpoint_of(t)(t.mul, x, w, use_reentrant=False),
        (3,),
        (3,),
    ),
}


@pytest.mark.parametrize("moved", [0, 1])
@pytest.mark.parametrize("name", USES)
def test_backward_follows_data_assigned_later_where_pytorch_does(name, moved):
    use, *shapes = USES[name]

    def program(t, *operands):
        result = use(t, *operands)
        operands[moved].data = operands[moved].data * 3
        return result

    check(program, *shapes)


def test_data_that_is_released_after_forward_frees_its_memory_and_may_return():
    memory = np.ones(3, np.float32)
    x, w = mt.ones(3, requires_grad=True), mt.nn.Parameter(mt.from_numpy(memory))
    y, held = x * w, weakref.ref(memory)
    w.data, memory = mt.empty(0), None
    assert held() is None
    w.data = mt.full((3,), 2.0)
    y.sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([2] * 3, [1] * 3)


@pytest.mark.parametrize("write_first", [False, True])
def test_assigning_data_hides_no_write(write_first):
    def program(t, x):
        y = x * x
        if write_first:
            x.detach().add_(1)
        x.data = t.zeros(3)
        if not write_first:
            x.detach().add_(1)
        y.sum().backward()

    check_raises(program, (3,), grad=True)


def test_data_of_another_shape_is_refused_in_backward():
    x, w = mt.ones(1, 20, 8, 8, requires_grad=True), mt.ones(20, 20, 3, 3, requires_grad=True)
    y = mt.conv2d(x, w)
    w.data = mt.ones(2, 2, 1, 1)
    with pytest.raises((RuntimeError, ValueError), match="shape"):
        y.sum().backward()


def test_a_function_gets_back_its_inputs_and_what_else_it_saved():
    x, table, seen = mt.nn.Parameter(mt.ones(2)), mt.ones(2), []

    def forward(ctx, x):
        ctx.save_for_backward(x, table, None)
        return x * 2

    def backward(ctx, grad):
        seen.extend(ctx.saved_tensors)
        return grad

    define(mt, forward, backward)(x).sum().backward()
    assert list(map(id, seen)) == [id(x), id(table), id(None)]


def test_a_function_returns_the_very_tensor_that_forward_made():
    def forward(ctx, x):
        y = x * 2
        y.scale = 3
        return y

    check(lambda t, x: (y := define(t, forward, lambda ctx, grad: grad)(x)) * y.scale, (2,))


def test_a_function_that_saves_its_output_leaves_no_cycle():
    def forward(ctx, x):
        ctx.save_for_backward(x, y := x.exp())
        return y

    apply = define(mt, forward, lambda ctx, grad: grad)
    gc.disable()
    try:
        y = apply(mt.ones(2, requires_grad=True) * 2)
        held = [weakref.ref(y), weakref.ref(y.grad_fn)]
        del y
        assert [reference() for reference in held] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "name", ["name", "unpack", "pre_hooks", "is_discreet", "grad_fn", "_function", "_dirty"]
)
def test_ctx_keeps_any_attribute_and_shows_it_as_grad_fn(name):
    def forward(ctx, x):
        setattr(ctx, name, 3.0)
        return x.clone()

    def program(t, x):
        y = define(t, forward, lambda ctx, grad: grad * getattr(ctx, name))(x)
        return y, getattr(y.grad_fn, name), "CustomBackward" in repr(y)

    check(program, (2,))


def test_pack_hooks_see_the_input_itself():
    x, seen = mt.ones(2, requires_grad=True), []
    with mt.autograd.graph.saved_tensors_hooks(seen.append, lambda packed: x):
        x.sin()
    assert list(map(id, seen)) == [id(x)]


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_runs_again_with_the_same_classes_attributes_and_twins(reentrant):
    w = mt.nn.Parameter(mt.ones(2))
    w.scale = 3

    def function(a, b):
        assert a is b
        assert isinstance(a, mt.nn.Parameter)
        return a * b * a.scale

    checkpoint(function, w, w, use_reentrant=reentrant).sum().backward()
    assert w.grad.tolist() == [6, 6]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("layer", ["BatchNorm1d", "InstanceNorm1d"])
def test_running_statistics_count_as_written_only_in_training(layer, dtype):
    norm = getattr(mt.nn, layer)(3, track_running_stats=True).to(getattr(mt, dtype))
    x = mt.ones(2, 3, 3, dtype=getattr(mt, dtype), requires_grad=True)
    (x * norm.running_var + norm.eval()(x)).sum().backward()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        (x * norm.running_var + norm.train()(x)).sum().backward()


@pytest.mark.parametrize("form", [lambda x: 2 + x, lambda x: 2 - x, lambda x: 2**x])
def test_the_tensor_is_the_first_input_of_a_reflected_operator(form):
    x = mt.ones(2, requires_grad=True)
    y = form(x)
    assert y.grad_fn.next_functions[0][0].variable is x
    y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] * 0 + 7, *inputs[1:]))
    y.sum().backward()
    assert x.grad.tolist() == [7, 7]
