"""Module and the layers, at the module paths that PyTorch's pickles record."""
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from minitorch.nn.modules.activation import *
from minitorch.nn.modules.adaptive import *
from minitorch.nn.modules.batchnorm import *
from minitorch.nn.modules.channelshuffle import *
from minitorch.nn.modules.container import *
from minitorch.nn.modules.conv import *
from minitorch.nn.modules.distance import *
from minitorch.nn.modules.dropout import *
from minitorch.nn.modules.flatten import *
from minitorch.nn.modules.fold import *
from minitorch.nn.modules.instancenorm import *
from minitorch.nn.modules.linear import *
from minitorch.nn.modules.loss import *
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.normalization import *
from minitorch.nn.modules.padding import *
from minitorch.nn.modules.pixelshuffle import *
from minitorch.nn.modules.pooling import *
from minitorch.nn.modules.rnn import *
from minitorch.nn.modules.sparse import *
from minitorch.nn.modules.transformer import *
from minitorch.nn.modules.upsampling import *

# The classes alone: this package's `utils` must not hide nn.utils. Type checkers would read a
# computed list as empty.
if not TYPE_CHECKING:
    __all__ = [name for name, value in dict(vars()).items() if isinstance(value, type)]
