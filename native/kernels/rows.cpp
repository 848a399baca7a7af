// A large table's rows come from main memory, so every loop asks for them ahead of time.
#include "kernels/rows.h"

#include <bit>

#include "kernels/row_loop.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int64_t kRowsAhead = 16;

double row_nanoseconds(const Rows& p) { return 10 + 0.25 * p.width; }

// The start of a row. The hardware follows a long one by itself.
MT_INLINE void prefetch(const float* row, int64_t width) {
  const int64_t floats = std::min<int64_t>(width, 8 * kBlock);
  for (int64_t i = 0; i < floats; i += kBlock) __builtin_prefetch(row + i);
  if (floats > 0) __builtin_prefetch(row + floats - 1);
}

// Calls body(offset in the values, offset in the tables) for each index.
template <class Body, class... Tables>
void for_each_row(const Rows& p, const Body& body, const Tables*... tables) {
  parallel_ranges(p.count, sizeof...(tables) * row_nanoseconds(p),
                  [&](int64_t begin, int64_t end) __attribute__((flatten)) {
                    for (int64_t i = begin; i < end; ++i) {
                      if (i + kRowsAhead < end)
                        (prefetch(tables + p.indices[i + kRowsAhead] * p.width, p.width), ...);
                      body(i * p.width, p.indices[i] * p.width);
                    }
                  });
}

// Scatters neighbouring rows among the owners, except those that start in one cache line.
int64_t owner_of(int64_t offset, int64_t owners) {
  const uint32_t hash = offset / kBlock * 0x9e3779b1u;
  return hash * owners >> 32;
}

// Each row has one owner, which adds its values in their order: the threads do not change the sums.
void scatter_add(const Rows& p, const float* values, float scale, float* table) {
  constexpr int kMostOwners = 16;  // for each of them reads all the indices
  const int owners = std::min(threads_for(p.count * row_nanoseconds(p)), kMostOwners);
  parallel_for(owners, owners, [&](int64_t owner, int) __attribute__((flatten)) {
    constexpr int64_t kBatch = 1024;
    int64_t owned[kBatch];
    for (int64_t next = 0; next < p.count;) {
      int64_t count = 0;
      for (; next < p.count && count < kBatch; ++next) {
        owned[count] = next;
        count += owner_of(p.indices[next] * p.width, owners) == owner;
      }
      for (int64_t i = 0; i < count; ++i) {
        if (i + kRowsAhead < count) {
          prefetch(table + p.indices[owned[i + kRowsAhead]] * p.width, p.width);
        }
        const float* from = values + owned[i] * p.width;
        float* row = table + p.indices[owned[i]] * p.width;
        for_each_vector(0, p.width, [&](auto at) { at.store(row, at.load(from) * scale, true); });
      }
    }
  });
}

struct Entry {
  int64_t row, position;
};

// A stable radix sort by row, between two buffers. Returns the one that has the result.
Entry* sort_entries(const Rows& p, Entry* entries, Entry* spare) {
  constexpr int kMostDigitBits = 11;
  for (int64_t i = 0; i < p.count; ++i) entries[i] = {p.indices[i], i};
  const int bits = std::bit_width(static_cast<uint64_t>(p.size - 1) | 1);
  const int digit_bits = ceil_div(bits, ceil_div(bits, kMostDigitBits)), digits = 1 << digit_bits;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [&](const Entry& entry) { return entry.row >> shift & (digits - 1); };
    int64_t cursors[1 << kMostDigitBits];
    std::fill_n(cursors, digits, 0);
    for (int64_t i = 0; i < p.count; ++i) ++cursors[digit(entries[i])];
    for (int64_t i = 0, start = 0; i < digits; ++i) start += std::exchange(cursors[i], start);
    for (int64_t i = 0; i < p.count; ++i) spare[cursors[digit(entries[i])]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

int64_t coalesce(const Rows& p, const float* values, int64_t* distinct, float* sums) {
  if (p.count == 0) return 0;
  const Scratch buffers(2 * p.count * sizeof(Entry)), start_memory((p.count + 1) * sizeof(int64_t));
  const Entry* sorted = sort_entries(p, buffers.as<Entry>(), buffers.as<Entry>() + p.count);
  int64_t* starts = start_memory.as<int64_t>();
  int64_t count = 0;
  for (int64_t i = 0; i < p.count; ++i) {
    starts[count] = i;
    count += i == 0 || sorted[i].row != sorted[i - 1].row;
  }
  starts[count] = p.count;
  parallel_ranges(count, row_nanoseconds(p) * p.count / count,
                  [&](int64_t begin, int64_t end) __attribute__((flatten)) {
                    for (int64_t row = begin; row < end; ++row) {
                      distinct[row] = sorted[starts[row]].row;
                      for (int64_t i = starts[row]; i < starts[row + 1]; ++i) {
                        if (i + kRowsAhead < p.count) {
                          prefetch(values + sorted[i + kRowsAhead].position * p.width, p.width);
                        }
                        const float* from = values + sorted[i].position * p.width;
                        const bool add = i > starts[row];
                        for_each_vector(0, p.width, [&](auto at) {
                          at.store(sums + row * p.width, at.load(from), add);
                        });
                      }
                    }
                  });
  return count;
}

void adagrad(const Rows& p, const float* grad, float* table, float* sum, float lr, float eps) {
  const auto update = [=](int64_t value, int64_t row) {
    for_each_vector(0, p.width, [&](auto at) {
      const Vec g = at.load(grad + value), total = at.load(sum + row) + g * g;
      at.store(sum + row, total);
      at.store(table + row, -lr * g / (sqrt(total) + eps), true);
    });
  };
  for_each_row(p, update, table, sum);
}

void adam(const Rows& p, const float* grad, bool maximize, float* table, float* exp_avg,
          float* exp_avg_sq, float lr, double beta1, double beta2, float eps) {
  const float keep1 = beta1, take1 = maximize ? beta1 - 1 : 1 - beta1;
  const float keep2 = beta2, take2 = 1 - beta2;
  const auto update = [=](int64_t value, int64_t row) {
    for_each_vector(0, p.width, [&](auto at) {
      const Vec g = at.load(grad + value);
      const Vec mean = at.load(exp_avg + row) * keep1 + g * take1;
      const Vec square = at.load(exp_avg_sq + row) * keep2 + g * g * take2;
      at.store(exp_avg + row, mean);
      at.store(exp_avg_sq + row, square);
      at.store(table + row, -lr * mean / (sqrt(square) + eps), true);
    });
  };
  for_each_row(p, update, table, exp_avg, exp_avg_sq);
}

}  // namespace

const RowsKernels rows = {scatter_add, coalesce, adagrad, adam};

}  // namespace minitorch::MT_ISA
