// Scores are computed a block at a time and transposed: a row for each key and a lane for each
// query. So softmax never sums across lanes, and keys and values are read where they lie, or
// for bfloat16 converted a block at a time.
#include "kernels/attention.h"

#include <algorithm>

#include "kernels/convert.h"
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

template <class T, class E = T>
struct Passes {
  using Problem = Attention<T, E>;
  using R = Reals<T>;
  using Vector = typename R::Vector;
  using Matrix = MatrixOf<T>;
  using Target = TargetOf<T>;
  using Panels = PanelsOf<T>;
  static constexpr T kNothing = -kInfinity;  // the score of a key that is not seen

  static constexpr bool kConverts = !std::is_same_v<T, E>;

  // Whether the products take their operands rounded to bfloat16.
  static bool in_pairs() { return kConverts && multiplies_pairs(); }

  // `head` counts through the whole batch.
  MT_INLINE static auto* row_of(const Problem& p, const auto& view, int64_t head, int64_t row) {
    return view.data + head / p.heads * view.batch_stride + head % p.heads * view.head_stride +
           row * view.row_stride;
  }

  MT_INLINE static Matrix rows_from(const Problem& p, const Heads<T>& view, int64_t head,
                                    int64_t row) {
    return {row_of(p, view, head, row), view.row_stride, view.column_stride};
  }

  // Room for a block of converted rows.
  static int64_t block_room(const Problem& p) {
    return kConverts ? kMostKeys * round_up(std::max(p.key_width, p.value_width), kBlock) : 0;
  }

  // A block of rows as the products take them.
  MT_INLINE static Matrix block_of(const Problem& p, const Heads<E>& view, int64_t head, Range rows,
                                   int64_t width, T* room) {
    const MatrixOf<E> stored = {row_of(p, view, head, rows.first), view.row_stride};
    if constexpr (kConverts) {
      return copy_halves(stored, rows.count, width, false, room, round_up(width, kBlock));
    } else {
      return stored;
    }
  }

  MT_INLINE static void store_first(E* to, Vector value, int lanes) {
    if constexpr (kConverts) {
      if (lanes == kLanes) return store(&to->bits, value);
      for (int lane = 0; lane < lanes; ++lane) to[lane] = to_bfloat16(value[lane]);
    } else {
      R::store_first(to, value, lanes);
    }
  }

  // Calls fill(target) for some rows of a view, which for bfloat16 are rounded afterwards.
  static void fill_rows(const Problem& p, const Heads<E>& view, int64_t head, Range rows,
                        int64_t width, const auto& fill) {
    if (!view.data) return fill(Target{});
    E* const first = row_of(p, view, head, rows.first);
    if constexpr (kConverts) {
      const Scratch sums(rows.count * width * sizeof(T));
      fill(Target{sums.as<T>(), width});
      const Convert round = conversion(Element::bfloat16, Element::float32);
      for (int64_t row = 0; row < rows.count; ++row) {
        round(first + row * view.row_stride, sums.as<T>() + row * width, width);
      }
    } else {
      fill(Target{first, view.row_stride});
    }
  }

  MT_INLINE static T* shifts_of(const Problem& p, int64_t head) {
    return p.logsumexp + 2 * head * p.queries;
  }

  // Smaller blocks follow the causal diagonal more closely, which counts when sequences are short.
  static int64_t queries_in_block(const Problem& p) {
    return p.causal && p.queries <= 4 * kMostQueries ? kMostQueries / 2 : kMostQueries;
  }

  static double forward_nanoseconds(const Problem& p) {
    return 0.0025 * sizeof(T) * p.batch * p.heads * round_up(p.queries, R::kCount) * p.keys *
           (p.key_width + p.value_width + 16);
  }

  // What a QueryBlock needs for conversions.
  static int64_t converting_room(const Problem& p) {
    const int64_t width = std::max({p.key_width, p.value_width, kMostKeys});
    const int64_t rounded =
        rounded_size(width, kMostKeys, width) + rounded_size(kMostKeys, width, kMostQueries);
    return 2 * block_room(p) + (in_pairs() ? rounded : 0);
  }

  // A block of one head's queries, and the scratch memory for its way through the keys.
  // Every buffer has a column for each query, and `stride` elements in a row.
  struct QueryBlock {
    const Problem& p;
    int64_t head;
    Range queries;
    const bool pairs = in_pairs();
    T *key_room, *other_room, *rounded, *free_scratch;
    int64_t stride = round_up(queries.count, R::kCount);
    T* scaled_q = take(p.key_width);
    T* scores = take(kMostKeys);
    T* spare = take(kMostKeys);
    Matrix key_rows;  // that the scores are of

    QueryBlock(const Problem& p, int64_t head, int64_t block, T* scratch)
        : p(p),
          head(head),
          queries(range_of(p, block)),
          key_room(scratch),
          other_room(scratch + block_room(p)),
          rounded(other_room + block_room(p)),
          free_scratch(scratch + converting_room(p)) {
      copy_transposed(rows(p.q, queries, p.key_width), p.key_width, scaled_q);
      for (int64_t i = 0; !pairs && i < p.key_width * stride; i += R::kCount) {
        R::store(scaled_q + i, R::load(scaled_q + i) * p.scale);
      }
    }

