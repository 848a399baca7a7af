#include "kernels/winograd/plan.h"

#include <bit>

#include "kernels/winograd/phases.h"
#include "kernels/winograd/products.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// Costs count multiply-adds of 16 channels at the CPU's peak. Those of transforms are for one block
// at one point, and are mostly the price of moving it through the caches.
constexpr double kProductCost = 1.1, kSourceCost = 8, kTargetCost = 6, kFilterCost = 10;
// The direct kernel, for a multiply-add, and to pack one tap of 16 filters.
constexpr double kDirectCost = 1 / 0.85, kPackingCost = 12;
constexpr double kRereadCost = 8;   // for a block that has left the level-2 cache
constexpr double kPhaseCost = 32;   // to deal out one tap of 16 filters to the phases
constexpr double kLeastGain = 1.1;  // a near tie goes to the kernel that rounds less
constexpr double kNanosecondsPerCost = 0.3;

constexpr int64_t kBlockBytes = kBlock * sizeof(float);

bool fits(const Axis& axis, int taps) {
  if (axis.stride == 1) return axis.kernel == taps;
  return axis.stride <= kMostStride && axis.dilation == 1 && axis.kernel >= axis.stride &&
         phase_taps(axis) <= taps;
}

bool fits(const Scheme& scheme, const Window& w) {
  return w.depth.stride == 1 && fits(w.height, scheme.kernel_height) &&
         fits(w.width, scheme.kernel_width);
}

Axis reversed(const Axis& axis) {
  const int64_t padding = (axis.kernel - 1) * axis.dilation - axis.padding;
  return {axis.output, axis.input, axis.kernel, 1, padding, axis.dilation};
}

// At the first point a filter has the value of its first tap, and at the last that of its last.
Range used_points(const Axis& axis, int taps, int points, int64_t phase, bool mirrored) {
  bool no_first = whole_tap(axis, taps, phase, 0) < 0;
  bool no_last = whole_tap(axis, taps, phase, taps - 1) < 0;
  if (mirrored) std::swap(no_first, no_last);
  return {no_first, points - no_last};
}

Layer layer_of(const Winograd& p, WinogradPass pass, const Scheme& scheme) {
  const auto& [z, y, x] = p.window;
  const int height = scheme.kernel_height, width = scheme.kernel_width;
  const Window w = {z, phase_axis(y, height), phase_axis(x, width)};
  const int64_t taps = taps_of(w), filter_row = p.in_channels * taps;
  Layer layer = {p.batch, p.in_channels, p.out_channels, w, p.window, false, taps, filter_row, {}};
  if (pass == WinogradPass::input_gradient || pass == WinogradPass::both_gradients) {
    layer.window = {reversed(w.depth), reversed(w.height), reversed(w.width)};
    layer.mirrored = true;
    std::swap(layer.sources, layer.targets);
    std::swap(layer.source_stride, layer.target_stride);
  }
  for (int64_t phase = 0; phase < layer.phases(); ++phase) {
    const Range rows = used_points(y, height, scheme.rows(), phase / x.stride, layer.mirrored);
    const Range columns = used_points(x, width, scheme.columns(), phase % x.stride, layer.mirrored);
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      layer.used_points[phase] |= ((1ull << rows.size()) - 1)
                                  << (column * scheme.rows() + rows.begin);
    }
    for (int tap = 0; tap < height * width; ++tap) {
      const bool used = whole_tap(y, height, phase / x.stride, tap / width) >= 0 &&
                        whole_tap(x, width, phase % x.stride, tap % width) >= 0;
      layer.used_taps[phase] |= used << tap;
    }
  }
  return layer;
}

double filter_bytes(const Plan& plan) {
  return 1.0 * plan.scheme->points() * plan.layer.source_blocks() * kBlock *
         plan.layer.target_blocks() * kBlockBytes;
}

double tile_bytes(const Plan& plan, int64_t blocks) {
  return 1.0 * plan.scheme->points() * blocks * kBlockBytes;
}

