// The two passes that kernels along lines are made of: `fold` gives a total for each line, and
// `map` a value for each element. Each takes a formula on vectors, and then the sources of its
// arguments.
#pragma once

#include <iterator>
#include <limits>

#include "kernels/reduce/strips.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA::reduce {

// The ways to merge two vectors or two numbers.
struct Add {
  template <class T>
  static constexpr T kNeutral = 0;
  MT_INLINE static auto of(auto a, auto b) { return a + b; }
};
struct Multiply {
  template <class T>
  static constexpr T kNeutral = 1;
  MT_INLINE static auto of(auto a, auto b) { return a * b; }
};
struct Largest {
  template <class T>
  static constexpr T kNeutral =
      std::is_integral_v<T> ? std::numeric_limits<T>::min() : -std::numeric_limits<T>::infinity();
  MT_INLINE static auto of(auto a, auto b) { return b != b ? b : (b > a ? b : a); }
};
struct Smallest {
  template <class T>
  static constexpr T kNeutral =
      std::is_integral_v<T> ? std::numeric_limits<T>::max() : std::numeric_limits<T>::infinity();
  MT_INLINE static auto of(auto a, auto b) { return b != b ? b : (b < a ? b : a); }
};

struct Itself {
  MT_INLINE auto operator()(auto x) const { return x; }
};

// A fold's formula may give two terms. The second's totals lie kMostLines after the first's.
template <class V>
struct Both {
  V first, second;
};
template <class V>
Both(V, V) -> Both<V>;

template <int Index, class V>
MT_INLINE V term_of(V term) {
  return term;
}
template <int Index, class V>
MT_INLINE V term_of(Both<V> terms) {
  return Index ? terms.second : terms.first;
}

// So few numbers are merged one by one. Their totals are wider, and later ones merge pairwise, so
// that the error of a sum hardly grows with its length.
constexpr int kStretch = 32;
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

template <class T, class Merge, int kTerms>
MT_INLINE void fold_along(const Run& run, Total<T>* total, const auto& formula, auto... strips) {
  constexpr int kAbreast = 4 / kTerms;  // so that a merge need not wait for the one before
  const Vector<T> neutral = repeated(Merge::template kNeutral<T>);
  Vector<T> sums[kTerms][kAbreast];
  unroll<4>([&](auto i) { sums[i / kAbreast][i % kAbreast] = neutral; });
  const int size = run.size;
  int first = 0;
  if (size >= kAbreast * kCount<T>) {
    for (; first + kAbreast * kCount<T> <= size; first += kAbreast * kCount<T>) {
      unroll<kAbreast>([&](auto i) {
        const auto terms = formula(strips.at(first + i * kCount<T>, Whole{})...);
        unroll<kTerms>([&](auto k) { sums[k][i] = Merge::of(sums[k][i], term_of<k>(terms)); });
      });
    }
    for (auto& sum : sums) {
      if constexpr (kAbreast == 4) {
        sum[0] = Merge::of(sum[0], sum[2]), sum[1] = Merge::of(sum[1], sum[3]);
      }
      sum[0] = Merge::of(sum[0], sum[1]);
    }
  }
  for (; first < size; first += kCount<T>) {
    const int count = std::min(size - first, kCount<T>);
    const auto terms = formula(strips.at(first, count)...);
    unroll<kTerms>([&](auto k) {
      sums[k][0] = Merge::of(sums[k][0], padded<T>(term_of<k>(terms), count, neutral));
    });
  }
  unroll<kTerms>([&](auto k) {
    const Total<T> merged = merge_lanes<T, Merge>(sums[k][0]);
    total[k * kMostLines] = Merge::of(total[k * kMostLines], merged);
  });
}

template <class T, class Merge, int kTerms>
MT_INLINE void fold_across(const Run& run, Total<T>* totals, const auto& formula,
                           auto&... sources) {
  alignas(64) T sums[kTerms][kMostLines];
  const int size = run.size;
  for (int first = 0; first < size; first += kCount<T>) {
    for (T* sum : sums) write(sum + first, repeated(Merge::template kNeutral<T>));
  }
  for (int strip = 0; strip < run.strips; ++strip) {
    [&](auto... strips) {
      for_each_vector<T>(size, [&](int first, auto count) {
        const auto terms = formula(strips.at(first, count)...);
        unroll<kTerms>([&](auto k) {
          write(sums[k] + first, Merge::of(read(sums[k] + first), term_of<k>(terms)));
        });
      });
    }(sources.get(run, strip)...);
  }
  for (int k = 0; k < kTerms; ++k, totals += kMostLines) {
    for (int i = 0; i < size; ++i) totals[i] = Merge::of(totals[i], Total<T>(sums[k][i]));
  }
}

// Cuts lines into parts, for threads and for accuracy, and merges the totals of those.
template <class W, class Merge>
struct Folding {
  void merge(W* totals, const W* later) const {
    for (int k = 0; k < terms; ++k, totals += kMostLines, later += kMostLines) {
      for (int i = 0; i < t.lines; ++i) totals[i] = Merge::of(totals[i], later[i]);
    }
  }

  [[gnu::noinline]] void by_halves(int64_t begin, int64_t end, W* totals) const {
    if (end - begin <= kStretch * run_length) {
      for (int k = 0; k < terms; ++k) {
        for (int i = 0; i < t.lines; ++i) totals[k * kMostLines + i] = Merge::template kNeutral<W>;
      }
      return add_range(body, begin, end, totals);
    }
    const int64_t middle = begin + round_up((end - begin) / 2, run_length);
    W later[2 * kMostLines];
    by_halves(begin, middle, totals), by_halves(middle, end, later);
    merge(totals, later);
  }

