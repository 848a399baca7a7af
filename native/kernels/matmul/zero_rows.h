// Whole rows of a gradient are often zero: those of padding, of ignored targets, of tokens that
// nothing reads. A large product leaves them out. Zero times infinity still gives NaN.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/matmul/matmul.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {

constexpr double kProductsPerCopy = 30;  // that take as long as moving one element in memory
constexpr double kNanosecondsPerCopy = 0.4;
constexpr int64_t kLeastRowsToSearch = 64;

// The rows of a matrix in which they are contiguous.
template <class F>
struct Rows {
  using Word = std::conditional_t<sizeof(F) == 2, uint16_t,
                                  std::conditional_t<sizeof(F) == 4, uint32_t, uint64_t>>;
  static constexpr Word kSign = Word{1} << (8 * sizeof(F) - 1);
  static constexpr Word kExponent = kSign - (kSign >> (sizeof(F) == 8 ? 11 : 8));

  Word magnitude(int64_t row, int64_t column) const {
    Word word;
    std::memcpy(&word, data + row * stride + column, sizeof(word));
    return word & (kSign - 1);
  }

  Word largest(int64_t row, int64_t count) const {
    Word found = 0;
    for (int64_t column = 0; column < count; ++column)
      found = std::max(found, magnitude(row, column));
    return found;
  }

  bool starts_with_zeros(int64_t row) const { return !largest(row, std::min<int64_t>(width, 8)); }
  bool is_zero(int64_t row) const { return starts_with_zeros(row) && !largest(row, width); }
  bool is_finite(int64_t row) const { return largest(row, width) < kExponent; }

  MatrixOf<F> gathered(const int64_t* rows, int64_t count, F* to) const {
    parallel_ranges(count, kNanosecondsPerCopy * width, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        std::memcpy(to + i * width, data + rows[i] * stride, width * sizeof(F));
      }
    });
    return {to, width};
  }

  const F* data;
  int64_t stride, width;
};

// Sorts the numbers below `count` into `order`: first those that must stay. Returns how many those
// are, or `count` if leaving the others out would not pay for the copies.
int64_t sort_out(int64_t count, int64_t* order, double least_gone, double nanoseconds_to_check,
                 const auto& might_go, const auto& can_go) {
  constexpr int64_t kSamples = 48, kPrime = 1'000'003;  // most products end at this glance
  int64_t gone = 0;
  for (int64_t i = 0; i < kSamples; ++i) gone += might_go(i * kPrime % count);
  if (2 * gone * count < least_gone * kSamples) return count;
  const Scratch memory(count);
  bool* const goes = memory.as<bool>();
  parallel_ranges(count, nanoseconds_to_check, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) goes[i] = can_go(i);
  });
  const int64_t kept = std::count(goes, goes + count, false);
  for (int64_t i = 0, front = 0, back = kept; i < count; ++i) order[goes[i] ? back++ : front++] = i;
  return count - kept < least_gone ? count : kept;
}

// Each of `count` rows is multiplied with m x n others, and a copy of it moves m + n elements.
inline double least_to_leave_out(int64_t count, double m, double n) {
  return count < kLeastRowsToSearch ? count : 2 + count * kProductsPerCopy * (m + n) / (m * n);
}

// Of the zero rows of a, one is multiplied for all. False if there are too few.
template <class T, class F>
bool multiply_distinct_rows(const ProductOf<T, F>& p, void (*multiply)(const ProductOf<T, F>&)) {
  const double least = least_to_leave_out(p.rows, p.depth, p.columns);
  if (p.a.column_stride != 1 || least >= p.rows) return false;
  const Rows<F> a = {p.a.data, p.a.row_stride, p.depth};
  const Scratch numbers(p.rows * sizeof(int64_t));
  int64_t* const order = numbers.as<int64_t>();
  const int64_t kept = sort_out(
      p.rows, order, least, kNanosecondsPerCopy * p.depth,
      [&](int64_t row) { return a.starts_with_zeros(row); },
      [&](int64_t row) { return a.is_zero(row); });
  if (kept == p.rows) return false;

  const Scratch left((kept + 1) * p.depth * sizeof(F)), sums((kept + 1) * p.columns * sizeof(T));
  multiply({kept + 1,
            p.depth,
            p.columns,
            a.gathered(order, kept + 1, left.as<F>()),
            p.b,
            {sums.as<T>(), p.columns, false, p.c.bias}});
  parallel_ranges(p.rows, kNanosecondsPerCopy * p.columns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* const from = sums.as<T>() + std::min(i, kept) * p.columns;
      T* const to = p.c.from(order[i], 0).data;
      if (!p.c.add) std::memcpy(to, from, p.columns * sizeof(T));
      for (int64_t column = 0; p.c.add && column < p.columns; ++column) to[column] += from[column];
    }
  });
  return true;
}

// A weight's gradient sums over the rows of two matrices. False if too few of its terms are zero.
template <class T, class F>
bool multiply_nonzero_terms(const ProductOf<T, F>& p, void (*multiply)(const ProductOf<T, F>&)) {
  const double least = least_to_leave_out(p.depth, p.rows, p.columns);
  if (p.a.row_stride != 1 || p.b.column_stride != 1 || least >= p.depth) return false;
  const Rows<F> a = {p.a.data, p.a.column_stride, p.rows},
                b = {p.b.data, p.b.row_stride, p.columns};
  const Scratch numbers(p.depth * sizeof(int64_t));
  int64_t* const order = numbers.as<int64_t>();
  const int64_t kept = sort_out(
      p.depth, order, least, kNanosecondsPerCopy * p.rows,
      [&](int64_t k) { return a.starts_with_zeros(k) || b.starts_with_zeros(k); },
      [&](int64_t k) { return a.is_zero(k) ? b.is_finite(k) : b.is_zero(k) && a.is_finite(k); });
  if (kept == p.depth) return false;

  const Scratch left(kept * p.rows * sizeof(F)), right(kept * p.columns * sizeof(F));
  multiply({p.rows, kept, p.columns, a.gathered(order, kept, left.as<F>()).transposed(),
            b.gathered(order, kept, right.as<F>()), p.c});
  return true;
}

}  // namespace minitorch::MT_ISA
