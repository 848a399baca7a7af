// Scores are computed a block at a time and transposed: a row for each key and a lane for each
// query. So softmax never sums across lanes, and keys and values are read where they lie.
#include "kernels/attention.h"

#include <algorithm>

#include "kernels/matmul/blocks.h"
#include "kernels/quick_math.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int64_t kMostQueries = 64, kMostKeys = 96;  // in a block

struct Range {
  int64_t first, count;
};

// `head` counts through the whole batch.
MT_INLINE float* row_of(const Attention& p, const Heads& view, int64_t head, int64_t row) {
  return view.data + head / p.heads * view.batch_stride + head % p.heads * view.head_stride +
         row * view.row_stride;
}

MT_INLINE Matrix rows_from(const Attention& p, const Heads& view, int64_t head, int64_t row) {
  return {row_of(p, view, head, row), view.row_stride, view.column_stride};
}

MT_INLINE float* shifts_of(const Attention& p, int64_t head) {
  return p.logsumexp + 2 * head * p.queries;
}

// Smaller blocks follow the causal diagonal more closely, which counts when sequences are short.
int64_t queries_in_block(const Attention& p) {
  return p.causal && p.queries <= 4 * kMostQueries ? kMostQueries / 2 : kMostQueries;
}

double forward_nanoseconds(const Attention& p) {
  return 0.01 * p.batch * p.heads * round_up(p.queries, kLanes) * p.keys *
         (p.key_width + p.value_width + 16);
}

// A block of one head's queries, and the scratch memory for its way through the keys.
// Every buffer has a column for each query, and `stride` floats in a row.
struct QueryBlock {
  const Attention& p;
  int64_t head;
  Range queries;
  float* free_scratch;
  int64_t stride = round_up(queries.count, kLanes);
  float* scaled_q = take(p.key_width);
  float* scores = take(kMostKeys);

  QueryBlock(const Attention& p, int64_t head, int64_t block, float* scratch)
      : p(p), head(head), queries(range_of(p, block)), free_scratch(scratch) {
    copy_transposed(p.q, p.key_width, scaled_q);
    for (int64_t i = 0; i < p.key_width * stride; i += kLanes) {
      store(scaled_q + i, load(scaled_q + i) * p.scale);
    }
  }

  static Range range_of(const Attention& p, int64_t block) {
    const int64_t size = queries_in_block(p);
    return {block * size, std::min(size, p.queries - block * size)};
  }

  float* take(int64_t rows) { return std::exchange(free_scratch, free_scratch + rows * stride); }

  Matrix rows(const Heads& view) const { return rows_from(p, view, head, queries.first); }
  Panels panels(const float* buffer, int64_t rows) const { return {buffer, rows, stride, stride}; }
  float* shifts() const { return shifts_of(p, head) + queries.first; }
  float* log_totals() const { return shifts() + p.queries; }
  int lanes_from(int64_t query) const { return lanes_within(queries.count - query); }

  void copy_transposed(const Heads& view, int64_t width, float* buffer) const {
    copy_padded(rows(view).transposed(), width, queries.count, buffer, stride);
  }

  // The way back, under the view's write request.
  void write_transposed(const float* buffer, int64_t width, const Heads& view) const {
    float* const to = row_of(p, view, head, queries.first);
    for (int64_t query = 0; query < stride; query += kLanes) {
      for (int64_t column = 0; column < width; column += kLanes) {
        const int lanes = lanes_within(width - column);
        Vec square[kLanes];
        unroll<kLanes>([&](int i) __attribute__((always_inline)) {
          square[i] = i < lanes ? load(buffer + (column + i) * stride + query) : Vec{};
        });
        transpose(square);
        for (int i = 0; i < lanes_from(query); ++i) {
          float* place = to + (query + i) * view.row_stride + column;
          store_first(place, view.add ? load_first(place, lanes) + square[i] : square[i], lanes);
        }
      }
    }
  }

  // Fills `scores` with each block of these keys that any query sees, and calls visit(block).
  template <class Visit>
  void for_each_score_block(Range keys, const Visit& visit) {
    int64_t end = keys.first + keys.count;
    if (p.causal) end = std::min(end, queries.first + queries.count);
    for (int64_t first = keys.first; first < end; first += kMostKeys) {
      const Range block = {first, std::min(kMostKeys, end - first)};
      compute_scores(block);
      visit(block);
    }
  }

