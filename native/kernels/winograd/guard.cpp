#include "kernels/winograd/guard.h"

#include <atomic>
#include <bit>

#include "kernels/conv/conv.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// No transform of values under this, and no product of two of those, overflows.
constexpr int32_t kModerate = std::bit_cast<int32_t>(1e12f);
// A window is weak if it has nothing within 2^6 of its tile's largest value.
constexpr int32_t kWeakness = 6 << 23;
constexpr int64_t kWeightsPerStray = 1 << 16;  // whole numbers among learned weights are rarer
constexpr int64_t kDirectBytes = 4 << 20;      // of tiles that go to the direct kernel at once

}  // namespace

bool are_ordinary_weights(const Layer& layer, const float* weight) {
  const int64_t count = layer.sources * layer.targets * taps_of(layer.given);
  std::atomic<int64_t> strays_left = count / kWeightsPerStray;
  parallel_ranges(ceil_div(count, kLanes), 0.1 * kLanes, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * kLanes; at < end * kLanes; at += kLanes) {
      const int lanes = std::min<int64_t>(count - at, kLanes);
      prefetch_stream(weight + at);
      const Vec w = lanes == kLanes ? load(weight + at) : load_first(weight + at, lanes);
      // From 2^23 on every float is whole, and this also takes in what is not finite.
      const Vec size = (Vec)magnitude(w);
      if (!any(!(size + 0x1p23f - 0x1p23f != size) || !(size < 0x1p23f))) continue;
      for (int lane = 0; lane < lanes; ++lane) {
        if (magnitude(w)[lane] >= kModerate) strays_left -= count;
        if (w[lane] == __builtin_truncf(w[lane])) --strays_left;
      }
      if (strays_left < 0) return;
    }
  });
  return strays_left >= 0;
}

TileAxis::TileAxis(const Axis& given, const Axis& seen, int outputs, bool mirrored)
    : mirrored(mirrored) {
  const int64_t stride = given.stride, step = given.dilation;
  if (mirrored) {
    alone = {outputs * stride, outputs + seen.kernel - 1, given.kernel, stride,
             (given.padding + seen.padding * stride) / step};
    sources = {alone.output, 1, -seen.padding, step, given.output};
    targets = {alone.input, stride, 0, step, given.input};
  } else {
    alone = {(outputs - 1) * stride + given.kernel, outputs, given.kernel, stride};
    sources = {alone.input, stride, -given.padding, step, given.input};
    targets = {alone.output, 1, 0, step, given.output};
  }
}

uint32_t TileAxis::window(int target) const {
  uint32_t bits = 0;
  for (int source = 0; source < sources.count; ++source) {
    const int input = mirrored ? target : source, output = mirrored ? source : target;
    const int64_t tap = input + alone.padding - output * alone.stride;
    if (tap >= 0 && tap < alone.kernel) bits |= 1u << source;
  }
  return bits;
}

Guard::Probes::Probes(const TileAxis& axis) {
  for (int target = 0; target < axis.targets.count;) {
    uint32_t shared = axis.window(target++);
    while (target < axis.targets.count && shared & axis.window(target)) {
      shared &= axis.window(target++);
    }
    at[count++] = std::countr_zero(shared);
  }
}

Guard::Guard(const Plan& plan, Operand input)
    : plan_(plan),
      input_(input),
      sources_(plan.layer.grid(Side::source)),
      z_(plan.layer.given.depth, plan.layer.window.depth, 1, plan.layer.mirrored),
      y_(plan.layer.given.height, plan.layer.window.height, plan.scheme->tile_height,
         plan.layer.mirrored),
      x_(plan.layer.given.width, plan.layer.window.width, plan.scheme->tile_width,
         plan.layer.mirrored),
      rows_(y_),
      columns_(x_),
      refused_(plan.tiles) {
  for (int i = 0; i < y_.targets.count; ++i) row_windows_[i] = y_.window(i);
  for (int i = 0; i < x_.targets.count; ++i) column_windows_[i] = x_.window(i);
  std::memset(refused_.as<bool>(), 0, plan.tiles);
}

