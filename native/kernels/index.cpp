// One driver cuts a walk among the threads and hands its two innermost loops to a mover.
#include "kernels/index.h"

#include "kernels/elements.h"
#include "kernels/simd.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int64_t kBatch = 256, kRowsAhead = 8;
constexpr int kMostOwners = 16;  // for each of them reads all the indices

// The thread that alone writes a row. Rows that start close together have the same.
struct Owner {
  MT_INLINE bool has(int64_t byte) const {
    return uint64_t{uint32_t(byte >> 8) * 0x9e3779b1u} * count >> 32 == number;
  }
  uint32_t number = 0, count = 1;
};

struct Block {
  MT_INLINE int64_t position(int64_t given) const {
    const int64_t position = given + (given >> 63 & wrap);
    if (uint64_t(position) >= uint64_t(size)) [[unlikely]] {
      throw Stray{given};
    }
    return position;
  }

  IndexAxis rows, columns;
  const int64_t* index;
  char *table, *dense;
  int64_t size, stride, wrap, itemsize;
  Owner owner;
  const Stray* limits;
};
using Mover = void (*)(const Block&);

Block block_of(const Walk& walk, int itemsize, const int64_t* index, const void* table,
               const void* dense) {
  return {.index = index,
          .table = static_cast<char*>(const_cast<void*>(table)),
          .dense = static_cast<char*>(const_cast<void*>(dense)),
          .size = walk.size,
          .stride = walk.stride,
          .wrap = walk.wraps ? walk.size : 0,
          .itemsize = itemsize};
}

Block moved(Block block, const IndexAxis& axis, int64_t steps) {
  block.index += steps * axis.index;
  block.table += steps * axis.table * block.itemsize;
  block.dense += steps * axis.dense * block.itemsize;
  return block;
}

void visit(const IndexAxis* axes, int rank, Block block, Mover mover) {
  if (rank == 2) return block.rows = axes[0], block.columns = axes[1], mover(block);
  for (int64_t i = 0; i < axes->size; ++i) {
    visit(axes + 1, rank - 1, moved(block, *axes, i), mover);
  }
}

// The axis to cut among the threads, or -1. Points that differ along an axis that moves in the
// table never meet, so a scatter may cut only such a one.
int axis_to_cut(const Walk& walk, bool scatters, int threads) {
  int best = -1;
  for (int i = 0; i < walk.rank; ++i) {
    const IndexAxis& axis = walk.axes[i];
    if (scatters && (!axis.table || axis.size * axis.table < 256 * threads)) continue;
    if (axis.size >= 4 * threads) return i;
    if (best < 0 || axis.size > walk.axes[best].size) best = i;
  }
  return best;
}

void drive(const Walk& walk, bool scatters, const Block& whole, Mover mover) {
  const IndexAxis& row = walk.axes[walk.rank - 1];
  double nanoseconds = 3 + row.size * (row.index || row.table > 1 ? 0.8 : 0.05 * whole.itemsize);
  for (int i = 0; i < walk.rank - 1; ++i) nanoseconds *= walk.axes[i].size;
  const int threads = walk.is_serial ? 1 : threads_for(nanoseconds);
  if (threads == 1) return visit(walk.axes, walk.rank, whole, mover);
  if (const int cut = axis_to_cut(walk, scatters, threads); cut >= 0) {
    const IndexAxis& axis = walk.axes[cut];
    const int64_t parts = std::min<int64_t>(axis.size, cut ? threads : 8 * threads);
    return parallel_for(threads, parts, [&](int64_t part, int) {
      IndexAxis axes[2 * kMaxRank];
      std::memcpy(axes, walk.axes, walk.rank * sizeof(IndexAxis));
      const int64_t share = axis.size / parts, extra = axis.size % parts;
      axes[cut].size = share + (part < extra);
      visit(axes, walk.rank, moved(whole, axis, part * share + std::min(part, extra)), mover);
    });
  }
  const int owners = row.index || row.size < kBlock ? 1 : std::min(threads, kMostOwners);
  parallel_for(owners, owners, [&](int64_t number, int) {
    Block block = whole;
    block.owner = {uint32_t(number), uint32_t(owners)};
    visit(walk.axes, walk.rank, block, mover);
  });
}

