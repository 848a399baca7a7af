// `state` is a uint32 array of 625, the twister's words and then its position, which each call
// advances. The caller holds its lock. `out` is contiguous, of any shape.
#include "kernels/random.h"

#include "bindings/binding.h"

namespace minitorch {
namespace {

template <class T>
struct Draw {
  Draw(py::handle state_array, py::handle out_array)
      : state(*reinterpret_cast<TwisterState*>(
            writable<uint32_t>(state_array, "state", {kTwisterWords + 1}))),
        out(writable<T>(out_array, "out", shape_of(out_array, "out"))),
        count(py::reinterpret_borrow<py::array>(out_array).size()) {
    require(state.position <= kTwisterWords, "the state's position must be at most 624");
  }

  template <class Kernel, class... Parameters>
  void run(Kernel kernel, Parameters... parameters) const {
    py::gil_scoped_release unlocked;
    kernel(state, out, count, parameters...);
  }

  TwisterState& state;
  T* out;
  int64_t count;
};

bool holds_doubles(py::handle out) { return py::isinstance<py::array_t<double>>(out); }

// uint32
void words(py::handle state, py::handle out) {
  Draw<uint32_t>(state, out).run(random_kernels().words);
}

// float32 or float64, in [low, high).
void uniform(py::handle state, py::handle out, double low, double high) {
  if (holds_doubles(out)) {
    Draw<double>(state, out).run(random_kernels().uniform_double, low, high);
  } else {
    Draw<float>(state, out).run(random_kernels().uniform_float, low, high);
  }
}

// float32 or float64, of 16 or more elements.
void normal(py::handle state, py::handle out, double mean, double deviation) {
  const auto run = [&](const auto& draw, auto kernel) {
    require(draw.count >= kNormalGroup, "out must have 16 or more elements");
    draw.run(kernel, mean, deviation);
  };
  if (holds_doubles(out)) {
    run(Draw<double>(state, out), random_kernels().normal_double);
  } else {
    run(Draw<float>(state, out), random_kernels().normal_float);
  }
}

// float32: `scale` with probability p, and otherwise 0.
void bernoulli(py::handle state, py::handle out, double p, double scale) {
  require(p >= 0 && p <= 1, "p must be between 0 and 1");
  Draw<float>(state, out).run(random_kernels().bernoulli, p, scale);
}

// int64
void permutation(py::handle state, py::handle out) {
  const Draw<int64_t> draw(state, out);
  require(draw.count <= UINT32_MAX, "out must have fewer than 2^32 elements");
  draw.run(random_kernels().permutation);
}

const Submodule random_module("random", [](py::module_& m) {
  m.def("words", words);
  m.def("uniform", uniform);
  m.def("normal", normal);
  m.def("bernoulli", bernoulli);
  m.def("permutation", permutation);
});

}  // namespace
}  // namespace minitorch
