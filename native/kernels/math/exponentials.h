// e^x and what is made of it.
#pragma once

#include "kernels/math/arithmetic.h"

namespace minitorch::MT_ISA {

// x = n ln 2 + r, with |r| <= ln(2) / 2, so that e^x = 2^n e^r.
template <FloatVector V>
struct Reduced {
  V shifted, n, r;

  MT_INLINE explicit Reduced(V x)
      : shifted(x * LaneOf<V>(1.4426950408889634) + kRounderOf<V>),
        n(shifted - kRounderOf<V>),
        r(x - n * kLn2<V>.high - n * kLn2<V>.low) {}

  // (e^r - 1 - r) / r^2: Taylor's series for floats, and a fit for doubles.
  MT_INLINE V curve() const {
    if constexpr (kIsSingle<V>) {
      return polynomial<2>(r, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040.);
    } else {
      return polynomial(r, 0.5, 0.16666666666666632, 0.041666666666635634, 0.00833333333336757,
                        0.00138888889137315, 0.00019841269750549978, 2.4801525187868538e-05,
                        2.7557393410095834e-06, 2.761864090557881e-07, 2.5054135206231907e-08);
    }
  }
  MT_INLINE V excess() const { return r + r * r * curve(); }

  // n + offset, which must not be negative.
  MT_INLINE BitsOf<V> whole(int offset) const {
    return (BitsOf<V>)shifted - (BitsOf<V>)number<V>(kRounderOf<V> - offset);
  }

  // Times 2^n. That takes two factors, since n may lie outside the range of an exponent.
  MT_INLINE V scaled(V value) const {
#if defined(__AVX512F__) && MT_LANES == 16
    if constexpr (kIsSingle<V>)
      return _mm512_maskz_scalef_ps(0xffff, value, n);
    else
      return _mm512_maskz_scalef_pd(0xff, value, n);
#else
    const BitsOf<V> both = whole(2 * kExponentBias<V>), first = both >> 1;
    return value * (V)(first << kFractionBits<V>)*(V)((both - first) << kFractionBits<V>);
#endif
  }
};

// Beyond these e^x is zero, and half of it infinite.
template <class V>
constexpr LaneOf<V> kLeastPower = by_type<V>(-104, -746);
template <class V>
constexpr LaneOf<V> kMostPower = by_type<V>(90, 711);

// e^x, or half of it.
template <bool kHalved = false, FloatVector V>
MT_INLINE V exp(V x) {
  const auto vanishes = x < kLeastPower<V>;  // computed as e^0, for an underflow is slow
  const Reduced<V> e(vanishes ? V{} : at_most(x, kMostPower<V>));
  return vanishes ? V{} : e.scaled((1 + e.excess()) * (kHalved ? 0.5f : 1.0f));
}

// e^x for an x of at most 40, in two thirds of the time. One factor then serves as the power of
// two, if it is kept from being subnormal.
template <FloatVector V>
MT_INLINE V bounded_exp(V x) {
  const auto vanishes = x < kLeastPower<V>;
  const Reduced<V> e(vanishes ? V{} : x);
  const V raised = (V)(e.whole(kExponentBias<V> + 64) << kFractionBits<V>);
  return (vanishes ? V{} : raised) * (e.excess() * 0x1p-64f + 0x1p-64f);
}

// e^(high + low), where `low` is far smaller, to little more than the last rounding.
template <FloatVector V>
MT_INLINE V exp_of_sum(V high, V low) {
  const auto vanishes = high<kLeastPower<V>, overflows = high> kMostPower<V>;
  low = (vanishes | overflows) ? V{} : low;
  high = vanishes ? V{} : at_most(high, kMostPower<V>);
  Reduced<V> e(high + low);
  high -= e.n * kLn2<V>.high, low -= e.n * kLn2<V>.low;
  e.r = high + low;
  const V first = 1 + e.r, lost = (1 - first + e.r) + (high - e.r + low) * first;
  return vanishes ? V{} : e.scaled(first + (lost + e.r * e.r * e.curve()));
}

template <FloatVector V>
MT_INLINE V expm1(V x) {
  const Reduced<V> e(at_least(at_most(x, by_type<V>(89, 710)), -40));
  const V half = (V)(e.whole(kExponentBias<V> - 1) << kFractionBits<V>);  // of 2^n
  return copysign(e.n == 0 ? e.excess() : 2 * (half * e.excess() + (half - 0.5f)), x);
}

// e^-x would overflow while the result is still above zero.
template <FloatVector V>
MT_INLINE V sigmoid(V x) {
  const V small = bounded_exp(-abs(x));
  return (x < 0 ? small : number<V>(1)) / (1 + small);
}

template <FloatVector V>
MT_INLINE V tanh(V x) {
  const V size = abs(x), x2 = x * x;
  if constexpr (kIsSingle<V>) {  // near zero, a minimax fit
    const V fit = polynomial(x2, -0.33333284, 0.13331491, -0.053743463, 0.020650467, -0.005716903);
    const V far = 1 - 2 / (bounded_exp(2 * at_most(size, 10)) + 1);
    return copysign(size < 0.625f ? size + size * x2 * fit : far, x);
  } else {
    const V excess = expm1(2 * at_most(size, 20));
    return copysign(excess / (excess + 2), x);
  }
}

// Both are finite a little beyond where e^x overflows.
template <FloatVector V>
MT_INLINE V cosh(V x) {
  const V half = exp<true>(abs(x));
  return half + 0.25f / half;
}

template <FloatVector V>
MT_INLINE V sinh(V x) {
  const V half = exp<true>(abs(x)), x2 = x * x;
  V series = polynomial(x2, 1 / 6., 1 / 120., 1 / 5040., 1 / 362880., 1 / 39916800.);
  if constexpr (!kIsSingle<V>) {
    const V rest = polynomial(x2, 1 / 6227020800., 1 / 1307674368000., 1 / 355687428096000.);
    series += (x2 * x2) * (x2 * x2) * x2 * rest;
  }
  return copysign(x2 < 1 ? x + x * x2 * series : half - 0.25f / half, x);
}

}  // namespace minitorch::MT_ISA
