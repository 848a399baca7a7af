"""A user's table and NumPy kernels become ops with dispatch and autograd, with no compiler."""

import importlib
import sys

import pytest

import minitorch as mt
from minitorch import codegen

KERNELS = """
import numpy as np

def running_mean(x, dim):
    return x.cumsum(dim) / np.ones_like(x).cumsum(dim)
def same(x): return x
def first_row(x): return x[0]
def double_(x): x *= 2
def polar(x, y): return np.hypot(x, y), np.arctan2(y, x)
def shift(x, by): return x + sum(by)
"""
TABLE = """
- func: soft_step(Tensor self, Tensor edge, *, float width=1.0) -> Tensor
  variants: function, method, inplace, out
  elementwise: sigmoid((self - edge) / width)
  derivatives:
    self: grad * result * (1 - result) / width
    edge: -grad * result * (1 - result) / width

- func: cube(Tensor self) -> Tensor
  python_module: nn
  elementwise: self ** 3
  storage: {sparse: union}
  derivatives: {self: 3 * grad * self.square()}

- func: running_mean(Tensor self, int dim=-1) -> Tensor
  variants: [function, method]
  dispatch: {Strided: own_kernels.running_mean}
  derivatives:
    self: (grad / ones_like(grad).cumsum(dim)).flip(dim).cumsum(dim).flip(dim)

- func: same(Tensor self) -> Tensor
  dispatch: {Strided: own_kernels.same}

- func: first_row(Tensor(a) self) -> Tensor(a)
  dispatch: {Strided: own_kernels.first_row}
  derivatives:
    self: cat([grad[None], zeros_like(self[1:])])

- func: double_(Tensor(a!) self) -> Tensor(a!)
  dispatch: {Strided: own_kernels.double_}
  derivatives: {self: 2 * grad}

- func: careless(Tensor self) -> Tensor
  dispatch: {Strided: own_kernels.double_}

- func: polar(Tensor x, Tensor y) -> (Tensor radius, Tensor angle)
  dispatch: {Strided: own_kernels.polar}
  derivatives: {x: grad * x / radius, y: grad * y / radius}

- func: shift.by_tensor(Tensor self, Tensor by) -> Tensor
  dispatch: {Strided: numpy.add}

- func: shift.by_list(Tensor self, int[2] by=[1, 2]) -> Tensor
  dispatch: {Strided: own_kernels.shift}
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "own_kernels.py").write_text(KERNELS)
    (folder / "own.yaml").write_text(TABLE)
    (folder / "own_ops.py").write_text(codegen.user_module(folder / "own.yaml"))
    sys.path.append(str(folder))
    yield importlib.import_module("own_ops")
    sys.path.remove(str(folder))
    for name in ("soft_step", "soft_step_", "running_mean"):
        delattr(mt.Tensor, name)


def leaves(*shapes):
    return [mt.randn(shape, dtype=mt.float64, requires_grad=True) for shape in shapes]


def test_a_formula_gives_every_variant(own):
    x, out = mt.randn(2, 3), mt.empty(0)
    expected = ((x - 1) / 2).sigmoid()
    results = [own.soft_step(x, 1, width=2), x.soft_step(mt.ones(3), width=2)]
    results += [own.soft_step(x, 1, width=2, out=out), out, x.soft_step_(1, width=2), x]
    assert [mt.allclose(result, expected) for result in results] == [True] * 6


def test_derivatives_hold_twice(own):
    for function, shapes in [
        (own.soft_step, [(2, 3), (3,)]),
        (own.cube, [(3,)]),
        (own.running_mean, [(2, 3)]),
        (own.first_row, [(2, 3)]),
        (lambda x: own.double_(x.sin()), [(3,)]),
        (lambda x, y: own.polar(x, y).radius, [(3,), (3,)]),
    ]:
        assert mt.autograd.gradcheck(function, leaves(*shapes))
        assert mt.autograd.gradgradcheck(function, leaves(*shapes))


def test_a_missing_derivative_raises(own):
    with pytest.raises(NotImplementedError, match="derivative of same"):
        own.same(*leaves(())).backward()
    with pytest.raises(NotImplementedError, match="angle"):
        own.polar(*leaves((), ())).angle.backward()


def test_alias_marks_decide_what_shares_memory(own):
    x = mt.zeros(2, 2)
    own.same(x).add_(5)
    own.first_row(x).add_(1)
    assert own.double_(x) is x
    with pytest.raises(ValueError, match="read-only"):
        own.careless(x)
    assert x.tolist() == [[2, 2], [0, 0]]


def test_overloads_and_defaults(own):
    x = mt.zeros(1)
    assert [own.shift(x, *by).item() for by in ([], [4], [(1, 4)], [mt.ones(1)])] == [3, 8, 5, 1]
    with pytest.raises(TypeError, match=r"shift\.by_list"):
        own.shift(x, "far")


def test_own_ops_dispatch_like_the_built_in_ones(own):
    x = mt.randn(2, 17, 3, 3)
    with mt.profiler.trace() as events:
        blocked = own.cube(x.to_opaque("nChw16c"))
    assert (events[-1].op, events[-1].backend, blocked.format) == ("cube", "strided", "nChw16c")
    assert mt.allclose(blocked.to_dense(), x**3)
    assert own.running_mean(x.to_opaque("nChw16c")).is_opaque
    assert own.running_mean(x.bfloat16()).dtype is mt.bfloat16
    assert own.cube(x.to_sparse(1)).is_sparse


def test_a_built_in_method_cannot_be_replaced(tmp_path):
    table = tmp_path / "own.yaml"
    table.write_text(
        "- func: exp(Tensor self) -> Tensor\n  variants: method\n  elementwise: self\n"
    )
    with pytest.raises(codegen.TableError, match="has a method exp already"):
        codegen.user_module(table)
