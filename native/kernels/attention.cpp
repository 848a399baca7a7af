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

MT_INLINE Vec log_of(Vec x) { return log(x); }
MT_INLINE Doubles log_of(Doubles x) {
  return by_lane([](double y) { return __builtin_log(y); }, x);
}

// Both passes, in one element type.
template <class T>
struct Passes {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  using Matrix = MatrixOf<T>;
  using Target = TargetOf<T>;
  using Panels = PanelsOf<T>;
  static constexpr T kNothing = -kInfinity;  // the score of a key that is not seen

  // `head` counts through the whole batch.
  MT_INLINE static T* row_of(const Attention<T>& p, const Heads<T>& view, int64_t head,
                             int64_t row) {
    return view.data + head / p.heads * view.batch_stride + head % p.heads * view.head_stride +
           row * view.row_stride;
  }

  MT_INLINE static Matrix rows_from(const Attention<T>& p, const Heads<T>& view, int64_t head,
                                    int64_t row) {
    return {row_of(p, view, head, row), view.row_stride, view.column_stride};
  }

  MT_INLINE static T* shifts_of(const Attention<T>& p, int64_t head) {
    return p.logsumexp + 2 * head * p.queries;
  }

  // Smaller blocks follow the causal diagonal more closely, which counts when sequences are short.
  static int64_t queries_in_block(const Attention<T>& p) {
    return p.causal && p.queries <= 4 * kMostQueries ? kMostQueries / 2 : kMostQueries;
  }

  static double forward_nanoseconds(const Attention<T>& p) {
    return 0.0025 * sizeof(T) * p.batch * p.heads * round_up(p.queries, R::kCount) * p.keys *
           (p.key_width + p.value_width + 16);
  }

  static int64_t rounded_room(const Attention<T>& p) {
    const int64_t width = std::max({p.key_width, p.value_width, kMostKeys});
    return p.in_halves ? rounded_size(width, kMostKeys, width) +
                             rounded_size(kMostKeys, width, kMostQueries)
                       : 0;
  }

  // A block of one head's queries, and the scratch memory for its way through the keys.
  // Every buffer has a column for each query, and `stride` elements in a row.
  struct QueryBlock {
    const Attention<T>& p;
    int64_t head;
    Range queries;
    T *rounded, *free_scratch;
    int64_t stride = round_up(queries.count, R::kCount);
    T* scaled_q = take(p.key_width);
    T* scores = take(kMostKeys);
    T* spare = take(kMostKeys);

    QueryBlock(const Attention<T>& p, int64_t head, int64_t block, T* scratch)
        : p(p),
          head(head),
          queries(range_of(p, block)),
          rounded(scratch),
          free_scratch(scratch + rounded_room(p)) {
      copy_transposed(p.q, p.key_width, scaled_q);
      for (int64_t i = 0; !p.in_halves && i < p.key_width * stride; i += R::kCount) {
        R::store(scaled_q + i, R::load(scaled_q + i) * p.scale);
      }
    }

    static Range range_of(const Attention<T>& p, int64_t block) {
      const int64_t size = queries_in_block(p);
      return {block * size, std::min(size, p.queries - block * size)};
    }

    T* take(int64_t rows) { return std::exchange(free_scratch, free_scratch + rows * stride); }

    Matrix rows(const Heads<T>& view) const { return rows_from(p, view, head, queries.first); }
    Panels panels(const T* buffer, int64_t rows) const { return {buffer, rows, stride, stride}; }
    T* shifts() const { return shifts_of(p, head) + queries.first; }
    T* log_totals() const { return shifts() + p.queries; }
    int lanes_from(int64_t query) const { return R::within(queries.count - query); }

    void copy_transposed(const Heads<T>& view, int64_t width, T* buffer) const {
      copy_padded(rows(view).transposed(), width, queries.count, buffer, stride);
    }

    void multiply(const Matrix& a, int64_t rows, const Panels& b, const Target& c) const {
      if constexpr (R::kIsFloat) {
        if (p.in_halves) return multiply_rounded(a, rows, b, c, rounded);
      }
      multiply_panels(a, rows, b, c);
    }

    // Of the mask or of dropout's factors, as the scores lie.
    void copy_for(Range keys, const Heads<T>& view, T* buffer) const {
      copy_padded(rows(view).from(0, keys.first).transposed(), keys.count, queries.count, buffer,
                  stride);
    }

