"""The three passes of convolution. Each picks its algorithm from the shapes alone."""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes, specs, trace
from minitorch.core.layouts import FEW_CHANNELS
from minitorch.core.windows import Window
from minitorch.kernels.blocked.places import are_floats, blocked_output, compact_output, lanes
from minitorch.kernels.drafts import Draft, Output, Place

DTYPES = (dtypes.float32, dtypes.bfloat16, dtypes.int16)


class Winograd:
    """`backends.winograd`."""

    enabled = True


class _Convolution:
    """One convolution, as its forward pass sees it."""

    def __init__(
        self, plan: Draft, like: Place, inputs: int, outputs: int, window: Window, groups: int
    ) -> None:
        self.plan, self.like = plan, like
        self.sizes = like.shape[0], inputs, outputs, groups, window
        self.weight_shape = (outputs, inputs // groups, *window.kernel)
        is_float, is_narrow = like.dtype.is_floating_point, inputs <= FEW_CHANNELS
        self.sums = dtypes.float32 if is_float else dtypes.int32  # for a weight and a bias
        self.reads_plain = is_float and is_narrow and groups == 1
        self.is_depthwise = is_float and groups == inputs > 1
        self.tries_winograd = Winograd.enabled and is_float and not is_narrow
        self.report = trace.name_algorithm if trace.listeners else None

    def algorithm(self, name: str) -> str:
        if self.is_depthwise:
            return "depthwise"
        pays = self.tries_winograd and _native.steps.winograd_pays(name, self.sizes)
        return "winograd" if pays else "direct"

    def images(self, input: Place) -> Place:
        if input.is_blocked or not self.reads_plain:
            return lanes(self.plan, input)
        return input if input.dtype is dtypes.float32 else self.plan.contiguous(input)

    def convolve(
        self, name: str, source: Place, weight: Place, bias: Place | None, output: Output
    ) -> None:
        plan, is_transposed = self.plan, name == "input_gradient"
        operands = source, plan.contiguous(weight), bias and plan.contiguous(bias, self.sums)
        options = self.sizes, self.algorithm(name), is_transposed
        plan.add(_native.steps.convolve_blocks(*options, *operands, output, self.report))

    def sum_gradients(
        self,
        grad: Place,
        input: Place,
        to_weight: Output | None,
        to_bias: Output | None,
        shared: tuple[Place, Output, str] | None = None,
    ) -> None:
        operands = grad, to_weight and self.images(input), to_weight, to_bias, shared
        options = self.sizes, self.algorithm("weight_gradient")
        self.plan.add(_native.steps.convolution_gradients(*options, *operands, self.report))

    def parameter_output(self, index: int, rank: int | None = None) -> Output | None:
        spec = specs.like(self.like.spec, self.weight_shape[:rank], self.sums)
        return self.plan.output(index, spec)


def forward(
    plan: Draft, input: Place, weight: Place, bias: Place | None, window: Window, groups: int
) -> Any:
    if input.dtype not in DTYPES:
        return NotImplemented
    conv = _Convolution(plan, input, input.shape[1], weight.shape[0], window, groups)
    return compact_output(
        plan, lambda output: conv.convolve("forward", conv.images(input), weight, bias, output)
    )


def input_gradient(
    plan: Draft, grad: Place, weight: Place, bias: Place | None, window: Window, groups: int
) -> Any:
    if grad.dtype not in DTYPES:
        return NotImplemented
    conv = _Convolution(plan, grad, weight.shape[1] * groups, weight.shape[0], window, groups)
    return compact_output(
        plan,
        lambda output: conv.convolve("input_gradient", lanes(plan, grad), weight, bias, output),
    )


def weight_gradient(plan: Draft, grad: Place, input: Place, window: Window, groups: int) -> Any:
    if grad.dtype not in DTYPES:
        return NotImplemented
    conv = _Convolution(plan, grad, input.shape[1], grad.shape[1], window, groups)
    if grad.dtype is dtypes.bfloat16 and plan.is_wanted():
        sums = plan.temporary(conv.weight_shape, conv.sums)
        conv.sum_gradients(lanes(plan, grad), input, Output(sums), None)
        plan.copy(plan.result(), sums)
    elif output := conv.parameter_output(0):
        conv.sum_gradients(lanes(plan, grad), input, output, None)
    return None


def backward(
    plan: Draft, grad: Place, input: Place, weight: Place, window: Window, groups: int
) -> Any:
    """All three gradients, so that `grad` is reordered once, and transformed once for Winograd.

    The engine rounds those of a bfloat16 weight and bias.
    """
    if not are_floats(grad):
        return NotImplemented
    conv = _Convolution(plan, grad, input.shape[1], weight.shape[0], window, groups)
    order = specs.channels_last(input.spec) or specs.channels_last(weight.spec)
    to_input = blocked_output(plan, 0, specs.like(grad.spec, input.shape, None, order))
    to_weight, to_bias = conv.parameter_output(1), conv.parameter_output(2, 1)
    grad, shared = lanes(plan, grad), None
    if to_input and to_weight and conv.algorithm("both_gradients") == "winograd":
        shared = plan.contiguous(weight), to_input, conv.algorithm("input_gradient")
    if to_weight or to_bias:
        conv.sum_gradients(grad, input, to_weight, to_bias, shared)
    if to_input and not shared:
        conv.convolve("input_gradient", grad, weight, None, to_input)
    return None