  [[gnu::noinline]] void by_threads(W* totals) const {
    const Scratch memory(t.threads * sizeof(W[2 * kMostLines]));
    const auto parts = memory.as<W[2 * kMostLines]>();
    parallel_for(t.threads, t.threads, [&](int64_t part, int) {
      const int64_t share = round_up(ceil_div(t.length, t.threads), t.is_across ? 1 : 64);
      const int64_t begin = std::min(part * share, t.length);
      by_halves(begin, std::min(begin + share, t.length), part ? parts[part] : totals);
    });
    for (int part = 1; part < t.threads; ++part) merge(totals, parts[part]);
  }

  const Tile& t;
  int terms;
  int64_t run_length;
  void (*add_range)(const void* body, int64_t begin, int64_t end, W* totals);
  const void* body;
};

// Calls body(is_across, run, strips of each source) on runs of up to `most` that cover a range.
template <class T, class Body, class... Sources>
[[gnu::flatten]] void for_each_run(const Tile& t, int64_t begin, int64_t end, int64_t most,
                                   const Body& body, Sources... sources) {
  const auto walk = [&](auto is_across) {
    [&](auto&&... strips) {
      while (begin < end) {
        const Run run(t, begin, std::min(end - begin, most));
        body(is_across, run, strips...);
        begin += run.positions;
      }
    }(strips_of<T, is_across>(t, sources)...);
  };
  t.is_across ? walk(std::true_type{}) : walk(std::false_type{});
}

template <class T, class Merge = Add, class Formula, class... Sources>
void fold(const Tile& t, Total<T>* totals, Formula formula, Sources... sources) {
  constexpr int kTerms = sizeof(formula((void(sources), Vector<T>{})...)) / sizeof(Vec);
  const int64_t most = t.is_across ? kStretch : kStrip<T>;
  const auto add_range = [&](int64_t begin, int64_t end, Total<T>* sums) {
    const auto add_run = [=](auto is_across, const Run& run, auto&... from) {
      if constexpr (is_across) {
        fold_across<T, Merge, kTerms>(run, sums, formula, from...);
      } else {
        for (int line = 0; line < run.strips; ++line) {
          fold_along<T, Merge, kTerms>(run, sums + line, formula, from.get(run, line)...);
        }
      }
    };
    for_each_run<T>(t, begin, end, most, add_run, sources...);
  };
  const auto erased = [](const void* body, int64_t begin, int64_t end, Total<T>* sums) {
    (*static_cast<decltype(&add_range)>(body))(begin, end, sums);
  };
  const Folding<Total<T>, Merge> folding = {t, kTerms, std::min(most, t.axes[0].size), erased,
                                            &add_range};
  t.threads > 1 ? folding.by_threads(totals) : folding.by_halves(0, t.length, totals);
}

// Folds operand 0 itself. A few long lines that interleave with no gaps would not fill a vector, so
// it takes them as many shorter ones.
template <class T, class Merge = Add>
void fold_input(const Tile& t, Total<T>* totals) {
  constexpr int kRepeats = 16;
  const bool interleave = t.rank == 1 && t.line_strides[0] == 1 && t.axes[0].strides[0] == t.lines;
  if (!interleave || t.lines == 1 || t.lines > kMostLines / kRepeats || t.length < 8 * kRepeats) {
    return fold<T, Merge>(t, totals, Itself{}, 0);
  }
  const Tile::Axis axis = {t.length / kRepeats, {t.lines * kRepeats}};
  Tile wide = t, rest = t;
  wide.axes = &axis, wide.length = axis.size, wide.lines *= kRepeats, wide.is_across = true;
  rest.length %= kRepeats, rest.offsets[0] += wide.length * wide.lines, rest.threads = 1;
  Total<T> parts[kMostLines];
  fold<T, Merge>(wide, parts, Itself{}, 0), fold<T, Merge>(rest, totals, Itself{}, 0);
  for (int first = 0; first < wide.lines; first += t.lines) {
    for (int i = 0; i < t.lines; ++i) totals[i] = Merge::of(totals[i], parts[first + i]);
  }
}

template <class T, class Formula, class... Sources>
void map(const Tile& t, int target, Formula formula, Sources... sources) {
  const auto map_run = [=](auto, const Run& run, Strips<T>& to, auto&... from) {
    const bool adds = to.adds();
    for (int strip = 0; strip < run.strips; ++strip) {
      [&](T* values, auto... strips) {
        for_each_vector<T>(run.size, [&](int first, auto count) {
          const Vector<T> value = formula(strips.at(first, count)...);
          write(values + first, adds ? read(values + first, count) + value : value, count);
        });
      }(to.start(run, strip), from.get(run, strip)...);
      to.finish(run, strip);
    }
  };
  const auto map_part = [&](int64_t part, int) {
    const int64_t share = t.threads == 1 ? t.length : ceil_div(t.length, t.threads);
    const int64_t end = std::min((part + 1) * share, t.length);
    for_each_run<T>(t, part * share, end, kStrip<T>, map_run, target, sources...);
  };
  t.threads > 1 ? parallel_for(t.threads, t.threads, map_part) : map_part(0, 0);
}

}  // namespace minitorch::MT_ISA::reduce
