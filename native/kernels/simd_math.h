// The vocabulary of the table's elementwise formulas, on vectors of floats or doubles. Each
// function is right to a few units in the last place, and treats infinities and NaN as the C
// library does.
#pragma once

#include "kernels/vectors.h"

namespace minitorch::MT_ISA {

constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");

// ---- How the two types differ ----

template <class V>
constexpr bool kIsSingle = std::is_same_v<V, Vec>;

template <class V>
constexpr LaneOf<V> by_type(double for_floats, double for_doubles) {
  return kIsSingle<V> ? for_floats : for_doubles;
}

template <class V>
using BitsOf = VectorOf<std::conditional_t<kIsSingle<V>, uint32_t, uint64_t>>;
template <class V>
constexpr int kFractionBits = kIsSingle<V> ? 23 : 52;
template <class V>
constexpr int kExponentBias = kIsSingle<V> ? 127 : 1023;
// From here on no number has a fraction.
template <class V>
constexpr LaneOf<V> kFirstWhole = by_type<V>(0x1p23, 0x1p52);
// Adding this rounds a number to a whole one, which lands in the low bits.
template <class V>
constexpr LaneOf<V> kRounderOf = 1.5 * kFirstWhole<V>;

// The C library's function of that name, for the lanes' type.
#define MT_LIBM(name)                           \
  []<class T>(T x, auto... others) -> T {       \
    if constexpr (sizeof(T) == 4)               \
      return __builtin_##name##f(x, others...); \
    else                                        \
      return __builtin_##name(x, others...);    \
  }

// ---- Arithmetic ----

// c0 + x * (c1 + x * (c2 + ...)). A long one goes in pairs, which halves its chain of latencies.
template <FloatVector V, class... Numbers>
MT_INLINE V polynomial(V x, Numbers... coefficients) {
  constexpr int kCount = sizeof...(coefficients), kGroup = kCount > 7 ? 2 : 1;
  constexpr int kLast = (kCount - 1) / kGroup;
  const LaneOf<V> c[] = {LaneOf<V>(coefficients)..., 0};
  const auto group = [&](int i) __attribute__((always_inline)) -> V {
    return kGroup == 2 && 2 * i + 1 < kCount ? x * c[2 * i + 1] + c[2 * i] : c[kGroup * i] - V{};
  };
  const V power = kGroup == 2 ? x * x : x;
  V sum = group(kLast);
  unroll<kLast>([&](int i)
                    __attribute__((always_inline)) { sum = sum * power + group(kLast - 1 - i); });
  return sum;
}

template <FloatVector V>
MT_INLINE V abs(V x) {
  return (V)((BitsOf<V>)x & ~(BitsOf<V>)number<V>(-0.0));
}

template <FloatVector V>
MT_INLINE V copysign(V x, V sign) {
  return (V)((BitsOf<V>)abs(x) | ((BitsOf<V>)sign & (BitsOf<V>)number<V>(-0.0)));
}

// NaN in either gives NaN.
template <FloatVector V>
MT_INLINE V maximum(V a, V b) {
  return a != a ? a : (a > b ? a : b);
}

template <FloatVector V>
MT_INLINE V minimum(V a, V b) {
  return a != a ? a : (a < b ? a : b);
}

// These two keep NaN.
template <FloatVector V>
MT_INLINE V at_most(V x, LaneOf<V> limit) {
  return x > limit ? number<V>(limit) : x;
}

template <FloatVector V>
MT_INLINE V at_least(V x, LaneOf<V> limit) {
  return x < limit ? number<V>(limit) : x;
}

// Halves go to the even neighbour.
template <FloatVector V>
MT_INLINE V round(V x) {
  return abs(x) < kFirstWhole<V> ? copysign(abs(x) + kFirstWhole<V> - kFirstWhole<V>, x) : x;
}

template <FloatVector V>
MT_INLINE V floor(V x) {
  return round(x) > x ? round(x) - 1 : round(x);
}

template <FloatVector V>
MT_INLINE V ceil(V x) {
  return -floor(-x);
}

template <FloatVector V>
MT_INLINE V trunc(V x) {
  return copysign(floor(abs(x)), x);
}

template <std::same_as<Doubles> V>
MT_INLINE V sqrt(V x) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_maskz_sqrt_pd(0xff, x);
#elif defined(__AVX2__) && MT_LANES == 8
  return _mm256_sqrt_pd(x);
#else
  return by_lane(MT_LIBM(sqrt), x);
#endif
}

// Half of the digits, so that the product of two such numbers is exact.
template <FloatVector V>
MT_INLINE V leading_bits(V x) {
  return (V)((BitsOf<V>)x & (LaneOf<BitsOf<V>>(-1) << (kIsSingle<V> ? 12 : 27)));
}

// A constant as a sum, whose first part is so short that its products with exponents, and with
// `leading_bits`, are exact.
template <class V>
struct Parts {
  LaneOf<V> high, low;
};

template <class V>
constexpr Parts<V> kLn2 = {by_type<V>(0.693359375, 0x1.62e42feep-1),
                           by_type<V>(-2.12194440e-4, 0x1.a39ef35793c76p-33)};

// ---- Exponentials ----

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
      return polynomial(r, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040.);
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
  const V small = exp(-abs(x));
  return (x < 0 ? small : number<V>(1)) / (1 + small);
}

