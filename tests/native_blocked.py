"""The steps on blocked values, as functions of arrays. A request is (array, add), or None."""

from native_steps import run_step


def spatial(array):
    return array.shape[2:-1]


class Convolution:
    """The passes by one algorithm. Each returns the algorithms that have done the work."""

    def __init__(self, algorithm):
        self.algorithm = algorithm

    def _run(self, step, images, outputs, weight, options, *arguments):
        *geometry, groups = options
        size = spatial(images) if images.ndim == outputs.ndim else images.shape[2:]
        window = size, spatial(outputs), weight.shape[2:], *geometry
        sizes, names = (len(outputs), weight.shape[1] * groups, len(weight), groups, window), []
        run_step(step, sizes, self.algorithm, *arguments, names.append)
        return names

    def forward(self, x, weight, bias, request, *options):
        operands = False, x, weight, bias, request
        return self._run("convolve_blocks", x, request[0], weight, options, *operands)

    def input_gradient(self, grad, weight, bias, request, *options):
        operands = True, grad, weight, bias, request
        return self._run("convolve_blocks", request[0], grad, weight, options, *operands)

    def weight_gradient(self, grad, x, to_weight, to_bias, *options):
        operands = grad, x, to_weight, to_bias, None
        return self._run("convolution_gradients", x, grad, to_weight[0], options, *operands)

    def bias_gradient(self, grad, x, weight, to_bias, *options):
        self._run(
            "convolution_gradients", x, grad, weight, options, grad, None, None, to_bias, None
        )

    def both_gradients(self, grad, x, weight, to_input, to_weight, *options):
        operands = grad, x, to_weight, None, (weight, to_input, "direct")
        return self._run("convolution_gradients", x, grad, weight, options, *operands)


conv, depthwise, winograd = map(Convolution, ("direct", "depthwise", "winograd"))
