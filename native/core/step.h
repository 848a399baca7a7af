// A step is a kernel with frozen parameters. It checks its specs once, when it is made, so that no
// plan can crash it. After that it gets only addresses and numbers, and maybe not the GIL.
#pragma once

#include <functional>
#include <memory>

#include "core/parts.h"
#include "core/resize.h"

namespace minitorch {

class Lookahead;

// A window on one of a plan's slots, `offset` elements after that slot's first. In Python it is
// kernels.drafts.Place.
struct Place {
  size_t slot;
  Ref<Spec> spec;
  int64_t offset;
};

using MaybePlace = std::optional<Place>;

// A Python number in both of its readings. An int's `real` is rounded, and a float's `whole` cut.
struct Number {
  static Number of(py::handle);

  double real;
  int64_t whole;
};

// A number that the plan fixes, or that each call brings as an argument.
struct Scalar {
  static Scalar of(py::handle number_or_argument);

  int argument = -1;
  Number fixed{};
};

class Step {
 public:
  // For one run: the first element of each place that the step has asked for, and the numbers.
  struct Frame {
    template <class T>
    T* at(int use) const {
      return use < 0 ? nullptr : reinterpret_cast<T*>(data[use]);
    }
    Number operator[](const Scalar& scalar) const {
      return scalar.argument < 0 ? scalar.fixed : arguments[scalar.argument];
    }

    char* const* data;
    const Number* arguments;
    char* prepared = nullptr;
    Lookahead* ahead = nullptr;  // what a product should fetch meanwhile
  };

  virtual ~Step() = default;
  // A bad value, such as an index, throws py::index_error or the like, which need no GIL.
  virtual void run(const Frame&) const = 0;

  struct Use {
    Place place;
    bool is_written;
    Bands bands = {};
  };
  std::vector<Use> uses;
  std::vector<int> arguments;
  int64_t work = 0;  // about how many elements it touches, or multiplies in vectors

  // Makes the same step with other sizes, if it is of a kind that can: see resize.h.
  std::function<std::shared_ptr<Step>(Resize&)> remake;

  // The rest is for chains (chain.h). A step may wait if it never throws, and touches nothing but
  // its places. If it also has rows that do not depend on each other, it can run a part of them on
  // the calling thread, with the very results that `run` gives.
  bool can_wait = false;
  int64_t rows = 1;
  int64_t grain = 0;  // a part is best some multiples of this many rows
  double nanoseconds = 0;
  int64_t prepared_bytes = 0;  // a multiple of 64, which `prepare` fills for all the parts
  virtual void prepare(const Frame&) const {}
  virtual void run_part(const Frame&, Part) const {}

 protected:
  // Each returns the number by which `Frame::at` finds the place.
  int reads(const Place& place) { return use(place, false); }
  int writes(const Place& place) { return use(place, true); }
  Scalar takes(py::handle number_or_argument) {
    const Scalar scalar = Scalar::of(number_or_argument);
    if (scalar.argument >= 0) arguments.push_back(scalar.argument);
    return scalar;
  }

 private:
  int use(const Place& place, bool is_written) {
    uses.push_back({place, is_written});
    work += std::min<int64_t>(place.spec->numel, 1 << 30);
    return uses.size() - 1;
  }
};

template <class S, class... Parameters>
std::shared_ptr<Step> make_step(const Parameters&... parameters) {
  return std::make_shared<S>(parameters...);
}

// Adds a function that makes a step of class S from these arguments.
template <class S, class... Parameters>
void add_step(py::module_& module, const char* name) {
  module.def(name, make_step<S, Parameters...>);
}

// `make`'s step, which keeps the arguments so that it can be made again.
template <auto make, class... Parameters>
std::shared_ptr<Step> resizable(Parameters... parameters) {
  const std::shared_ptr<Step> step = make(parameters...);
  step->remake = [... kept = std::move(parameters)](Resize& resize) {
    return make(resize(kept)...);
  };
  return step;
}

template <class S, class... Parameters>
void add_resizable_step(py::module_& module, const char* name) {
  module.def(name, resizable<make_step<S, Parameters...>, Parameters...>);
}

}  // namespace minitorch

template <>
struct pybind11::detail::type_caster<minitorch::Place> {
  PYBIND11_TYPE_CASTER(minitorch::Place, const_name("Place"));
  bool load(handle source, bool) {
    if (!PyTuple_Check(source.ptr()) || PyTuple_GET_SIZE(source.ptr()) < 3) return false;
    const auto fields = minitorch::items_of(source.ptr());
    value = {handle(fields[0]).cast<size_t>(), minitorch::Spec::of(fields[1]),
             handle(fields[2]).cast<int64_t>()};
    return true;
  }
};