// Whether a source has this magnitude in some channel, at some depth.
MT_INLINE bool Guard::is_strong(const Cursor& tile, int row, int column, int32_t least) const {
  const int64_t y = y_.sources.at(tile.y.place, row), x = x_.sources.at(tile.x.place, column);
  if (!y_.sources.exists(y) || !x_.sources.exists(x)) return false;
  for (int64_t slice = 0; slice < z_.sources.count; ++slice) {
    const int64_t z = z_.sources.at(tile.z.place, slice);
    for (int64_t block = 0; z_.sources.exists(z) && block < sources_.blocks; ++block) {
      const int64_t pixel = sources_.offset(tile.image, block, z, y, x);
      for (int lane = 0; lane < kBlock; lane += kLanes) {
        if (any(magnitude(input_.vector(pixel + lane)) >= least)) return true;
      }
    }
  }
  return false;
}

MT_INLINE bool Guard::is_local(const Cursor& tile, int32_t largest) const {
  if (largest == 0 || largest >= kModerate) return largest == 0;
  const int32_t least = std::max(largest - kWeakness, 1);

  // The probes nearly always settle it.
  bool all_strong = true;
  for (int i = 0; i < rows_.count; ++i) {
    for (int j = 0; j < columns_.count && all_strong; ++j) {
      all_strong = is_strong(tile, rows_.at[i], columns_.at[j], least);
    }
  }
  if (all_strong) return true;

  uint32_t strong[32] = {};
  for (int row = 0; row < y_.sources.count; ++row) {
    for (int column = 0; column < x_.sources.count; ++column) {
      strong[row] |= is_strong(tile, row, column, least) << column;
    }
  }
  for (int i = 0; i < y_.targets.count && y_.targets.exists(y_.targets.at(tile.y.place, i)); ++i) {
    uint32_t columns = 0;
    for (uint32_t rows = row_windows_[i]; rows; rows &= rows - 1) {
      columns |= strong[std::countr_zero(rows)];
    }
    for (int j = 0; j < x_.targets.count; ++j) {
      const bool exists = x_.targets.exists(x_.targets.at(tile.x.place, j));
      if (exists && !(columns & column_windows_[j])) return false;
    }
  }
  return true;
}

void Guard::screen(Range tiles, Planes inputs, Planes outputs, int64_t target_blocks) {
  const Scheme& scheme = *plan_.scheme;
  const int64_t blocks = plan_.layer.source_blocks();
  Cursor tile = Cursor::at(plan_.layer.window, scheme.tile_height, scheme.tile_width, tiles.begin);
  for (int64_t row = 0; row < tiles.size(); ++row, tile.advance()) {
    Ints largest{};
    for (int64_t block = 0; block < blocks; ++block) {
      const float* found = inputs.from(row, block).data + scheme.points() * inputs.point_stride;
      for (int lane = 0; lane < kBlock; lane += kLanes) {
        largest = larger(largest, (Ints)load(found + lane));
      }
    }
    if (is_local(tile, largest_lane(largest))) continue;

    // Tasks that share a tile come to the same verdict.
    __atomic_store_n(refused_.as<bool>() + tiles.begin + row, true, __ATOMIC_RELAXED);
    for (int64_t block = 0; block < target_blocks; ++block) {
      for (int point = 0; point < scheme.points(); ++point) {
        std::fill_n(outputs.from(row, block).data + point * outputs.point_stride, kBlock, 0.0f);
      }
    }
  }
}

