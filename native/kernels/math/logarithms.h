// Logarithms and powers.
#pragma once

#include "kernels/math/exponentials.h"

namespace minitorch::MT_ISA {

// x = 2^n (1 + f) with f near 0, and ln(1 + f) = 2 atanh(s) for s = f / (f + 2).
template <FloatVector V>
class Logarithm {
 public:
  MT_INLINE explicit Logarithm(V x) : x_(x) {
    using Raw = BitsOf<V>;
    constexpr auto kWhole = kFirstWhole<V>;
    const auto subnormal = x < by_type<V>(0x1p-126, 0x1p-1022);
    const Raw bits = (Raw)(subnormal ? x * kWhole : x), one = (Raw)number<V>(1);
    const Raw exponent = (bits + (one - (Raw)number<V>(0.70710678))) >> kFractionBits<V>;
    f_ = (V)(bits + one - (exponent << kFractionBits<V>)) - 1;
    n_ = (V)(exponent | (Raw)number<V>(kWhole)) -
         (kWhole + kExponentBias<V>)-(subnormal ? number<V>(kFractionBits<V>) : V{});
    s_ = f_ / (f_ + 2);
  }

  MT_INLINE V natural() const {
    const V low = n_ * kLn2<V>.low + 0;  // or compilers differ in which product they fuse below
    return within_domain(n_ * kLn2<V>.high + (f_ - (shortfall() - low)));
  }

  // To the base in which 2 and e have these logarithms. A power of that base gives a whole number.
  MT_INLINE V to_base(Parts<V> of_two, Parts<V> of_e) const {
    const V high = leading_bits(f_), low = f_ - high - shortfall();
    const V small = n_ * of_two.low + (high + low) * of_e.low + low * of_e.high;
    return within_domain(small + high * of_e.high + n_ * of_two.high);
  }

  // For a positive, finite x: high + low, with an error of about the last place of `curve`.
  struct Precise {
    V high, low, curve;
  };
  MT_INLINE Precise precise() const {
    const V s = leading_bits(s_), below = leading_bits(f_ + 2);
    const V lost = (f_ - s * below - s * (f_ - (below - 2))) / (f_ + 2);
    const V curve = s_ * s_ * s_ * series<true>(), small = 2 * lost + curve + n_ * kLn2<V>.low;
    const V high = leading_bits(n_ * kLn2<V>.high + 2 * s + small);
    return {high, n_ * kLn2<V>.high - high + 2 * s + small, curve};
  }

 private:
  // (2 atanh(s) - 2 s) / s^3
  template <bool kLonger = false>
  MT_INLINE V series() const {
    if constexpr (!kIsSingle<V>) {
      return polynomial(s_ * s_, 2 / 3., 2 / 5., 2 / 7., 2 / 9., 2 / 11., 2 / 13., 2 / 15., 2 / 17.,
                        2 / 19., 2 / 21.);
    } else if constexpr (kLonger) {
      return polynomial(s_ * s_, 2 / 3., 2 / 5., 2 / 7., 2 / 9., 2 / 11.);
    } else {
      return polynomial(s_ * s_, 2 / 3., 2 / 5., 2 / 7., 2 / 9.);
    }
  }

  // f - ln(1 + f)
  MT_INLINE V shortfall() const { return s_ * (f_ - s_ * s_ * series()); }

  MT_INLINE V within_domain(V finite) const {
    const V outside = x_ == 0 ? number<V>(-kInfinity) : number<V>(kNan);
    return x_ > 0 ? (x_ < kInfinity ? finite : x_) : outside;
  }

  V x_, n_, f_, s_;
};

template <FloatVector V>
MT_INLINE V log(V x) {
  return Logarithm<V>(x).natural();
}

template <FloatVector V>
MT_INLINE V log2(V x) {
  return Logarithm<V>(x).to_base({1, 0}, {by_type<V>(1.44287109375, 0x1.715476p0),
                                          by_type<V>(-1.7605285e-4, 0x1.4ae0bf85ddf44p-26)});
}

template <FloatVector V>
MT_INLINE V log10(V x) {
  return Logarithm<V>(x).to_base(
      {by_type<V>(0.301025390625, 0x1.344135p-2), by_type<V>(4.605039e-6, 0x1.3ef3fde623e25p-31)},
      {by_type<V>(0.434326171875, 0x1.bcb7b1p-2), by_type<V>(-3.168997e-5, 0x1.49b9438ca9aaep-28)});
}

// The second term undoes the rounding of 1 + x.
template <FloatVector V>
MT_INLINE V log1p(V x) {
  const V sum = 1 + x;
  const V lost = ((sum > 0) & (sum < kInfinity)) ? (x - (sum - 1)) / sum : V{};
  return sum == 1 ? x : log(sum) + lost;
}

// e^(y ln x), in twice the digits. A power that the type can hold comes out exactly.
template <FloatVector V>
[[gnu::noinline, gnu::const]] V any_power(V x, V y) {
  const auto [high, low, curve] = Logarithm<V>(x == 0 ? number<V>(1) : abs(x)).precise();
  const V first = leading_bits(y), of_zero = y > 0 ? V{} : number<V>(kInfinity);
  const V power = exp_of_sum(first * high, (y - first) * high + y * low);
  const V size = ((x == 0) & (y != 0)) ? of_zero : power;
  const V whole = y + kRounderOf<V>;
  const V sign = (V)((BitsOf<V>)x & (BitsOf<V>)whole << (8 * sizeof(x[0]) - 1));
  const V result =
      whole - kRounderOf<V> == y ? copysign(size, sign) : (x < 0 ? number<V>(kNan) : size);
  const auto is_usual = (abs(x) < kInfinity) & (abs(y) < 0x1p20f) & (abs(y * curve) < 0.06f);
  return any_lane(~is_usual) ? (is_usual ? result : by_lane(MT_LIBM(pow), x, y)) : result;
}

// The exponent is nearly always one small constant.
template <FloatVector V>
MT_INLINE V pow(V x, V exponent) {
  if (!any_lane(exponent != 2)) [[likely]]
    return x * x;
  if (!any_lane(exponent != 1)) return x;
  if (!any_lane(abs(exponent) != 0.5f)) {
    const V root = x == -kInfinity ? -x : abs(sqrt(x));
    return any_lane(exponent < 0) ? (exponent > 0 ? root : 1 / root) : root;
  }
  if (!any_lane(exponent != 3)) return x * x * x;
  if (!any_lane(exponent != -1)) return 1 / x;
  if (!any_lane(exponent != 0)) return number<V>(1);
  return any_power(x, exponent);
}

}  // namespace minitorch::MT_ISA