// A choice of its own, since the one between two numbers then needs no branch.
MT_INLINE auto or_nan(auto given, auto extreme) { return given != given ? given : extreme; }

// Each takes numbers or vectors.
struct Replace {
  static auto of(auto, auto given) { return given; }
};
struct Take : Replace {};
struct Sum {
  static auto of(auto old, auto given) { return old + given; }
};
struct Product {
  template <class T>
  static T of(T old, T given) {
    if constexpr (std::is_integral_v<T>) return uint64_t{old} * given;
    return old * given;
  }
};
struct Largest {
  static auto of(auto old, auto given) { return or_nan(given, given > old ? given : old); }
};
struct Smallest {
  static auto of(auto old, auto given) { return or_nan(given, given < old ? given : old); }
};

template <class How, class V, class T>
MT_INLINE void meet(T* table, T* dense) {
  constexpr bool kTakes = std::is_same_v<How, Take>;
  V old, given;
  std::memcpy(&old, kTakes ? dense : table, sizeof(V));
  std::memcpy(&given, kTakes ? table : dense, sizeof(V));
  const V result = How::of(old, given);
  std::memcpy(kTakes ? dense : table, &result, sizeof(V));
}

template <class How, class T>
MT_INLINE void meet_rows(T* table, T* dense, int64_t width) {
  typedef T Wide __attribute__((vector_size(4 * kLanes)));
  typedef T Narrow __attribute__((vector_size(16)));
  constexpr int64_t kWide = sizeof(Wide) / sizeof(T), kNarrow = sizeof(Narrow) / sizeof(T);
  int64_t i = 0;
  for (; i + kWide <= width; i += kWide) meet<How, Wide>(table + i, dense + i);
  for (; i + kNarrow <= width; i += kNarrow) meet<How, Narrow>(table + i, dense + i);
  for (; i < width; ++i) meet<How, T>(table + i, dense + i);
}

// The start of a row. The hardware follows a long one by itself.
MT_INLINE void prefetch(const void* row, int64_t bytes) {
  for (int64_t i = 0; i < std::min<int64_t>(bytes, 256); i += 64) {
    __builtin_prefetch(static_cast<const char*>(row) + i);
  }
}

struct Pair {
  int64_t table, dense;
};

// Where those of a batch of rows lie that are this thread's. Returns how many they are.
int64_t find_rows(const Block b, int64_t begin, Pair* pairs) {
  int64_t count = 0;
  for (int64_t row = begin; row < std::min(begin + kBatch, b.rows.size); ++row) {
    const int64_t offset = b.position(b.index[row * b.rows.index]) * b.stride;
    pairs[count] = {row * b.rows.table + offset, row * b.rows.dense};
    count += b.owner.count == 1 || b.owner.has(offset * b.itemsize);
  }
  return count;
}

template <class How, class T>
[[gnu::flatten]] void move_rows(const Block& block, const Pair* pairs, int64_t count) {
  const IndexAxis columns = block.columns;
  T *const tables = reinterpret_cast<T*>(block.table), *denses = reinterpret_cast<T*>(block.dense);
  const bool is_contiguous = columns.table == 1 && columns.dense == 1;
  for (int64_t i = 0; i < count; ++i) {
    T *const table = tables + pairs[i].table, *const dense = denses + pairs[i].dense;
    if (i + kRowsAhead < count) {
      prefetch(tables + pairs[i + kRowsAhead].table, columns.size * sizeof(T));
    }
    if (is_contiguous) {
      meet_rows<How>(table, dense, columns.size);
    } else {
      for (int64_t j = 0; j < columns.size; ++j) {
        meet<How, T>(table + j * columns.table, dense + j * columns.dense);
      }
    }
  }
}

