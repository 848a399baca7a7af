// The passes over memory that batch and group normalization are made of. Each works on a slab,
// some pixels of one channel block, and treats the 16 lanes separately.
#pragma once

#include "kernels/normalization.h"
#include "kernels/pixel.h"

namespace minitorch::MT_ISA {

// So few pixels that float32 sums over them stay accurate.
constexpr int64_t kPiece = 256;
// Fewer still for a plain sum, which is a result by itself.
constexpr int64_t kSumPiece = 64;

// Pixels [begin, end) of a channel block, counted on from one image into the next.
struct Slab {
  int64_t origin, image_stride, image_pixels;
  int64_t begin, end;

  Slab part(int64_t first, int64_t stop) const {
    return {origin, image_stride, image_pixels, first, stop};
  }

  // The same pixels, so many channel blocks on.
  Slab shifted(int64_t blocks) const {
    return {origin + blocks * image_pixels * kBlock, image_stride, image_pixels, begin, end};
  }

  int64_t first_offset() const {
    return origin + begin / image_pixels * image_stride + begin % image_pixels * kBlock;
  }

  // Calls visit(offset) for each pixel.
  template <class Visit>
  MT_INLINE void for_each_pixel(const Visit& visit) const {
    if (begin == end) return;
    const int64_t gap = image_stride - image_pixels * kBlock, whole = image_pixels;
    int64_t offset = first_offset(), run = whole - begin % whole;
    for (int64_t left = end - begin; left > 0; left -= run, run = whole, offset += gap) {
      const int64_t stop = offset + std::min(run, left) * kBlock;
      for (; offset < stop; offset += kBlock) visit(offset);
    }
  }

  // Calls visit(slab) on the pieces that cuts at each multiple of `pixels` leave.
  template <class Visit>
  MT_INLINE void for_each_piece(int64_t pixels, const Visit& visit) const {
    if (begin == end) return;
    for (int64_t first = begin / pixels * pixels; first < end; first += pixels) {
      visit(part(std::max(first, begin), std::min(first + pixels, end)));
    }
  }
};

// Adds to two sums in turn, so that an addition need not wait for the one before.
struct PixelSum {
  Pixel older{}, newer{};

  MT_INLINE void add(const Pixel& term) { older = std::exchange(newer, older + term); }
  MT_INLINE void write(float* lanes) const { store(lanes, older + newer); }
};

struct Moments {
  double count = 0;
  double mean[kBlock] = {};
  double squares[kBlock] = {};  // the sum of squared deviations from the mean

  // The update of Chan, Golub and LeVeque.
  void merge(const Moments& other) {
    if (other.count == 0) return;
    const double share = other.count / (count + other.count);
    for (int lane = 0; lane < kBlock; ++lane) {
      const double gap = other.mean[lane] - mean[lane];
      mean[lane] += gap * share;
      squares[lane] += other.squares[lane] + gap * gap * count * share;
    }
    count += other.count;
  }
};

// For a piece whose squares are beyond float32.
[[gnu::noinline, gnu::cold]] inline Moments wide_moments(const Slab& piece, const auto* input) {
  Moments total;
  piece.for_each_pixel([&](int64_t offset) {
    Moments pixel = {1};
    float values[kBlock];
    store(values, load_pixel(input + offset));
    std::copy_n(values, kBlock, pixel.mean);
    total.merge(pixel);
  });
  return total;
}

// Each piece is measured from its own first pixel, so a large mean cancels before it is squared.
[[gnu::flatten]] inline void measure_moments(const Slab& slab, const auto* input, Moments& total) {
  slab.for_each_piece(kPiece, [&](const Slab& piece) {
    const Pixel pivot = load_pixel(input + piece.first_offset());
    PixelSum sum, square_sum;
    piece.for_each_pixel([&](int64_t offset) {
      const Pixel deviation = stream_pixel(input + offset) - pivot;
      sum.add(deviation);
      square_sum.add(deviation * deviation);
    });
    float first[kBlock], sums[kBlock], squares[kBlock];
    store(first, pivot);
    sum.write(sums);
    square_sum.write(squares);
    Moments moments = {static_cast<double>(piece.end - piece.begin)};
    const double per_pixel = 1 / moments.count;
    int overflows = 0;
    for (int lane = 0; lane < kBlock; ++lane) {
      overflows += squares[lane] == __builtin_inff();
      const double shift = sums[lane] * per_pixel;
      moments.mean[lane] = first[lane] + shift;
      moments.squares[lane] = squares[lane] - shift * sums[lane];
    }
    if (overflows) [[unlikely]]
      moments = wide_moments(piece, input);
    total.merge(moments);
  });
}

struct GradSums {
  double plain[kBlock] = {};    // of grad
  double centred[kBlock] = {};  // of grad * (input - mean)

  void merge(const GradSums& other) {
    for (int lane = 0; lane < kBlock; ++lane) {
      plain[lane] += other.plain[lane];
      centred[lane] += other.centred[lane];
    }
  }
};

// Without an input, only the plain sums.
template <class T>
[[gnu::flatten]] void measure_grad(const Slab& slab, const T* grad, const T* input,
                                   const float* lane_means, GradSums& total) {
  const Pixel mean = input ? load_pixel(lane_means) : Pixel{};
  slab.for_each_piece(input ? kPiece : kSumPiece, [&](const Slab& piece) {
    PixelSum plain_sum, centred_sum;
    piece.for_each_pixel([&](int64_t offset) {
      const Pixel g = stream_pixel(grad + offset);
      plain_sum.add(g);
      if (input) centred_sum.add(g * (stream_pixel(input + offset) - mean));
    });
    float plain[kBlock], centred[kBlock];
    plain_sum.write(plain);
    centred_sum.write(centred);
    for (int lane = 0; lane < kBlock; ++lane) {
      total.plain[lane] += plain[lane];
      total.centred[lane] += centred[lane];
    }
  });
}

// The scaling plus grad * gain: the output without that term, and the input's gradient with it.
// The gradient's slope is that for deviations times `invstd`, or it could underflow.
struct LaneFormula : Scaling {
  float gain[kBlock] = {};
  float invstd[kBlock] = {};
};

// A null `input` or `grad` leaves its term out.
template <class T>
[[gnu::flatten]] void apply_formula(const Slab& slab, const LaneFormula& formula, const T* input,
                                    const T* grad, OutputOf<T> target) {
  const Pixel mean = load_pixel(formula.mean), slope = load_pixel(formula.slope);
  const Pixel constant = load_pixel(formula.offset), gain = load_pixel(formula.gain);
  const Pixel invstd = load_pixel(formula.invstd);
  slab.for_each_pixel([&](int64_t offset) {
    Pixel value = constant;
    if (input) {
      const Pixel deviation = stream_pixel(input + offset) - mean;
      value = value + (grad ? deviation * invstd : deviation) * slope;
    }
    if (grad) value = value + stream_pixel(grad + offset) * gain;
    prefetch_stream(reinterpret_cast<float*>(target.data + offset));
    store(target.data + offset, value, target.add);
  });
}

}  // namespace minitorch::MT_ISA
