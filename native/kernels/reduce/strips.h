// How passes read and write a tile: in strips of contiguous elements of the type that they compute
// in. An operand that lies otherwise, or has another dtype, goes through a buffer.
#pragma once

#include "kernels/reduce/lines.h"
#include "kernels/reduce/vectors.h"

namespace minitorch::MT_ISA::reduce {

using Tile = LineTile;
constexpr int kMostLines = Tile::kMostLines;

template <class T>
constexpr int kStrip = sizeof(T) == 1 ? 4096 : kMostLines;

// Sums and products of integers are unsigned, so that they may wrap. Bytes are truth values.
template <class T>
constexpr Element kElementOf = std::is_same_v<T, float>    ? Element::float32
                               : std::is_same_v<T, double> ? Element::float64
                               : sizeof(T) == 8            ? Element::int64
                                                           : Element::boolean;

// Both cast. An absent operand gives `absent`, and takes anything.
template <class T>
void gather(const Tile::Operand&, int64_t offset, int64_t stride, int count, T* to, T absent = 0);
template <class T>
void scatter(const Tile::Operand&, int64_t offset, int64_t stride, int count, const T* from);

// An operand's value for each line.
template <class T>
MT_INLINE void get(const Tile& t, int operand, T* values, std::type_identity_t<T> absent = 0) {
  gather(t.operands[operand], t.offsets[operand], t.line_strides[operand], t.lines, values, absent);
}

template <class T>
MT_INLINE void put(const Tile& t, int operand, const T* values) {
  scatter(t.operands[operand], t.offsets[operand], t.line_strides[operand], t.lines, values);
}

// Evenly spaced positions in all the lines. It has a strip for each line or, across, each position.
struct Run {
  // As many from `position` on as there are, up to `most`.
  MT_INLINE Run(const Tile& t, int64_t position, int64_t most) {
    int64_t index = t.rank == 1 ? position : position % t.axes[0].size;
    positions = std::min(most, t.axes[0].size - index);
    strips = t.is_across ? positions : t.lines, size = t.is_across ? t.lines : positions;
    for (int i = 0; i < Tile::kMostOperands; ++i) {
      offsets[i] = t.offsets[i] + index * t.axes[0].strides[i];
    }
    for (int axis = 1; axis < t.rank; ++axis) {
      position /= t.axes[axis - 1].size, index = position % t.axes[axis].size;
      for (int i = 0; i < Tile::kMostOperands; ++i) offsets[i] += index * t.axes[axis].strides[i];
    }
  }

  int positions, strips, size;
  int64_t offsets[Tile::kMostOperands];
};

template <class T>
struct Strip {
  MT_INLINE Vector<T> at(int first, auto count) const { return read(data + first, count); }
  const T* data;
};

// An operand's strips.
template <class T>
class Strips {
 public:
  MT_INLINE Strips(const Tile& t, int operand, T absent = 0)
      : operand_(t.operands[operand]), index_(operand), absent_(absent) {
    stride_ = t.axes[0].strides[operand], spacing_ = t.line_strides[operand];
    if (t.is_across) std::swap(stride_, spacing_);
    const bool is_direct = stride_ == 1 && operand_.element == kElementOf<T>;
    direct_ = is_direct ? reinterpret_cast<T*>(operand_.data) : nullptr;
  }

  MT_INLINE Strip<T> get(const Run& run, int strip) {
    const int64_t offset = offset_of(run, strip);
    if (direct_) return {direct_ + offset};
    if (offset != held_offset_ || run.size > held_) {  // a broadcast strip comes again and again
      gather(operand_, held_offset_ = offset, stride_, held_ = run.size, buffer_, absent_);
    }
    return {buffer_};
  }

  // Where to write a strip, before `finish`. If `adds`, that holds what to add to.
  MT_INLINE T* start(const Run& run, int strip) {
    return direct_ ? direct_ + offset_of(run, strip) : buffer_;
  }
  MT_INLINE bool adds() const { return direct_ && operand_.add; }
  MT_INLINE void finish(const Run& run, int strip) {
    if (!direct_) scatter(operand_, offset_of(run, strip), stride_, run.size, buffer_);
  }

 private:
  MT_INLINE int64_t offset_of(const Run& run, int strip) const {
    return run.offsets[index_] + strip * spacing_;
  }

  const Tile::Operand& operand_;
  int index_, held_ = 0;
  T absent_, *direct_;
  int64_t stride_, spacing_, held_offset_ = 0;
  alignas(64) T buffer_[kStrip<T>];
};

// The strips of an array with a value for each line.
template <class T, bool kAcross>
struct LineValues {
  struct Constant {
    MT_INLINE Vector<T> at(int, auto) const { return value; }
    Vector<T> value;
  };

  MT_INLINE auto get(const Run&, int strip) const {
    if constexpr (kAcross) {
      return Strip<T>{values};
    } else {
      return Constant{repeated(values[strip])};
    }
  }

  const T* values;
};

// What a pass may read: an operand by its number, one that counts as 1 if absent, or such an array.
struct OrOne {
  int operand;
};

template <class T, bool kAcross>
MT_INLINE Strips<T> strips_of(const Tile& t, int operand) {
  return {t, operand};
}
template <class T, bool kAcross>
MT_INLINE Strips<T> strips_of(const Tile& t, OrOne source) {
  return {t, source.operand, 1};
}
template <class T, bool kAcross>
MT_INLINE LineValues<T, kAcross> strips_of(const Tile&, const T* values) {
  return {values};
}

}  // namespace minitorch::MT_ISA::reduce
