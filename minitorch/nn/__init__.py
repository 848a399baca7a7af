"""Layers, losses and what they are built from."""

from minitorch.nn import functional, init
from minitorch.nn.modules import *
from minitorch.nn.parameter import Buffer, Parameter