Split choose_split(const Plan& plan, bool weight_gradient) {
  const double caches = filter_bytes(plan) / l2_cache_bytes();
  // A thread needs enough tiles to be worth its reading all the filters, or having its own.
  const int64_t enough = caches > 1 ? 64 : weight_gradient ? 24 : 8;
  const bool too_large = filter_bytes(plan) > std::max<int64_t>(4 * l2_cache_bytes(), 4 << 20);
  return too_large || plan.tiles <= enough * plan.threads ? Split::filters : Split::tiles;
}

void cut_by_tiles(Plan& plan, bool weight_gradient) {
  const Layer& layer = plan.layer;
  plan.source_blocks_at_once = layer.source_blocks();
  plan.target_blocks_at_once =
      weight_gradient ? layer.target_blocks() : std::min<int64_t>(layer.target_blocks(), 4);
  // Tiles get the room that the filters leave in the cache, in dozens, which make whole register
  // tiles. Long runs are better if the filters leave none, or are sums to be loaded and stored.
  const int64_t room = (0.8 * l2_cache_bytes() - filter_bytes(plan)) /
                       tile_bytes(plan, plan.source_blocks_at_once + plan.target_blocks_at_once);
  const int64_t run =
      weight_gradient || room < 6 ? 48 : std::clamp<int64_t>(room / 24 * 12, 12, 48);
  // A share of a weight gradient costs about three tiles more. With several for each thread, a slow
  // core delays the others less.
  const int64_t shares_each = std::clamp<int64_t>(plan.tiles / (96 * plan.threads), 1, 8);
  plan.tile_shares = plan.threads * (weight_gradient && plan.threads > 1 ? shares_each : 1);
  plan.tiles_at_once = even_piece(plan.tiles, run, plan.tile_shares);
}

void cut_by_filters(Plan& plan, bool weight_gradient) {
  const Layer& layer = plan.layer;
  plan.tiles_at_once = even_piece(plan.tiles, 144);
  const int64_t width = tiles_span_blocks() && layer.target_blocks() >= 4 * plan.threads ? 4 : 2;
  plan.target_blocks_at_once = layer.target_blocks() >= width * plan.threads ? width : 1;
  const int64_t panel_bytes = plan.scheme->points() * kBlock * width * kBlockBytes;
  const int64_t panel = std::clamp<int64_t>(l2_cache_bytes() / 3 / panel_bytes, width / 2 + 1, 8);
  plan.source_blocks_at_once = std::min(layer.source_blocks(), panel);
  const int64_t columns = ceil_div(layer.target_blocks(), plan.target_blocks_at_once);
  const int64_t wanted = ceil_div(plan.threads, columns);  // tasks for each of these
  if (weight_gradient) {
    plan.source_blocks_at_once =
        std::min(plan.source_blocks_at_once, ceil_div(layer.source_blocks(), wanted));
  } else {
    plan.tile_shares = std::min(wanted, ceil_div(plan.tiles_at_once, 24));
  }
}

// What a pass costs, in its parts.
struct Costs {
  double products, sources, targets, filters;
  double total() const { return products + sources + targets + filters; }
};

Costs costs_of(const Plan& plan, double tiles, double filter_passes) {
  const double points = plan.scheme->points();
  const double sources = plan.layer.source_blocks(), targets = plan.layer.target_blocks();
  const double filters = sources * kBlock * targets;
  double used_points = 0;
  for (const uint64_t bits : plan.layer.used_points) used_points += std::popcount(bits);
  used_points /= plan.layer.phases();
  return {used_points * tiles * filters * kProductCost, points * tiles * sources * kSourceCost,
          points * tiles * targets * kTargetCost, points * filter_passes * filters * kFilterCost};
}

// One operand is read over and over. Half the cache keeps it, and the rest comes from afar.
double reread_blocks(const Plan& plan, bool weight_gradient) {
  double bytes = filter_bytes(plan), reads = weight_gradient ? 2 : 1;  // sums are also stored
  if (plan.split == Split::filters) {
    bytes = plan.tiles_at_once * tile_bytes(plan, plan.layer.source_blocks());
    reads = ceil_div(plan.layer.target_blocks(), plan.target_blocks_at_once);
  }
  const double beyond = std::max(bytes - l2_cache_bytes() / 2, 0.0);
  return ceil_div(plan.tiles, plan.tiles_at_once) * reads * beyond / kBlockBytes;
}

