#include "kernels/reorder.h"

#include "bindings/binding.h"

namespace minitorch {
namespace {

// `plain` is (batch, channels, pixels), with any strides.
Reorder describe(const py::array& plain) {
  require(plain.ndim() == 3, "plain must be (batch, channels, pixels)");
  const Shape strides = strides_of(plain);
  return {plain.shape(0), plain.shape(1), plain.shape(2), strides[0], strides[1], strides[2]};
}

void to_blocked(py::handle plain, py::handle blocked) {
  const py::array source = array_of(plain, "plain", py::dtype::of<float>(), Access::read);
  const Reorder p = describe(source);
  float* target = writable(blocked, "blocked", blocked_shape(p.batch, p.channels, {p.pixels}));
  py::gil_scoped_release unlocked;
  reorder_kernels().to_blocked(p, static_cast<const float*>(source.data()), target);
}

void to_plain(py::handle blocked, py::handle plain) {
  py::array target = array_of(plain, "plain", py::dtype::of<float>(), Access::write);
  const Reorder p = describe(target);
  const float* source = input(blocked, "blocked", blocked_shape(p.batch, p.channels, {p.pixels}));
  py::gil_scoped_release unlocked;
  reorder_kernels().to_plain(p, source, static_cast<float*>(target.mutable_data()));
}

const Submodule reorder_module("reorder", [](py::module_& m) {
  m.def("to_blocked", to_blocked);
  m.def("to_plain", to_plain);
});

}  // namespace
}  // namespace minitorch