template <FloatVector V>
MT_INLINE V tanh(V x) {
  const V size = abs(x), x2 = x * x;
  if constexpr (kIsSingle<V>) {  // near zero, a minimax fit
    const V fit = polynomial(x2, -0.33333284, 0.13331491, -0.053743463, 0.020650467, -0.005716903);
    const V far = 1 - 2 / (exp(2 * at_most(size, 10)) + 1);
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

// ---- Logarithms and powers ----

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

// ---- The normal distribution ----

// e^(-x^2 / 2). Rounding x^2 costs more accuracy than this short way to a float's power does.
template <FloatVector V>
MT_INLINE V bell(V x) {
  if constexpr (kIsSingle<V>) {
    // 2^(n + 32) is never subnormal, and the minimax fit to 2^fraction takes the 32 back.
    constexpr float kRounder = kRounderOf<V> + 127 + 32, k = 0x1p-32f;
    const V size = at_most(abs(x), 14.5f), power = size * size * -0.72134752f;
    const V shifted = power + kRounder, fraction = power - (shifted - kRounder);
    return (V)((Bits)shifted << 23) * polynomial(fraction, k, k * 0.69314721, k * 0.24022648,
                                                 k * 0.05550329, k * 0.0096183733, k * 0.0013399848,
                                                 k * 0.00015370705);
  } else {
    return exp(-0.5 * x * x);
  }
}

// A fit to erfc(x) e^(x^2), from 0 to where erfc vanishes.
MT_INLINE Doubles scaled_erfc(Doubles x) {
  x = at_most(x, 27.5);
  return polynomial(x, 1, 2.188857192671685, 2.370342588454082, 1.630746508110759,
                    0.7777659457919154, 0.2655833857706096, 0.06491966702733241,
                    0.010991153601189982, 0.0011783116072914118, 6.181906767990375e-05) /
         polynomial(x, 1, 3.3172363597671892, 5.113442989147592, 4.835665467483209,
                    3.1161873964097047, 1.4350434820567697, 0.4804201689532048, 0.11611136516172503,
                    0.019536098251983814, 0.002088502945858925, 0.00010957144456898697);
}

template <FloatVector V>
MT_INLINE V erfc(V x) {
  const V size = at_most(abs(x), 28), high = leading_bits(size);
  V tail = exp_of_sum(-high * high, (high - size) * (high + size));
  if constexpr (kIsSingle<V>) {
    tail *= in_doubles([](Doubles wide) { return scaled_erfc(wide); }, size);
  } else {
    tail *= scaled_erfc(size);
  }
  return x < 0 ? 2 - tail : tail;
}

// Minimax fits to erf(x) / x: for floats up to 3.92, from where on the nearest is 1.
template <FloatVector V>
MT_INLINE V erf(V x) {
  const V size = abs(x), x2 = x * x;
  if constexpr (kIsSingle<V>) {
    const V above =
        polynomial(x2, 1.1283791, 0.19040729, 0.052748837, 0.003765654, 0.0002848838, 2.050084e-06);
    const V below =
        polynomial(x2, 1, 0.5020768, 0.11410946, 0.01496929, 0.0011625449, 3.809174e-05);
    const V fit = size * above / below;
    return copysign(((size > 3.92f) | (fit > 1)) ? number<V>(1) : fit, x);
  } else {
    const V fit =
        polynomial(x2, 1.1283791670955126, -0.37612638903183515, 0.1128379167094405,
                   -0.026866170643090832, 0.005223977605955977, -0.0008548325921832884,
                   0.00012055293361789941, -1.4924708324571507e-05, 1.6447084274239356e-06,
                   -1.6205964194101388e-07, 1.3709519207384055e-08, -7.77682913736281e-10);
    const Reduced<V> e(-at_most(x2, 40));
    return copysign(size < 1 ? size * fit : 1 - scaled_erfc(size) * e.scaled(1 + e.excess()), x);
  }
}

// The tail is a minimax fit times the bell.
template <FloatVector V>
MT_INLINE V normal_cdf(V x) {
  V tail = bell(x);
  if constexpr (kIsSingle<V>) {
    const V size = at_most(abs(x), 14.5f);
    tail *= polynomial(size, 0.5, 0.43759665, 0.18269138, 0.04044223, 0.004085663) /
            polynomial(size, 1, 1.6730782, 1.200302, 0.46802822, 0.10138021, 0.0102411155);
  } else {
    tail *= 0.5 * scaled_erfc(abs(x) * 0.7071067811865476);
  }
  return x < 0 ? tail : 1 - tail;
}

// ---- Angles ----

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

// ---- Division ----

// While the quotient is short, its products with the divisor's halves are exact.
template <FloatVector V>
[[gnu::noinline, gnu::const]] V fmod(V x, V y) {
  const V size = abs(y), high = leading_bits(size), times = floor(abs(x) / size);
  if (any_lane(
          ~((times < by_type<V>(0x1p12, 0x1p26)) & (abs(x) + size < by_type<V>(1e38, 1e308))))) {
    if constexpr (kIsSingle<V>)
      return in_doubles(fmod<Doubles>, x, y);
    else
      return by_lane(MT_LIBM(fmod), x, y);
  }
  const V rest = abs(x) - times * high - times * (size - high);
  return copysign(rest < 0 ? rest + size : rest, x);
}

// These two follow Python: the remainder has the divisor's sign.
template <FloatVector V>
MT_INLINE V remainder(V x, V y) {
  const V rest = fmod(x, y);
  return ((rest != 0) & ((rest < 0) ^ (y < 0))) ? rest + y : rest;
}

template <FloatVector V>
MT_INLINE V floor_divide(V x, V y) {
  const V rest = fmod(x, y), whole = round((x - rest) / y);
  const V quotient = ((rest != 0) & ((rest < 0) ^ (y < 0))) ? whole - 1 : whole;
  return y == 0 ? x / y : (quotient == 0 ? copysign(quotient, x / y) : quotient);
}

#undef MT_LIBM

}  // namespace minitorch::MT_ISA
