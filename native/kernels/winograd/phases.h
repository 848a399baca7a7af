// A stride of 2 deals an axis's pixels and taps into two phases, the even and the odd. The
// convolution is then a sum, over the phases, of shorter ones with stride 1. So each phase counts
// as a further set of blocks on the input's side, with filters of its own that are padded with
// zeros.
#pragma once

#include <optional>

#include "kernels/winograd/tiles.h"
#include "runtime/allocator.h"

namespace minitorch::MT_ISA {

// How many taps one filter needs to serve any phase.
int64_t phase_taps(const Axis&);

// The axis as one phase sees it, through filters of this many taps.
Axis phase_axis(const Axis&, int taps);

// The tap that one of a phase's taps stands for, or -1 for padding.
int64_t whole_tap(const Axis&, int taps, int64_t phase, int64_t tap);

// A weight as [phase][out_channels][in_channels][tap]: with one phase, the weight itself.
class PhaseFilters {
 public:
  PhaseFilters(const Layer&, const float* weight);
  const float* data() const { return data_; }

 private:
  std::optional<Scratch> memory_;
  const float* data_;
};

// Where a pass writes the gradient of those filters, which `deliver` turns into the weight's. Until
// then a gradient that is added to stays untouched.
class PhaseGradient {
 public:
  PhaseGradient(const Layer&, Output weight_grad);
  float* data() const { return memory_ ? memory_->as<float>() : whole_.data; }
  void deliver() const;

 private:
  const Layer& layer_;
  Output whole_;
  std::optional<Scratch> memory_;
};

}  // namespace minitorch::MT_ISA
