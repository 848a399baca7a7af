// float32 copies of bfloat16 arrays, for what a kernel reads too often to convert it each time.
#pragma once

#include <optional>

#include "kernels/convert.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {

inline void cast_all(auto* to, const auto* from, int64_t count) {
  const auto element = [](const auto* x) {
    return sizeof(*x) == sizeof(float) ? Element::float32 : Element::bfloat16;
  };
  const Convert convert = conversion(element(to), element(from));
  parallel_ranges(count, 0.15, [=](int64_t begin, int64_t end) {
    convert(to + begin, from + begin, end - begin);
  });
}

// A weight as floats: itself, or a copy.
class FloatWeight {
 public:
  FloatWeight(const float* weight, int64_t) : data_(weight) {}
  FloatWeight(const uint16_t* weight, int64_t count) {
    data_ = copy_.emplace(count * sizeof(float)).as<float>();
    cast_all(copy_->as<float>(), weight, count);
  }
  const float* data() const { return data_; }

 private:
  std::optional<Scratch> copy_;
  const float* data_;
};

}  // namespace minitorch::MT_ISA
