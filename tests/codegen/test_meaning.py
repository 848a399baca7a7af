"""A user's table means what Python means, or is refused."""

import math
import re

import pytest

import minitorch as mt
from minitorch import codegen

HEAD = "- func: f(Tensor self) -> Tensor\n"
PYTHON = {name: getattr(math, name) for name in ("exp", "sqrt", "floor", "pi", "inf")}
PYTHON |= {"where": lambda test, a, b: a if test else b, "maximum": max}


@pytest.fixture
def ops_of(tmp_path):
    def generate(text, name="ops.yaml"):
        (tmp_path / name).write_text(text)
        exec(codegen.user_module(tmp_path / name), ops := {})
        return ops

    return generate


FORMULAS = [
    "self * 10 ** -3 + pow(2, -2) + 2 ** 0.5 - (7 // -2) + (-7 % 3) + (1 << 3) - -2 ** 2",
    "self * 10 ** 20 + 3 ** 50",
    "(self > 0) * 100 + (self > 0) * 100 - (self < 0) * 1000",
    "2 ** -(self > 0) * 0.5 + exp(self > 0)",
    "1.0 * where(self > 0, 2, 4) ** -1 + maximum(2, 5) ** -1",
    "(10 ** 10 if self else 1) * 10 ** 10 / 3",
    "(self or 5) + (self and 7) * 10 + (self > 0 and self or -9) * 100",
    "self + (not 1) + (not 0) * 2 + (1 < 2) + (not (1 and self > 0)) * 8 + True",
    "self / 2",
    "self * 0.25 + (0 < self < 3)",
    "sqrt(abs(self))",
    "floor(self / 2) + self // 2 + self % -2",
    "maximum(self, -inf) * pi",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_gives_pythons_values(formula, ops_of):
    f = ops_of(f"{HEAD}  elementwise: '{formula}'\n")["f"]
    for dtype, rel in (mt.float64, 1e-14), (mt.float32, 1e-6), (mt.int64, 1e-6), (mt.bool, 1e-6):
        x = mt.tensor([-3, 0, 1, 4]).to(dtype)
        expected = [eval(formula, PYTHON | {"self": value}) for value in x.tolist()]
        assert f(x).tolist() == pytest.approx(expected, rel), dtype


def test_whole_formulas_keep_integers(ops_of):
    f = ops_of(HEAD + "  elementwise: maximum(self, 2) ** 2 // 3 + (self > 1)\n")["f"]
    assert f(mt.tensor([3], dtype=mt.int16)).dtype is mt.int16


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_derivative_gives_pythons_values(create_graph, ops_of):
    derivative = "|\n      grad * 10 ** -1  # a comment\n      * ((self > 0) * 200 + (self or 3))"
    f = ops_of(f"{HEAD}  elementwise: self\n  derivatives:\n    self: {derivative}\n")["f"]
    x = mt.tensor([0.0, 2.0], requires_grad=True)
    (grad,) = mt.autograd.grad(f(x).sum(), x, create_graph=create_graph)
    assert grad.tolist() == pytest.approx([0.3, 20.2])


def test_a_schema_keeps_its_strings_and_loses_its_comments(ops_of):
    schema = '|\n    f(Tensor self,  # it\'s first\n      str gap="a  #b") -> Tensor'
    f = ops_of(f"- func: {schema}\n  dispatch: {{Strided: numpy.add}}\n")["f"]
    assert f.__wrapped__.__defaults__ == ("a  #b",)


def test_self_may_be_a_list(ops_of):
    table = "- func: f(Tensor[] self) -> Tensor\n  dispatch: {Strided: numpy.stack}\n"
    x = mt.ones(2, requires_grad=True)
    ops_of(table + "  derivatives: {self: grad.unbind()}\n")["f"]([x, x]).sum().backward()
    assert x.grad.tolist() == [2, 2]


def scaling(name, factor=2):
    return (
        f"- func: {name}(Tensor self) -> Tensor\n"
        f"  elementwise: self * {factor}\n  derivatives: {{self: grad * {factor}}}\n"
    )


def test_names_that_differ_in_underscores_keep_their_gradients(ops_of):
    ops = ops_of(scaling("l2norm", 2) + scaling("l2_norm", 3))
    x = mt.ones((), requires_grad=True)
    assert [mt.autograd.grad(ops[name](x), x)[0] for name in ("l2norm", "l2_norm")] == [2, 3]


@pytest.mark.parametrize("name", ['a"""b.yaml', "a\rb.yaml", "a\\N.yaml", "coding=utf-7.yaml"])
def test_a_files_name_is_only_text(name, ops_of):
    ops = ops_of(scaling("f"), name)
    assert ops["f"](mt.ones(())) == 2
    assert repr(name) in ops["__doc__"]


def with_argument(name):
    return f"- func: f(Tensor self, float {name}) -> Tensor\n  elementwise: self * {name}\n"


REFUSED = [
    (HEAD + "  elementwise: self + 1 / 0\n", "division by zero"),
    (HEAD + "  elementwise: self * (-8) ** 0.5\n", "not a real number"),
    (HEAD + "  elementwise: self * 9 ** 9 ** 9\n", "not a real number"),
    (HEAD + "  elementwise: self * (1 << 10 ** 12)\n", "not a real number"),
    (HEAD + "  elementwise: where(~(self > 0), 1, 2)\n", "write `not`"),
    (HEAD + "  elementwise: >\n    self  # the slope\n    + 1\n", "a comment would hide"),
    (HEAD + "  elementwise: 'self  # the slope\n    + 1'\n", "a comment would hide"),
    (HEAD + "  elementwise: self / 2\n  dtypes: integral\n", "gives fractions"),
    (HEAD + "  elementwise: " + "(" * 30 + "self" + " or 2)" * 30, "nested too deeply"),
    (HEAD + "  dispatch:\n    Strided: numpy.exp\n    CUDA, Strided: numpy.log\n", "duplicate"),
    (scaling("softPlus") + scaling("softplus"), "the op on line 1 uses the name SOFTPLUS_OP"),
    (scaling("f.a") + scaling("f__a"), "the op on line 1 uses"),
    (scaling("f") + scaling("f.default"), "uses the name f__default"),
    *[(scaling(name), f"uses the name {name}") for name in ("Saved", "builtin", "float", "Tensor")],
    *[
        (with_argument(name), f"'{name}' is reserved")
        for name in ("vocabulary", "self_shape", "self_grad", "operands", "F_OP")
    ],
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_would_mean_something_else_is_refused(text, cause, tmp_path):
    (tmp_path / "ops.yaml").write_text(text)
    with pytest.raises(codegen.TableError, match=rf"ops\.yaml:\d+: .*{re.escape(cause)}"):
        codegen.load(tmp_path / "ops.yaml")


@pytest.mark.parametrize("name", ["backward", "shape", "dtype", "clip", "triu_", "__len__"])
def test_no_member_of_tensor_is_replaced(name, ops_of):
    with pytest.raises(codegen.TableError, match=f"Tensor has a method {name} already"):
        ops_of(scaling(name) + "  variants: method\n")