template <class How, class T>
void move(const Block& block) {
  const Block b = block;  // which no store can change
  if (!b.columns.index) {
    Pair pairs[kBatch];
    for (int64_t begin = 0; begin < b.rows.size; begin += kBatch) {
      move_rows<How, T>(block, pairs, find_rows(b, begin, pairs));
    }
    return;
  }
  // The hardware cannot foresee jumps, so ask for the next row if most of its lines will be met.
  const bool is_dense = b.stride == 1 && b.size <= std::min<int64_t>(4 * b.columns.size, 4096);
  const int64_t fetched = is_dense && b.rows.table ? b.size : 0;
  const auto along = [&](const IndexAxis columns, int64_t stride) __attribute__((always_inline)) {
    for (int64_t row = 0; row < b.rows.size; ++row) {
      const int64_t* const index = b.index + row * b.rows.index;
      T* const table = reinterpret_cast<T*>(b.table) + row * b.rows.table;
      T* const dense = reinterpret_cast<T*>(b.dense) + row * b.rows.dense;
      for (int64_t j = 0; j < fetched; j += 64 / sizeof(T)) {
        __builtin_prefetch(table + b.rows.table + j);
      }
#pragma GCC unroll 4
      for (int64_t j = 0; j < columns.size; ++j) {
        meet<How, T>(table + j * columns.table + b.position(index[j * columns.index]) * stride,
                     dense + j * columns.dense);
      }
    }
  };
  const bool is_plain = b.columns.dense == 1 && !b.columns.table && b.columns.index == 1;
  is_plain&& b.stride == 1 ? along({b.columns.size, 1, 0, 1}, 1) : along(b.columns, b.stride);
}

template <class How>
Mover by_size(int itemsize) {
  return itemsize == 1   ? move<How, uint8_t>
         : itemsize == 2 ? move<How, uint16_t>
         : itemsize == 4 ? move<How, uint32_t>
                         : move<How, uint64_t>;
}

template <class How>
Mover by_type(Element element) {
  return with_type(element, []<class T>(T) -> Mover {
    constexpr bool kIsModular = std::is_same_v<How, Sum> || std::is_same_v<How, Product>;
    if constexpr (std::is_integral_v<T> && kIsModular) {
      return move<How, std::make_unsigned_t<T>>;
    } else if constexpr (std::is_arithmetic_v<T>) {
      return move<How, T>;
    } else {  // a bool, since the step refuses 16-bit floats
      constexpr bool kIsAny = std::is_same_v<How, Sum> || std::is_same_v<How, Largest>;
      return move<std::conditional_t<kIsAny, Largest, Smallest>, uint8_t>;
    }
  });
}

void take(const Walk& walk, int itemsize, const int64_t* index, const void* table, void* dense) {
  drive(walk, false, block_of(walk, itemsize, index, table, dense), by_size<Take>(itemsize));
}

void put(const Walk& walk, Element element, Combine combine, const int64_t* index, void* table,
         const void* dense) {
  const int itemsize = kElements[int(element)].bytes;
  const Mover mover = combine == Combine::replace ? by_size<Replace>(itemsize)
                      : combine == Combine::sum   ? by_type<Sum>(element)
                      : combine == Combine::prod  ? by_type<Product>(element)
                      : combine == Combine::amax  ? by_type<Largest>(element)
                                                  : by_type<Smallest>(element);
  drive(walk, true, block_of(walk, itemsize, index, table, dense), mover);
}

void add_offsets(const Walk& walk, const int64_t* index, int64_t* dense) {
  drive(walk, false, block_of(walk, sizeof *dense, index, nullptr, dense), [](const Block& block) {
    const Block b = block;
    for (int64_t row = 0; row < b.rows.size; ++row) {
      int64_t* const offsets = reinterpret_cast<int64_t*>(b.dense) + row * b.rows.dense;
      for (int64_t j = 0; j < b.columns.size; ++j) {
        offsets[j * b.columns.dense] +=
            b.position(b.index[row * b.rows.index + j * b.columns.index]) * b.stride;
      }
    }
  });
}

