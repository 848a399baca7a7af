"""Module and the layers, at the module paths that PyTorch's pickles record."""

from minitorch.nn.modules.container import *
from minitorch.nn.modules.linear import *
from minitorch.nn.modules.module import Module
