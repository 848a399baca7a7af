"""Every op: those that the table generates, and those composed of them, by topic.

Importing this package gives Tensor its methods. Its names are the top-level functions.
"""
# mypy: implicit-reexport

import types as _types
import typing as _typing

from minitorch.ops.generated.public import *

# isort: split
from minitorch.ops import pickling, sharing, subclasses, subscripts
from minitorch.ops.aliases import *
from minitorch.ops.arithmetic import *
from minitorch.ops.calculus import *
from minitorch.ops.comparing import *
from minitorch.ops.complex_numbers import *
from minitorch.ops.compressed import *
from minitorch.ops.contraction import *
from minitorch.ops.conversion import *
from minitorch.ops.convolution import *
from minitorch.ops.creation import *
from minitorch.ops.diagonals import *
from minitorch.ops.exchange import *
from minitorch.ops.foreach import *
from minitorch.ops.gamma import *
from minitorch.ops.gathering import *
from minitorch.ops.histograms import *
from minitorch.ops.history import *
from minitorch.ops.joining import *
from minitorch.ops.norms import *
from minitorch.ops.numbers import *
from minitorch.ops.older_linalg import *
from minitorch.ops.orthogonal import *
from minitorch.ops.patching import *
from minitorch.ops.pointwise import *
from minitorch.ops.powers import *
from minitorch.ops.printing import *
from minitorch.ops.products import *
from minitorch.ops.questions import *
from minitorch.ops.random import *
from minitorch.ops.rearranging import *
from minitorch.ops.shape import *
from minitorch.ops.softmaxes import *
from minitorch.ops.solving import *
from minitorch.ops.sorting import *
from minitorch.ops.sparse import *
from minitorch.ops.spectrograms import *
from minitorch.ops.statistics import *
from minitorch.ops.storages import *
from minitorch.ops.tapers import *
from minitorch.ops.variates import *

if not _typing.TYPE_CHECKING:  # a type checker cannot compute this list, and follows the imports
    __all__ = [
        name
        for name, value in globals().items()
        if not name.startswith("__") and not isinstance(value, _types.ModuleType)
    ]