template <class T>
void check(const Block& b) {
  using Wide = decltype(widen(T{}));
  using Value = std::conditional_t<std::is_floating_point_v<Wide>, Wide, int64_t>;
  using Flag = std::conditional_t<sizeof(Value) == 8, int64_t, int32_t>;
  const auto limit = [](Stray x) {
    return std::is_integral_v<Value> ? Value(x.whole) : Value(x.real);
  };
  const Value low = limit(b.limits[0]), high = limit(b.limits[1]);
  const auto is_stray = [=](T x) { return !(int(widen(x) >= low) & int(widen(x) <= high)); };
  for (int64_t row = 0; row < b.rows.size; ++row) {
    const T* const values = reinterpret_cast<const T*>(b.table) + row * b.rows.table;
    Flag is_suspect = b.columns.table != 1;
    if (!is_suspect) {
      for (int64_t j = 0; j < b.columns.size; ++j) is_suspect |= is_stray(values[j]);
    }
    for (int64_t j = 0; is_suspect && j < b.columns.size; ++j) {
      const T x = values[j * b.columns.table];
      if (is_stray(x)) throw Stray{cast<int64_t>(x), cast<double>(x)};
    }
  }
}

void require_within(const Walk& walk, Element element, const void* values, Stray low, Stray high) {
  const Stray limits[] = {low, high};
  Block block = block_of(walk, kElements[int(element)].bytes, nullptr, values, nullptr);
  block.limits = limits;
  drive(walk, false, block, with_type(element, []<class T>(T) -> Mover { return check<T>; }));
}

// For the flat positions [begin, end), from row `found` of the result on. Returns the next row.
int64_t list_nonzero(const uint8_t* mask, const int64_t* shape, int rank, int64_t begin,
                     int64_t end, int64_t found, int64_t count, int64_t* coordinates) {
  int64_t outer[kMaxRank], line_start = 0, line_end = 0;
  for (; begin < end; begin += kBatch) {
    const int size = std::min(kBatch, end - begin);
    uint8_t any = 0, places[kBatch];
    for (int i = 0; i < size; ++i) any |= mask[begin + i];
    int64_t set = 0;
    for (int i = 0; any && i < size; ++i) places[set] = i, set += mask[begin + i] != 0;
    const int64_t kept = std::min(set, count - found);
    for (int64_t i = 0; rank == 1 && i < kept; ++i) coordinates[found + i] = begin + places[i];
    for (int64_t i = 0; rank > 1 && i < kept; ++i) {
      const int64_t flat = begin + places[i];
      if (flat >= line_end) {
        int64_t line = flat / shape[rank - 1];
        line_start = line * shape[rank - 1], line_end = line_start + shape[rank - 1];
        for (int dim = rank - 2; dim > 0; line /= shape[dim--]) outer[dim] = line % shape[dim];
        outer[0] = line;
      }
      outer[rank - 1] = flat - line_start;
      for (int dim = 0; dim < rank; ++dim) coordinates[(found + i) * rank + dim] = outer[dim];
    }
    found += set;
  }
  return found;
}

int64_t nonzero(const uint8_t* mask, const int64_t* shape, int rank, int64_t count,
                int64_t* coordinates) {
  int64_t size = 1;
  for (int dim = 0; dim < rank; ++dim) size *= shape[dim];
  const int parts = threads_for(0.5 * size + double(count) * rank);
  int64_t starts[kMaxThreads + 1], total = 0;
  starts[0] = 0;
  const auto edge = [&](int64_t part) { return size * part / parts; };
  parallel_for(parts, parts - 1, [&](int64_t part, int) {
    int64_t set = 0;
    for (int64_t i = edge(part), end = edge(part + 1); i < end; ++i) set += mask[i] != 0;
    starts[part + 1] = set;
  });
  for (int part = 1; part < parts; ++part) starts[part] += starts[part - 1];
  parallel_for(parts, parts, [&](int64_t part, int) {
    const int64_t next = list_nonzero(mask, shape, rank, edge(part), edge(part + 1), starts[part],
                                      count, coordinates);
    if (part == parts - 1) total = next;
  });
  return total;
}

