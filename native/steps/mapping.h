// Plans how kernels/map.h goes through a formula's operands.
#pragma once

#include "core/step.h"
#include "kernels/map.h"

namespace minitorch {

const Loop& loop_at(int number);
Element element_named(std::string_view name);

class Mapping {
 public:
  // `operands` is the dtype to which they promote. The loop computes in that or in a wider one.
  Mapping(int loop, Element operands, std::span<const int64_t> shape);
  Mapping(const Mapping&) = delete;

  // The outputs come first, then the inputs, and last perhaps a mask: outputs are zero where it is.
  void push(Element, std::span<const int64_t> shape, std::span<const int64_t> strides,
            bool add = false);
  void push_skipped();
  void push_number();  // whose data comes from `stored`
  void finish(bool is_serial = false);

  // The number as the loop takes it, in the first bytes.
  int64_t stored(Number) const;
  // `data` has each operand's first element, and null for a skipped output.
  void run(char* const* data) const {
    if (plan_.patches) mapping_kernels().run(plan_, data);
  }

  // The same for some of the elements, on the calling thread.
  void run_part(char* const* data, Part) const;
  int64_t least_part() const;  // in elements
  double nanoseconds() const { return plan_.nanoseconds; }
  Bands bands(int operand, const Spec&) const;

 private:
  void merge_dims();
  void choose_patch();
  void choose_access(int operand);

  const Element operands_;
  const Loop& loop_;
  MapPlan plan_{};
  std::vector<MapPlan::Dim> dims_;
};

}  // namespace minitorch