    static Range range_of(const Problem& p, int64_t block) {
      const int64_t size = queries_in_block(p);
      return {block * size, std::min(size, p.queries - block * size)};
    }

    T* take(int64_t rows) { return std::exchange(free_scratch, free_scratch + rows * stride); }

    // Good until the next call.
    Matrix rows(const Heads<E>& view, Range range, int64_t width) const {
      return block_of(p, view, head, range, width, other_room);
    }
    Panels panels(const T* buffer, int64_t rows) const { return {buffer, rows, stride, stride}; }
    T* shifts() const { return shifts_of(p, head) + queries.first; }
    T* log_totals() const { return shifts() + p.queries; }
    int lanes_from(int64_t query) const { return R::within(queries.count - query); }

    void copy_transposed(const Matrix& rows, int64_t width, T* buffer) const {
      copy_padded(rows.transposed(), width, queries.count, buffer, stride);
    }

    void multiply(const Matrix& a, int64_t rows, const Panels& b, const Target& c) const {
      if constexpr (kConverts) {
        if (pairs) return multiply_rounded(a, rows, b, c, rounded);
      }
      multiply_panels(a, rows, b, c);
    }

    // Of the mask or of dropout's factors, as the scores lie.
    void copy_for(Range keys, const Heads<T>& view, T* buffer) const {
      copy_padded(rows_from(p, view, head, queries.first).from(0, keys.first).transposed(),
                  keys.count, queries.count, buffer, stride);
    }

    // `to` may be either of the other two.
    void multiply_each(Range keys, const T* left, const T* right, T* to) const {
      for (int64_t i = 0; i < keys.count * stride; i += R::kCount) {
        R::store(to + i, R::load(left + i) * R::load(right + i));
      }
    }

