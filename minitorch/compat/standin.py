"""Makes minitorch answer to the names `torch` and `torchvision`."""

import os
import sys
from pathlib import Path

import minitorch
from minitorch.compat import aliases, version

SHIMS = str(Path(__file__).with_name("shims"))


def in_this_process() -> None:
    """From now on, `import torch` gives minitorch."""
    aliases.ALIASES.update(aliases.STAND_INS)
    aliases.bind("torch")
    minitorch.__version__ = version.__version__


def in_child_processes() -> None:
    """Put the shims ahead of any installed PyTorch, here and in each Python that this one starts.

    That also makes `importlib.metadata` answer for them.
    """
    sys.path.insert(0, SHIMS)  # multiprocessing hands this list to the workers that it spawns
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SHIMS, os.getenv("PYTHONPATH")]))
