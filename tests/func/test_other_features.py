"""The transforms with users' ops, checkpointing, autocast, threads and the meta device."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import minitorch
from minitorch import cli
from minitorch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from minitorch.testing import assert_close
from minitorch.utils.checkpoint import checkpoint

KERNELS = """
def sums(x): return x.cumsum(0)
def double_(x): x *= 2
def first(x): return x[:1]
"""
TABLE = """
- func: wave(Tensor self, float height) -> Tensor
  elementwise: height * sin(self)
  derivatives: {self: grad * height * cos(self)}
- func: sums(Tensor self) -> Tensor
  dispatch: {Strided: mapped_kernels.sums}
  derivatives: {self: grad.flip(0).cumsum(0).flip(0)}
- func: double_(Tensor(a!) self) -> Tensor(a!)
  dispatch: {Strided: mapped_kernels.double_}
  derivatives: {self: 2 * grad}
- func: first(Tensor(a) self) -> Tensor(a)
  dispatch: {Strided: mapped_kernels.first}
  derivatives:
    self: cat([grad, zeros_like(self[1:])])
"""


@pytest.fixture
def xs():
    minitorch.manual_seed(0)
    return minitorch.randn(4, 3, dtype=minitorch.float64)


def assert_alike_under_transforms(function, expected, xs):
    for transform in (
        vmap,
        lambda f: vmap(jacrev(f)),
        lambda f: jacrev(vmap(f)),
        lambda f: vmap(hessian(f)),
        lambda f: jacrev(vmap(jacfwd(f))),
    ):
        assert_close(transform(function)(xs), transform(expected)(xs))


def test_a_users_table(tmp_path, monkeypatch, xs):
    (tmp_path / "mapped_kernels.py").write_text(KERNELS)
    (tmp_path / "table.yaml").write_text(TABLE)
    monkeypatch.syspath_prepend(tmp_path)
    cli.main(["codegen", str(tmp_path / "table.yaml"), "-o", str(tmp_path / "mapped_ops.py")])
    importlib.invalidate_caches()
    own = importlib.import_module("mapped_ops")
    del sys.modules["mapped_ops"]
    assert_alike_under_transforms(
        lambda x: own.double_(own.sums(own.wave(x, 3.0))) * own.first(x),
        lambda x: 6 * x.sin().cumsum(0) * x[0],
        xs,
    )
    with pytest.raises(RuntimeError, match="read-only"):
        vmap(lambda x: own.first(x).zero_())(xs)


def test_a_custom_op_loops_or_has_its_own_rule(xs):
    sizes = []

    @minitorch.library.custom_op("mapped::square", mutates_args=())
    def square(x):
        sizes.append(x.numel())
        return minitorch.from_numpy(x.detach().numpy() ** 2)

    square.register_autograd(lambda ctx, grad: 5 * grad)
    for expected in ([3] * 8, [12] * 2):
        assert_close(vmap(grad(lambda x: square(x).sum()))(xs), minitorch.full_like(xs, 5))
        assert_close(grad(lambda x: vmap(square)(x).sum())(xs), minitorch.full_like(xs, 5))
        assert sizes == expected
        sizes.clear()
        square.register_vmap(lambda info, in_dims, x: (square(x), in_dims[0]))
    with pytest.raises(NotImplementedError, match="jvp"):
        jvp(square, (xs,), (xs,))


def test_what_would_lose_a_derivative_raises(xs):
    class Once(minitorch.autograd.Function):
        forward = staticmethod(lambda x: x * 2)
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        backward = staticmethod(minitorch.autograd.function.once_differentiable(lambda c, g: g * 2))
        jvp = staticmethod(lambda ctx, tangent: tangent * 2)

    for outer in (jacfwd, jacrev):
        with pytest.raises(RuntimeError, match="once_differentiable"):
            outer(jacrev(lambda x: Once.apply(x).sin()))(xs[0])
    with pytest.raises(RuntimeError, match="tangent"):
        jvp(lambda x: minitorch.from_numpy(x.numpy()), (xs,), (xs,))


def test_checkpointing(xs):
    def block(x):
        return (x * x.flip(0)).tanh().sum()

    def saving(x):
        return checkpoint(block, x, use_reentrant=False)

    assert_alike_under_transforms(saving, block, xs)
    assert_close(jacrev(lambda x: checkpoint(saving, x * 2))(xs), grad(lambda x: block(x * 2))(xs))
    around = grad(lambda x: checkpoint(hessian(block), x).sum())
    assert_close(around(xs), grad(lambda x: hessian(block)(x).sum())(xs))


def test_autocast(xs):
    layer, xs = minitorch.nn.Linear(3, 2), xs.float()
    with minitorch.autocast("cpu"):
        assert_close(vmap(layer)(xs), layer(xs))
        output, tangent = jvp(layer, (xs,), (xs,))
        assert_close(tangent, minitorch.nn.functional.linear(xs, layer.weight))
    assert output.dtype is minitorch.bfloat16


def test_the_meta_device():
    x = minitorch.empty(5, 3, device="meta")
    found = vmap(hessian(lambda x: x.softmax(0)[:2]))(x)
    assert found.is_meta and found.shape == (5, 2, 3, 3)


def test_a_distribution_checks_every_sample(xs):
    def entropy(scale):
        return minitorch.distributions.Normal(0.0, scale).entropy().sum()

    assert_close(vmap(grad(entropy))(xs.abs()), 1 / xs.abs())
    with pytest.raises(ValueError, match="scale"):
        vmap(entropy)(xs)


def test_a_level_belongs_to_its_thread(xs):
    with ThreadPoolExecutor(1) as pool:
        found = vmap(lambda x: x + pool.submit(minitorch.rand, ()).result().floor())(xs)
    assert found.equal(xs)
