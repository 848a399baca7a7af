// Values become unsigned keys in the same order, so that one radix sort serves every dtype. When
// only some places are wanted, the keys that cannot get there are dropped first.
#include "kernels/sort.h"

#include "kernels/elements.h"
#include "kernels/simd.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int kMostDigitBits = 11;
constexpr int64_t kLeastSplit = 1 << 16;  // more entries than the level-2 cache holds
template <class Key>
constexpr int64_t kMostRanked = 256 / sizeof(Key);

template <class Key>
struct Entry {
  Key key, position;
};

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
MT_INLINE KeyOf<T> key_of(T value) {
  using Key = KeyOf<T>;
  using Signed = std::make_signed_t<Key>;
  constexpr int kTop = 8 * sizeof(Key) - 1;
  constexpr Key kSign = Key{1} << kTop;
  const auto x = widen(value);
  if constexpr (std::is_floating_point_v<decltype(x)>) {
    const Key bits = std::bit_cast<Key>(x), negative = Signed(bits) >> kTop;
    return (kSign + (((bits & ~kSign) ^ negative) - negative)) | -Key{x != x};  // -0 is 0
  } else {
    return Key(Signed(x)) ^ kSign;
  }
}

template <class T>
void load_keys(const Sort& p, const void* values, int64_t offset, KeyOf<T>* __restrict keys) {
  const T* const line = static_cast<const T*>(values) + offset;
  const int64_t size = p.line.size, stride = p.line.table;
  const KeyOf<T> flip = p.descending ? -1 : 0;
  if (stride == 1) {
    for (int64_t i = 0; i < size; ++i) keys[i] = key_of(line[i]) ^ flip;
  } else {
    for (int64_t i = 0; i < size; ++i) keys[i] = key_of(line[i * stride]) ^ flip;
  }
}

// Each of a few entries counts those that go before it, with no branch to mispredict.
template <class Key>
void sort_by_rank(Entry<Key>* entries, int64_t size) {
  using Signed = std::make_signed_t<Key>;
  typedef Signed Keys __attribute__((vector_size(4 * kLanes)));
  constexpr int kWidth = sizeof(Keys) / sizeof(Key);
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  Signed keys[kMostRanked<Key>] = {}, ranks[kMostRanked<Key>];
  Key positions[kMostRanked<Key>];
  for (int64_t i = 0; i < size; ++i) {
    keys[i] = entries[i].key ^ kSign, positions[i] = entries[i].position;
  }
  Keys lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
  for (int64_t first = 0; first < size; first += kWidth) {
    Keys own, rank = Keys{} + Signed(first);
    std::memcpy(&own, keys + first, sizeof own);
    int64_t j = 0;
    for (; j < first; ++j) rank += own < keys[j];
    for (; j < std::min(first + kWidth, size); ++j) {
      rank -= (own > keys[j]) | ((own == keys[j]) & (lanes > Signed(j - first)));
    }
    for (; j < size; ++j) rank -= own > keys[j];
    std::memcpy(ranks + first, &rank, sizeof rank);
  }
  for (int64_t i = 0; i < size; ++i) entries[ranks[i]] = {Key(keys[i]) ^ kSign, positions[i]};
}

// Less the smallest, the keys differ only in bits [low, high).
template <class Key>
struct Spread {
  Spread(const Entry<Key>* entries, int64_t size) {
    Key smallest = entries->key, largest = smallest, changes = 0;
    for (int64_t i = 0; i < size; ++i) {
      const Key key = entries[i].key;
      smallest = key < smallest ? key : smallest, largest = key > largest ? key : largest;
      changes |= key ^ entries->key;
    }
    least = smallest, high = std::bit_width(Key(largest - smallest));
    low = changes ? std::countr_zero(changes) : 0;
  }

  Key least;
  int low, high;
};

template <class Key>
struct Digit {
  MT_INLINE int operator()(const Entry<Key>& entry) const {
    return (entry.key - least) >> shift & ((1 << bits) - 1);
  }
  void count(const Entry<Key>* entries, int64_t size, uint32_t* counts) const {
    const Digit digit = *this;
    std::memset(counts, 0, sizeof *counts << bits);
    for (int64_t i = 0; i < size; ++i) ++counts[digit(entries[i])];
  }
  // A stable pass, which leaves where each bucket ends.
  void deal(const Entry<Key>* from, int64_t size, Entry<Key>* to, uint32_t* ends) const {
    const Digit digit = *this;
    count(from, size, ends);
    for (uint32_t i = 0, start = 0; i < 1u << digit.bits; ++i) {
      start += ends[i], ends[i] = start - ends[i];
    }
    for (int64_t i = 0; i < size; ++i) to[ends[digit(from[i])]++] = from[i];
  }

