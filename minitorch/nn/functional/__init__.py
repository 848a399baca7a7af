"""Layers and losses as plain functions. They check their arguments, which primitives trust."""
# mypy: implicit-reexport

from minitorch.nn.functional.activations import *
from minitorch.nn.functional.attention import *
from minitorch.nn.functional.classification import *
from minitorch.nn.functional.ctc import *
from minitorch.nn.functional.dropouts import *
from minitorch.nn.functional.embeddings import *
from minitorch.nn.functional.fractional import *
from minitorch.nn.functional.grouped import *
from minitorch.nn.functional.interpolation import *
from minitorch.nn.functional.losses import *
from minitorch.nn.functional.multihead import *
from minitorch.nn.functional.normalization import *
from minitorch.nn.functional.padding import *
from minitorch.nn.functional.patches import *
from minitorch.nn.functional.pooling import *
from minitorch.nn.functional.vectors import *
from minitorch.nn.functional.warping import *
from minitorch.ops.convolution import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from minitorch.ops.generated.nn import (
    elu_,
    hardtanh_,
    leaky_relu_,
    logsigmoid,
    softplus,
    threshold_,
)
from minitorch.ops.generated.public import relu_, sigmoid, tanh
from minitorch.ops.norms import pdist
from minitorch.ops.products import linear
