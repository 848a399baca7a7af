"""A faulty table stops with its file, line and cause."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import minitorch
from minitorch import codegen

GOOD = "- func: twice(Tensor self) -> Tensor\n  elementwise: 2 * self\n"
HEAD = "- func: f(Tensor self, Tensor other) -> Tensor\n"
FORMULA = "  elementwise: self * other\n"

# What follows GOOD, the line of the fault, and its cause.
FAULTS = [
    (HEAD + FORMULA + "  varients: method\n", 5, "f: unknown key 'varients'"),
    (HEAD + FORMULA + "  variants: function, static\n", 5, "unknown variant 'static'"),
    (HEAD + FORMULA + "  python_module: fft\n", 5, "unknown python_module 'fft'"),
    (HEAD + FORMULA + "  saves_views: othr\n", 5, "saves_views cannot be othr"),
    (HEAD + FORMULA + "  writes_if: other\n", 5, "writes_if cannot be other"),
    (HEAD + FORMULA + FORMULA, 5, "duplicate key 'elementwise'"),
    (GOOD, 3, "duplicate of twice, which line 1 defines"),
    ("- func: f(Tensor self\n", 3, "bad schema"),
    ("- func: f(Tenser self) -> Tensor\n", 3, "unknown type 'Tenser'"),
    ("- func: f(Tensor) -> Tensor\n", 3, "cannot read 'Tensor'"),
    ("- func: f(Tensor self, int self) -> Tensor\n", 3, "'self' is used twice"),
    ("- func: f(int a=1, int b) -> Tensor\n", 3, "b needs a default"),
    ("- func: f(int a=one) -> Tensor\n", 3, "not a literal"),
    ("- func: f(Tensor grad) -> Tensor\n", 3, "'grad' is reserved"),
    ("- func: f(Tensor self) -> Tensor(a!)\n", 3, "alias mark"),
    ("- func: f(Tensor self) -> int\n", 3, "returns a Tensor"),
    ("- variants: method\n", 3, "needs a `func`"),
    (HEAD, 3, "missing kernel"),
    (HEAD + "  dispatch: {Strided: numpy.no_such}\n", 4, "numpy defines no no_such"),
    (
        HEAD + "  dispatch: {Strided: no_such.kernel}\n",
        4,
        "missing Strided kernel 'no_such.kernel'",
    ),
    (HEAD + "  dispatch: {Strided: kernel}\n", 4, "module.function"),
    (HEAD + "  dispatch: {Strided: reductions.cumsum}\n", 4, "takes 3 arguments"),
    (HEAD + "  dispatch:\n    TPU: numpy.add\n", 5, "unknown backend 'TPU'"),
    (HEAD + "  elementwise: self * othr\n", 4, "mentions 'othr'; the arguments are self, other"),
    (HEAD + "  elementwise: gamma(self)\n", 4, "calls 'gamma'"),
    (HEAD + "  elementwise: self.sum()\n", 4, "cannot stand in an elementwise formula"),
    (HEAD + "  elementwise: self +\n", 4, "cannot read"),
    (
        HEAD + FORMULA + "  derivatives:\n    self: grad\n    othr: grad\n",
        7,
        "'othr', which names no",
    ),
    (HEAD + FORMULA + "  derivatives: {self: grad * othr}\n", 5, "a derivative mentions 'othr'"),
    (HEAD + FORMULA + "  derivatives: {self: where(self, grad, 0)}\n", 5, "quote a formula"),
    (HEAD + FORMULA + "  storage: {sparse: union}\n", 5, "name 2 operands"),
    (HEAD + "\telementwise: self\n", 4, "not valid YAML"),
    (HEAD + FORMULA + "```\n", 5, "```'"),
    (HEAD.replace(": ", ":\u00a0") + FORMULA, 4, "NO-BREAK SPACE"),
    (HEAD + "  elementwise: self \u2013 other\n", 4, "EN DASH"),
    ("- func: f(Tensor self) \u2192 Tensor\n", 3, "RIGHTWARDS ARROW"),
    ("- func: f(str a=\u201cb\u201d) -> Tensor\n", 3, "LEFT DOUBLE QUOTATION MARK"),
]


@pytest.mark.parametrize(("text", "line", "cause"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_reported_with_its_place(tmp_path, text, line, cause):
    table = tmp_path / "ops.yaml"
    table.write_text(GOOD + text, "utf-8")
    with pytest.raises(codegen.TableError, match=rf"ops\.yaml:{line}: .*{re.escape(cause)}"):
        codegen.load(table)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_reads_as_editors_save_it(tmp_path, encoding):
    table = tmp_path / "ops.yaml"
    table.write_text("# café\n" + GOOD, encoding, newline="\r\n")
    assert [op.name for op in codegen.load(table)] == ["twice"]


def test_output_older_than_the_table_raises_at_import(tmp_path):
    copy = shutil.copytree(Path(minitorch.__file__).parent, tmp_path / "minitorch")
    with (copy / "native_functions" / "views.yaml").open("a") as table:
        table.write("\n" + GOOD)
    run = subprocess.run(
        [sys.executable, "-c", "import minitorch"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "has changed since minitorch was built" in run.stderr


def test_the_operator_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "operators.md"
    assert page.read_text() == codegen.reference(codegen.load(codegen.BUILT_IN_TABLE)), (
        "run `make docs`"
    )