// Takes these tiles as a batch of small images, and calls visit(own, whole) with the offsets of
// each pixel there and in the pass's array. The latter is negative for padding.
template <class Visit>
void Guard::for_each_pixel(const Cursor* tiles, int64_t count, Side side,
                           const Visit& visit) const {
  const auto pixels = side == Side::source ? &TileAxis::sources : &TileAxis::targets;
  const TileAxis::Pixels &depth = z_.*pixels, &height = y_.*pixels, &width = x_.*pixels;
  const Grid grid = plan_.layer.grid(side);
  const int64_t rows = depth.count * height.count;
  parallel_ranges(count * grid.blocks, 2.0 * rows * width.count, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin * rows; row < end * rows; ++row) {
      const Cursor& tile = tiles[row / rows / grid.blocks];
      const int64_t z = depth.at(tile.z.place, row % rows / height.count);
      const int64_t y = height.at(tile.y.place, row % height.count);
      const int64_t start = grid.offset(tile.image, row / rows % grid.blocks, z, y, 0);
      for (int64_t column = 0; column < width.count; ++column) {
        const int64_t x = width.at(tile.x.place, column);
        const bool exists = depth.exists(z) && height.exists(y) && width.exists(x);
        visit((row * width.count + column) * kBlock, exists ? start + x * kBlock : -1);
      }
    }
  });
}

namespace {

int64_t bytes_of(int64_t channels, const TileAxis::Pixels& z, const TileAxis::Pixels& y,
                 const TileAxis::Pixels& x) {
  return round_up(channels, kBlock) * z.count * y.count * x.count * sizeof(float);
}

}  // namespace

void Guard::convolve_directly(const Cursor* tiles, int64_t count, const float* weight,
                              Result output) const {
  const Layer& layer = plan_.layer;
  const Scratch sources(count * bytes_of(layer.sources, z_.sources, y_.sources, x_.sources));
  const Scratch targets(count * bytes_of(layer.targets, z_.targets, y_.targets, x_.targets));
  float *const from = sources.as<float>(), *const to = targets.as<float>();
  for_each_pixel(tiles, count, Side::source, [&](int64_t own, int64_t whole) {
    for (int lane = 0; lane < kBlock; lane += kLanes) {
      store(from + own + lane, whole < 0 ? Vec{} : input_.vector(whole + lane));
    }
  });
  const Window window = {z_.alone, y_.alone, x_.alone};
  if (layer.mirrored) {
    conv.floats.input_gradient({count, layer.targets, layer.sources, 1, window}, from, weight,
                               nullptr, {to});
  } else {
    conv.floats.forward({count, layer.sources, layer.targets, 1, window}, from, nullptr, weight,
                        nullptr, {to});
  }
  for_each_pixel(tiles, count, Side::target, [&](int64_t own, int64_t whole) {
    for (int lane = 0; whole >= 0 && lane < kBlock; lane += kLanes) {
      output.add_vector(whole + lane, load(to + own + lane));
    }
  });
}

void Guard::finish(const float* weight, Result output) const {
  const Layer& layer = plan_.layer;
  const bool* const refused = refused_.as<bool>();
  if (!std::memchr(refused, true, plan_.tiles)) return;
  // Each batch packs the weights again, so it is never small.
  const int64_t each = bytes_of(layer.sources, z_.sources, y_.sources, x_.sources) +
                       bytes_of(layer.targets, z_.targets, y_.targets, x_.targets);
  const int64_t most = std::max<int64_t>(kDirectBytes / each, 32);
  const Scratch batch(most * sizeof(Cursor));
  Cursor tile = Cursor::at(layer.window, plan_.scheme->tile_height, plan_.scheme->tile_width, 0);
  for (int64_t number = 0; number < plan_.tiles;) {
    int64_t count = 0;
    for (; number < plan_.tiles && count < most; ++number, tile.advance()) {
      if (refused[number]) batch.as<Cursor>()[count++] = tile;
    }
    if (count > 0) convolve_directly(batch.as<Cursor>(), count, weight, output);
  }
}

}  // namespace minitorch::MT_ISA
