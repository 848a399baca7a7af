"""A user's table and NumPy kernels become ops with dispatch and autograd, with no compiler."""

import ast
import importlib
import inspect
import pickle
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
def head(x, share): return x[: int(len(x) * share)]
def head_rule(x, share): return x.new_empty(int(len(x) * share), *x.shape[1:])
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

- func: reversing(Tensor self) -> Tensor
  dispatch: {Composite: own_kernels.same}
  derivatives: {self: -grad}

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

- func: head(Tensor self, float share) -> Tensor
  rule: own_kernels.head_rule
  dispatch: {Strided: own_kernels.head}

- func: swapped(Tensor(a) self, Dim dim0, Dim dim1) -> Tensor(a)
  rule: views.transpose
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


def test_a_module_holds_its_table_and_imports_one_name(own):
    statements = ast.parse(inspect.getsource(own)).body
    imports = [ast.unparse(s) for s in statements if isinstance(s, ast.Import | ast.ImportFrom)]
    assert (own.TABLE, imports) == (TABLE, ["from minitorch.codegen import define_ops"])


def test_a_module_of_another_format_says_what_to_do():
    with pytest.raises(ImportError, match=r"own\.yaml .* `minitorch codegen`"):
        codegen.define_ops({}, TABLE, version=2, name="own.yaml")


def test_own_ops_pickle_show_their_source_and_keep_subclasses(own):
    assert pickle.loads(pickle.dumps(own.soft_step)) is own.soft_step
    assert "def soft_step(input, edge" in inspect.getsource(own.soft_step)
    tagged = mt.ones(2).as_subclass(type("Tagged", (mt.Tensor,), {}))
    assert type(own.cube(tagged)) is type(tagged.running_mean()) is type(tagged)


def test_a_rule_gives_shapes_on_every_device(own):
    for device in ("cpu", "meta"):
        x = mt.empty(10, 3, device=device)
        results = [own.head(x, 0.3), own.head(x, 0.4), own.swapped(x, 0, 1), own.cube(x)]
        assert [result.shape for result in results] == [(3, 3), (4, 3), (3, 10), (10, 3)]
        assert {result.device.type for result in results} == {device}
    with pytest.raises(NotImplementedError, match="meta"):
        own.same(x)


def test_kernels_are_imported_when_they_first_run():
    table = "- func: f(Tensor self) -> Tensor\n  dispatch: {Strided: absent_kernels.f}\n"
    codegen.define_ops(ops := {}, table, version=1, name="ops.yaml")
    with pytest.raises(ModuleNotFoundError, match="absent_kernels"):
        ops["f"](mt.ones(1))


def test_an_old_module_cannot_replace_a_newer_method():
    table = "- func: exp(Tensor self) -> Tensor\n  variants: method\n  elementwise: self\n"
    with pytest.raises(codegen.TableError, match="has a method exp already"):
        codegen.define_ops({}, table, version=1, name="ops.yaml")


def test_a_table_may_be_utf_16(tmp_path):
    text = "- func: f(Tensor self) -> Tensor\n  doc: Größe\n  elementwise: self\n"
    (tmp_path / "ops.yaml").write_text(text, encoding="utf-16")
    exec(codegen.user_module(tmp_path / "ops.yaml"), ops := {})
    assert ops["f"].__doc__.startswith("Größe")


def test_a_composite_that_returns_its_operand_leaves_its_history_alone(own):
    x = mt.ones(2, requires_grad=True)
    (own.reversing(x) + 3 * x).sum().backward()
    assert x.is_leaf and x.grad.tolist() == [2, 2]
