// One driver merges dimensions, broadcasts, threads and finishes tails for every formula, so that
// a formula's own loop only ever sees whole blocks of 16 floats.
#include "kernels/elementwise.h"

#include "kernels/simd_math.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

template <int Number>
using OutputNumber = std::integral_constant<int, Number>;

template <class Formula, int... Input>
void run_formula(const Strip& strip) {
  constexpr int kOutputs = Formula::kOutputs, kMask = kOutputs + Formula::kInputs;
  float* data[kMask + 1];
  unroll<kMask + 1>([&](int k) { data[k] = strip.data[k]; });
  for (int64_t block = 0; block < strip.blocks; ++block) {
    unroll<kMask>([&](int k) {
      if (k >= kOutputs || data[k]) prefetch_stream(data[k]);
    });
#pragma GCC unroll 1
    for (int lane = 0; lane < kBlock; lane += kLanes) {
      const Vec inputs[] = {load(data[kOutputs + Input] + lane)...};
      const Ints real = load(data[kMask] + lane) != 0.0f;
      unroll<kOutputs>([&](auto k) __attribute__((always_inline)) {
        if (!data[k]) return;
        const Vec value = Formula::value(k, inputs[Input]...);
        store(data[k] + lane, real ? value : Vec{}, strip.add[k]);
      });
    }
    unroll<kMask + 1>([&](int k) { data[k] += strip.step[k]; });
  }
}

template <class Formula>
constexpr Loop make_loop(const char* name) {
  static_assert(Formula::kInputs <= kMaxInputs && Formula::kOutputs <= kMaxOutputs);
  return [&]<int... Input>(std::integer_sequence<int, Input...>) {
    return Loop{name, Formula::kInputs, Formula::kOutputs, Formula::kCost,
                run_formula<Formula, Input...>};
  }(std::make_integer_sequence<int, Formula::kInputs>{});
}

#include "generated/formulas.h"

// Puts the dimensions in the order of the first output's memory, drops those of size 1, and
// merges neighbours that every operand crosses evenly. Leaves at least two.
void simplify(Elementwise& p, int operands) {
  const auto move_dim = [&](int to, int from, auto move) {
    move(p.shape[to], p.shape[from]);
    for (int k = 0; k < operands; ++k) move(p.operands[k].strides[to], p.operands[k].strides[from]);
  };
  const auto copy = [](int64_t& to, int64_t from) { to = from; };
  const Elementwise::Operand* leader = p.operands;
  while (!leader->data) ++leader;
  for (int i = 1; i < p.rank; ++i) {
    for (int j = i; j > 0 && leader->strides[j - 1] < leader->strides[j]; --j) {
      move_dim(j - 1, j, [](int64_t& a, int64_t& b) { std::swap(a, b); });
    }
  }
  int rank = 0;
  for (int dim = 0; dim < p.rank; ++dim) {
    if (p.shape[dim] == 1) continue;
    bool merges = rank > 0;
    for (int k = 0; merges && k < operands; ++k) {
      merges = p.operands[k].strides[rank - 1] == p.operands[k].strides[dim] * p.shape[dim];
    }
    if (merges) p.shape[--rank] *= p.shape[dim];
    const int64_t size = p.shape[merges ? rank : dim];
    move_dim(rank, dim, copy);
    p.shape[rank++] = size;
  }
  for (; rank < 2; ++rank) {
    if (rank == 1) move_dim(1, 0, copy);
    p.shape[0] = 1;
    for (int k = 0; k < operands; ++k) p.operands[k].strides[0] = 0;
  }
  p.rank = rank;
}

// The most elements in a patch: its buffers stay in the level-1 cache.
constexpr int64_t kPatch = 2048;

// Rows by columns of the last two dimensions. An operand is read where it lies if its elements
// form evenly spaced blocks, and goes through a buffer if not.
struct Patch {
  int64_t rows, columns;
  float* origin[kMaxOperands];
};

template <class Move>
void for_each_element(const Patch& patch, float* origin, int64_t row_stride, int64_t stride,
                      float* buffer, const Move& move) {
  for (int64_t row = 0; row < patch.rows; ++row, origin += row_stride, buffer += patch.columns) {
    if (stride == 1) {
      for (int64_t i = 0; i < patch.columns; ++i) move(origin[i], buffer[i]);
    } else if (stride == 0) {
      for (int64_t i = 0; i < patch.columns; ++i) move(origin[0], buffer[i]);
    } else {
      for (int64_t i = 0; i < patch.columns; ++i) move(origin[i * stride], buffer[i]);
    }
  }
}