  Key least;
  int shift, bits;
};

int digit_bits_for(int64_t size) {
  return std::clamp<int>(std::bit_width(uint64_t(size)) - 2, 6, kMostDigitBits);
}

template <class Key>
void sort(Entry<Key>* entries, Entry<Key>* spare, int64_t size) {
  if (size < 2) return;
  if (size <= kMostRanked<Key>) return sort_by_rank(entries, size);
  const Spread spread(entries, size);
  if (!spread.high) return;
  uint32_t ends[1 << kMostDigitBits];
  const int most = digit_bits_for(size);
  if (size >= kLeastSplit && spread.high - spread.low > most) {  // into parts that fit the cache
    Digit<Key>{spread.least, spread.high - most, most}.deal(entries, size, spare, ends);
    return parallel_for(threads_for(5.0 * size), 1 << most, [&](int64_t bucket, int) {
      const int64_t begin = bucket ? ends[bucket - 1] : 0, count = ends[bucket] - begin;
      sort(spare + begin, entries + begin, count);
      std::memcpy(entries + begin, spare + begin, count * sizeof *entries);
    });
  }
  // The leading bits tell most keys apart. Those that they leave tied are sorted afterwards.
  const int low = std::max(spread.low, spread.high - 4 * std::min(most, 8));
  const int bits = ceil_div(spread.high - low, ceil_div(spread.high - low, most));
  auto from = entries, to = spare;
  for (int shift = low; shift < spread.high; shift += bits, std::swap(from, to)) {
    Digit<Key>{spread.least, shift, bits}.deal(from, size, to, ends);
  }
  if (from != entries) std::memcpy(entries, from, size * sizeof *entries);
  const auto lead = [&](int64_t i) { return (entries[i].key - spread.least) >> low; };
  for (int64_t begin = 0, end = 1; low > spread.low && begin < size; begin = end++) {
    while (end < size && lead(end) == lead(begin)) ++end;
    if (end - begin > 1) sort(entries + begin, spare, end - begin);
  }
}

// Keeps only the buckets that hold places [start, start + wanted), and moves `start` to match.
// Returns how many entries are left.
template <class Key>
int64_t narrow(Entry<Key>* entries, int64_t size, int64_t& start, int64_t wanted) {
  while (size > kMostRanked<Key> && size > 2 * wanted) {
    const Spread spread(entries, size);
    const int bits = digit_bits_for(size);
    const Digit<Key> digit = {spread.least, std::max(spread.high - bits, 0), bits};
    uint32_t counts[1 << kMostDigitBits], first = 0;
    digit.count(entries, size, counts);
    while (counts[first] <= start) start -= counts[first++];
    uint32_t last = first;
    for (int64_t held = counts[first]; held < start + wanted;) held += counts[++last];
    int64_t kept = 0;
    for (int64_t i = 0; i < size; ++i) {
      const Entry<Key> entry = entries[i];
      entries[kept] = entry, kept += digit(entry) - first <= last - first;
    }
    if (kept == size) break;
    size = kept;
  }
  return size;
}

// Lists the keys that may be among the `wanted` smallest, and returns their number. None can pass
// the `wanted`-th smallest of the minima of any groups. `keys` has room for twice its size.
template <class Key>
int64_t list_candidates(Key* keys, int64_t size, int64_t wanted, Entry<Key>* entries) {
  constexpr int64_t kGroup = 16;
  const int64_t groups = round_up(2 * wanted, kGroup);
  if (size < 4 * groups) {
    for (int64_t i = 0; i < size; ++i) entries[i] = {keys[i], Key(i)};
    return size;
  }
  Key* __restrict const minima = keys + size;
  std::memcpy(minima, keys, groups * sizeof(Key));
  for (int64_t begin = groups; begin + groups <= size; begin += groups) {
    for (int64_t first = 0; first < groups; first += kGroup) {
      const Key* const more = keys + begin + first;
      for (int64_t i = 0; i < kGroup; ++i) {
        minima[first + i] = more[i] < minima[first + i] ? more[i] : minima[first + i];
      }
    }
  }
  for (int64_t i = 0; i < groups; ++i) entries[i] = {minima[i], Key(i)};
  sort(entries, entries + groups, groups);
  const Key bound = entries[wanted - 1].key;
  int64_t count = 0;
  for (int64_t begin = 0; begin < size; begin += kGroup) {
    Key has_any = begin + kGroup > size;
    if (!has_any) {
      for (int64_t i = 0; i < kGroup; ++i) has_any |= keys[begin + i] <= bound;
    }
    for (int64_t i = begin; has_any && i < std::min(begin + kGroup, size); ++i) {
      entries[count] = {keys[i], Key(i)}, count += keys[i] <= bound;
    }
  }
  return count;
}

