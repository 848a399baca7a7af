"""Autocast and gradient scaling against PyTorch's."""

import pytest
import torch
from oracle import assert_same, check, check_raises, make_operands

import minitorch
from minitorch import amp


def functional(t):
    return t.nn.functional


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda t, a, b: a @ b, [(5, 7), (7, 3)]),
        (lambda t, a, b: a.double() @ b.double(), [(5, 7), (7, 3)]),
        (lambda t, a, b, c: functional(t).linear(a, b, c).relu() + c, [(5, 7), (3, 7), (3,)]),
        (lambda t, x, w: t.conv2d(x, w, padding=1).tanh(), [(2, 3, 6, 6), (4, 3, 3, 3)]),
        (lambda t, a, b: functional(t).mse_loss(a @ b, a), [(5, 5), (5, 5)]),
        (lambda t, a, b: functional(t).cross_entropy(a @ b, t.arange(4)), [(4, 5), (5, 6)]),
    ],
)
def test_results_and_gradients(function, shapes, dtype):
    def run(t, *operands):
        with t.amp.autocast("cpu", dtype=getattr(t, dtype)):
            return function(t, *operands)

    # The gradients are float32, but have been through 16 bits.
    check(run, *shapes, tolerance={"bfloat16": 1.6e-2, "float16": 2e-3}[dtype])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("layer", "sizes", "rank"),
    [
        ("Linear", (4, 4), 2), ("Conv1d", (4, 4, 3), 3), ("ConvTranspose2d", (4, 4, 3), 4),
        ("PReLU", (4,), 4), ("GELU", (), 2), ("Softmax", (1,), 2), ("LayerNorm", (4,), 3),
        ("GroupNorm", (2, 4), 4), ("BatchNorm2d", (4,), 4), ("MaxPool2d", (2,), 4),
        ("AvgPool2d", (2,), 4), ("AvgPool3d", (2,), 5), ("ReflectionPad2d", (1,), 4),
        ("TransformerEncoderLayer", (4, 2, 8), 3),
    ],
)  # fmt: skip
def test_dtypes_of_layers(layer, sizes, rank, dtype):
    def dtypes(lib):
        (x,), module = make_operands(lib, [(4,) * rank], dtype), getattr(lib.nn, layer)(*sizes)
        with lib.amp.autocast("cpu"):
            y = module(x)
        y.sum().backward()
        return [str(t.dtype) for t in (y, x.grad, *(p.grad for p in module.parameters()))]

    assert dtypes(minitorch) == dtypes(torch)


def test_regions_nest_decorate_and_end():
    def product_dtype():
        return (minitorch.ones(2, 2) @ minitorch.ones(2, 2)).dtype

    with amp.autocast("cpu"):
        assert amp.is_autocast_enabled("cpu") and not amp.is_autocast_enabled()
        assert product_dtype() is amp.get_autocast_dtype("cpu") is minitorch.bfloat16
        assert amp.autocast("cpu", enabled=False)(product_dtype)() is minitorch.float32
        assert amp.autocast("cpu", minitorch.float16)(product_dtype)() is minitorch.float16
        assert amp.autocast("cuda", enabled=False)(product_dtype)() is minitorch.bfloat16
    with pytest.raises(ZeroDivisionError), amp.autocast("cpu"):
        raise ZeroDivisionError
    assert product_dtype() is amp.autocast("cuda")(product_dtype)() is minitorch.float32
    with pytest.warns(UserWarning, match="float32"), amp.autocast("cpu", minitorch.float32):
        assert not amp.is_autocast_enabled("cpu")


@pytest.mark.parametrize("cast_inputs", [None, "float32"])
def test_custom_functions(cast_inputs):
    def run(t, a):
        dtypes = []

        class Square(t.autograd.Function):
            @staticmethod
            @t.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs and t.float32)
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x @ x

            @staticmethod
            @t.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                (x,) = ctx.saved_tensors
                dtypes.append(str((grad @ x).dtype))
                return grad @ x.t() + x.t() @ grad

        with t.amp.autocast("cpu"):
            y = Square.apply(a.bfloat16())
        y.sum().backward()
        return y.detach(), a.grad, dtypes

    check(run, (4, 4), tolerance=1.6e-2)


@pytest.mark.parametrize("enabled", [True, False])
def test_scaler_skips_backs_off_and_grows(enabled):
    def run(lib):
        params = make_operands(lib, [(4,), (3,)])
        optimizers = [lib.optim.SGD([p], lr=0.1) for p in params]
        scaler, history = lib.amp.GradScaler("cpu", 1000, 3.0, 0.25, 2, enabled), []
        for step in range(10):
            blow = 1e37 if step in (3, 4) and enabled else 1
            scaler.scale(params[0].sin().sum() + params[1].sum() * blow).backward()
            scaler.unscale_(optimizers[0])
            history.append(params[0].grad.clone())
            for optimizer in optimizers:
                scaler.step(optimizer)
                optimizer.zero_grad()
            scaler.update(64.0 if step == 7 else None)
            state = scaler.state_dict()
            history.append([state, scaler.get_scale(), *(p.detach().clone() for p in params)])
            scaler = lib.amp.GradScaler("cpu", enabled=enabled)
            scaler.load_state_dict(state)
        return history

    assert_same(run(minitorch), run(torch))


def test_scaler_on_sparse_gradients():
    table = minitorch.ones(4, 2, requires_grad=True)
    scaler, optimizer = amp.GradScaler("cpu"), minitorch.optim.SGD([table], lr=1)
    rows = functional(minitorch).embedding(minitorch.tensor([1, 1]), table, sparse=True)
    scaler.scale(rows.sum()).backward()
    scaler.step(optimizer)
    assert table[:, 0].tolist() == [1, -1, 1, 1]


def test_scaler_is_off_for_cuda():
    scaler, loss = amp.GradScaler(), minitorch.ones(())
    assert not scaler.is_enabled() and scaler.scale(loss) is loss


@pytest.mark.parametrize(
    "misuse",
    [
        lambda s, o: (s.unscale_(o), s.unscale_(o)),
        lambda s, o: (s.step(o), s.unscale_(o)),
        lambda s, o: (s.step(o), s.step(o)),
        lambda s, o: s.step(o, closure=abs),
        lambda s, o: s.update(),
        lambda s, o: s.load_state_dict({}),
        lambda s, o: s.scale(1.0),
    ],
)
def test_scaler_errors(misuse):
    def run(t, p):
        scaler = t.amp.GradScaler("cpu")
        scaler.scale(p.sum()).backward()
        misuse(scaler, t.optim.SGD([p]))

    check_raises(run, (2,), grad=True)


def test_custom_fwd_leaves_a_users_names_on_ctx_alone():
    class Scaled(minitorch.autograd.Function):
        @staticmethod
        @minitorch.amp.custom_fwd(device_type="cpu")
        def forward(ctx, x):
            ctx._autocast = 3
            return x.clone()

        @staticmethod
        @minitorch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            return grad @ grad * ctx._autocast

    x = minitorch.ones(1, 1, requires_grad=True)
    Scaled.apply(x).backward()
    assert x.grad.item() == 3