    // The way back.
    void write_transposed(const T* buffer, int64_t width, const Heads<E>& view) const {
      E* const to = row_of(p, view, head, queries.first);
      for (int64_t query = 0; query < stride; query += R::kCount) {
        for (int64_t column = 0; column < width; column += R::kCount) {
          const int lanes = R::within(width - column);
          Vector square[R::kCount];
          unroll<R::kCount>([&](int i) __attribute__((always_inline)) {
            square[i] = i < lanes ? R::load(buffer + (column + i) * stride + query) : Vector{};
          });
          R::transpose(square);
          for (int i = 0; i < lanes_from(query); ++i) {
            store_first(to + (query + i) * view.row_stride + column, square[i], lanes);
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
      if (masked) copy_for(keys, p.mask, pairs ? spare : scores);
      key_rows = block_of(p, p.k, head, keys, p.key_width, key_room);
      multiply(key_rows, keys.count, panels(scaled_q, p.key_width),
               {scores, stride, masked && !pairs});
      // Scaled first, the queries would be rounded again.
      for (int64_t i = 0; pairs && i < keys.count * stride; i += R::kCount) {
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
    const Problem& p = block.p;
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
      block.multiply(block.rows(p.v, keys, p.value_width).transposed(), p.value_width,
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
  static void forward_query(const Problem& p, int64_t head, int64_t query, T* scores) {
    T* const query_room = scores + round_up(p.keys, kBlock);
    T* const room = query_room + block_room(p);
    const int64_t keys = p.causal ? std::min(p.keys, query + 1) : p.keys;
    const int64_t padded = round_up(keys, R::kCount);
    const auto for_each_block = [&](const Heads<E>& view, int64_t width, const auto& visit) {
      const int64_t size = kConverts ? kMostKeys : keys;
      for (int64_t first = 0; first < keys; first += size) {
        const Range block = {first, std::min(size, keys - first)};
        visit(block, block_of(p, view, head, block, width, room));
      }
    };
    const Matrix q = block_of(p, p.q, head, {query, 1}, p.key_width, query_room);
    for_each_block(p.k, p.key_width, [&](Range block, const Matrix& k) {
      multiply_dots<T>(
          {1, p.key_width, block.count, q, k.transposed(), {scores + block.first, keys}});
    });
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
    fill_rows(p, p.output, head, {query, 1}, p.value_width, [&](const Target& output) {
      for_each_block(p.v, p.value_width, [&](Range block, const Matrix& v) {
        multiply_alone<T>({1,
                           block.count,
                           p.value_width,
                           {scores + block.first, keys},
                           v,
                           {output.data, p.value_width, block.first > 0}});
      });
    });
  }

  static void forward_by_query(const Problem& p, int threads) {
    const int64_t slot_size = round_up(p.keys, kBlock) + 2 * block_room(p);
    const Scratch scratch(threads * slot_size * sizeof(T));
    parallel_for(threads, p.batch * p.heads * p.queries, [&](int64_t task, int slot) {
      forward_query(p, task / p.queries, task % p.queries, scratch.as<T>() + slot * slot_size);
    });
  }

  static void forward(const Problem& p) {
    const int threads = threads_for(forward_nanoseconds(p));
    if (p.queries <= 2 && p.keys >= 2 * kBlock && !p.kept.data) return forward_by_query(p, threads);
    const int64_t blocks = ceil_div(p.queries, queries_in_block(p));
    const int64_t slot_size =
        (p.key_width + p.value_width + 2 * kMostKeys) * kMostQueries + converting_room(p);
    const Scratch scratch(threads * slot_size * sizeof(T));
    parallel_for(threads, p.batch * p.heads * blocks, [&](int64_t task, int slot) {
      QueryBlock block(p, task / blocks, task % blocks, scratch.as<T>() + slot * slot_size);
      forward_block(block);
    });
  }

  // For each query, the dot product of its output with that output's gradient.
  static void dot_outputs(const QueryBlock& block, const Matrix& right, T* dots) {
    const Problem& p = block.p;
    const int64_t width = p.value_width;
    const Matrix left = block_of(p, p.output, block.head, block.queries, width, block.key_room);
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

  // Adds this block's share to the gradients of the keys and values in `span`, where the targets
  // start, and writes the gradient of its queries, which needs a span of all keys.
  static void backward_block(QueryBlock& block, Range span, const AttentionGradients<E>& grad,
                             const Target& to_keys = {}, const Target& to_values = {}) {
    const Problem& p = block.p;
    const int64_t stride = block.stride, queries = block.queries.count;
    const auto pack_rows = [&](const Matrix& rows, int64_t width) {
      return pack(rows, queries, width, block.take(packed_size<T>(1, width)));
    };
    const auto sum_into = [&](const Target& sums, Range keys) {
      return Target{sums.from(keys.first - span.first, 0).data, sums.row_stride, true};
    };
    const Panels q = grad.k.data
                         ? pack_rows(block.rows(p.q, block.queries, p.key_width), p.key_width)
                         : Panels{};
    const Matrix grad_rows = block.rows(grad.output, block.queries, p.value_width);
    const Panels grad_output = grad.v.data ? pack_rows(grad_rows, p.value_width) : Panels{};
    T* const grad_mixed = block.take(p.value_width);
    T* const grad_scores = block.take(kMostKeys);
    T* const grad_q = block.take(p.key_width);
    T* const dots = block.take(1);
    block.copy_transposed(grad_rows, p.value_width, grad_mixed);
    dot_outputs(block, grad_rows, dots);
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
                       sum_into(to_values, keys));
      }
      if (!grad.q.data && !grad.k.data) return;

      block.multiply(block.rows(p.v, keys, p.value_width), keys.count,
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
      if (grad.k.data)
        block.multiply({grad_scores, stride}, keys.count, q, sum_into(to_keys, keys));
      if (grad.q.data) {
        block.multiply(block.key_rows.transposed(), p.key_width,
                       block.panels(grad_scores, keys.count), {grad_q, stride, keys.first > 0});
      }
    });
    if (grad.q.data) block.write_transposed(grad_q, p.key_width, grad.q);
  }

  static void clear(const Target& sums, int64_t rows, int64_t width) {
    for (int64_t row = 0; sums.data && row < rows; ++row)
      std::fill_n(sums.from(row, 0).data, width, T{0});
  }

  static void backward(const Problem& p, const AttentionGradients<E>& grad) {
    const int threads = threads_for(2.5 * forward_nanoseconds(p));
    const int64_t heads = p.batch * p.heads, blocks = ceil_div(p.queries, queries_in_block(p));
    const int64_t slot_rows = 2 * p.key_width + p.value_width + 3 * kMostKeys + 1 +
                              packed_size<T>(1, p.key_width) + packed_size<T>(1, p.value_width);
    const int64_t slot_size = slot_rows * kMostQueries + converting_room(p);
    const Scratch scratch(threads * slot_size * sizeof(T));
    const auto run_keys = [&](int64_t head, Range keys, const AttentionGradients<E>& wanted,
                              int slot) {
      fill_rows(p, wanted.k, head, keys, p.key_width, [&](const Target& to_keys) {
        fill_rows(p, wanted.v, head, keys, p.value_width, [&](const Target& to_values) {
          clear(to_keys, keys.count, p.key_width);
          clear(to_values, keys.count, p.value_width);
          for (int64_t index = 0; index < blocks; ++index) {
            QueryBlock block(p, head, index, scratch.as<T>() + slot * slot_size);
            backward_block(block, keys, wanted, to_keys, to_values);
          }
        });
      });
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
        QueryBlock block(p, task / blocks, task % blocks, scratch.as<T>() + slot * slot_size);
        backward_block(block, all_keys, {grad.output, grad.q, {}, {}});
      });
    }
  }
};

template <class T, class E = T>
constexpr AttentionPasses<T, E> kPasses = {Passes<T, E>::forward, Passes<T, E>::backward};

}  // namespace

const AttentionKernels attention = {kPasses<float>, kPasses<double>, kPasses<float, BFloat16>};

}  // namespace minitorch::MT_ISA
