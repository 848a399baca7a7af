"""What `import minitorch` loads, shows and says."""

import importlib
import pkgutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import pytest
import torch

import minitorch
from minitorch.compat.aliases import ALIASES, MEMBERS, real_name

ROOT = Path(__file__).parents[2]


def test_import_loads_nothing_optional_or_slow():
    code = "import minitorch, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    unwanted = {"torch", "yaml", "PIL", "mpi4py", "tqdm", "safetensors", "multiprocessing"}
    unwanted |= {f"minitorch.{name}" for name in ("nn", "optim", "serialization", "codegen")}
    assert unwanted.isdisjoint(loaded)


def test_every_public_name_is_pytorchs_or_one_of_our_own():
    own = {"opaque", "int_conv", "int_conv_input", "int_conv_weight", "StorageFallbackWarning"}
    for name, value in vars(minitorch).items():
        if isinstance(value, ModuleType) and not name.startswith("_"):
            assert importlib.import_module(f"minitorch.{name}") is value
        elif not name.startswith("_") and name not in own:
            assert hasattr(torch, name) or hasattr(torch.Tensor, name), name


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert minitorch.__version__ == project["version"]


def test_what_is_missing_is_named():
    with pytest.raises(AttributeError, match="'quantize_per_tensor'"):
        _ = minitorch.quantize_per_tensor
    for name in ("minitorch.monitor", "minitorch.cuda.tunable", "minitorch.backends.nnpack"):
        with pytest.raises(ModuleNotFoundError, match=name):
            importlib.import_module(name)
    assert not hasattr(minitorch, "a.b")


@pytest.mark.parametrize("alias", ALIASES)
def test_an_alias_is_the_module_itself(alias):
    module = importlib.import_module(alias)
    assert module is importlib.import_module(real_name(alias))
    assert module.__spec__.name == real_name(alias)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_is_where_pytorch_has_it(name):
    path = name.replace("distributed._get", "distributed.distributed_c10d._get")
    ours, theirs = (pkgutil.resolve_name(f"{root}.{path}") for root in ("minitorch", "torch"))
    assert callable(ours) if callable(theirs) else str(ours) in str(theirs).replace("legacy_", "")