void run_patch(const Loop& loop, const Elementwise& p, const Patch& patch) {
  alignas(64) float buffers[kMaxOperands][kPatch];
  const int64_t size = patch.rows * patch.columns;
  Strip strip;
  strip.blocks = ceil_div(size, kBlock);
  for (int k = 0; k < loop.outputs + loop.inputs + 1; ++k) {
    const int64_t stride = p.operands[k].strides[p.rank - 1];
    const int64_t row_stride =
        patch.rows == 1 ? patch.columns * stride : p.operands[k].strides[p.rank - 2];
    const bool is_output = k < loop.outputs;
    float* const origin = patch.origin[k];
    if (is_output) strip.add[k] = p.operands[k].add;
    strip.data[k] = origin;
    if (!origin) {
      strip.step[k] = 0;
    } else if (stride == 1 && patch.columns == kBlock) {
      strip.step[k] = row_stride;
    } else if (stride == 1 && row_stride == patch.columns && size % kBlock == 0) {
      strip.step[k] = kBlock;
    } else if (stride == 0 && row_stride == 0 && !is_output) {
      strip.data[k] = buffers[k], strip.step[k] = 0;
      for (int lane = 0; lane < kBlock; ++lane) buffers[k][lane] = *origin;
    } else {
      strip.data[k] = buffers[k], strip.step[k] = kBlock;
      std::memset(buffers[k] + (strip.blocks - 1) * kBlock, 0, kBlock * sizeof(float));
      if (is_output && !strip.add[k]) continue;
      for_each_element(patch, origin, row_stride, stride, buffers[k],
                       [](float element, float& slot) { slot = element; });
    }
  }
  loop.run(strip);
  for (int k = 0; k < loop.outputs; ++k) {
    if (strip.data[k] != buffers[k]) continue;
    const int64_t* strides = p.operands[k].strides + p.rank - 2;
    for_each_element(patch, patch.origin[k], strides[0], strides[1], buffers[k],
                     [](float& element, float slot) { element = slot; });
  }
}

void map(const Loop& loop, Elementwise& p) {
  const int operands = loop.outputs + loop.inputs + 1;
  int64_t size = 1;
  for (int dim = 0; dim < p.rank; ++dim) size *= p.shape[dim];
  if (size == 0) return;
  simplify(p, operands);

  // Long rows go one at a time. A transposed operand wants squares, to use whole cache lines.
  const int last = p.rank - 1;
  bool transposed = false;
  for (int k = 0; k < operands; ++k) {
    transposed |= p.operands[k].strides[last] > 1 && p.operands[k].strides[last - 1] == 1;
  }
  const int64_t width = p.shape[last], height = p.shape[last - 1];
  const int64_t columns = std::min(width, transposed ? 64 : kPatch);
  const bool long_rows = !transposed && columns >= (width % kBlock ? 256 : 64);
  const int64_t rows = long_rows ? 1 : std::min(height, kPatch / columns);
  int64_t counts[kMaxRank], spans[kMaxRank], patches = 1;
  for (int dim = 0; dim <= last; ++dim) {
    spans[dim] = dim == last ? columns : dim == last - 1 ? rows : 1;
    patches *= counts[dim] = ceil_div(p.shape[dim], spans[dim]);
  }

  const double nanoseconds = 0.05 * (operands + loop.cost) * size / patches;
  parallel_ranges(patches, nanoseconds, [&](int64_t begin, int64_t end) {
    int64_t at[kMaxRank];
    for (int64_t dim = last, rest = begin; dim >= 0; rest /= counts[dim--]) {
      at[dim] = rest % counts[dim] * spans[dim];
    }
    for (int64_t number = begin; number < end; ++number) {
      Patch patch;
      patch.rows = std::min(rows, height - at[last - 1]);
      patch.columns = std::min(columns, width - at[last]);
      for (int k = 0; k < operands; ++k) {
        patch.origin[k] = p.operands[k].data;
        for (int dim = 0; dim <= last; ++dim)
          patch.origin[k] += at[dim] * p.operands[k].strides[dim];
      }
      run_patch(loop, p, patch);
      for (int dim = last; dim >= 0 && (at[dim] += spans[dim]) >= p.shape[dim]; --dim) at[dim] = 0;
    }
  });
}

}  // namespace

const ElementwiseKernels elementwise = {kLoops, sizeof(kLoops) / sizeof(Loop), map};

}  // namespace minitorch::MT_ISA
