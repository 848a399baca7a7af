#include "kernels/winograd/phases.h"

#include "kernels/winograd/matrices.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// A phase's pixel i is the axis's stride * i + phase. This is the i that a tap of output 0 reads.
int64_t reach(const Axis& axis, int64_t tap) {
  const int64_t place = tap - axis.padding;
  return place >= 0 ? place / axis.stride : -ceil_div(-place, axis.stride);
}

// Calls visit(own, whole) with the offsets of each tap in the phases' filters and in the weight,
// and visit_padding(own) for the taps that the weight lacks.
template <class Visit, class VisitPadding>
void for_each_tap(const Layer& layer, const Visit& visit, const VisitPadding& visit_padding) {
  const Axis &down = layer.given.height, &across = layer.given.width;
  const int height = layer.window.height.kernel, width = layer.window.width.kernel;
  const int64_t taps = height * width, whole_taps = down.kernel * across.kernel;
  const int64_t filters = layer.sources * layer.targets * layer.given.depth.kernel;
  parallel_ranges(filters, 0.5 * layer.phases() * taps, [&](int64_t begin, int64_t end) {
    constexpr int64_t kRun = 64;  // filters, which stay in the level-1 cache while their taps pass
    for (int64_t phase = 0; phase < layer.phases(); ++phase) {
      int64_t places[kMostPoints * kMostPoints];
      for (int tap = 0; tap < taps; ++tap) {
        const int64_t row = whole_tap(down, height, phase / across.stride, tap / width);
        const int64_t column = whole_tap(across, width, phase % across.stride, tap % width);
        places[tap] = row < 0 || column < 0 ? -1 : row * across.kernel + column;
      }
      for (int64_t first = begin; first < end; first += kRun) {
        const int64_t last = std::min(first + kRun, end);
        for (int tap = 0; tap < taps; ++tap) {
          const int64_t own = phase * layer.phase_stride() + tap, place = places[tap];
          if (place < 0) {
            for (int64_t i = first; i < last; ++i) visit_padding(own + i * taps);
          } else {
            for (int64_t i = first; i < last; ++i) visit(own + i * taps, place + i * whole_taps);
          }
        }
      }
    }
  });
}

}  // namespace

int64_t phase_taps(const Axis& axis) { return reach(axis, axis.kernel - 1) - reach(axis, 0) + 1; }

Axis phase_axis(const Axis& axis, int taps) {
  const int64_t padding = (taps - phase_taps(axis)) / 2 - reach(axis, 0);
  return {ceil_div(axis.input, axis.stride), axis.output, taps, 1, padding, axis.dilation};
}

int64_t whole_tap(const Axis& axis, int taps, int64_t phase, int64_t tap) {
  const int64_t whole = axis.stride * (tap - phase_axis(axis, taps).padding) + phase + axis.padding;
  return whole >= 0 && whole < axis.kernel ? whole : -1;
}

PhaseFilters::PhaseFilters(const Layer& layer, const float* weight) : data_(weight) {
  if (layer.phases() == 1) return;
  float* filters = memory_.emplace(layer.weight_size() * sizeof(float)).as<float>();
  for_each_tap(
      layer, [=](int64_t own, int64_t whole) { filters[own] = weight[whole]; },
      [=](int64_t own) { filters[own] = 0; });
  data_ = filters;
}

PhaseGradient::PhaseGradient(const Layer& layer, Output weight_grad)
    : layer_(layer), whole_(weight_grad) {
  if (layer.phases() > 1 || weight_grad.add) memory_.emplace(layer.weight_size() * sizeof(float));
}

void PhaseGradient::deliver() const {
  if (!memory_) return;
  for_each_tap(
      layer_,
      [from = memory_->as<float>(), to = whole_](int64_t own, int64_t whole) {
        to.data[whole] = to.add ? to.data[whole] + from[own] : from[own];
      },
      [](int64_t) {});
}

}  // namespace minitorch::MT_ISA