template <class Key>
void sort_lines(const Sort& p, const void* values, int64_t* positions,
                void (*load)(const Sort&, const void*, int64_t, Key*)) {
  const int64_t size = p.line.size, wanted = p.stop - p.start;
  int64_t lines = 1;
  for (int i = 0; i < p.rank; ++i) lines *= p.axes[i].size;
  parallel_ranges(lines, 20 + size + 6.0 * wanted, [&](int64_t begin, int64_t end) {
    const Scratch memory(2 * size * sizeof(Entry<Key>));
    Entry<Key>* const entries = memory.as<Entry<Key>>();
    Entry<Key>* const spare = entries + size;
    Key* const keys = reinterpret_cast<Key*>(spare);  // they are done with when the sort starts
    for (int64_t line = begin; line < end; ++line) {
      int64_t from = 0, to = 0, start = p.start;
      for (int64_t i = p.rank - 1, rest = line; i >= 0; rest /= p.axes[i--].size) {
        from += rest % p.axes[i].size * p.axes[i].table;
        to += rest % p.axes[i].size * p.axes[i].dense;
      }
      load(p, values, from, keys);
      const int64_t listed = list_candidates(keys, size, p.stop, entries);
      sort(entries, spare, narrow(entries, listed, start, wanted));
      const int64_t stride = p.line.dense;
      for (int64_t i = 0; i < wanted; ++i) positions[to + i * stride] = entries[start + i].position;
    }
  });
}

void argsort(const Sort& p, const void* values, int64_t* positions) {
  with_type(p.element, [&]<class T>(T) { sort_lines(p, values, positions, load_keys<T>); });
}

// Several searches go in step, so that their loads overlap.
template <int Count, class T>
void search_together(const Search& p, const T* row, const T* values, int64_t* places) {
  int64_t found[Count] = {};
  const auto halve = [&](auto passes) __attribute__((always_inline)) {
    for (int64_t rest = p.length; rest > 0;) {
      const int64_t step = (rest + 1) / 2;
      unroll<Count>([&](int i) { found[i] += step & -int64_t{passes(found[i] + step - 1, i)}; });
      rest -= step;
    }
  };
  const auto at = [&](int64_t place) { return widen(row[place]); };
  p.right ? halve([&](int64_t place, int i) { return at(place) <= widen(values[i]); })
          : halve([&](int64_t place, int i) { return at(place) < widen(values[i]); });
  unroll<Count>(
      [&](int i) { places[i] = widen(values[i]) == widen(values[i]) ? found[i] : p.length; });
}

void search(const Search& p, const void* boundaries, const void* values, int64_t* places) {
  constexpr int kTogether = 8;
  with_type(p.element, [&]<class T>(T) {
    const double nanoseconds = 2 + std::bit_width(uint64_t(p.length));
    parallel_ranges(
        p.rows * p.count, nanoseconds, [&](int64_t i, int64_t end) __attribute__((flatten)) {
          while (i < end) {
            const int64_t number = i / p.count, stop = std::min(end, (number + 1) * p.count);
            const T* const row = static_cast<const T*>(boundaries) + number * p.length;
            for (; i + kTogether <= stop; i += kTogether) {
              search_together<kTogether>(p, row, static_cast<const T*>(values) + i, places + i);
            }
            for (; i < stop; ++i)
              search_together<1>(p, row, static_cast<const T*>(values) + i, places + i);
          }
        });
  });
}

}  // namespace

const SortKernels sorting = {argsort, search};

}  // namespace minitorch::MT_ISA