  void compute_scores(Range keys) {
    const bool masked = p.mask.data != nullptr;
    if (masked) {
      const Matrix mask = rows(p.mask).from(0, keys.first);
      copy_padded(mask.transposed(), keys.count, queries.count, scores, stride);
    }
    multiply_panels(rows_from(p, p.k, head, keys.first), keys.count, panels(scaled_q, p.key_width),
                    {scores, stride, masked});
    if (!p.causal) return;
    for (int64_t key = std::max<int64_t>(queries.first - keys.first, 0); key < keys.count; ++key) {
      const int earlier_queries = keys.first + key - queries.first;
      for (int query = 0; query < earlier_queries; query += kLanes) {
        float* score = scores + key * stride + query;
        store(score, lane_numbers() + query < earlier_queries ? splat(-kInfinity) : load(score));
      }
    }
  }
};

// Softmax over keys that come block by block, for one vector of queries.
struct RunningSoftmax {
  Vec largest = splat(-kInfinity), total = {};

  // What is subtracted from the scores. Never infinite on account of masked keys.
  MT_INLINE Vec shift() const { return largest == -kInfinity ? Vec{} : largest; }
  MT_INLINE Vec divisor() const { return total == 0.0f ? splat(1.0f) : total; }

  // Turns scores into weights, and returns the factor by which all earlier weights shrink.
  MT_INLINE Vec weigh(float* scores, int64_t keys, int64_t stride) {
    Vec new_largest = largest, sum = {};
    for (int64_t key = 0; key < keys; ++key) {
      const Vec score = load(scores + key * stride);
      new_largest = score > new_largest ? score : new_largest;
    }
    const Vec before = std::exchange(largest, new_largest), subtracted = shift();
    for (int64_t key = 0; key < keys; ++key) {
      const Vec weight = quick_exp(load(scores + key * stride) - subtracted);
      store(scores + key * stride, weight);
      sum += weight;
    }
    const Vec shrink = quick_exp(before - subtracted);
    total = total * shrink + sum;
    return shrink;
  }
};

MT_INLINE void scale_columns(float* columns, int64_t rows, int64_t stride, Vec factors) {
  for (int64_t row = 0; row < rows; ++row) {
    store(columns + row * stride, load(columns + row * stride) * factors);
  }
}

void forward_block(QueryBlock& block) {
  const Attention& p = block.p;
  const int64_t stride = block.stride;
  float* const mixed = block.take(p.value_width);
  if (p.keys == 0) std::fill_n(mixed, p.value_width * stride, 0.0f);
  RunningSoftmax softmax[kMostQueries / kLanes];

  block.for_each_score_block({0, p.keys}, [&](Range keys) {
    const bool add = keys.first > 0;
    for (int64_t query = 0; query < stride; query += kLanes) {
      const Vec shrink = softmax[query / kLanes].weigh(block.scores + query, keys.count, stride);
      if (add) scale_columns(mixed + query, p.value_width, stride, shrink);
    }
    multiply_panels(rows_from(p, p.v, block.head, keys.first).transposed(), p.value_width,
                    block.panels(block.scores, keys.count), {mixed, stride, add});
  });

  for (int64_t query = 0; query < stride; query += kLanes) {
    const RunningSoftmax& done = softmax[query / kLanes];
    scale_columns(mixed + query, p.value_width, stride, 1.0f / done.divisor());
    store_first(block.shifts() + query, done.shift(), block.lanes_from(query));
    store_first(block.log_totals() + query, log(done.divisor()), block.lanes_from(query));
  }
  block.write_transposed(mixed, p.value_width, p.output);
}