// Calls body(members, their number, where their bag starts) on up to `Most` neighbours in one bag,
// in order within each bag.
template <class T, int Most, class Body>
void for_each_member(const Bags& p, const Body& body) {
  const T* const table = static_cast<const T*>(p.table);
  const int owners = std::min(threads_for(p.members * (4 + 0.1 * p.width)), kMostOwners);
  parallel_for(owners, owners, [&](int64_t number, int) __attribute__((flatten)) {
    const Owner owner = {uint32_t(number), uint32_t(owners)};
    int64_t owned[kBatch];
    for (int64_t next = 0; next < p.members;) {
      int64_t count = 0;
      for (; next < p.members && count < kBatch; ++next) {
        owned[count] = next, count += owner.has(p.sinks[next] * p.width * 4);
      }
      for (int64_t i = 0, end = 1; i < count; i = end++) {
        const int64_t sink = p.sinks[owned[i]];
        while (end < std::min(i + Most, count) && p.sinks[owned[end]] == sink) ++end;
        for (int64_t j = i + kRowsAhead; j < std::min(end + kRowsAhead, count); ++j) {
          prefetch(table + p.sources[owned[j]] * p.width, p.width * sizeof(T));
        }
        body(owned + i, end - i, sink * p.width);
      }
    }
  });
}

// Calls body(T{}, the type of its sums).
template <class Body>
void with_float_type(Element element, const Body& body) {
  with_type(element, [&]<class T>(T x) {
    if constexpr (std::is_floating_point_v<decltype(widen(x))>) body(x, widen(x));
  });
}

template <int Count, class T, class Wide>
MT_INLINE void add_members(const Bags& p, const int64_t* members, const Wide* scales,
                           Wide* __restrict sums) {
  const int64_t width = p.width;
  const T* rows[Count];
  Wide factors[Count];
  unroll<Count>([&](int i) {
    rows[i] = static_cast<const T*>(p.table) + p.sources[members[i]] * width;
    factors[i] = scales ? scales[members[i]] : 1;
  });
  for (int64_t j = 0; j < width; ++j) {
    Wide sum = sums[j];
    unroll<Count>([&](int i) { sum += factors[i] * widen(rows[i][j]); });
    sums[j] = sum;
  }
}

void bag_sums(const Bags& p, const void* scales, void* sums) {
  constexpr int kTogether = 4;
  with_float_type(p.element, [&]<class T, class Wide>(T, Wide) {
    std::memset(sums, 0, p.count * p.width * sizeof(Wide));
    for_each_member<T, kTogether>(p, [&](const int64_t* members, int count, int64_t bag) {
      const Wide* const factors = static_cast<const Wide*>(scales);
      Wide* const sum = static_cast<Wide*>(sums) + bag;
      if (count == kTogether) return add_members<kTogether, T>(p, members, factors, sum);
      for (int i = 0; i < count; ++i) add_members<1, T>(p, members + i, factors, sum);
    });
  });
}

void bag_winners(const Bags& p, int64_t* winners) {
  if (!p.width) return;
  std::memset(winners, -1, p.count * p.width * sizeof *winners);
  with_float_type(p.element, [&]<class T, class Wide>(T, Wide) {
    const Scratch records(p.count * p.width * sizeof(Wide));
    for_each_member<T, 1>(p, [&](const int64_t* member, int, int64_t bag) {
      Wide* __restrict const best = records.as<Wide>() + bag;
      int64_t* __restrict const winner = winners + bag;
      const int64_t source = p.sources[*member], width = p.width;
      const T* const row = static_cast<const T*>(p.table) + source * width;
      if (winner[0] < 0) {
        for (int64_t j = 0; j < width; ++j) best[j] = widen(row[j]), winner[j] = source;
        return;
      }
      for (int64_t j = 0; j < width; ++j) {
        const Wide x = widen(row[j]), old = best[j];
        const bool wins = !(x <= old) & (old == old);
        best[j] = wins ? x : old, winner[j] ^= (winner[j] ^ source) & -int64_t{wins};
      }
    });
  });
}

}  // namespace

const IndexKernels indexing = {take,    put,      add_offsets, require_within,
                               nonzero, bag_sums, bag_winners};

}  // namespace minitorch::MT_ISA
