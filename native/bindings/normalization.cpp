// Batch and group norm on blocked data. Below, `weight` and `bias` may be None, and each argument
// named grad_* is a write request. Activations are float32, or the bits of bfloat16 as uint16.
#include "kernels/normalization.h"

#include "bindings/images.h"

namespace minitorch {
namespace {

Shape shape_of_rank(py::handle array, const char* name, size_t rank) {
  const Shape shape = shape_of(array, name);
  if (shape.size() != rank) fail(std::string(name) + " must have rank " + std::to_string(rank));
  return shape;
}

struct NormShapes {
  Shape data, parameters, statistics;
};

template <class T>
NormForwardOf<T> forward_arrays(const NormShapes& shapes, py::handle x, py::handle weight,
                                py::handle bias, T* y, py::handle mean, py::handle invstd,
                                double eps) {
  return {input<T>(x, "input", shapes.data),
          optional_input(weight, "weight", shapes.parameters),
          optional_input(bias, "bias", shapes.parameters),
          y,
          writable(mean, "mean", shapes.statistics),
          writable(invstd, "invstd", shapes.statistics),
          eps};
}

template <class T>
NormBackwardOf<T> backward_arrays(const NormShapes& shapes, py::handle grad, py::handle x,
                                  py::handle weight, py::handle mean, py::handle invstd,
                                  py::handle grad_input, py::handle grad_weight,
                                  py::handle grad_bias) {
  return {input<T>(grad, "grad", shapes.data),
          input<T>(x, "input", shapes.data),
          optional_input(weight, "weight", shapes.parameters),
          input(mean, "mean", shapes.statistics),
          input(invstd, "invstd", shapes.statistics),
          output<T>(grad_input, "grad_input", shapes.data),
          output(grad_weight, "grad_weight", shapes.parameters),
          output(grad_bias, "grad_bias", shapes.parameters)};
}

// x is blocked, `scalings` is (blocks, 3, 16), and the other arrays are (channels,). `mean` and
// `invstd` are written for the backward pass. Training updates the running statistics that are not
// None; evaluation needs both, and only reads them.
void batch_forward(py::handle x, py::handle weight, py::handle bias, py::handle scalings,
                   py::handle mean, py::handle invstd, double eps, py::handle running_mean,
                   py::handle running_var, double momentum, bool training) {
  const Shape channels = shape_of_rank(mean, "mean", 1);
  const BlockedImages p(x, channels[0]);
  auto* const terms = reinterpret_cast<Scaling*>(writable(scalings, "output", p.scalings_shape()));
  const auto statistic = [&](py::handle array, const char* name) {
    if (!training) return const_cast<float*>(input(array, name, channels));
    return array.is_none() ? nullptr : writable(array, name, channels);
  };
  const RunningStatistics running = {statistic(running_mean, "running_mean"),
                                     statistic(running_var, "running_var"), momentum};
  with_passes<NormPasses>(normalization_kernels(), x, [&]<class T>(const NormPasses<T>& passes) {
    const auto arrays = forward_arrays<T>({p.shape, channels, channels}, x, weight, bias, nullptr,
                                          mean, invstd, eps);
    py::gil_scoped_release unlocked;
    passes.batch_forward(p.images, arrays, terms, running, training);
  });
}

// `sums` is what the step `gradient_sums` has written.
void batch_backward(py::handle grad, py::handle x, py::handle weight, py::handle mean,
                    py::handle invstd, py::handle grad_input, py::handle grad_weight,
                    py::handle grad_bias, bool training, py::handle sums) {
  const Shape channels = shape_of_rank(mean, "mean", 1);
  const BlockedImages p(x, channels[0]);
  const Shape cut = shape_of_rank(sums, "sums", 5);
  const double* parts = input<double>(sums, "sums", {cut[0], p.shape[1], cut[2], 2, kBlock});
  with_passes<NormPasses>(normalization_kernels(), x, [&]<class T>(const NormPasses<T>& passes) {
    const auto arrays = backward_arrays<T>({p.shape, channels, channels}, grad, x, weight, mean,
                                           invstd, grad_input, grad_weight, grad_bias);
    py::gil_scoped_release unlocked;
    passes.batch_backward(p.images, arrays, cut[0], cut[2], parts, training);
  });
}

NormShapes group_shapes(const BlockedImages& p, py::handle mean) {
  const int64_t groups = shape_of_rank(mean, "mean", 2)[1], channels = p.images.channels;
  require(groups > 0 && channels > 0 && channels % groups == 0,
          "channels must be a positive multiple of the number of groups");
  return {p.shape, {channels}, {p.images.batch, groups}};
}

// x and y are blocked, weight and bias (channels,), mean and invstd (N, groups).
void group_forward(py::handle x, py::handle weight, py::handle bias, py::handle y, py::handle mean,
                   py::handle invstd, double eps, int64_t channels) {
  const BlockedImages p(x, channels);
  const NormShapes shapes = group_shapes(p, mean);
  with_passes<NormPasses>(normalization_kernels(), x, [&]<class T>(const NormPasses<T>& passes) {
    T* const output = writable<T>(y, "output", p.shape);
    const auto arrays = forward_arrays(shapes, x, weight, bias, output, mean, invstd, eps);
    py::gil_scoped_release unlocked;
    passes.group_forward(p.images, shapes.statistics[1], arrays);
  });
}

void group_backward(py::handle grad, py::handle x, py::handle weight, py::handle mean,
                    py::handle invstd, py::handle grad_input, py::handle grad_weight,
                    py::handle grad_bias, int64_t channels) {
  const BlockedImages p(x, channels);
  const NormShapes shapes = group_shapes(p, mean);
  with_passes<NormPasses>(normalization_kernels(), x, [&]<class T>(const NormPasses<T>& passes) {
    const auto arrays = backward_arrays<T>(shapes, grad, x, weight, mean, invstd, grad_input,
                                           grad_weight, grad_bias);
    py::gil_scoped_release unlocked;
    passes.group_backward(p.images, shapes.statistics[1], arrays);
  });
}

// x is blocked, and `sums` is a write request for (N, channels).
void spatial_sum(py::handle x, py::handle sums) {
  if (sums.is_none()) return;
  const int64_t channels = shape_of_rank(request_of(sums, "sums").array, "sums", 2)[1];
  const BlockedImages p(x, channels);
  const Output target = output(sums, "sums", {p.images.batch, channels});
  with_passes<NormPasses>(normalization_kernels(), x, [&]<class T>(const NormPasses<T>& passes) {
    const T* source = input<T>(x, "input", p.shape);
    py::gil_scoped_release unlocked;
    passes.spatial_sum(p.images, source, target);
  });
}

const Submodule normalization_module("normalization", [](py::module_& m) {
  m.def("batch_forward", batch_forward);
  m.def("batch_backward", batch_backward);
  m.def("group_forward", group_forward);
  m.def("group_backward", group_backward);
  m.def("spatial_sum", spatial_sum);
});

}  // namespace
}  // namespace minitorch