// A lone query, as when text is generated, would fill one lane. So here the keys take the lanes.
void forward_query(const Attention& p, int64_t head, int64_t query, float* scores) {
  const int64_t keys = p.causal ? std::min(p.keys, query + 1) : p.keys;
  const int64_t padded = round_up(keys, kLanes);
  multiply_dots({1,
                 p.key_width,
                 keys,
                 rows_from(p, p.q, head, query),
                 rows_from(p, p.k, head, 0).transposed(),
                 {scores, keys}});
  const Matrix mask = rows_from(p, p.mask, head, query);
  for (int64_t key = 0; key < keys; ++key) {
    scores[key] = p.scale * scores[key] + (p.mask.data ? *mask.from(0, key).data : 0);
  }
  std::fill(scores + keys, scores + padded, -kInfinity);

  RunningSoftmax softmax;
  for (int64_t key = 0; key < padded; key += kLanes) {
    softmax.largest = maximum(softmax.largest, load(scores + key));
  }
  softmax.largest = fold_lanes(softmax.largest, [](Vec a, Vec b) { return maximum(a, b); });
  softmax.weigh(scores, padded / kLanes, kLanes);
  softmax.total = splat(sum_lanes(softmax.total));
  scale_columns(scores, padded / kLanes, kLanes, 1.0f / softmax.divisor());
  shifts_of(p, head)[query] = softmax.shift()[0];
  shifts_of(p, head)[p.queries + query] = log(softmax.divisor())[0];
  const Target output = {row_of(p, p.output, head, query), p.value_width};
  matmul.multiply({1, keys, p.value_width, {scores, keys}, rows_from(p, p.v, head, 0), output}, {});
}

void forward_by_query(const Attention& p, int threads) {
  const int64_t slot_floats = round_up(p.keys, kBlock);
  const Scratch scratch(threads * slot_floats * sizeof(float));
  parallel_for(threads, p.batch * p.heads * p.queries, [&](int64_t task, int slot) {
    forward_query(p, task / p.queries, task % p.queries, scratch.as<float>() + slot * slot_floats);
  });
}

void forward(const Attention& p) {
  const int threads = threads_for(forward_nanoseconds(p));
  if (p.queries <= 2 && p.keys >= 2 * kBlock) return forward_by_query(p, threads);
  const int64_t blocks = ceil_div(p.queries, queries_in_block(p));
  const int64_t slot_floats = (p.key_width + p.value_width + kMostKeys) * kMostQueries;
  const Scratch scratch(threads * slot_floats * sizeof(float));
  parallel_for(threads, p.batch * p.heads * blocks, [&](int64_t task, int slot) {
    QueryBlock block(p, task / blocks, task % blocks, scratch.as<float>() + slot * slot_floats);
    forward_block(block);
  });
}

// For each query, the dot product of its output with that output's gradient.
void dot_outputs(const QueryBlock& block, const Heads& gradient, float* dots) {
  const Matrix left = block.rows(block.p.output), right = block.rows(gradient);
  const int64_t width = block.p.value_width;
  std::fill_n(dots, block.stride, 0.0f);
  for (int64_t query = 0; query < block.queries.count; ++query) {
    Vec sum = {};
    for (int64_t i = 0; i < width; i += kLanes) {
      const int lanes = lanes_within(width - i);
      sum += load_first(left.from(query, i).data, lanes) *
             load_first(right.from(query, i).data, lanes);
    }
    dots[query] = sum_lanes(sum);
  }
}