// Handing fresh data to another core is slow, so a little work is better done again by each.
bool copies_pay(const Plan& plan, const Costs& costs, bool weight_gradient) {
  double bytes = filter_bytes(plan), cost = costs.filters;
  if (plan.split == Split::filters) {
    const int64_t blocks =
        plan.layer.source_blocks() + (weight_gradient ? plan.layer.target_blocks() : 0);
    bytes = plan.tiles_at_once * tile_bytes(plan, blocks);
    cost = costs.sources + (weight_gradient ? costs.targets : 0);
  }
  return bytes < 1.5 * l2_cache_bytes() && cost * (plan.threads - 1) < costs.total() / 4;
}

Plan plan_with(const Scheme& scheme, const Layer& layer, WinogradPass pass) {
  const bool both = pass == WinogradPass::both_gradients;
  const bool weight_gradient = both || pass == WinogradPass::weight_gradient;
  Plan plan = {.layer = layer, .scheme = &scheme, .tiles = scheme.tiles(layer)};
  if (plan.tiles == 0) return plan;
  plan.threads = threads_for(costs_of(plan, plan.tiles, 1).total() * kNanosecondsPerCost);
  plan.split = both ? Split::tiles : choose_split(plan, weight_gradient);
  int64_t filter_passes;
  if (plan.split == Split::tiles) {
    cut_by_tiles(plan, weight_gradient);
    filter_passes = weight_gradient ? plan.threads : 1;
  } else {
    cut_by_filters(plan, weight_gradient);
    filter_passes = ceil_div(plan.tiles, plan.tiles_at_once) * plan.tile_shares;
  }
  const int64_t rows = weight_gradient ? plan.tiles : round_up(plan.tiles, kRowGroup);
  const Costs costs = costs_of(plan, rows, filter_passes);
  plan.own_copies = copies_pay(plan, costs, weight_gradient);
  plan.cost = costs.total() + reread_blocks(plan, weight_gradient) * kRereadCost;
  if (layer.phases() > 1) plan.cost += layer.weight_size() * kPhaseCost / kBlock;
  return plan;
}

// The direct kernel multiplies by no padding.
double products_along(const Axis& axis) {
  double count = 0;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const auto first_to_reach = [&](int64_t place) {
      const int64_t distance = std::max<int64_t>(place + axis.padding - tap * axis.dilation, 0);
      return std::min(ceil_div(distance, axis.stride), axis.output);
    };
    count += first_to_reach(axis.input) - first_to_reach(0);
  }
  return count;
}

double direct_cost(const Layer& layer) {
  const Window& w = layer.given;
  const double products =
      layer.batch * products_along(w.depth) * products_along(w.height) * products_along(w.width);
  return (products * kDirectCost + taps_of(w) * kPackingCost) * layer.sources *
         blocks_of(layer.targets);
}

}  // namespace

int64_t even_piece(int64_t total, int64_t most, int64_t step) {
  return round_up(ceil_div(total, round_up(ceil_div(total, most), step)), kRowGroup);
}

bool is_supported(const Winograd& p) {
  if (p.in_channels < 1 || p.out_channels < 1) return false;
  return std::any_of(kSchemes, kSchemes + kSchemeCount,
                     [&](const Scheme& scheme) { return fits(scheme, p.window); });
}

Plan plan_for(const Winograd& p, WinogradPass pass) {
  Plan best{};
  for (const Scheme& scheme : kSchemes) {
    if (!fits(scheme, p.window)) continue;
    const Plan plan = plan_with(scheme, layer_of(p, pass, scheme), pass);
    if (!best.scheme || plan.cost < best.cost) best = plan;
  }
  return best;
}

bool beats_direct(const Winograd& p, WinogradPass pass) {
  if (!is_supported(p)) return false;
  const Plan plan = plan_for(p, pass);
  if (pass == WinogradPass::both_gradients) {
    // It goes by tiles, so it needs many, and filters that leave room in the cache.
    return beats_direct(p, WinogradPass::input_gradient) &&
           beats_direct(p, WinogradPass::weight_gradient) && plan.tiles > 64 * plan.threads &&
           filter_bytes(plan) < 0.7 * l2_cache_bytes();
  }
  return plan.tiles > 0 && plan.cost * kLeastGain < direct_cost(plan.layer);
}

}  // namespace minitorch::MT_ISA
