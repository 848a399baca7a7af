// One driver broadcasts, converts, threads and finishes tails for every formula, so that a
// formula's own loop only ever sees whole blocks of one type.
#include "kernels/map.h"

#include "kernels/convert.h"
#include "kernels/reals.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

using Access = MapPlan::Access;

// ---- Moving elements ----

// memcpy, without the cost of a call: the last piece overlaps the one before it.
template <int Piece = sizeof(Vec)>
MT_INLINE void copy_bytes(char* to, const char* from, int64_t count) {
  if (count >= Piece) {
    for (int64_t at = 0; at < count - Piece; at += Piece) {
      std::memcpy(to + at, from + at, Piece);
      if constexpr (Piece < sizeof(Vec)) break;
    }
    std::memcpy(to + count - Piece, from + count - Piece, Piece);
  } else if constexpr (Piece > 1) {
    copy_bytes<Piece / 2>(to, from, count);
  }
}

// Rounds `count` up to whole vectors.
template <class T>
MT_INLINE void fill(char* buffer, const char* value, int64_t count) {
  T bits;
  std::memcpy(&bits, value, sizeof(T));
  for (int64_t at = 0; at < count * int64_t{sizeof(T)}; at += sizeof(Vec)) {
    store_as(buffer + at, number<VectorOf<T>>(bits));
  }
}

// Calls body(T{}) with the unsigned integer of this size.
MT_INLINE void with_size(int bytes, const auto& body) {
  bytes == 4   ? body(uint32_t{})
  : bytes == 8 ? body(uint64_t{})
  : bytes == 1 ? body(uint8_t{})
               : body(uint16_t{});
}

MT_INLINE void fill_block(char* block, const char* value, int bytes) {
  with_size(bytes, [&]<class T>(T) __attribute__((always_inline)) {
    fill<T>(block, value, kBlockBytes / sizeof(T));
  });
}

// Rows by columns of elements. The steps count bytes.
struct Plane {
  char* data;
  int64_t step, row_step;

  Plane transposed() const { return {data, row_step, step}; }
  Plane from(int64_t row, int64_t column) const {
    return {data + row * row_step + column * step, step, row_step};
  }
};

template <int Bytes>
void copy_one_by_one(Plane to, Plane from, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, to.data += to.row_step, from.data += from.row_step) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i) {
      std::memcpy(to.data + i * to.step, from.data + i * from.step, Bytes);
    }
  }
}

// `to` lies by rows and `from` by columns, and both sizes are whole vectors.
template <int Bytes>
void transpose_plane(Plane to, Plane from, int64_t rows, int64_t columns) {
  using R = Reals<std::conditional_t<Bytes == 4, float, double>>;
  constexpr int kSide = R::kCount;
  for (int64_t column = 0; column < columns; column += kSide) {
    for (int64_t row = 0; row < rows; row += kSide) {
      typename R::Vector square[kSide];
      unroll<kSide>([&](int i) __attribute__((always_inline)) {
        square[i] = load_as<typename R::Vector>(from.from(row, column + i).data);
        __builtin_prefetch(from.from(row, columns + column + i).data, 0, 2);  // the next patch
      });
      R::transpose(square);
      unroll<kSide>([&](int i) { store_as(to.from(row + i, column).data, square[i]); });
    }
  }
}

// One of the two is a buffer, which has a vector's room to spare.
template <class T>
void copy_plane(Plane to, Plane from, int64_t rows, int64_t columns, bool to_buffer) {
  constexpr int kBytes = sizeof(T);
  const Plane& strided = to_buffer ? from : to;
  if (strided.step == kBytes) {
    for (int64_t row = 0; row < rows; ++row) {
      copy_bytes(to.from(row, 0).data, from.from(row, 0).data, columns * kBytes);
    }
  } else if (from.step == 0) {
    for (int64_t row = 0; row < rows; ++row) {
      fill<T>(to.from(row, 0).data, from.from(row, 0).data, columns);
    }
  } else if (strided.row_step == kBytes && rows >= 4) {
    constexpr int kSide = sizeof(Vec) / kBytes;
    const int64_t high = kBytes >= 4 && to_buffer ? rows / kSide * kSide : 0;
    const int64_t wide = columns / kSide * kSide;
    if constexpr (kBytes >= 4) transpose_plane<kBytes>(to, from, high, wide);
    copy_one_by_one<kBytes>(to.from(0, wide).transposed(), from.from(0, wide).transposed(),
                            columns - wide, high);
    if (high == rows) return;
    copy_one_by_one<kBytes>(to.from(high, 0).transposed(), from.from(high, 0).transposed(), columns,
                            rows - high);
  } else {
    copy_one_by_one<kBytes>(to, from, rows, columns);
  }
}