// Adds this block's share to the gradients of the keys and values in `span`, and writes the
// gradient of its queries, which needs a span of all keys.
void backward_block(QueryBlock& block, Range span, const AttentionGradients& grad) {
  const Attention& p = block.p;
  const int64_t head = block.head, stride = block.stride, queries = block.queries.count;
  const auto pack_rows = [&](const Heads& view, int64_t width) {
    return pack(block.rows(view), queries, width, block.take(packed_size(1, width)));
  };
  const auto sum_into = [&](const Heads& view, Range keys) {
    return Target{row_of(p, view, head, keys.first), view.row_stride, true};
  };
  const Panels q = grad.k.data ? pack_rows(p.q, p.key_width) : Panels{};
  const Panels grad_output = grad.v.data ? pack_rows(grad.output, p.value_width) : Panels{};
  float* const grad_mixed = block.take(p.value_width);
  float* const grad_scores = block.take(kMostKeys);
  float* const grad_q = block.take(p.key_width);
  float* const dots = block.take(1);
  block.copy_transposed(grad.output, p.value_width, grad_mixed);
  dot_outputs(block, grad.output, dots);
  if (p.keys == 0) std::fill_n(grad_q, p.key_width * stride, 0.0f);

  block.for_each_score_block(span, [&](Range keys) {
    float* const weights = block.scores;
    for (int64_t query = 0; query < stride; query += kLanes) {
      const Vec shift = load_first(block.shifts() + query, block.lanes_from(query));
      const Vec log_total = load_first(block.log_totals() + query, block.lanes_from(query));
      for (int64_t i = query; i < keys.count * stride; i += stride) {
        store(weights + i, quick_exp(load(weights + i) - shift - log_total));
      }
    }
    if (grad.v.data) {
      multiply_panels({weights, stride}, keys.count, grad_output, sum_into(grad.v, keys));
    }
    if (!grad.q.data && !grad.k.data) return;

    multiply_panels(rows_from(p, p.v, head, keys.first), keys.count,
                    block.panels(grad_mixed, p.value_width), {grad_scores, stride});
    const float scale = p.scale;
    for (int64_t query = 0; query < stride; query += kLanes) {
      const Vec dot = load(dots + query);
      for (int64_t i = query; i < keys.count * stride; i += stride) {
        store(grad_scores + i, scale * load(weights + i) * (load(grad_scores + i) - dot));
      }
    }
    if (grad.k.data) multiply_panels({grad_scores, stride}, keys.count, q, sum_into(grad.k, keys));
    if (grad.q.data) {
      multiply_panels(rows_from(p, p.k, head, keys.first).transposed(), p.key_width,
                      block.panels(grad_scores, keys.count), {grad_q, stride, keys.first > 0});
    }
  });
  if (grad.q.data) block.write_transposed(grad_q, p.key_width, grad.q);
}

void clear_unless_added(const Attention& p, const Heads& gradient, int64_t head, Range keys,
                        int64_t width) {
  if (!gradient.data || gradient.add) return;
  float* row = row_of(p, gradient, head, keys.first);
  for (int64_t key = 0; key < keys.count; ++key, row += gradient.row_stride) {
    std::fill_n(row, width, 0.0f);
  }
}

void backward(const Attention& p, const AttentionGradients& grad) {
  const int threads = threads_for(2.5 * forward_nanoseconds(p));
  const int64_t heads = p.batch * p.heads, blocks = ceil_div(p.queries, queries_in_block(p));
  const int64_t slot_rows = 2 * p.key_width + p.value_width + 2 * kMostKeys + 1 +
                            packed_size(1, p.key_width) + packed_size(1, p.value_width);
  const Scratch scratch(threads * slot_rows * kMostQueries * sizeof(float));
  const auto run_block = [&](int64_t head, int64_t index, Range keys,
                             const AttentionGradients& wanted, int slot) {
    QueryBlock block(p, head, index, scratch.as<float>() + slot * slot_rows * kMostQueries);
    backward_block(block, keys, wanted);
  };
  const auto run_keys = [&](int64_t head, Range keys, const AttentionGradients& wanted, int slot) {
    clear_unless_added(p, wanted.k, head, keys, p.key_width);
    clear_unless_added(p, wanted.v, head, keys, p.value_width);
    for (int64_t index = 0; index < blocks; ++index) run_block(head, index, keys, wanted, slot);
  };

  // A head is one task, of five products. With too few heads for the threads, the gradients of
  // keys and of queries go separately: seven products, but no two tasks write to the same place.
  const Range all_keys = {0, p.keys};
  if (5 * round_up(heads, threads) <= 7 * heads) {
    return parallel_for(threads, heads,
                        [&](int64_t head, int slot) { run_keys(head, all_keys, grad, slot); });
  }
  if (grad.k.data || grad.v.data) {
    const int64_t parts = std::min(ceil_div(p.keys, kBlock), ceil_div(4 * threads, heads));
    parallel_for(threads, heads * parts, [&](int64_t task, int slot) {
      const int64_t first = task % parts * p.keys / parts,
                    end = (task % parts + 1) * p.keys / parts;
      run_keys(task / parts, {first, end - first}, {grad.output, {}, grad.k, grad.v}, slot);
    });
  }
  if (grad.q.data) {
    parallel_for(threads, heads * blocks, [&](int64_t task, int slot) {
      run_block(task / blocks, task % blocks, all_keys, {grad.output, grad.q, {}, {}}, slot);
    });
  }
}

}  // namespace

const AttentionKernels attention = {forward, backward};

}  // namespace minitorch::MT_ISA
