"""Every public op is declared, and so is behind the gate, described, listed and stored by name."""

import ast
import copy
import inspect
import pickle
import pydoc
import re
import warnings
from pathlib import Path

import pytest

import minitorch as mt
from minitorch import codegen
from minitorch.codegen import catalog
from minitorch.nn import functional

MEMBERS = list(catalog.members())
OPS = [member for member in MEMBERS if member.is_op]
# These read or change settings, or answer for dtypes, or are `save` and `load`.
NO_OPS = re.compile(r"(get|set|use|are|is)_\w+|\w*seed|can_cast|\w+_types?|FloatTensor")


@pytest.fixture(scope="module")
def table():
    return codegen.load(codegen.BUILT_IN_TABLE)


@pytest.mark.parametrize("module", [mt, functional, mt.linalg, mt.sparse, mt.special])
def test_no_public_function_goes_round_the_gate(module):
    names = getattr(module, "__all__", vars(module))
    plain = [name for name in names if inspect.isfunction(getattr(module, name))]
    assert [name for name in plain if name[0] != "_" and not NO_OPS.fullmatch(name)] == []


def test_the_methods_that_go_round_the_gate_only_tell_about_the_tensor():
    methods = {m.name for m in MEMBERS if not m.is_op and inspect.isroutine(m.value)} - {"format"}
    assert methods == {
        "data_ptr", "dim", "element_size", "is_contiguous", "is_floating_point", "ndimension",
        "nelement", "numel", "size", "storage_offset", "stride",
    }  # fmt: skip


def test_the_ops_are_counted():
    counts = {name: sum(op.namespace == name for op in OPS) for name in catalog.NAMESPACES}
    least = {"": 355, "Tensor": 478, "nn.functional": 109, "nn.grad": 6, "linalg": 38, "sparse": 3}
    least |= {"special": 32}
    assert {name: min(count, least[name]) for name, count in counts.items()} == least


def test_each_op_is_listed_with_a_description(table):
    rows = [line.split(maxsplit=9) for line in codegen.listing(table).splitlines()]
    assert [row[0] for row in rows if len(row) < 10 or "->" in row[9].split()] == []
    listed = {part for row in rows for part in row[0].split(".")}
    described = set(re.findall(r"^\| `(\w+)", codegen.reference(table), re.MULTILINE))
    names = {member.name for member in MEMBERS}
    assert names - listed == names - described == set()


def test_ops_pickle_copy_and_explain_themselves():
    for op in (member.value for member in OPS if not isinstance(member.value, property)):
        assert pickle.loads(pickle.dumps(op)) is copy.deepcopy(op) is op
        text = pydoc.plain(pydoc.render_doc(op))
        assert f"{op.__name__}(" in text and op.__doc__.splitlines()[0] in text


def test_a_signature_shows_the_forms_that_the_declaration_adds():
    assert list(inspect.signature(mt.tril).parameters) == ["input", "diagonal", "out"]
    assert list(inspect.signature(mt.ones(2, 2).tril_).parameters) == ["diagonal"]
    assert inspect.signature(functional.max_pool2d).parameters["dilation"].default == 1


def test_the_stub_has_every_method():
    stub = ast.parse((Path(mt.__file__).parent / "core" / "methods.pyi").read_text())
    members = [ast.unparse(statement) for statement in stub.body[-1].body]
    names = {re.match(r"(?:@overload\n)?(?:def )?(\w+)", member)[1] for member in members}
    assert {op.name for op in OPS if op.namespace == "Tensor"} - names == set()


WARNING_CALLS = [
    lambda: functional.softmax(mt.ones(2, 2)),
    lambda: functional.mse_loss(mt.ones(2, 1), mt.ones(2)),
    lambda: functional.embedding_bag(mt.ones(2, 2), mt.zeros(1, 1, dtype=mt.int64)),
    lambda: mt.ones(1).var(),
]


@pytest.mark.parametrize("call", WARNING_CALLS)
def test_an_op_that_warns_does_so_each_time(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(4):
            call()
    assert [warning.filename for warning in caught] == [__file__] * 4
