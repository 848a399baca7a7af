"""A name that minitorch lacks raises the usual error, which points to the docs."""

import importlib.util

import pytest
import torch

import minitorch as mt

POINTER = r"docs/differences\.md"


@pytest.mark.parametrize(
    "path",
    ["", ".nn", ".nn.functional", ".nn.init", ".autograd", ".cuda", ".linalg", ".utils.data"],
)
def test_in_modules(path):
    module = importlib.import_module(f"minitorch{path}")
    assert (
        not hasattr(module, "nonesuch") and importlib.util.find_spec("minitorch.nonesuch") is None
    )
    with pytest.raises(AttributeError, match=f"'nonesuch'.*{POINTER}"):
        _ = module.nonesuch
    with pytest.raises(ImportError, match=f"'nonesuch'.*{POINTER}"):
        exec(f"from minitorch{path} import nonesuch")


def test_of_modules():
    with pytest.raises(ModuleNotFoundError, match=POINTER):
        import minitorch.utils.nonesuch  # noqa: F401
    assert __import__("minitorch.nn", fromlist=["nonesuch"]) is mt.nn


def test_on_tensors():
    x = mt.ones(1)
    absent = [n for n in dir(torch.Tensor) if n[0] != "_" and not hasattr(mt.Tensor, n)]
    assert "qscheme" in absent and not hasattr(mt.Tensor, "qscheme")
    for name in set(absent) - {"name"}:  # users' tensors often have a `name`
        with pytest.raises(AttributeError, match=POINTER):
            getattr(x, name)
    x.qscheme = 1
    assert x.qscheme == 1


def test_tensors_keep_pythons_quick_lookup():
    assert not hasattr(mt.Tensor, "__getattr__")