void convert(Element to_element, char* to, Element from_element, const char* from, int64_t count) {
  conversion(to_element, from_element)(to, from, count);
}

// ---- Running the loop ----

// As for every block of channels but the last.
bool is_all_ones(Element element, const char* block) {
  const auto* const values = reinterpret_cast<const float*>(block);
  return element == Element::float32 && std::count(values, values + kBlock, 1.0f) == kBlock;
}

MT_INLINE void run_blocks(const MapPlan& plan, const Strip& strip) {
  (elementwise.loops[plan.loop].*plan.on)(strip);
  const int mask = plan.count - 1;
  if (!plan.has_mask || (!strip.step[mask] && is_all_ones(plan.working, strip.data[mask]))) return;
  for (int k = 0; k < plan.outputs; ++k) {
    if (!strip.data[k]) continue;
    (elementwise.masking.*plan.on)({strip.blocks,
                                    {strip.data[k], strip.data[mask], strip.data[k]},
                                    {strip.step[k], strip.step[mask], strip.step[k]}});
  }
}

// What is left after the whole blocks is padded with zeros, in a block of its own.
void run_strip(const MapPlan& plan, Strip& strip, uint64_t bytes) {
  strip.blocks = bytes / kBlockBytes;
  if (strip.blocks) run_blocks(plan, strip);
  const int rest = bytes % kBlockBytes;
  if (!rest) return;
  alignas(64) char tails[kMaxOperands][kBlockBytes];
  char* places[kMaxOperands];
  for (int k = 0; k < plan.count; ++k) {
    if (!strip.step[k]) continue;
    places[k] = std::exchange(strip.data[k], tails[k]) + (bytes - rest);
    if (k < plan.outputs && !strip.add[k]) continue;
    std::memset(tails[k], 0, kBlockBytes);
    copy_bytes(tails[k], places[k], rest);
  }
  strip.blocks = 1;
  run_blocks(plan, strip);
  for (int k = 0; k < plan.outputs; ++k) {
    if (strip.step[k]) copy_bytes(places[k], tails[k], rest);
  }
}

// For a plan that is one strip: its bytes from `begin` to `end`.
MT_INLINE void run_directly(const MapPlan& plan, char* const* data, int64_t begin, int64_t end) {
  alignas(64) char constants[kMaxOperands][kBlockBytes];
  Strip strip;
  for (int k = 0; k < plan.count; ++k) {
    const MapPlan::Operand& operand = plan.operands[k];
    strip.step[k] = operand.step;
    if (k < plan.outputs) strip.add[k] = operand.add;
    if (operand.access == Access::constant) {
      fill_block(strip.data[k] = constants[k], data[k], operand.bytes);
    } else {
      strip.data[k] = operand.access == Access::direct ? data[k] + begin : nullptr;
    }
  }
  run_strip(plan, strip, end - begin);
}

// One thread's way through the patches.
class Walk {
 public:
  Walk(const MapPlan& plan, char* const* data)
      : plan_(plan), data_(data), bytes_(kElements[int(plan.working)].bytes) {}

  void run(int64_t begin, int64_t end) {
    const MapPlan::Dim* const dims = plan_.dims;
    int64_t at[kMaxRank];
    char* origins[kMaxOperands];
    for (int k = 0; k < plan_.count; ++k) origins[k] = data_[k], buffered_[k] = nullptr;
    const auto advance = [&](int dim, int64_t by) {
      at[dim] += by;
      for (int k = 0; k < plan_.count; ++k) {
        origins[k] += by * dims[dim].strides[k] * plan_.operands[k].bytes;
      }
    };
    for (int64_t dim = 0, rest = begin; dim < plan_.rank; ++dim) {
      at[dim] = 0;
      if (!rest) continue;
      const int64_t count = ceil_div(dims[dim].size, dims[dim].span);
      advance(dim, rest % count * dims[dim].span);
      rest /= count;
    }
    for (;;) {
      for (int dim = 0; dim < kPatchRank; ++dim) {
        const int64_t size = std::min(dims[dim].span, dims[dim].size - at[dim]);
        if (std::exchange(sizes_[dim], size) != size) std::fill_n(buffered_, kMaxOperands, nullptr);
      }
      run_patch(origins);
      if (++begin == end) return;
      int dim = 0;
      for (; at[dim] + dims[dim].span >= dims[dim].size; ++dim) {
        if (at[dim]) advance(dim, -at[dim]);
      }
      advance(dim, dims[dim].span);
    }
  }

