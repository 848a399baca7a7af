// Many programs never repeat a shape. But most kernels only compare sizes with each other and with
// 1, and pass them on. The plan of such a kernel serves each call with the same *outline*, in which
// the same sizes are equal, once the new sizes are put in place of the old.
#pragma once

#include <optional>

#include "core/spec.h"

namespace minitorch {

// The distinct numbers in a call's specs, in the order in which they come.
class Sizes {
 public:
  // Notes those of a spec. Returns what its outline is, or nothing if it has none.
  std::optional<std::vector<uint64_t>> outline_of(const Spec&);

 private:
  uint64_t name_of(int64_t size);

  std::vector<int64_t> sizes_ = {1};
  friend class Resize;
};

// Gives any part of a plan the sizes of another call.
class Resize {
 public:
  struct Impossible {};  // thrown for a number that is none of the old sizes

  Resize(const Sizes& from, const Sizes& to) : from_(from.sizes_), to_(to.sizes_) {}

  Ref<Spec> operator()(const Ref<Spec>&);
  py::object operator()(const py::object&);
  py::list operator()(const py::list& list) { return (*this)(py::object(list)); }
  py::tuple operator()(const py::tuple& tuple) { return (*this)(py::object(tuple)); }

  template <class T>
  T operator()(T value) {
    if constexpr (requires { value.spec; }) {
      value.spec = (*this)(value.spec);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) value = (*this)(*value);
    } else if constexpr (requires { value.first; }) {
      value.first = (*this)(value.first);
    } else if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
      for (auto& item : value) item = (*this)(item);
    }
    return value;
  }

 private:
  int64_t size_for(int64_t old) const;

  const std::vector<int64_t>&from_, &to_;
  Small<std::pair<const Spec*, Ref<Spec>>, 8> known_;
};

}  // namespace minitorch
