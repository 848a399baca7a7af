#include <atomic>

#include "kernels/float_copies.h"
#include "kernels/winograd/guard.h"
#include "kernels/winograd/phases.h"
#include "kernels/winograd/plan.h"
#include "kernels/winograd/products.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// Scratch planes, in one copy or in one for each thread. Strides are odd numbers of cache lines, or
// the points of a tile would all compete for the same cache set. Each copy ends with a plane of
// magnitudes and two idle ones, or a CPU that prefetches along the points would take the next
// thread's lines away from it.
class Buffer {
 public:
  Buffer(const Plan& plan, int64_t rows, int64_t blocks, int copies = 1)
      : block_stride_((round_up(rows, kRowGroup) | 1) * kBlock),
        point_stride_(blocks * block_stride_ | kBlock),
        size_((plan.scheme->points() + 3) * point_stride_),
        memory_(copies * size_ * sizeof(float)) {}

  Planes planes(int copy = 0) const {
    return {memory_.as<float>() + copy * size_, point_stride_, block_stride_};
  }

 private:
  int64_t block_stride_, point_stride_, size_;
  Scratch memory_;
};

// [0, total) in pieces of `size`.
struct Pieces {
  int64_t total, size;

  int64_t count() const { return ceil_div(total, size); }
  Range operator[](int64_t i) const { return {i * size, std::min((i + 1) * size, total)}; }
};

// What every pass is cut into.
struct Cut {
  explicit Cut(const Plan& plan)
      : tiles{plan.tiles, plan.tiles_at_once},
        sources{plan.layer.source_blocks(), plan.source_blocks_at_once},
        targets{plan.layer.target_blocks(), plan.target_blocks_at_once} {}

  Pieces tiles, sources, targets;
};

// A transformed operand that all tasks read. The threads either fill one copy together, or each its
// own when it first asks. fill(piece, planes) writes one of its pieces.
template <class Fill>
class Common {
 public:
  Common(const Plan& plan, int64_t rows, int64_t blocks, int64_t pieces, Fill fill)
      : own_copies_(plan.own_copies),
        buffer_(plan, rows, blocks, own_copies_ ? plan.threads : 1),
        pieces_(pieces),
        fill_(fill) {
    if (own_copies_) return;
    parallel_for(plan.threads, pieces, [&](int64_t piece, int) { fill(piece, buffer_.planes()); });
  }

  Planes planes(int slot) {
    if (!own_copies_) return buffer_.planes();
    if (!std::exchange(filled_[slot], true)) {
      for (int64_t piece = 0; piece < pieces_; ++piece) fill_(piece, buffer_.planes(slot));
    }
    return buffer_.planes(slot);
  }

 private:
  bool own_copies_, filled_[kMaxThreads] = {};
  Buffer buffer_;
  int64_t pieces_;
  Fill fill_;
};

// Empty if there is no `weight`.
auto common_filters(const Plan& plan, const float* weight) {
  const int64_t sources = plan.layer.source_blocks();
  const int64_t targets = weight ? plan.layer.target_blocks() : 0;
  return Common(
      plan, sources * kBlock, targets, sources * targets, [=, &plan](int64_t piece, Planes all) {
        const int64_t target = piece / sources, source = piece % sources;
        plan.scheme->transform_filters(plan.layer, weight, {source, source + 1},
                                       {target, target + 1}, all.from(source * kBlock, target));
      });
}

auto common_tiles(const Plan& plan, Operand array, Side side, Range tiles) {
  const bool source = side == Side::source;
  const int64_t blocks = source ? plan.layer.source_blocks() : plan.layer.target_blocks();
  const auto transform = source ? plan.scheme->transform_input : plan.scheme->transform_grad;
  const Pieces runs = {tiles.size(), 32};
  return Common(plan, tiles.size(), blocks, runs.count() * blocks,
                [=, &plan](int64_t piece, Planes all) {
                  const Range run = runs[piece / blocks];
                  const int64_t block = piece % blocks;
                  transform(plan.layer, array, run.after(tiles.begin), {block, block + 1},
                            all.from(run.begin, block));
                });
}

// All filters are transformed first. Then each task takes a few tiles from input to output.
void convolve_by_tiles(const Plan& plan, Operand input, const float* weight, const float* bias,
                       Result output, Guard& guard) {
  const Layer& layer = plan.layer;
  const Scheme& scheme = *plan.scheme;
  const Cut cut(plan);
  const int64_t source_blocks = cut.sources.total;
  const Buffer inputs(plan, cut.tiles.size, source_blocks, plan.threads);
  const Buffer outputs(plan, cut.tiles.size, cut.targets.size, plan.threads);
  auto filters = common_filters(plan, weight);

  parallel_for(plan.threads, cut.tiles.count(), [&](int64_t task, int slot) {
    const Range tiles = cut.tiles[task];
    scheme.transform_input(layer, input, tiles, {0, source_blocks}, inputs.planes(slot));
    for (int64_t i = 0; i < cut.targets.count(); ++i) {
      const Range targets = cut.targets[i];
      TransformsAhead ahead(layer, scheme);
      if (i == 0) ahead.add_tiles(output, Side::target, tiles);
      if (i + 1 == cut.targets.count()) ahead.add_tiles(input, Side::source, cut.tiles[task + 1]);
      sum_over_sources({layer, scheme.points(), tiles.size(), {0, source_blocks}, targets, false},
                       inputs.planes(slot), filters.planes(slot).from(0, targets.begin),
                       outputs.planes(slot), ahead);
      guard.screen(tiles, inputs.planes(slot), outputs.planes(slot), targets.size());
      scheme.restore_output(layer, outputs.planes(slot), tiles, targets, bias, output);
    }
  });
}