 private:
  int64_t count() const { return sizes_[0] * sizes_[1] * sizes_[2]; }

  void run_patch(char* const* origins) {
    Strip strip;
    for (int k = 0; k < plan_.count; ++k) {
      const MapPlan::Operand& operand = plan_.operands[k];
      strip.step[k] = operand.step;
      strip.data[k] = operand.access <= Access::direct ? origins[k] : buffers_[k];
      if (k < plan_.outputs) strip.add[k] = operand.add;
      if (operand.access <= Access::direct) continue;
      // A broadcast input may still be in its buffer.
      if (k < plan_.outputs ? operand.add : std::exchange(buffered_[k], origins[k]) != origins[k]) {
        read(k, origins[k]);
      }
    }
    run_strip(plan_, strip, count() * bytes_);
    for (int k = 0; k < plan_.outputs; ++k) {
      if (plan_.operands[k].access > Access::direct) write(k, origins[k]);
    }
  }

  void read(int k, char* origin) {
    const auto [element, access, add, bytes, step] = plan_.operands[k];
    const bool rounds = plan_.rounding != plan_.working && plan_.rounding != element;
    const bool converts = element != plan_.working || rounds;
    const int64_t size = access == Access::constant ? 1 : count();
    if (access == Access::gathered) {
      char* const buffer = converts ? spare_ : buffers_[k];
      move(k, std::exchange(origin, buffer), buffer, true);
    }
    if (converts) convert(plan_.working, buffers_[k], element, origin, size);
    if (rounds && k >= plan_.outputs) {
      convert(plan_.rounding, spare_, plan_.working, buffers_[k], size);
      convert(plan_.working, buffers_[k], plan_.rounding, spare_, size);
    }
    if (access == Access::constant)
      fill_block(buffers_[k], converts ? buffers_[k] : origin, bytes_);
  }

  void write(int k, char* origin) {
    const auto [element, access, add, bytes, step] = plan_.operands[k];
    const bool converts = element != plan_.working, scatters = access == Access::gathered;
    if (converts) convert(element, scatters ? spare_ : origin, plan_.working, buffers_[k], count());
    if (scatters) move(k, origin, converts ? spare_ : buffers_[k], false);
  }

  // Between an operand's patch and a buffer, in the operand's own dtype.
  void move(int k, char* origin, char* buffer, bool to_buffer) const {
    const int64_t bytes = plan_.operands[k].bytes, columns = sizes_[0], rows = sizes_[1];
    const auto step = [&](int dim) { return plan_.dims[dim].strides[k] * bytes; };
    with_size(bytes, [&]<class T>(T) {
      for (int64_t i = 0; i < sizes_[2]; ++i) {
        const Plane strided = {origin + i * step(2), step(0), step(1)};
        const Plane dense = {buffer + i * rows * columns * bytes, bytes, columns * bytes};
        copy_plane<T>(to_buffer ? dense : strided, to_buffer ? strided : dense, rows, columns,
                      to_buffer);
      }
    });
  }

  // The extra block takes what a fill overruns, and keeps the buffers in different cache sets.
  using Buffer = char[kPatchBytes + kBlockBytes];

  const MapPlan& plan_;
  char* const* const data_;
  const int bytes_;
  int64_t sizes_[kPatchRank] = {};
  const char* buffered_[kMaxOperands];
  alignas(64) Buffer spare_;
  alignas(64) Buffer buffers_[kMaxOperands];
};

[[gnu::noinline]] void walk(const MapPlan& plan, char* const* data, int64_t begin, int64_t end) {
  Walk(plan, data).run(begin, end);
}

void run(const MapPlan& plan, char* const* data) {
  if (!plan.is_one_strip) {
    if (plan.patches == 1) return walk(plan, data, 0, 1);
    return parallel_ranges(plan.patches, plan.nanoseconds / plan.patches,
                           [&](int64_t begin, int64_t end) { walk(plan, data, begin, end); });
  }
  const int64_t bytes = plan.dims[0].size * kElements[int(plan.working)].bytes;
  if (plan.patches == 1) return run_directly(plan, data, 0, bytes);
  const int64_t blocks = ceil_div(bytes, kBlockBytes);
  parallel_ranges(blocks, plan.nanoseconds / blocks, [&](int64_t begin, int64_t end) {
    run_directly(plan, data, begin * kBlockBytes, std::min(bytes, end * kBlockBytes));
  });
}

}  // namespace

const MapKernels mapping = {run};

}  // namespace minitorch::MT_ISA
