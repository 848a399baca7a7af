// Trigonometry.
#pragma once

#include "kernels/math/arithmetic.h"

namespace minitorch::MT_ISA {

// x = n pi / 2 + r, for |x| small enough that four parts of pi / 2 reduce it.
template <FloatVector V, bool kForFloats = kIsSingle<V>>
struct Angle {
  BitsOf<V> n;
  V sine, cosine;  // of r

  MT_INLINE static bool reduces(V x) { return !any_lane(~(abs(x) < by_type<V>(4096, 1e6))); }

  MT_INLINE explicit Angle(V x) {
    const V shifted = x * LaneOf<V>(0.6366197723675814) + kRounderOf<V>;
    const V k = shifted - kRounderOf<V>;
    const V r = x - k * by_type<V>(0x1.92p0, 0x1.921fb544p0) -
                k * by_type<V>(0x1.fb4p-12, 0x1.0b4611a6p-34) -
                k * by_type<V>(0x1.444p-24, 0x1.3198a2ep-69) -
                k * by_type<V>(0x1.68c234p-39, 0x1.b839a252049c1p-104);
    const V r2 = r * r;
    n = (BitsOf<V>)shifted;
    if constexpr (kForFloats) {
      sine = r + r * r2 * polynomial(r2, -1 / 6., 1 / 120., -1 / 5040., 1 / 362880.);
      cosine = polynomial(r2, 1, -1 / 2., 1 / 24., -1 / 720., 1 / 40320., -1 / 3628800.);
    } else {
      sine = r + r * r2 *
                     polynomial(r2, -1 / 6., 1 / 120., -1 / 5040., 1 / 362880., -1 / 39916800.,
                                1 / 6227020800., -1 / 1307674368000., 1 / 355687428096000.);
      cosine = 1 + r2 * polynomial(r2, -1 / 2., 1 / 24., -1 / 720., 1 / 40320., -1 / 3628800.,
                                   1 / 479001600., -1 / 87178291200., 1 / 20922789888000.);
    }
  }
};

// sin(x + quarter_turns * pi / 2), for an angle that reduces.
template <FloatVector V>
MT_INLINE V turned_sine(V x, int quarter_turns) {
  const Angle<V> angle(x);
  const BitsOf<V> quadrant = angle.n + LaneOf<BitsOf<V>>(quarter_turns);
  const V magnitude = (quadrant & 1) == 0 ? angle.sine : angle.cosine;
  return (V)((BitsOf<V>)magnitude ^ (quadrant >> 1) << (8 * sizeof(x[0]) - 1));
}

template <FloatVector V>
[[gnu::noinline, gnu::const]] V sin(V x) {
  return Angle<V>::reduces(x) ? (x == 0 ? x : turned_sine(x, 0)) : by_lane(MT_LIBM(sin), x);
}

template <FloatVector V>
[[gnu::noinline, gnu::const]] V cos(V x) {
  return Angle<V>::reduces(x) ? turned_sine(x, 1) : by_lane(MT_LIBM(cos), x);
}

template <bool kForFloats>
MT_INLINE Doubles slope(Doubles x) {
  const Angle<Doubles, kForFloats> angle(x);
  const auto is_even = (angle.n & 1) == 0;
  return (is_even ? angle.sine : -angle.cosine) / (is_even ? angle.cosine : angle.sine);
}

template <FloatVector V>
[[gnu::noinline, gnu::const]] V tan(V x) {
  if (!Angle<V>::reduces(x)) return by_lane(MT_LIBM(tan), x);
  if constexpr (kIsSingle<V>) {
    return x == 0 ? x : in_doubles([](Doubles wide) { return slope<true>(wide); }, x);
  } else {
    return x == 0 ? x : slope<false>(x);
  }
}

// A fit covers an eighth of a right angle on each side of the axes and the diagonals.
template <bool kForFloats>
MT_INLINE Doubles direction(Doubles y, Doubles x) {
  if (any_lane(~(abs(x) + abs(y) < kInfinity))) return by_lane(MT_LIBM(atan2), y, x);
  constexpr double kEighthTurn = 0.7853981633974483;
  const auto is_steep = abs(y) > abs(x);
  const Doubles small = is_steep ? abs(x) : abs(y), large = is_steep ? abs(y) : abs(x);
  const auto is_diagonal = small > large * 0.41421356;
  const Doubles below = is_diagonal ? small + large : (large == 0 ? number<Doubles>(1) : large);
  const Doubles t = (is_diagonal ? small - large : small) / below, t2 = t * t;
  const Doubles fit =
      kForFloats ? polynomial(t2, -0.333333317, 0.199995363, -0.142638347, 0.107426006, -0.06448613)
                 : polynomial(t2, -0.3333333333333333, 0.19999999999995474, -0.14285714284657328,
                              0.11111111014564955, -0.09090904551760225, 0.07692182613048859,
                              -0.06664503734953459, 0.05858085172370754, -0.050851313031682346,
                              0.039222848855355034, -0.019166527563839218);
  Doubles angle = t + t * t2 * fit + (is_diagonal ? number<Doubles>(kEighthTurn) : Doubles{});
  angle = is_steep ? 2 * kEighthTurn - angle : angle;
  return copysign(copysign(number<Doubles>(1), x) < 0 ? 4 * kEighthTurn - angle : angle, y);
}

template <FloatVector V>
[[gnu::noinline, gnu::const]] V atan2(V y, V x) {
  if constexpr (kIsSingle<V>) {
    return in_doubles([](Doubles a, Doubles b) { return direction<true>(a, b); }, y, x);
  } else {
    return direction<false>(y, x);
  }
}

template <FloatVector V>
[[gnu::noinline, gnu::const]] V hypot(V x, V y) {
  if constexpr (kIsSingle<V>) {
    return in_doubles(hypot<Doubles>, x, y);
  } else {
    const V size = abs(x) + abs(y);
    if (!any_lane(~((size < 1e150) & ((size > 1e-140) | (size == 0))))) return sqrt(x * x + y * y);
    return by_lane(MT_LIBM(hypot), x, y);
  }
}

}  // namespace minitorch::MT_ISA