    // `to` may be either of the other two.
    void multiply_each(Range keys, const T* left, const T* right, T* to) const {
      for (int64_t i = 0; i < keys.count * stride; i += R::kCount) {
        R::store(to + i, R::load(left + i) * R::load(right + i));
      }
    }

    // The way back.
    void write_transposed(const T* buffer, int64_t width, const Heads<T>& view) const {
      T* const to = row_of(p, view, head, queries.first);
      for (int64_t query = 0; query < stride; query += R::kCount) {
        for (int64_t column = 0; column < width; column += R::kCount) {
          const int lanes = R::within(width - column);
          Vector square[R::kCount];
          unroll<R::kCount>([&](int i) __attribute__((always_inline)) {
            square[i] = i < lanes ? R::load(buffer + (column + i) * stride + query) : Vector{};
          });
          R::transpose(square);
          for (int i = 0; i < lanes_from(query); ++i) {
            R::store_first(to + (query + i) * view.row_stride + column, square[i], lanes);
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
      if (masked) copy_for(keys, p.mask, p.in_halves ? spare : scores);
      multiply(rows_from(p, p.k, head, keys.first), keys.count, panels(scaled_q, p.key_width),
               {scores, stride, masked && !p.in_halves});
      // Scaled first, the queries would be rounded again.
      for (int64_t i = 0; p.in_halves && i < keys.count * stride; i += R::kCount) {
        R::store(scores + i,
                 R::load(scores + i) * p.scale + (masked ? R::load(spare + i) : Vector{}));
      }
      if (!p.causal) return;
      for (int64_t key = std::max<int64_t>(queries.first - keys.first, 0); key < keys.count;
           ++key) {
        const int earlier_queries = keys.first + key - queries.first;
        for (int query = 0; query < earlier_queries; query += R::kCount) {
          T* score = scores + key * stride + query;
          R::store(score, R::lane_numbers() < typename R::Integer{earlier_queries - query}
                              ? R::splat(kNothing)
                              : R::load(score));
        }
      }
    }
  };

  // Softmax over keys that come block by block, for one vector of queries.
  struct RunningSoftmax {
    Vector largest = R::splat(kNothing), total = {};

    // What is subtracted from the scores. Never infinite on account of masked keys.
    MT_INLINE Vector shift() const { return largest == kNothing ? Vector{} : largest; }
    MT_INLINE Vector divisor() const { return total == T{0} ? R::splat(T{1}) : total; }

    // Turns scores into weights, and returns the factor by which all earlier weights shrink.
    MT_INLINE Vector weigh(T* scores, int64_t keys, int64_t stride) {
      Vector new_largest = largest, sum = {};
      for (int64_t key = 0; key < keys; ++key) {
        const Vector score = R::load(scores + key * stride);
        new_largest = score > new_largest ? score : new_largest;
      }
      const Vector before = std::exchange(largest, new_largest), subtracted = shift();
      for (int64_t key = 0; key < keys; ++key) {
        const Vector weight = quick_exp(R::load(scores + key * stride) - subtracted);
        R::store(scores + key * stride, weight);
        sum += weight;
      }
      const Vector shrink = quick_exp(before - subtracted);
      total = total * shrink + sum;
      return shrink;
    }
  };

  MT_INLINE static void scale_columns(T* columns, int64_t rows, int64_t stride, Vector factors) {
    for (int64_t row = 0; row < rows; ++row) {
      R::store(columns + row * stride, R::load(columns + row * stride) * factors);
    }
  }

  static void forward_block(QueryBlock& block) {
    const Attention<T>& p = block.p;
    const int64_t stride = block.stride;
    T* const mixed = block.take(p.value_width);
    if (p.keys == 0) std::fill_n(mixed, p.value_width * stride, T{0});
    RunningSoftmax softmax[kMostQueries / R::kCount];

    block.for_each_score_block({0, p.keys}, [&](Range keys) {
      const bool add = keys.first > 0;
      for (int64_t query = 0; query < stride; query += R::kCount) {
        const Vector shrink =
            softmax[query / R::kCount].weigh(block.scores + query, keys.count, stride);
        if (add) scale_columns(mixed + query, p.value_width, stride, shrink);
      }
      if (p.kept.data) {
        block.copy_for(keys, p.kept, block.spare);
        block.multiply_each(keys, block.scores, block.spare, block.scores);
      }
      block.multiply(rows_from(p, p.v, block.head, keys.first).transposed(), p.value_width,
                     block.panels(block.scores, keys.count), {mixed, stride, add});
    });

    for (int64_t query = 0; query < stride; query += R::kCount) {
      const RunningSoftmax& done = softmax[query / R::kCount];
      scale_columns(mixed + query, p.value_width, stride, T{1} / done.divisor());
      R::store_first(block.shifts() + query, done.shift(), block.lanes_from(query));
      R::store_first(block.log_totals() + query, log_of(done.divisor()), block.lanes_from(query));
    }
    block.write_transposed(mixed, p.value_width, p.output);
  }

  // A lone query, as when text is generated, would fill one lane. So here the keys take the lanes.
  static void forward_query(const Attention<T>& p, int64_t head, int64_t query, T* scores) {
    const int64_t keys = p.causal ? std::min(p.keys, query + 1) : p.keys;
    const int64_t padded = round_up(keys, R::kCount);
    multiply_dots<T>({1,
                      p.key_width,
                      keys,
                      rows_from(p, p.q, head, query),
                      rows_from(p, p.k, head, 0).transposed(),
                      {scores, keys}});
    const Matrix mask = rows_from(p, p.mask, head, query);
    for (int64_t key = 0; key < keys; ++key) {
      scores[key] = p.scale * scores[key] + (p.mask.data ? *mask.from(0, key).data : 0);
    }
    std::fill(scores + keys, scores + padded, kNothing);

    RunningSoftmax softmax;
    for (int64_t key = 0; key < padded; key += R::kCount) {
      softmax.largest = maximum(softmax.largest, R::load(scores + key));
    }
    softmax.largest = R::fold(softmax.largest, [](Vector a, Vector b) { return maximum(a, b); });
    softmax.weigh(scores, padded / R::kCount, R::kCount);
    softmax.total = R::splat(R::sum(softmax.total));
    scale_columns(scores, padded / R::kCount, R::kCount, T{1} / softmax.divisor());
    shifts_of(p, head)[query] = softmax.shift()[0];
    shifts_of(p, head)[p.queries + query] = log_of(softmax.divisor())[0];
    const Target output = {row_of(p, p.output, head, query), p.value_width};
    multiply_alone<T>({1, keys, p.value_width, {scores, keys}, rows_from(p, p.v, head, 0), output});
  }

  static void forward_by_query(const Attention<T>& p, int threads) {
    const int64_t slot_size = round_up(p.keys, kBlock);
    const Scratch scratch(threads * slot_size * sizeof(T));
    parallel_for(threads, p.batch * p.heads * p.queries, [&](int64_t task, int slot) {
      forward_query(p, task / p.queries, task % p.queries, scratch.as<T>() + slot * slot_size);
    });
  }

  static void forward(const Attention<T>& p) {
    const int threads = threads_for(forward_nanoseconds(p));
    if (p.queries <= 2 && p.keys >= 2 * kBlock && !p.kept.data) return forward_by_query(p, threads);
    const int64_t blocks = ceil_div(p.queries, queries_in_block(p));
    const int64_t slot_size =
        (p.key_width + p.value_width + 2 * kMostKeys) * kMostQueries + rounded_room(p);
    const Scratch scratch(threads * slot_size * sizeof(T));
    parallel_for(threads, p.batch * p.heads * blocks, [&](int64_t task, int slot) {
      QueryBlock block(p, task / blocks, task % blocks, scratch.as<T>() + slot * slot_size);
      forward_block(block);
    });
  }

  // For each query, the dot product of its output with that output's gradient.
  static void dot_outputs(const QueryBlock& block, const Heads<T>& gradient, T* dots) {
    const Matrix left = block.rows(block.p.output), right = block.rows(gradient);
    const int64_t width = block.p.value_width;
    std::fill_n(dots, block.stride, T{0});
    for (int64_t query = 0; query < block.queries.count; ++query) {
      Vector sum = {};
      for (int64_t i = 0; i < width; i += R::kCount) {
        const int lanes = R::within(width - i);
        sum += R::load_first(left.from(query, i).data, lanes) *
               R::load_first(right.from(query, i).data, lanes);
      }
      dots[query] = R::sum(sum);
    }
  }

  // Adds this block's share to the gradients of the keys and values in `span`, and writes the
  // gradient of its queries, which needs a span of all keys.
  static void backward_block(QueryBlock& block, Range span, const AttentionGradients<T>& grad) {
    const Attention<T>& p = block.p;
    const int64_t head = block.head, stride = block.stride, queries = block.queries.count;
    const auto pack_rows = [&](const Heads<T>& view, int64_t width) {
      return pack(block.rows(view), queries, width, block.take(packed_size<T>(1, width)));
    };
    const auto sum_into = [&](const Heads<T>& view, Range keys) {
      return Target{row_of(p, view, head, keys.first), view.row_stride, true};
    };
    const Panels q = grad.k.data ? pack_rows(p.q, p.key_width) : Panels{};
    const Panels grad_output = grad.v.data ? pack_rows(grad.output, p.value_width) : Panels{};
    T* const grad_mixed = block.take(p.value_width);
    T* const grad_scores = block.take(kMostKeys);
    T* const grad_q = block.take(p.key_width);
    T* const dots = block.take(1);
    block.copy_transposed(grad.output, p.value_width, grad_mixed);
    dot_outputs(block, grad.output, dots);
    if (p.keys == 0) std::fill_n(grad_q, p.key_width * stride, T{0});

    block.for_each_score_block(span, [&](Range keys) {
      T* const weights = block.scores;
      for (int64_t query = 0; query < stride; query += R::kCount) {
        const Vector shift = R::load_first(block.shifts() + query, block.lanes_from(query));
        const Vector log_total = R::load_first(block.log_totals() + query, block.lanes_from(query));
        for (int64_t i = query; i < keys.count * stride; i += stride) {
          R::store(weights + i, quick_exp(R::load(weights + i) - shift - log_total));
        }
      }
      if (p.kept.data) block.copy_for(keys, p.kept, block.spare);
      if (grad.v.data) {
        if (p.kept.data) block.multiply_each(keys, weights, block.spare, grad_scores);
        block.multiply({p.kept.data ? grad_scores : weights, stride}, keys.count, grad_output,
                       sum_into(grad.v, keys));
      }
      if (!grad.q.data && !grad.k.data) return;

      block.multiply(rows_from(p, p.v, head, keys.first), keys.count,
                     block.panels(grad_mixed, p.value_width), {grad_scores, stride});
      if (p.kept.data) block.multiply_each(keys, grad_scores, block.spare, grad_scores);
      const T scale = p.scale;
      for (int64_t query = 0; query < stride; query += R::kCount) {
        const Vector dot = R::load(dots + query);
        for (int64_t i = query; i < keys.count * stride; i += stride) {
          R::store(grad_scores + i,
                   scale * R::load(weights + i) * (R::load(grad_scores + i) - dot));
        }
      }
      if (grad.k.data) block.multiply({grad_scores, stride}, keys.count, q, sum_into(grad.k, keys));
      if (grad.q.data) {
        block.multiply(rows_from(p, p.k, head, keys.first).transposed(), p.key_width,
                       block.panels(grad_scores, keys.count), {grad_q, stride, keys.first > 0});
      }
    });
    if (grad.q.data) block.write_transposed(grad_q, p.key_width, grad.q);
  }

  static void clear(const Attention<T>& p, const Heads<T>& gradient, int64_t head, Range keys,
                    int64_t width) {
    if (!gradient.data) return;
    T* row = row_of(p, gradient, head, keys.first);
    for (int64_t key = 0; key < keys.count; ++key, row += gradient.row_stride) {
      std::fill_n(row, width, T{0});
    }
  }

  static void backward(const Attention<T>& p, const AttentionGradients<T>& grad) {
    const int threads = threads_for(2.5 * forward_nanoseconds(p));
    const int64_t heads = p.batch * p.heads, blocks = ceil_div(p.queries, queries_in_block(p));
    const int64_t slot_rows = 2 * p.key_width + p.value_width + 3 * kMostKeys + 1 +
                              packed_size<T>(1, p.key_width) + packed_size<T>(1, p.value_width);
    const int64_t slot_size = slot_rows * kMostQueries + rounded_room(p);
    const Scratch scratch(threads * slot_size * sizeof(T));
    const auto run_block = [&](int64_t head, int64_t index, Range keys,
                               const AttentionGradients<T>& wanted, int slot) {
      QueryBlock block(p, head, index, scratch.as<T>() + slot * slot_size);
      backward_block(block, keys, wanted);
    };
    const auto run_keys = [&](int64_t head, Range keys, const AttentionGradients<T>& wanted,
                              int slot) {
      clear(p, wanted.k, head, keys, p.key_width);
      clear(p, wanted.v, head, keys, p.value_width);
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
};

}  // namespace

const AttentionKernels attention = {{Passes<float>::forward, Passes<float>::backward},
                                    {Passes<double>::forward, Passes<double>::backward}};

}  // namespace minitorch::MT_ISA
