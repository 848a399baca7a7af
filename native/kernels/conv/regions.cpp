#include "kernels/conv/regions.h"

#include <numeric>

namespace minitorch::MT_ISA::direct {
namespace {

// The indices i in [0, count) for which first + i * step lies in [0, size).
Range inside(int64_t first, int64_t step, int64_t count, int64_t size) {
  const auto reaching = [&](int64_t place) {
    return std::min(count, ceil_div(std::max<int64_t>(place - first, 0), step));
  };
  return {reaching(0), reaching(size)};
}

// The part of `run` with these pixels and taps.
Run narrowed(Run run, Range pixels, Range taps) {
  run.pixels = pixels.size();
  run.target += pixels.begin * run.target_step;
  run.source += pixels.begin * run.source_step + taps.begin * run.spacing;
  run.taps = taps.size();
  run.tap += taps.begin * run.tap_step;
  return run;
}

// Starts a new run wherever a tap enters or leaves the source.
Run* cut_at_borders(const Run& whole, int64_t source_size, Run* runs) {
  const auto pixels_using = [&](int64_t tap) {
    return inside(whole.source + tap * whole.spacing, whole.source_step, whole.pixels, source_size);
  };
  for (int64_t begin = 0, end; begin < whole.pixels; begin = end) {
    const Range taps =
        inside(whole.source + begin * whole.source_step, whole.spacing, whole.taps, source_size);
    end = whole.pixels;
    if (taps.begin > 0) end = std::min(end, pixels_using(taps.begin - 1).begin);
    if (taps.end > 0) end = std::min(end, pixels_using(taps.end - 1).end);
    *runs++ = narrowed(whole, {begin, end}, taps);
  }
  return runs;
}

Run* cut_by_taps(const Run& whole, int64_t source_size, Run* runs) {
  for (int64_t tap = 0; tap < whole.taps; ++tap) {
    const Range pixels =
        inside(whole.source + tap * whole.spacing, whole.source_step, whole.pixels, source_size);
    *runs++ = narrowed(whole, pixels, {tap, tap + 1});
  }
  return runs;
}

Run all_outputs(const Axis& axis) {
  return {.pixels = axis.output,
          .target = 0,
          .target_step = 1,
          .source = -axis.padding,
          .source_step = axis.stride,
          .taps = axis.kernel,
          .tap = 0,
          .tap_step = 1,
          .spacing = axis.dilation};
}

// Input pixels that lie a stride apart are reached by the same taps, and from adjacent outputs:
// each such phase is a convolution with stride 1 and a reversed part of the kernel.
Run phase_of_inputs(const Axis& axis, int64_t phase) {
  const int64_t common = std::gcd(axis.stride, axis.dilation), period = axis.stride / common;
  const auto distance = [&](int64_t tap) { return phase + axis.padding - tap * axis.dilation; };
  int64_t last = axis.kernel - 1;
  while (last >= 0 && distance(last) % axis.stride != 0) --last;
  return {.pixels = ceil_div(axis.input - phase, axis.stride),
          .target = phase,
          .target_step = axis.stride,
          .source = distance(last) / axis.stride,
          .source_step = 1,
          .taps = ceil_div(last + 1, period),
          .tap = last,
          .tap_step = -period,
          .spacing = axis.dilation / common};
}

int64_t phases_of(const Axis& axis) { return std::min(axis.stride, axis.input); }

// Each tap enters the source once and leaves it once.
int64_t most_runs(const Axis& axis) { return 2 * axis.kernel + phases_of(axis) + 1; }
int64_t most_runs(const Window& w) {
  return most_runs(w.depth) + most_runs(w.height) + most_runs(w.width);
}

Run* cut_axis(const Axis& axis, Cut cut, Run* runs) {
  if (cut == Cut::outputs) return cut_at_borders(all_outputs(axis), axis.input, runs);
  if (cut == Cut::taps) return cut_by_taps(all_outputs(axis), axis.input, runs);
  for (int64_t phase = 0; phase < phases_of(axis); ++phase) {
    runs = cut_at_borders(phase_of_inputs(axis, phase), axis.output, runs);
  }
  return runs;
}

// Adding both offsets is then one instruction.
typedef int64_t OffsetPair __attribute__((vector_size(16), aligned(8), may_alias));

OffsetPair& pair_at(Offsets* entry) { return *reinterpret_cast<OffsetPair*>(entry); }

}  // namespace

Regions::Regions(const Sweep& sweep)
    : batch_(sweep.batch), runs_(most_runs(sweep.window) * sizeof(Run)) {
  bounds_[0] = runs_.as<Run>();
  bounds_[1] = cut_axis(sweep.window.depth, sweep.cut, bounds_[0]);
  bounds_[2] = cut_axis(sweep.window.height, sweep.cut, bounds_[1]);
  bounds_[3] = cut_axis(sweep.window.width, sweep.cut, bounds_[2]);
}

List list_pixels(const Sweep& sweep, const Share& share, Offsets* entries) {
  const Layout &source = sweep.source.layout, &target = sweep.target.layout;
  const Run* runs[] = {&share.depth, &share.height, &share.width};
  OffsetPair origin = {}, steps[3];
  int64_t index[3], image = share.pixels.begin;
  for (int axis = 2; axis >= 0; --axis) {
    const Run& run = *runs[axis];
    const OffsetPair strides = {source.axis_strides[axis], target.axis_strides[axis]};
    origin += strides * OffsetPair{run.source, run.target};
    steps[axis] = strides * OffsetPair{run.source_step, run.target_step};
    index[axis] = image % run.pixels;
    image /= run.pixels;
  }
  const OffsetPair image_step = {source.image_stride, target.image_stride};

  auto [z, y, x] = index;
  OffsetPair plane = origin + image * image_step + z * steps[0], row = plane + y * steps[1];
  OffsetPair pixel = row + x * steps[2];
  const int64_t count = share.pixels.size();
  for (int64_t done = 0; done < count; x = 0, pixel = row) {
    const int64_t end_of_row = std::min(count, done + share.width.pixels - x);
    for (; done < end_of_row; ++done, pixel += steps[2]) pair_at(entries + done) = pixel;
    row += steps[1];
    if (++y < share.height.pixels) continue;
    y = 0;
    row = plane += steps[0];
    if (++z < share.depth.pixels) continue;
    z = 0;
    row = plane = origin + ++image * image_step;
  }
  return {entries, count};
}

List list_terms(const Sweep& sweep, const Share& share, Range channels, int64_t pitch,
                Offsets* entries) {
  if (channels.size() == 0) return {entries, 0};
  const Layout& source = sweep.source.layout;
  const Window& window = sweep.window;
  const auto& [depth, height, width, pixels] = share;
  int64_t lane = channels.begin % source.block_channels;
  const int64_t first = channels.begin / source.block_channels * source.block_stride + lane;

  Offsets* entry = entries;
  for (int64_t z = 0; z < depth.taps; ++z) {
    for (int64_t y = 0; y < height.taps; ++y) {
      const int64_t row = first + z * depth.spacing * source.axis_strides[0] +
                          y * height.spacing * source.axis_strides[1];
      const int64_t kernel_row = (depth.tap + z * depth.tap_step) * window.height.kernel +
                                 height.tap + y * height.tap_step;
      for (int64_t x = 0; x < width.taps; ++x) {
        *entry++ = {row + x * width.spacing * source.axis_strides[2],
                    (kernel_row * window.width.kernel + width.tap + x * width.tap_step) * pitch};
      }
    }
  }

  // The other channels' terms are the first one's, shifted.
  const int64_t taps = entry - entries, channel_pitch = sweep.taps() * pitch;
  const OffsetPair next_lane = {1, channel_pitch};
  const OffsetPair next_block = {source.block_stride - source.block_channels + 1, channel_pitch};
  OffsetPair shift = {};
  for (int64_t channel = 1; channel < channels.size(); ++channel) {
    if (++lane == source.block_channels) lane = 0;
    shift += lane == 0 ? next_block : next_lane;
    for (int64_t tap = 0; tap < taps; ++tap) pair_at(entry++) = pair_at(entries + tap) + shift;
  }
  return {entries, entry - entries};
}

}  // namespace minitorch::MT_ISA::direct