// Many tiles are transformed first. Then each task takes a few target channels, and transforms
// their filters panel by panel.
void convolve_by_filters(const Plan& plan, Operand input, const float* weight, const float* bias,
                         Result output, Guard& guard) {
  const Layer& layer = plan.layer;
  const Scheme& scheme = *plan.scheme;
  const Cut cut(plan);
  const Buffer filters(plan, cut.sources.size * kBlock, cut.targets.size, plan.threads);
  const Buffer outputs(plan, cut.tiles.size, cut.targets.size, plan.threads);

  for (int64_t round = 0; round < cut.tiles.count(); ++round) {
    const Range tiles = cut.tiles[round];
    auto inputs = common_tiles(plan, input, Side::source, tiles);
    const Pieces shares = {tiles.size(),
                           round_up(ceil_div(tiles.size(), plan.tile_shares), kRowGroup)};
    parallel_for(plan.threads, shares.count() * cut.targets.count(), [&](int64_t task, int slot) {
      const int64_t column = task % cut.targets.count();
      const Range targets = cut.targets[column], rows = shares[task / cut.targets.count()];
      for (int64_t i = 0; i < cut.sources.count(); ++i) {
        const Range sources = cut.sources[i];
        scheme.transform_filters(layer, weight, sources, targets, filters.planes(slot));
        TransformsAhead ahead(layer, scheme);
        const bool last = i + 1 == cut.sources.count();
        ahead.add_filters(weight, cut.sources[last ? 0 : i + 1], cut.targets[column + last]);
        sum_over_sources({layer, scheme.points(), rows.size(), sources, targets, i > 0},
                         inputs.planes(slot).from(rows.begin, sources.begin), filters.planes(slot),
                         outputs.planes(slot), ahead);
      }
      const Range done = rows.after(tiles.begin);
      guard.screen(done, inputs.planes(slot).from(rows.begin, 0), outputs.planes(slot),
                   targets.size());
      scheme.restore_output(layer, outputs.planes(slot), done, targets, bias, output);
    });
  }
}

// Each task sums a share of the tiles into a weight gradient of its own. These are added in order.
// Given a `weight`, it also convolves the transformed inputs into `output` while it has them.
bool correlate_by_tiles(const Plan& plan, Operand grad, Operand input, float* result,
                        const float* weight = nullptr, Result output = Output{},
                        Guard* guard = nullptr) {
  const Layer& layer = plan.layer;
  const Scheme& scheme = *plan.scheme;
  const Cut cut(plan);
  const Range sources = {0, cut.sources.total}, targets = {0, cut.targets.total};
  const int64_t weights = layer.weight_size();
  const int threads = std::min<int64_t>(plan.threads, cut.tiles.count());
  const int64_t shares = plan.tile_shares / plan.threads * threads;
  const Buffer inputs(plan, cut.tiles.size, sources.size(), plan.threads);
  const Buffer grads(plan, cut.tiles.size, targets.size(), plan.threads);
  const Buffer sums(plan, sources.size() * kBlock, targets.size(), plan.threads);
  const Scratch partial(shares * weights * sizeof(float));
  auto filters = common_filters(plan, weight);

  std::atomic<bool> sound = true;
  parallel_for(threads, shares, [&](int64_t share, int slot) {
    const int64_t first = plan.tiles * share / shares;
    const int64_t count = plan.tiles * (share + 1) / shares - first;
    const Pieces runs = {count, even_piece(count, cut.tiles.size)};
    for (int64_t run = 0; run < runs.count(); ++run) {
      const Range tiles = runs[run].after(first);
      const Range next = {tiles.end, std::min(tiles.end + runs.size, plan.tiles)};
      Product product = {layer, scheme.points(), tiles.size(), sources, targets, run > 0};
      scheme.transform_input(layer, input, tiles, sources, inputs.planes(slot));
      scheme.transform_grad(layer, grad, tiles, targets, grads.planes(slot));
      TransformsAhead ahead(layer, scheme);
      ahead.add_tiles(weight ? Operand(output) : grad, Side::target, weight ? tiles : next);
      ahead.add_tiles(input, Side::source, next);
      sum_over_tiles(product, inputs.planes(slot), grads.planes(slot), sums.planes(slot), ahead);
      if (!weight) continue;

      const Planes outputs = grads.planes(slot);  // which have served
      product.add = false;
      TransformsAhead further(layer, scheme);
      further.add_tiles(grad, Side::target, next);
      sum_over_sources(product, inputs.planes(slot), filters.planes(slot), outputs, further);
      guard->screen(tiles, inputs.planes(slot), outputs, targets.size());
      scheme.restore_output(layer, outputs, tiles, targets, nullptr, output);
    }
    const Output own = {partial.as<float>() + share * weights};
    if (!scheme.restore_filters(layer, sums.planes(slot), sources, targets, own)) sound = false;
  });
  parallel_ranges(ceil_div(weights, kLanes), 0.05 * kLanes * shares,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t at = begin * kLanes; at < end * kLanes; at += kLanes) {
                      const int lanes = std::min<int64_t>(weights - at, kLanes);
                      Vec sum{};
                      for (int64_t share = 0; share < shares; ++share) {
                        sum += load_first(partial.as<float>() + share * weights + at, lanes);
                      }
                      store_first(result + at, sum, lanes);
                    }
                  });
  return sound;
}

