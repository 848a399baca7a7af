"""`help()` has something to say about every public function, class and method."""

import dataclasses
import importlib
import inspect
import re

import pytest

import minitorch
from minitorch import nn, optim

NAMESPACES = [
    "minitorch", "accelerator", "amp", "autograd", "backends", "compiler", "cuda", "distributed",
    "distributions", "hub", "jit", "linalg", "multiprocessing", "nn", "nn.functional", "nn.grad",
    "nn.init", "nn.parallel", "nn.utils", "nn.utils.parametrizations", "nn.utils.parametrize",
    "nn.utils.rnn", "onnx", "optim", "optim.lr_scheduler", "optim.swa_utils", "profiler",
    "serialization", "sparse", "special", "testing", "utils.checkpoint", "utils.data",
    "vision.datasets", "vision.io", "vision.models", "vision.ops", "vision.transforms",
    "vision.transforms.functional", "vision.transforms.v2", "vision.transforms.v2.functional",
    "vision.tv_tensors", "vision.utils",
]  # fmt: skip


def public(owner):
    """Its functions, classes and properties, less those that come from other packages."""
    for name, value in inspect.getmembers_static(owner):
        value = getattr(value, "theirs", value)  # a subclass's own version of a Tensor's member
        value = getattr(value, "fget", getattr(value, "__func__", value))
        is_code = inspect.isroutine(value) or inspect.isclass(value)
        if (
            is_code
            and not name.startswith("_")
            and str(getattr(value, "__module__", "")).startswith("minitorch")
        ):
            yield name, value


def undocumented(module):
    for name, value in public(module):
        is_made_up = dataclasses.is_dataclass(value) and value.__doc__.startswith(f"{name}(")
        if not value.__doc__ or is_made_up:
            yield name
        if inspect.isclass(value):  # a method may lean on the docstring of the one it overrides
            methods = (m for m, function in public(value) if function.__name__ != "<lambda>")
            yield from (f"{name}.{m}" for m in methods if not inspect.getdoc(getattr(value, m)))


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_public_names_have_docstrings(namespace):
    module = importlib.import_module(f"minitorch.{namespace}".removesuffix(".minitorch"))
    assert list(undocumented(module)) == []


SHAPES = re.compile(r"\(([A-Z]|\.\.\.)[,)]|any shape|For each element")
VARIANT = re.compile(r"`(\w+)`, (in place|written over|and the int64)")
WITHOUT_SHAPES = {
    "Identity", "Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"
}  # fmt: skip


@pytest.mark.parametrize("module", [nn.modules, nn.functional], ids=lambda module: module.__name__)
def test_layers_and_functions_give_their_shapes(module):
    def gives_shapes(doc):
        variant = VARIANT.match(doc)
        return SHAPES.search(getattr(module, variant[1]).__doc__ if variant else doc)

    docs = {name: value.__doc__ for name, value in public(module) if name not in WITHOUT_SHAPES}
    assert len(docs) > 100
    assert [name for name, doc in docs.items() if not gives_shapes(doc)] == []


@pytest.mark.parametrize("name", sorted(dict(public(optim)).keys() - {"LBFGS", "Optimizer"}))
def test_an_optimizer_names_its_state(name):
    p, cls = nn.Parameter(minitorch.ones(2, 2)), getattr(optim, name)
    p.grad = p.detach().to_sparse() if name == "SparseAdam" else p.detach().clone()
    optimizer = cls([p], momentum=0.9) if name == "SGD" else cls([p])
    optimizer.step()
    assert [key for key in optimizer.state[p] if f'"{key}"' not in cls.__doc__] in ([], ["step"])


@pytest.mark.parametrize(("name", "cls"), list(public(optim.lr_scheduler)))
def test_a_scheduler_explains_the_arguments_that_it_needs(name, cls):
    parameters = inspect.signature(cls).parameters.values()
    needed = {p.name for p in parameters if p.default is p.empty} - {"optimizer"}
    assert needed <= set(re.findall(r"\w+", cls.__doc__)) and "\n\n" in cls.__doc__
