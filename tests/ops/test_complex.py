"""Complex tensors: promotion, views, and PyTorch's convention for their gradients."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import torch
from oracle import assert_same, check, check_raises

import minitorch as mt

REAL = np.linspace(-2, 3, 12).reshape(3, 4)
MASK = REAL % 1 > 0.4


def F(t):
    return t.nn.functional


def check_complex(function, *operands, **options):
    check(function, *operands, dtype="complex128", twice=True, **options)


UNARY = """abs acos angle asin atan atanh conj conj_physical cos cosh exp exp2 expm1 imag isfinite
    isinf isnan isreal log log10 log1p log2 logical_not neg real reciprocal rsqrt sgn sigmoid sin
    sinh sqrt square tan tanh view_as_real adjoint sum mean prod norm var std tril
    count_nonzero any"""


@pytest.mark.parametrize("name", UNARY.split())
def test_functions_of_one_tensor(name):
    check_complex(lambda t, z: getattr(t, name)(z), (3, 4))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "pow", "eq", "ne", "logical_and"])
@pytest.mark.parametrize("operands", [((3, 4), (4,)), ((3, 4), REAL), (REAL, (1,))])
def test_functions_of_two(name, operands):
    check_complex(lambda t, a, b: getattr(t, name)(a, b), *operands)


CALLS = {
    "numbers": lambda t, z, w: (z * 2j + (1 - 1j), 1j / z, 2j - z, z**1.5j, (-2) ** z, z**2, z**-1),
    "real by number": lambda t, z, w: (z.real * 1j, t.exp(1j * z.imag), z.real.float() ** 1j),
    "alpha": lambda t, z, w: (z.add(w, alpha=2j), z.addcmul(w, w, value=1j), z.lerp(w, 0.3 + 1j)),
    "parts": lambda t, z, w: (t.complex(z.imag, w.real[0]), t.polar(z.abs(), w.real)),
    "transposes": lambda t, z, w: (z.H, z.mH, z.T, z[None].adjoint()),
    "products": lambda t, z, w: (z @ w.mH, z[0].vdot(w[1]), z[0] @ w[1], z[0].outer(w[0])),
    "einsum": lambda t, z, w: t.einsum("bi,oi,bj->boj", z, w, z),
    "linear": lambda t, z, w: F(t).linear(z, w, w[:, 0]),
    "addmm": lambda t, z, w: t.addmm(z[:, :3], z, w.T, beta=1j, alpha=2 - 1j),
    "scans": lambda t, z, w: (z.cumsum(1), z.cumprod(0), z.prod(1)),
    "log sums": lambda t, z, w: (z.logsumexp(1), z.logaddexp(w), z.logcumsumexp(1).exp()),
    "spreads": lambda t, z, w: (z.var(1), z.std(0, keepdim=True), z.norm(dim=1, keepdim=True)),
    "norms": lambda t, z, w: (z.norm(1), z.norm(3, 0), t.dist(z, w), F(t).normalize(z)),
    "indexing": lambda t, z, w: (z[[2, 0, 2]], z[t.tensor(MASK)], z[:, 1::2], z.flip(0).roll(1)),
    "joining": lambda t, z, w: (t.cat([z, w.real]), t.stack([z, w], 2), F(t).pad(z, (1, 2))),
    "choosing": lambda t, z, w: (z.where(t.tensor(MASK), w), z.masked_fill(t.tensor(MASK), 1j)),
    "casts": lambda t, z, w: (z.real.cdouble(), z.cfloat().cdouble(), z.bool()),
    "in place": lambda t, z, w: z.clone().mul_(w).add_(1j).asin_().pow_(w),
    "activations": lambda t, z, w: (F(t).softsign(z), F(t).tanhshrink(z)),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    check_complex(
        CALLS[name], (3, 4), (3, 4), tolerance=1e-5 if "real" in name or name == "casts" else None
    )


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_convolution(name):
    def convolve(t, x, w, b):
        return getattr(t, name)(x, w, b, stride=2, padding=1)

    check(convolve, (2, 3, 5, 6), (3, 3, 3, 2), (3,), dtype="complex64", twice=True)


def test_writes_through_parts_and_pairs_keep_the_history():
    def write(t, z, x):
        z, pairs = z.clone(), x.clone()
        imag, paired = z[1:].imag, t.view_as_complex(pairs[1:])
        z.real[0] *= x[:, 0]
        z.mul_(2j)
        paired[1:].mul_(1 + 1j)
        pairs.mul_(x)
        z.imag = z.imag.exp()
        return z, imag, paired, pairs

    check_complex(write, (2, 3), REAL[:, :2].copy())


def test_gradients_at_zero_are_zero():
    zeros = np.array([0, 1j, 0], np.complex128)
    check_complex(lambda t, z: (z.abs(), z.sgn(), z.norm(), z * 0, z**0), zeros)


def test_replays_tell_complex_numbers_apart():
    z = mt.ones(2, dtype=mt.cfloat)
    for factor in [1j, 1j, 1j, 2j, 1 + 2j, 2.0] * 2:
        assert (z * factor).tolist() == [factor] * 2


KINDS = ["bool", "int32", "bfloat16", "float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize(("a", "b"), list(itertools.product(KINDS, KINDS[-2:])))
def test_promotion(a, b):
    def promoted(t):
        x, y = (t.ones(2, dtype=getattr(t, kind)) for kind in (a, b))
        pairs = [(x, y), (x, y[0]), (x[0], y), (x[0], y[0]), (x, 1j), (x[0], 1j), (y, 2.5)]
        return [str((left * right).dtype) for left, right in pairs]

    check(promoted)


def test_creation_and_conversion():
    check(
        lambda t: (
            t.tensor([1, 2j, 0.5]),
            t.tensor([np.complex128(1j), 1]),
            t.tensor([t.tensor(1j), 2]),
            t.tensor([1, 2], dtype=complex),
            t.full((2,), 1j),
            t.eye(2, dtype=t.cfloat),
            t.linspace(1, 2j, 4),
            t.logspace(1j, 2, 3),
            t.tensor([complex("nan"), complex(1, np.inf)]).nan_to_num(2.0, 3.0),
            t.tensor([1j]).item(),
            complex(t.tensor(2 + 1j)),
            t.tensor([1 + 2j]).view(t.float32),
            t.tensor(1j).type(),
            t.finfo(t.cfloat).eps,
            str(t.cdouble.to_real()),
        )
    )


def test_a_cast_to_real_warns():
    with pytest.warns(UserWarning, match="discards the imaginary part"):
        assert mt.tensor([1 + 2j]).float().tolist() == [1]


@pytest.mark.parametrize(
    "call",
    [
        lambda t, z: z < z,
        lambda t, z: z.max(),
        lambda t, z: z.sort(),
        lambda t, z: z.floor(),
        lambda t, z: z.sign(),
        lambda t, z: z.clamp(0, 1),
        lambda t, z: z.relu(),
        lambda t, z: z.softmax(0),
        lambda t, z: z.real.mul_(1j),
        lambda t, z: z.real.fill_(1j),
        lambda t, z: z.real.add(1, alpha=1j),
        lambda t, z: z.real.imag,
        lambda t, z: z @ z.real,
        lambda t, z: float(z[0]),
        lambda t, z: t.tensor([1j], dtype=t.float32),
        lambda t, z: t.complex(z.real, z.imag.double()),
        lambda t, z: t.view_as_complex(t.ones(5)[1:].view(2, 2)),
        lambda t, z: t.view_as_complex(t.ones(2, 2).T),
        lambda t, z: z.requires_grad_().sum().backward(),
        lambda t, z: z.requires_grad_().exp().backward(t.ones(3)),
    ],
)
def test_what_has_no_meaning_raises(call):
    with pytest.raises((RuntimeError, TypeError, ValueError)):
        call(torch, torch.full((3,), 1j))
    with pytest.raises((RuntimeError, TypeError), match=r"omplex|real|stride|1j"):
        call(mt, mt.full((3,), 1j))


@pytest.mark.parametrize(
    "values",
    [
        1j,
        [1 + 1j, -20.5 - 3j, 0],
        [[1e-6, 2j], [complex("nan"), complex(1, -np.inf)]],
        list(np.arange(2000) * (0.5 - 1j)),
        [],
    ],
)
def test_printing(values):
    check(lambda t: [repr(t.tensor(values, dtype=kind)) for kind in (t.cfloat, t.cdouble)])


def test_a_blocked_operand_meets_complex_ones():
    def turn(t, x, w):
        return t.conv2d(x, w) * 1j + t.conv2d(x, w).cfloat()

    check(turn, (2, 3, 4, 4), (17, 3, 1, 1))


@pytest.mark.parametrize("name", ["uint16", "uint32", "uint64"])
def test_unsigned_integers_are_stored_and_converted(name):
    def use(t):
        dtype = getattr(t, name)
        x = t.tensor([0, 7, t.iinfo(dtype).max], dtype=dtype)
        shared = t.from_numpy(np.arange(3, dtype=name))
        casts = x.double(), x.long(), t.tensor([3.9]).to(dtype), x[:2].to(t.uint8)
        return x.tolist(), x[2].item(), repr(x), t.cat([x, shared])[[4, 2]], x == shared, casts

    assert_same(use(mt), use(torch))
    check(lambda t, x: x * t.tensor([2, 9], dtype=getattr(t, name)), (3, 2))
    check_raises(lambda t: t.ones(2, dtype=getattr(t, name)) * t.ones(2, dtype=t.int32))


def test_random_numbers_are_pytorchs():
    check(lambda t: (t.randn(40, dtype=t.cfloat), t.rand(3, dtype=t.cdouble)))


def test_opaque_tensors_hold_complex_numbers():
    z = mt.randn(2, 17, 3, dtype=mt.cfloat, generator=mt.Generator().manual_seed(0))
    held = z.to_opaque("nCw16c").requires_grad_()
    found = (held * 1j).exp().abs() + held.imag
    expected = (z.requires_grad_() * 1j).exp().abs() + z.imag
    (found.sum() + expected.sum()).backward()
    assert found.is_opaque
    mt.testing.assert_close((found.to_dense(), held.grad.to_dense()), (expected, z.grad))


def test_gradcheck_follows_the_convention():
    class Square(mt.autograd.Function):
        @staticmethod
        def forward(ctx, z, conjugates):
            ctx.slope = 2 * (z.conj() if conjugates else z)
            return z * z

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.slope, None

    z = mt.tensor([1 + 2j, -0.5j], dtype=mt.cdouble, requires_grad=True)
    assert mt.autograd.gradcheck(Square.apply, (z, True))
    assert not mt.autograd.gradcheck(Square.apply, (z, False), raise_exception=False)
    assert mt.autograd.gradgradcheck(lambda z: (z.abs() * z.exp(), z.angle()), z)


def test_assert_close_sees_imaginary_parts():
    mt.testing.assert_close(mt.tensor(1 + 1j), mt.tensor(1 + 1.000001j))
    for pair in [(mt.tensor(1 + 1j), mt.tensor(1 - 1j)), (1j, 2j)]:
        with pytest.raises(AssertionError, match="not close"):
            mt.testing.assert_close(*pair)


@pytest.mark.parametrize(
    "name",
    ["SGD", "Adam", "AdamW", "Adagrad", "Adadelta", "RMSprop", "Adamax", "NAdam", "RAdam", "LBFGS"],
)
def test_training_a_complex_layer(name):
    options = {
        "SGD": {"momentum": 0.9},
        "Adagrad": {"initial_accumulator_value": 0.5},
        "LBFGS": {"max_iter": 2},
    }

    def train(t, x):
        layer = t.nn.Linear(4, 2, dtype=t.cdouble)
        gain = t.ones(2, dtype=t.double, requires_grad=True)
        params = [*layer.parameters(), gain]
        optimizer = getattr(t.optim, name)(params, lr=0.1, **options.get(name, {}))

        def closure():
            optimizer.zero_grad()
            loss = (layer(x) * gain - 1j).abs().square().mean()
            loss.backward()
            t.nn.utils.clip_grad_norm_(params, 1.0)
            return loss

        for _ in range(4):
            optimizer.step(closure)
            optimizer.load_state_dict(optimizer.state_dict())
        return [p.detach() for p in params]

    check(train, (5, 4), dtype="complex128", grad=False)


def test_modules_convert_as_pytorchs_do():
    def converted(t):
        layer = t.nn.Conv1d(2, 3, 2).to(t.cfloat)
        kept = layer.double().weight.detach()
        return kept, layer.to(t.cdouble)(t.ones(2, 5, dtype=t.cdouble) * 1j).detach()

    check(converted, tolerance=1e-6)


@pytest.mark.parametrize("dtype", [mt.complex64, mt.uint16, mt.uint64])
def test_pickles_and_safetensors(tmp_path, dtype):
    x = (mt.arange(6).reshape(2, 3) * (1 - 2j if dtype.is_complex else 9)).to(dtype).T
    mt.save({"x": x}, path := tmp_path / "x.safetensors")
    copies = [mt.load(path, mmap=mmap)["x"] for mmap in (False, True)]
    for found in [*copies, pickle.loads(pickle.dumps(x)), copy.deepcopy(x)]:
        mt.testing.assert_close(found, x, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers(name):
    check_complex(lambda t, x: getattr(t.nn, name)(3, 2, dtype=t.cdouble)(x / 4), (4, 2, 3))
