// The two ways to spread a formula over threads, and the kinds of operand that it may have.
//
// A formula is a generated struct of operands. Called with a place, it loads that place's lanes of
// every operand, computes them, and only then stores, for an output may be one of the inputs.
#pragma once

#include "vocabulary.cuh"

namespace minitorch {

// geometry.py has the same two numbers.
constexpr int kWarp = 32;
constexpr int kVectorsPerThread = 2;

// Its alignment lets one instruction move it.
template <class T, int Width>
struct alignas(sizeof(T) * Width) Vector {
  T lanes[Width];
};

// ---- Places: which elements one thread computes ----

// The same offsets in every array: Count vectors, between which lie those of the rest of the warp.
template <class Index, int Width, int Count>
struct DensePlace {
  static constexpr int kWidth = Width, kCount = Count;
  Index first;

  MT_DEVICE Index offset(int array, int vector) const { return first + vector * kWarp * Width; }
  MT_DEVICE Index repeated_offset(int array) const { return 0; }
};

// One vector, at an offset of its own in each array.
template <class Index, int Width, int Arrays>
struct StridedPlace {
  static constexpr int kWidth = Width, kCount = 1;
  Index offsets[Arrays];

  MT_DEVICE Index offset(int array, int vector) const { return offsets[array]; }
  MT_DEVICE Index repeated_offset(int array) const { return offsets[array]; }
};

// ---- Operands. Each is 8 bytes of the launch; `Array` counts those that have memory. ----

template <class T, class Place>
struct Lanes {
  Vector<T, Place::kWidth> vectors[Place::kCount];

  MT_DEVICE T& operator[](int lane) {
    return vectors[lane / Place::kWidth].lanes[lane % Place::kWidth];
  }
};

template <class T>
struct EveryLane {
  T value;

  MT_DEVICE T operator[](int lane) const { return value; }
};

template <class T, int Array>
struct Elements {
  T* data;

  template <class Place>
  MT_DEVICE Lanes<T, Place> load(const Place& place) const {
    Lanes<T, Place> lanes;
#pragma unroll
    for (int vector = 0; vector < Place::kCount; ++vector) {
      lanes.vectors[vector] = at(place, vector);
    }
    return lanes;
  }

  template <class Place>
  MT_DEVICE void store(const Place& place, const Lanes<T, Place>& lanes) const {
#pragma unroll
    for (int vector = 0; vector < Place::kCount; ++vector) {
      at(place, vector) = lanes.vectors[vector];
    }
  }

  template <class Place>
  MT_DEVICE Vector<T, Place::kWidth>& at(const Place& place, int vector) const {
    return *reinterpret_cast<Vector<T, Place::kWidth>*>(data + place.offset(Array, vector));
  }
};

// An input that is broadcast along the last dimension.
template <class T, int Array>
struct Repeated {
  const T* data;

  template <class Place>
  MT_DEVICE EveryLane<T> load(const Place& place) const {
    return {data[place.repeated_offset(Array)]};
  }
};

template <class T>
struct alignas(8) Number {
  T value;

  template <class Place>
  MT_DEVICE EveryLane<T> load(const Place& place) const {
    return {value};
  }
};

// ---- Launches ----

// For arrays that lie alike and without gaps. The first warps take the aligned middle in vectors,
// and each thread after them takes one element of the head or the tail.
template <class Formula, class Index, int Width>
struct Dense {
  Formula formula;
  int64 size, head, vector_threads;

  MT_DEVICE void run() const {
    const Index thread = thread_number<Index>();
    if (thread < Index(vector_threads)) {
      const Index vector = thread / kWarp * kWarp * kVectorsPerThread + thread % kWarp;
      formula(DensePlace<Index, Width, kVectorsPerThread>{Index(head) + vector * Width});
      return;
    }
    Index element = thread - Index(vector_threads);
    if (element >= Index(head)) element += Index(vector_threads) * kVectorsPerThread * Width;
    if (element < Index(size)) formula(DensePlace<Index, 1, 1>{element});
  }
};

// For any strides. The last dimension is counted in vectors, and its strides span a whole one.
template <class Formula, class Index, int Width, int Rank, int Arrays>
struct Strided {
  Formula formula;
  int64 threads, shape[Rank], strides[Arrays][Rank];

  MT_DEVICE void run() const {
    Index rest = thread_number<Index>();
    if (rest >= Index(threads)) return;
    StridedPlace<Index, Width, Arrays> place{};
#pragma unroll
    for (int dim = Rank - 1; dim >= 0; --dim) {
      const Index position = dim ? rest % Index(shape[dim]) : rest;
      if (dim) rest /= Index(shape[dim]);
#pragma unroll
      for (int array = 0; array < Arrays; ++array) {
        place.offsets[array] += position * Index(strides[array][dim]);
      }
    }
    formula(place);
  }
};

}  // namespace minitorch