// Many tiles are transformed first. Then each task sums them into one panel of the weight gradient.
bool correlate_by_filters(const Plan& plan, Operand grad, Operand input, float* result) {
  const Layer& layer = plan.layer;
  const Scheme& scheme = *plan.scheme;
  const Cut cut(plan);
  const Buffer filters(plan, cut.sources.size * kBlock, cut.targets.size, plan.threads);

  std::atomic<bool> sound = true;
  for (int64_t round = 0; round < cut.tiles.count(); ++round) {
    const Range tiles = cut.tiles[round];
    auto inputs = common_tiles(plan, input, Side::source, tiles);
    auto grads = common_tiles(plan, grad, Side::target, tiles);
    const int64_t panels = cut.targets.count() * cut.sources.count();
    parallel_for(plan.threads, panels, [&](int64_t task, int slot) {
      const Range targets = cut.targets[task / cut.sources.count()];
      const Range sources = cut.sources[task % cut.sources.count()];
      TransformsAhead ahead(layer, scheme);
      ahead.add_filters(result, sources, targets);
      sum_over_tiles({layer, scheme.points(), tiles.size(), sources, targets, false},
                     inputs.planes(slot).from(0, sources.begin),
                     grads.planes(slot).from(0, targets.begin), filters.planes(slot), ahead);
      const Output sum = {result, round > 0};
      if (!scheme.restore_filters(layer, filters.planes(slot), sources, targets, sum))
        sound = false;
    });
  }
  return sound;
}

int64_t weights_of(const Winograd& p) { return p.out_channels * p.in_channels * taps_of(p.window); }

template <WinogradPass pass, class T>
bool convolve(const Winograd& p, const T* input, const T* weight, const float* bias,
              OutputOf<T> output) {
  const Plan plan = plan_for(p, pass);
  if (!output.data || plan.tiles == 0) return true;
  const FloatWeight wide(weight, weights_of(p));
  if (!are_ordinary_weights(plan.layer, wide.data())) return false;
  const PhaseFilters filters(plan.layer, wide.data());
  Guard guard(plan, input);
  const auto run = plan.split == Split::tiles ? convolve_by_tiles : convolve_by_filters;
  run(plan, input, filters.data(), bias, output, guard);
  guard.finish(wide.data(), output);
  return true;
}

template <class T>
bool correlate(const Winograd& p, const T* grad, const T* input, Output weight_grad) {
  const Plan plan = plan_for(p, WinogradPass::weight_gradient);
  if (!weight_grad.data) return true;
  const PhaseGradient gradient(plan.layer, weight_grad);
  if (plan.tiles == 0) {
    std::memset(gradient.data(), 0, plan.layer.weight_size() * sizeof(float));
  } else if (!(plan.split == Split::filters
                   ? correlate_by_filters(plan, grad, input, gradient.data())
                   : correlate_by_tiles(plan, grad, input, gradient.data()))) {
    return false;
  }
  gradient.deliver();
  return true;
}

// The plan's layer runs backward: its input is `grad`, and `input` takes the gradient's part.
template <class T>
GradientsDone both_gradients(const Winograd& p, const T* grad, const T* input, const T* weight,
                             OutputOf<T> input_grad, Output weight_grad) {
  const Plan plan = plan_for(p, WinogradPass::both_gradients);
  if (plan.tiles == 0 || !input_grad.data || !weight_grad.data) return {};
  const FloatWeight wide(weight, weights_of(p));
  if (!are_ordinary_weights(plan.layer, wide.data())) return {};
  const PhaseFilters filters(plan.layer, wide.data());
  const PhaseGradient gradient(plan.layer, weight_grad);
  Guard guard(plan, grad);
  const bool sound =
      correlate_by_tiles(plan, input, grad, gradient.data(), filters.data(), input_grad, &guard);
  guard.finish(wide.data(), input_grad);
  if (sound) gradient.deliver();
  return {true, sound};
}

template <class T>
constexpr WinogradPasses<T> kPasses = {convolve<WinogradPass::forward>,
                                       convolve<WinogradPass::input_gradient>, correlate,
                                       both_gradients};

}  // namespace

const WinogradKernels winograd = {kPasses<float>, kPasses<uint16_t>, is_supported, beats_direct};

}  // namespace minitorch::MT_ISA
