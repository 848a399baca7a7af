"""The backward passes of convolution, as functions. Each finds its rank from the weight."""

from minitorch.ops.convolution import conv_input, conv_weight

conv1d_input = conv2d_input = conv3d_input = conv_input
conv1d_weight = conv2d_weight = conv3d_weight = conv_weight
