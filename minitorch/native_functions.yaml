# Every primitive op: its schema, its forms, its kernels and its derivatives.
# The build turns this into minitorch/ops/generated/ and the native elementwise loops.
# docs/table.md explains each key. An op made of other ops is a plain function in minitorch/ops/.

# ---- Arithmetic ----

- func: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method, inplace, out
  operator: add
  result: modular
  elementwise: self + alpha * other
  storage: &additive
    sparse, sparse: union
    dense, sparse: update
    any, any: dense
  derivatives:
    self, other: add_backward(grad, alpha, requests)

- func: sub(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method, inplace, out
  operator: sub
  result: modular
  rule: pointwise.subtract
  elementwise: self - alpha * other
  storage: *additive
  derivatives:
    self, other: add_backward(grad, -alpha, requests)

- func: mul(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: mul
  result: modular
  elementwise: self * other
  storage:
    any, any: intersection
  derivatives: {self: grad * other, other: grad * self}

- func: _div(Tensor self, Tensor other) -> Tensor
  variants: inplace, out
  operator: truediv
  result: float
  elementwise: self / other
  storage: &by_scalar
    sparse, scalar: union
    any, any: dense
  derivatives: {self: grad / other, other: -grad * (self / other) / other}

- func: _trunc_divide(Tensor self, Tensor other) -> Tensor
  variants: out
  dtypes: float
  elementwise: trunc(self / other)
  storage: *by_scalar
  derivatives: {self: zeros_like(grad), other: zeros_like(grad)}

- func: floor_divide(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: floordiv
  dtypes: numeric
  elementwise: self // other
  storage: *by_scalar
  derivatives: {self: zeros_like(grad), other: zeros_like(grad)}

- func: remainder(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: mod
  dtypes: numeric
  elementwise: self % other
  storage: *by_scalar
  derivatives: {self: grad, other: -grad * (self // other)}

- func: fmod(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  dtypes: numeric
  elementwise: fmod(self, other)
  storage: *by_scalar
  derivatives: {self: grad, other: -grad * trunc(self / other)}

- func: pow(Tensor self, Tensor exponent) -> Tensor
  variants: function, method, inplace, out
  operator: pow
  rule: pointwise.power
  elementwise: self ** exponent
  storage: *by_scalar
  derivatives:
    self: where(exponent == 0, 0, grad * exponent * self ** (exponent - 1))
    exponent: where(self == 0 and exponent >= 0, 0, grad * result * log(self))

# These three serve `2 - x` and the like: the tensor must be the first input of its node.

- func: _rsub(Tensor self, Tensor other) -> Tensor
  result: modular
  dtypes: numeric
  rule: pointwise.subtract_from
  elementwise: other - self
  storage: &dense
    any, any: dense
  derivatives: {self: -grad, other: grad}

- func: _rdiv(Tensor self, Tensor other) -> Tensor
  result: float
  elementwise: other / self
  storage: *dense
  derivatives: {self: -grad * (other / self) / self, other: grad / self}

- func: _rpow(Tensor self, Tensor base) -> Tensor
  elementwise: base ** self
  storage: *dense
  derivatives:
    self: where(base == 0 and self >= 0, 0, grad * result * log(base))
    base: where(self == 0, 0, grad * self * base ** (self - 1))

- func: neg(Tensor self) -> Tensor
  variants: function, method, inplace, out
  operator: neg
  dtypes: numeric
  elementwise: -self
  storage: {sparse: union}
  derivatives: {self: -grad}

- func: abs(Tensor self) -> Tensor
  variants: function, method, inplace, out
  operator: abs
  dtypes: numeric
  elementwise: abs(self)
  storage: {sparse: union}
  derivatives: {self: grad * ((self > 0) - (self < 0))}

- func: sign(Tensor self) -> Tensor
  variants: function, method, inplace, out
  elementwise: (self > 0) - (self < 0)
  storage: {sparse: union}
  derivatives: {self: zeros_like(grad)}

- func: copysign(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: copysign(self, other)
  derivatives:
    self: where(self == 0, 0, grad * (result / self))
    other: 0

- func: square(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: number
  elementwise: self * self
  storage: {sparse: union}
  derivatives: {self: 2 * grad * self}

- func: reciprocal(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: 1 / self
  derivatives: {self: -grad * result * result}

- func: sqrt(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: sqrt(self)
  storage: {sparse: union}
  derivatives: {self: grad / (2 * result)}

- func: rsqrt(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: 1 / sqrt(self)
  derivatives: {self: -0.5 * grad * result * result * result}

- func: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  variants: function, method, inplace, out
  result: modular
  elementwise: self + value * tensor1 * tensor2
  derivatives: {self: grad, tensor1: grad * value * tensor2, tensor2: grad * value * tensor1}

- func: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  variants: function, method, inplace, out
  dtypes: float
  elementwise: self + value * tensor1 / tensor2
  derivatives:
    self: grad
    tensor1: grad * value / tensor2
    tensor2: -grad * value * (tensor1 / tensor2) / tensor2

- func: lerp(Tensor self, Tensor end, Tensor weight) -> Tensor
  variants: function, method, inplace, out
  dtypes: float
  elementwise: where(abs(weight) < 0.5, self + weight * (end - self), end - (1 - weight) * (end - self))
  derivatives: {self: grad * (1 - weight), end: grad * weight, weight: grad * (end - self)}

# ---- Rounding, limits and choices ----

- func: floor(Tensor self) -> Tensor
  variants: function, method, inplace, out
  dtypes: numeric
  elementwise: floor(self)
  storage: {sparse: union}
  derivatives: {self: zeros_like(grad)}

- func: ceil(Tensor self) -> Tensor
  variants: function, method, inplace, out
  dtypes: numeric
  elementwise: ceil(self)
  storage: {sparse: union}
  derivatives: {self: zeros_like(grad)}

- func: trunc(Tensor self) -> Tensor
  variants: function, method, inplace, out
  dtypes: numeric
  elementwise: trunc(self)
  storage: {sparse: union}
  derivatives: {self: zeros_like(grad)}

- func: round(Tensor self) -> Tensor
  variants: function, method, inplace, out
  dtypes: numeric
  elementwise: round(self)
  storage: {sparse: union}
  derivatives: {self: zeros_like(grad)}

- func: round.decimals(Tensor self, *, int decimals) -> Tensor
  variants: function, method, inplace, out
  dtypes: float
  elementwise: >-
    where(decimals < 0, round(self / 10 ** -decimals) * 10 ** -decimals,
    where(abs(self * 10 ** decimals) < inf, round(self * 10 ** decimals) / 10 ** decimals, self))
  storage: {sparse: union}
  derivatives: {self: zeros_like(grad)}

- func: maximum(Tensor self, Tensor other) -> Tensor
  variants: function, method, out
  elementwise: maximum(self, other)
  storage: &zero_at_zero
    sparse, sparse: union
    any, any: dense
  derivatives:
    self: where(self == other, grad / 2, where(self < other, 0, grad))
    other: where(self == other, grad / 2, where(self > other, 0, grad))

- func: minimum(Tensor self, Tensor other) -> Tensor
  variants: function, method, out
  elementwise: minimum(self, other)
  storage: *zero_at_zero
  derivatives:
    self: where(self == other, grad / 2, where(self > other, 0, grad))
    other: where(self == other, grad / 2, where(self < other, 0, grad))

- func: clamp_min(Tensor self, Tensor min) -> Tensor
  variants: function, method, inplace, out
  elementwise: maximum(min, self)
  storage:
    sparse, scalar: union
  derivatives:
    self: where(self >= min, grad, 0)
    min: where(self < min, grad, 0)

- func: clamp_max(Tensor self, Tensor max) -> Tensor
  variants: function, method, inplace, out
  elementwise: minimum(max, self)
  storage:
    sparse, scalar: union
  derivatives:
    self: where(self <= max, grad, 0)
    max: where(self > max, grad, 0)

- func: _clamp(Tensor self, Tensor min, Tensor max) -> Tensor
  variants: inplace, out
  elementwise: minimum(max, maximum(min, self))
  storage:
    sparse, scalar, scalar: union
  derivatives:
    self: where(min <= self <= max, grad, 0)
    min: where(self < min < max, grad, 0)
    max: where(self > max or max < min, grad, 0)

- func: _where(Mask condition, Tensor self, Tensor other) -> Tensor
  variants: out
  elementwise: where(condition, self, other)
  derivatives:
    self: where(condition, grad, 0)
    other: where(condition, 0, grad)

- func: _masked_fill(Tensor self, Mask mask, Scalar value) -> Tensor
  variants: inplace
  elementwise: where(mask, value, self)
  derivatives:
    self: where(mask, 0, grad)

- func: _nan_to_num(Tensor self, float nan, float posinf, float neginf) -> Tensor
  variants: inplace, out
  dtypes: float
  elementwise: where(self != self, nan, where(self == inf, posinf, where(self == -inf, neginf, self)))
  storage: {sparse: union}
  derivatives:
    self: where(abs(self) < inf, grad, 0)

- func: _copy(Tensor self) -> Tensor
  doc: The loop behind large copies.
  elementwise: self

# ---- Exponentials and trigonometry ----

- func: exp(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: exp(self)
  derivatives: {self: grad * result}

- func: expm1(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: expm1(self)
  storage: {sparse: union}
  derivatives: {self: grad * (result + 1)}

- func: log(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: log(self)
  derivatives: {self: grad / self}

- func: log1p(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: log1p(self)
  storage: {sparse: union}
  derivatives: {self: grad / (self + 1)}

- func: log2(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: log2(self)
  derivatives: {self: grad * 1.4426950408889634 / self}

- func: log10(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: log10(self)
  derivatives: {self: grad * 0.4342944819032518 / self}

- func: sigmoid(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: sigmoid(self)
  derivatives: {self: grad * result * (1 - result)}

- func: _logit(Tensor self) -> Tensor
  result: float
  elementwise: where(self < 0.25, log(self / (1 - self)), log1p((2 * self - 1) / (1 - self)))
  derivatives:
    self: where(0 <= self <= 1, grad / (self * (1 - self)), inf - inf)

- func: erf(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: erf(self)
  storage: {sparse: union}
  derivatives: {self: grad * 1.1283791670955126 * exp(-self * self)}

- func: erfc(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: erfc(self)
  derivatives: {self: grad * -1.1283791670955126 * exp(-self * self)}

- func: normal_cdf(Tensor self) -> Tensor
  doc: The share of the standard normal distribution below x. Formulas alone call it.
  variants: out
  result: float
  elementwise: normal_cdf(self)
  derivatives: {self: grad * 0.3989422804014327 * exp(-0.5 * self * self)}

- func: sin(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: sin(self)
  storage: {sparse: union}
  derivatives: {self: grad * cos(self)}

- func: cos(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: cos(self)
  derivatives: {self: -grad * sin(self)}

- func: tan(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: tan(self)
  storage: {sparse: union}
  derivatives: {self: grad * (1 + result * result)}

- func: asin(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(self, sqrt((1 - self) * (1 + self)))
  storage: {sparse: union}
  derivatives: {self: grad / sqrt((1 - self) * (1 + self))}

- func: acos(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(sqrt((1 - self) * (1 + self)), self)
  derivatives: {self: -grad / sqrt((1 - self) * (1 + self))}

- func: atan(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(self, 1)
  storage: {sparse: union}
  derivatives: {self: grad / (1 + self * self)}

- func: sinh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: sinh(self)
  storage: {sparse: union}
  derivatives: {self: grad * cosh(self)}

- func: cosh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: cosh(self)
  derivatives: {self: grad * sinh(self)}

- func: tanh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: tanh(self)
  storage: {sparse: union}
  derivatives: {self: grad * (1 - result * result)}

- func: atanh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: copysign(log1p(2 * abs(self) / (1 - abs(self))) / 2, self)
  storage: {sparse: union}
  derivatives: {self: grad / ((1 - self) * (1 + self))}

- func: atan2(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(self, other)
  derivatives:
    self: where(self == other == 0, 0, grad * (other / hypot(self, other)) / hypot(self, other))
    other: where(self == other == 0, 0, -grad * (self / hypot(self, other)) / hypot(self, other))

- func: hypot(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  dtypes: float
  elementwise: hypot(self, other)
  storage: *zero_at_zero
  derivatives: {self: grad * (self / result), other: grad * (other / result)}

- func: logaddexp(Tensor self, Tensor other) -> Tensor
  variants: function, method, out
  dtypes: float
  elementwise: maximum(self, other) + log1p(exp(where(self == other, 0, -abs(self - other))))
  storage:
    any, any: dense
  derivatives: {self: grad * sigmoid(self - other), other: grad * sigmoid(other - self)}

- func: xlogy(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: where(self == 0 and other == other, 0, self * log(other))
  derivatives:
    self: >-
      where(self == 0 and other <= 0 or grad == 0 and (other <= 0 or other == inf), 0,
      grad * log(other))
    other: grad * self / other

- func: erfinv(Tensor self) -> Tensor
  doc: The inverse of `erf`.
  variants: function, method, inplace, out
  rule: pointwise.floating
  dispatch: {Strided: special.erfinv, CUDA: special.erfinv}
  derivatives: {self: grad * 0.886226925452758 * exp(result * result)}

# ---- Comparisons and logic ----

- func: eq(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: eq
  result: bool
  elementwise: self == other
  storage:
    any, any: dense

- func: ne(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: ne
  result: bool
  elementwise: self != other
  storage:
    any, any: dense

- func: lt(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: lt
  result: bool
  elementwise: self < other
  storage:
    any, any: dense

- func: le(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: le
  result: bool
  elementwise: self <= other
  storage:
    any, any: dense

- func: gt(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: gt
  result: bool
  elementwise: self > other
  storage:
    any, any: dense

- func: ge(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: ge
  result: bool
  elementwise: self >= other
  storage:
    any, any: dense

- func: isnan(Tensor self) -> Tensor
  variants: function, method
  result: bool
  elementwise: self != self
  storage: {sparse: union}

- func: isinf(Tensor self) -> Tensor
  variants: function, method
  result: bool
  elementwise: abs(self) == inf
  storage: {sparse: union}

- func: isfinite(Tensor self) -> Tensor
  variants: function, method
  result: bool
  elementwise: abs(self) < inf

- func: logical_not(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: bool
  elementwise: not self

- func: logical_and(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: bool
  elementwise: self and other

- func: logical_or(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: bool
  elementwise: self or other

- func: logical_xor(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: bool
  elementwise: (self != 0) ^ (other != 0)

- func: bitwise_not(Tensor self) -> Tensor
  variants: function, method, inplace, out
  operator: invert
  dtypes: integral
  elementwise: "~self"

- func: bitwise_and(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: and
  result: modular
  dtypes: integral
  elementwise: self & other

- func: bitwise_or(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: or
  result: modular
  dtypes: integral
  elementwise: self | other

- func: bitwise_xor(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: xor
  result: modular
  dtypes: integral
  elementwise: self ^ other

# ---- Activations ----

- func: relu(Tensor self) -> Tensor
  variants: function, method, inplace
  dtypes: numeric
  elementwise: maximum(0, self)
  storage: {sparse: union}
  derivatives:
    self: where(result <= 0, 0, grad)

- func: leaky_relu(Tensor self, float negative_slope=0.01) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: float
  elementwise: where(self > 0, self, self * negative_slope)
  storage: {sparse: union}
  derivatives:
    self: where(self > 0, grad, grad * negative_slope)

- func: _prelu(Tensor self, Tensor weight) -> Tensor
  dtypes: float
  elementwise: where(self > 0, self, self * weight)
  derivatives:
    self: where(self > 0, grad, grad * weight)
    weight: where(self > 0, 0, grad * self)

- func: threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: numeric
  elementwise: where(self <= threshold, value, self)
  derivatives:
    self: where(self <= threshold, 0, grad)

- func: hardtanh(Tensor self, Scalar min_val=-1.0, Scalar max_val=1.0) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: numeric
  check: pointwise.limits
  elementwise: minimum(max_val, maximum(min_val, self))
  storage: {sparse: union}
  derivatives:
    self: where(self <= min_val or self >= max_val, 0, grad)

- func: hardsigmoid(Tensor self) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: float
  elementwise: minimum(maximum(self + 3, 0), 6) / 6
  derivatives:
    self: where(-3 < self < 3, grad / 6, 0)

- func: hardswish(Tensor self) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: float
  elementwise: self * (minimum(maximum(self + 3, 0), 6) / 6)
  storage: {sparse: union}
  derivatives:
    self: where(self <= -3, 0, where(self < 3, grad * (self / 3 + 0.5), grad))

- func: elu(Tensor self, float alpha=1.0) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: float
  elementwise: where(self > 0, self, alpha * expm1(self))
  storage: {sparse: union}
  derivatives:
    self: where(self > 0, grad, grad * alpha * exp(where(self >= 0, 0, self)))

- func: _celu(Tensor self, float alpha) -> Tensor
  variants: inplace
  dtypes: float
  elementwise: where(self > 0, self, alpha * expm1(self / alpha))
  storage: {sparse: union}
  derivatives:
    self: where(self > 0, grad, grad * exp(where(self >= 0, 0, self / alpha)))

- func: _softshrink(Tensor self, float lambd) -> Tensor
  dtypes: float
  elementwise: where(abs(self) <= lambd, 0, self - copysign(lambd, self))
  storage: {sparse: union}
  derivatives:
    self: where(abs(self) > lambd, grad, 0)

- func: softsign(Tensor self) -> Tensor
  python_module: nn
  result: float
  elementwise: self / (1 + abs(self))
  storage: {sparse: union}
  derivatives: {self: grad / (1 + abs(self)) / (1 + abs(self))}

- func: tanhshrink(Tensor self) -> Tensor
  doc: x - tanh(x). Where that cancels, Lambert's continued fraction gives it.
  python_module: nn
  result: float
  elementwise: >-
    where(abs(self) > 1, self - tanh(self), tanh(self) * self * self / (3 + self * self / (5
    + self * self / (7 + self * self / (9 + self * self / (11 + self * self / (13
    + self * self / (15 + self * self / (17 + self * self / 19)))))))))
  storage: {sparse: union}
  derivatives: {self: grad * tanh(self) * tanh(self)}

- func: _glu(Tensor self, Tensor gate) -> Tensor
  dtypes: float
  elementwise: self * sigmoid(gate)
  derivatives: {self: grad * sigmoid(gate), gate: grad * self * sigmoid(gate) * sigmoid(-gate)}

- func: silu(Tensor self) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: float
  elementwise: self * sigmoid(self)
  storage: {sparse: union}
  derivatives: {self: grad * sigmoid(self) * (1 + self * (1 - sigmoid(self)))}

- func: mish(Tensor self) -> Tensor
  variants: function, inplace
  python_module: nn
  dtypes: float
  elementwise: self * tanh(log1p(exp(self)))
  storage: {sparse: union}
  derivatives:
    self: grad * (tanh(log1p(exp(self))) + self * sigmoid(self) * (1 - tanh(log1p(exp(self))) ** 2))

- func: softplus(Tensor self, float beta=1.0, float threshold=20.0) -> Tensor
  python_module: nn
  dtypes: float
  elementwise: >-
    where(self * beta > threshold, self,
    (maximum(self * beta, 0) + log1p(exp(-abs(self * beta)))) / beta)
  derivatives:
    self: where(self * beta > threshold, grad, grad * sigmoid(self * beta))

- func: logsigmoid(Tensor self) -> Tensor
  python_module: nn
  dtypes: float
  elementwise: minimum(self, 0) - log1p(exp(-abs(self)))
  derivatives: {self: grad * sigmoid(-self)}

- func: _gelu(Tensor self) -> Tensor
  dtypes: float
  elementwise: self * normal_cdf(self)
  storage: {sparse: union}
  derivatives:
    self: grad * (normal_cdf(self) + self * 0.3989422804014327 * exp(-0.5 * self * self))

- func: _gelu_tanh(Tensor self) -> Tensor
  doc: GELU by its tanh approximation, as (1 + tanh(u)) / 2 is sigmoid(2 u).
  dtypes: float
  elementwise: self * sigmoid(self * (1.5957691216057308 + 0.07135481627260025 * self * self))
  storage: {sparse: union}
  derivatives:
    self: >-
      where(self < -30, 0, where(self > 30, grad,
      grad * sigmoid(self * (1.5957691216057308 + 0.07135481627260025 * self * self))
      * (1 + (1 - sigmoid(self * (1.5957691216057308 + 0.07135481627260025 * self * self)))
      * self * (1.5957691216057308 + 0.21406444881780073 * self * self))))

# ---- Losses, before their reduction ----

- func: _mse_loss(Tensor self, Tensor target) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: (self - target) * (self - target)
  derivatives: {self: 2 * grad * (self - target), target: 2 * grad * (target - self)}

- func: _huber_loss(Tensor self, Tensor target, float delta) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: >-
    where(abs(self - target) < delta, 0.5 * (self - target) * (self - target),
    delta * (abs(self - target) - 0.5 * delta))
  derivatives:
    self: grad * minimum(maximum(self - target, -delta), delta)
    target: grad * minimum(maximum(target - self, -delta), delta)

- func: _binary_cross_entropy(Tensor self, Tensor target) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: (target - 1) * maximum(log1p(-self), -100) - target * maximum(log(self), -100)
  derivatives:
    self: grad * (self - target) / maximum((1 - self) * self, 1e-12)
    target: grad * (log1p(-self) - log(self))

- func: _binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor pos_weight) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: >-
    (1 - target) * (log1p(exp(-abs(self))) + maximum(self, 0))
    + pos_weight * target * (log1p(exp(-abs(self))) - minimum(self, 0))
  derivatives:
    self: grad * ((1 - target) * sigmoid(self) - pos_weight * target * sigmoid(-self))
    target: grad * ((pos_weight - 1) * (log1p(exp(-abs(self))) - minimum(self, 0)) - self)
    pos_weight: grad * target * (log1p(exp(-abs(self))) - minimum(self, 0))

# ---- New tensors and copies ----

- func: _empty(int[] shape, ScalarType dtype, int[]? strides, Device device) -> Data
  rule: copies.empty
  dispatch: {Strided: copies.empty, Native: copies.empty, CUDA: copies.empty}

- func: _empty_like(Data self, ScalarType dtype, MemoryFormat? memory_format) -> Data
  half: keep
  rule: copies.to_copy
  dispatch:
    Strided: copies.empty_like
    Native: copies.empty
    Sparse: structure.empty_like
    CUDA: copies.empty_like
    SparseCUDA: sparse.empty_like

- func: _arange(Scalar start, Scalar step, int count, ScalarType dtype, Device device) -> Data
  rule: copies.arange
  dispatch: {Strided: copies.arange, Native: copies.arange, CUDA: copies.arange}

- func: clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor
  doc: A copy with memory of its own, in the same layout and format.
  variants: function, method
  half: keep
  rule: copies.clone
  dispatch:
    Strided: copies.clone
    Native: copies.to_copy
    Blocked: copies.clone
    Opaque: rules.clone
    Sparse: structure.clone
    CUDA: copies.clone
    SparseCUDA: sparse.clone
  derivatives: {self: grad}

- func: _to_copy(Tensor self, ScalarType dtype, MemoryFormat? memory_format) -> Tensor
  half: keep
  rule: copies.to_copy
  dispatch:
    Strided: copies.to_copy
    Native: copies.to_copy
    Blocked: copies.to_copy
    Sparse: structure.to_copy
    CUDA: copies.to_copy
    SparseCUDA: sparse.to_copy
  derivatives: {self: grad}

- func: _to_device(Tensor self, Device device, bool non_blocking) -> Tensor
  half: keep
  rule: copies.to_device
  dispatch: {CUDA: copies.to_device, SparseCUDA: sparse.to_device}
  derivatives: {self: grad}

- func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
  doc: Write `src`, broadcast and cast, over the tensor.
  variants: method
  half: keep
  rule: copies.copy
  dispatch:
    Strided: copies.copy_
    Native: copies.copy_
    Blocked: copies.copy_
    Sparse: structure.copy_
    CUDA: copies.copy_
    SparseCUDA: sparse.copy_
  derivatives: {self: zeros_like(grad), src: grad}

- func: fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)
  doc: Set every element to the 0-d tensor `value`.
  variants: function, method
  half: keep
  rule: copies.fill_from_tensor
  dispatch: {Strided: copies.fill_, Native: copies.copy_, Blocked: copies.fill_, CUDA: copies.fill_}
  derivatives: {self: zeros_like(grad), value: grad}

- func: fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)
  doc: Set every element to `value`.
  variants: function, method
  half: keep
  rule: copies.fill
  dispatch: {Strided: copies.fill_, Native: copies.copy_, Blocked: copies.fill_, CUDA: copies.fill_}
  derivatives: {self: zeros_like(grad)}

- func: zero_(Tensor(a!) self) -> Tensor(a!)
  doc: Set every element to zero.
  variants: function, method
  half: keep
  dispatch:
    Strided: copies.zero_
    Native: copies.zero_
    Blocked: copies.zero_
    Sparse: structure.zero_
    CUDA: copies.zero_
    SparseCUDA: sparse.zero_
  derivatives: {self: zeros_like(grad)}

- func: _cat(Tensor[] tensors, int dim) -> Tensor
  half: keep
  rule: copies.cat
  dispatch: {Strided: copies.cat, Native: copies.cat, Blocked: copies.cat, CUDA: copies.cat}
  derivatives:
    tensors: cat_backward(grad, tensors.shapes, dim)

- func: _stack(Tensor[] tensors, int dim) -> Tensor
  doc: Tensors of one shape and dtype, joined along a new dimension.
  half: keep
  rule: copies.stack
  dispatch: {Native: copies.cat, Composite: copies.stack}
  derivatives:
    tensors: grad.unbind(dim)

- func: _rearrange(Tensor self, object runs, Scalar fill) -> Tensor
  doc: Padding, cropping and rolling. `runs` has the core.windows.Run records of each dimension.
  half: keep
  rule: copies.rearrange
  dispatch: {Native: copies.rearrange, Composite: copies.rearrange}
  derivatives:
    self: rearrange_backward(grad, self.shape, runs)

- func: _triangle(Tensor self, int diagonal, bool upper) -> Tensor
  doc: A copy of matrices with zeros on one side of a diagonal.
  half: keep
  rule: copies.triangle
  dispatch: {Native: copies.triangle, Composite: copies.triangle}
  derivatives:
    self: _triangle(grad, diagonal, upper)

- func: _channels(Tensor self, int first, int count) -> Tensor
  doc: Some channels of a blocked tensor, still blocked.
  half: keep
  rule: copies.channels
  dispatch: {Blocked: copies.channels, Composite: viewing.channels}

- func: flip(Tensor self, int[] dims) -> Tensor
  doc: A copy with the order of elements reversed along `dims`.
  variants: function, method
  half: keep
  memory_format: follow
  rule: copies.flip
  dispatch: {Strided: copies.flip, Native: copies.flip}
  derivatives: {self: grad.flip(dims)}

- func: to_opaque(Tensor self, str format="plain") -> Tensor
  doc: A copy in the opaque layout. The formats are plain, nCw16c, nChw16c and nCdhw16c.
  variants: method
  half: keep
  rule: copies.to_opaque
  dispatch: {Strided: copies.to_opaque, Opaque: rules.to_opaque, CUDA: copies.to_opaque}
  derivatives: {self: grad}

- func: _to_dense(Tensor self) -> Tensor
  half: keep
  rule: copies.to_dense
  dispatch:
    Strided: copies.to_dense
    Opaque: rules.to_dense
    Sparse: structure.to_dense
    CUDA: copies.to_dense
    SparseCUDA: sparse.to_dense
  derivatives: {self: grad}

# ---- Views. Of an opaque tensor, what would be a view is a copy. ----

- func: _view(Tensor(a) self, int[] size) -> Tensor(a)
  rule: views.view
  dispatch: {Opaque: rules.refuse_view}
  derivatives: {self: grad.reshape(self.shape)}

- func: reshape(Tensor(a) self, int[] shape) -> Tensor(a)
  doc: The same elements in another shape; a view if the strides allow it. One size may be -1.
  variants: function, method
  rule: views.reshape
  dispatch:
    Strided: copies.reshape
    Native: copies.reshape
    Opaque: rules.reshape
    CUDA: copies.reshape
  derivatives: {self: grad.reshape(self.shape)}

- func: transpose(Tensor(a) self, Dim dim0, Dim dim1) -> Tensor(a)
  doc: A view with two dimensions swapped.
  variants: function, method
  rule: views.transpose
  dispatch: {Opaque: rules.transpose, Sparse: structure.transpose}
  derivatives:
    self: grad.transpose(dim0, dim1)

- func: permute(Tensor(a) self, int[] dims) -> Tensor(a)
  doc: A view with the dimensions in the order `dims`.
  variants: function, method
  rule: views.permute
  derivatives:
    self: permute_backward(grad, dims)

- func: expand(Tensor(a) self, int[] size) -> Tensor(a)
  doc: A view that repeats dimensions of size 1, and new leading ones. -1 keeps a size.
  variants: method
  rule: views.expand
  derivatives: {self: grad}

- func: squeeze(Tensor(a) self, Dims dim=None) -> Tensor(a)
  doc: A view without those of the dimensions `dim` that have size 1.
  variants: function, method
  rule: views.squeeze
  derivatives: {self: grad.reshape(self.shape)}

- func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
  doc: A view with a new dimension of size 1 at `dim`.
  variants: function, method
  rule: views.unsqueeze
  derivatives: {self: grad.reshape(self.shape)}

- func: select(Tensor(a) self, Dim dim, Position index) -> Tensor(a)
  doc: A view of position `index` along `dim`, without that dimension.
  variants: function, method
  rule: views.select
  derivatives:
    self: select_backward(grad, self.shape, dim, index, requests)

- func: _slice(Tensor(a) self, int dim, Position start, int length, int step) -> Tensor(a)
  rule: views.slice_
  derivatives:
    self: slice_backward(grad, self.shape, dim, start, step, requests)

- func: diagonal(Tensor(a) self, int offset=0, Dim dim1=0, Dim dim2=1) -> Tensor(a)
  doc: A view of a diagonal of two dimensions, as a new last one.
  variants: function, method
  rule: views.diagonal
  derivatives:
    self: "into_view(grad, self.shape, lambda whole: whole.diagonal(offset, dim1, dim2), requests)"

- func: unfold(Tensor(a) self, Dim dimension, int size, int step) -> Tensor(a)
  doc: A view of the windows of `size` along a dimension, each as a new last dimension.
  variants: method
  rule: views.unfold
  derivatives:
    self: unfold_backward(grad, self.shape, dimension, size, step)

- func: _as_strided(Tensor(a) self, int[] size, int[] stride, int shift) -> Tensor(a)
  doc: Any view of the storage, which starts `shift` elements after the tensor.
  rule: views.as_strided
  derivatives:
    self: as_strided_backward(grad, self.spec, size, stride, shift)

- func: _alias(Tensor(a) self) -> Tensor(a)
  doc: A view of the whole tensor, which `as_subclass` gives another class.
  rule: views.alias
  derivatives: {self: grad}

- func: detach(Data self) -> Data
  doc: The same memory with no history. Backward still notices writes to it.
  variants: function, method
  rule: views.detach

# ---- Indexing. `indices` has an integer tensor, or None for all, for each leading dimension. ----
# `caller` decides what a value out of range raises: see kernels/bounds.py.

- func: _index(Tensor self, Data?[] indices, str caller='index') -> Tensor
  half: keep
  rule: indexing.index
  dispatch: {Native: indexing.index, Strided: indexing.index, CUDA: indexing.index}
  derivatives:
    self: index_backward(grad, self.shape, indices, requests)

- func: >-
    _index_put_(Tensor(a!) self, Data?[] indices, Tensor values, bool accumulate,
    str caller='index_put_') -> Tensor(a!)
  half: keep
  rule: indexing.index_put
  dispatch: {Native: indexing.index_put_, Strided: indexing.index_put_, CUDA: indexing.index_put_}
  derivatives:
    self: grad if accumulate else _index_put_(grad.clone(), indices, grad.new_zeros(()), False, '')
    values: _index(grad, indices)

- func: _gather(Tensor self, int dim, Data index, str caller) -> Tensor
  half: keep
  rule: indexing.gather
  dispatch: {Native: indexing.gather, Composite: indexing.gather}
  derivatives:
    self: gather_backward(grad, self.shape, dim, index, requests)

- func: >-
    _scatter_(Tensor(a!) self, int dim, Data index, Tensor src, bool accumulate, str caller)
    -> Tensor(a!)
  doc: The source has the index's shape, or no dimensions.
  half: keep
  rule: indexing.scatter
  dispatch: {Native: indexing.scatter_, Composite: indexing.scatter_}
  derivatives:
    self: grad if accumulate else _scatter_(grad.clone(), dim, index, grad.new_zeros(()), False, '')
    src: _gather(grad, dim, index, '')

- func: >-
    _scatter_reduce(Tensor self, int dim, Data index, Tensor src, str reduce, bool include_self)
    -> Tensor
  doc: By "prod", "amax" or "amin". The source has the index's shape.
  rule: indexing.scatter_reduce
  dispatch: {Native: indexing.scatter_reduce, Composite: indexing.scatter_reduce}
  derivatives:
    self, src: scatter_reduce_backward(grad, self, dim, index, src, reduce, include_self, result)

- func: _bag_sums(Tensor weight, Data sources, Data sinks, Tensor? scales, int count) -> Tensor
  doc: Row `sources[i]` times `scales[i]` adds to bag `sinks[i]`. 16-bit rows give float32.
  dtypes: float
  half: keep
  rule: indexing.bag_sums
  dispatch: {Native: indexing.bag_sums, Composite: indexing.bag_sums}
  derivatives:
    weight: _bag_sums(grad, sinks, sources, scales, weight.shape[0])
    scales: (weight[sources] * grad[sinks]).sum(1)

- func: _bag_winners(Data weight, Data sources, Data sinks, int count) -> Data
  doc: For each column of each bag, the first row with the largest value; -1 in an empty bag.
  dtypes: float
  half: keep
  rule: indexing.bag_winners
  dispatch: {Native: indexing.bag_winners, Composite: indexing.bag_winners}

- func: _require_within(Data self, Scalar low, Scalar high, str caller) -> ()
  half: keep
  rule: indexing.require_within
  dispatch:
    Native: indexing.require_within
    Strided: indexing.require_within
    CUDA: indexing.require_within

- func: _nonzero(Data mask, int count) -> Data
  doc: The coordinates of the true elements, which the caller has counted.
  rule: indexing.nonzero
  dispatch: {Native: indexing.nonzero, Strided: indexing.nonzero}

- func: _argsort(Data self, int dim, bool descending, int start, int stop) -> Data
  doc: Where the elements lie that a stable sort puts in [start, stop). NaN is the largest.
  rule: indexing.argsort
  dispatch: {Native: indexing.argsort, Strided: indexing.argsort}

- func: _unique(Data self, int dim) -> (Data values, Data inverse, Data counts)
  dispatch: {Strided: indexing.unique, CUDA: indexing.unique}

- func: _searchsorted(Data boundaries, Data values, bool right) -> Data
  rule: indexing.searchsorted
  dispatch: {Native: indexing.searchsorted, Strided: indexing.searchsorted}

# ---- Sparse tensors ----

- func: _sparse_coo(Data indices, Tensor values, int[] shape, bool coalesced) -> Tensor
  half: keep
  dispatch: {Strided: sparsity.sparse_coo, CUDA: sparse.sparse_coo}
  derivatives:
    values: _entries(grad, indices)

- func: _entries(Tensor self, Data indices) -> Tensor
  doc: The values at a sparse tensor's `indices`.
  half: keep
  dispatch: {Strided: sparsity.entries, Sparse: structure.entries, CUDA: sparse.entries}
  derivatives:
    self: _sparse_coo(indices, grad.clone(), self.shape, False).to_dense(masked_grad=False)

- func: _to_sparse(Tensor self, int sparse_dim) -> Tensor
  half: keep
  dispatch: {Strided: sparsity.to_sparse, CUDA: sparse.to_sparse}
  derivatives: {self: grad.to_dense(masked_grad=False)}

- func: _coalesce(Tensor self) -> Tensor
  dispatch: {Sparse: structure.coalesce, SparseCUDA: sparse.coalesce}
  derivatives: {self: grad}

- func: _sparse_values(Tensor self) -> Tensor
  dispatch: {Sparse: structure.values, SparseCUDA: sparse.values}
  derivatives:
    self: on_pattern(grad, self)

- func: _sparse_mm(Tensor self, Tensor mat2) -> Tensor
  doc: As `_mm`, but the sparse operand's gradient has only that operand's entries.
  rule: matrices.matmul
  dispatch: {Sparse: matrices.matmul, CUDA: matrices.matmul}
  derivatives:
    self: sampled_product(grad, self, mat2)
    mat2: _sparse_mm(self.t(), grad.to_dense(masked_grad=False))

# ---- Reductions ----

- func: sum(Tensor self, Dims dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The sum over `dim`, or over everything. Integers and bools add up as int64.
  variants: function, method, out
  rule: reductions.total
  dispatch:
    Strided: reductions.sum_
    Native: reductions.sum_
    Blocked: reductions.sum_
    Sparse: structure.sum_
  derivatives:
    self: spread(grad, self.shape, dim)

- func: mean(Tensor self, Dims dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The mean over `dim`, or over everything.
  variants: function, method, out
  rule: reductions.mean
  dispatch: {Strided: reductions.mean, Native: reductions.mean, Blocked: reductions.mean}
  derivatives:
    self: mean_backward(grad, self.shape, dim)

- func: prod(Tensor self, Dims dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The product over `dim`, or over everything.
  variants: function, method, out
  autocast: float32
  rule: reductions.total
  dispatch: {Strided: reductions.prod, Native: reductions.prod}
  derivatives:
    self: prod_backward(grad, self, dim)

- func: amax(Tensor self, Dims dim=None, bool keepdim=False) -> Tensor
  doc: The largest value over `dim`. Ties share the gradient.
  variants: function, method, out
  rule: reductions.extreme
  dispatch: {Strided: reductions.amax, Native: reductions.amax}
  derivatives:
    self: _extreme_backward(grad, self, result, dim, requests)

- func: argmax(Data self, Dim? dim=None, bool keepdim=False) -> Data
  doc: Where the first largest value lies along `dim`, or in the flattened tensor.
  variants: function, method, out
  dtypes: numeric
  rule: reductions.place_of_extreme
  dispatch: {Strided: reductions.argmax, Native: reductions.argmax}

- func: max(Tensor self) -> Tensor
  doc: The largest element.
  variants: function, method, out
  rule: reductions.extreme_of_all
  dispatch: {Strided: reductions.max_, Native: reductions.amax}
  derivatives:
    self: _extreme_backward(grad, self, result, tuple(range(self.ndim)), requests)

- func: max.dim(Tensor self, Dim dim, bool keepdim=False) -> (Tensor values, Data indices)
  doc: The largest values along `dim`, and where they lie.
  variants: function, method, out
  rule: reductions.extreme_with_place
  dispatch: {Strided: reductions.max_along, Native: reductions.max_along}
  derivatives:
    self: to_winners(grad, self.shape, dim, indices)

- func: max.other(Tensor self, Tensor other) -> Tensor
  doc: The same as `maximum`.
  variants: function, method, out
  dispatch: {Composite: pointwise.maximum}

- func: amin(Tensor self, Dims dim=None, bool keepdim=False) -> Tensor
  doc: The smallest value over `dim`. Ties share the gradient.
  variants: function, method, out
  rule: reductions.extreme
  dispatch: {Strided: reductions.amin, Native: reductions.amin}
  derivatives:
    self: _extreme_backward(grad, self, result, dim, requests)

- func: argmin(Data self, Dim? dim=None, bool keepdim=False) -> Data
  doc: Where the first smallest value lies along `dim`, or in the flattened tensor.
  variants: function, method, out
  dtypes: numeric
  rule: reductions.place_of_extreme
  dispatch: {Strided: reductions.argmin, Native: reductions.argmin}

- func: min(Tensor self) -> Tensor
  doc: The smallest element.
  variants: function, method, out
  rule: reductions.extreme_of_all
  dispatch: {Strided: reductions.min_, Native: reductions.amin}
  derivatives:
    self: _extreme_backward(grad, self, result, tuple(range(self.ndim)), requests)

- func: min.dim(Tensor self, Dim dim, bool keepdim=False) -> (Tensor values, Data indices)
  doc: The smallest values along `dim`, and where they lie.
  variants: function, method, out
  rule: reductions.extreme_with_place
  dispatch: {Strided: reductions.min_along, Native: reductions.min_along}
  derivatives:
    self: to_winners(grad, self.shape, dim, indices)

- func: min.other(Tensor self, Tensor other) -> Tensor
  doc: The same as `minimum`.
  variants: function, method, out
  dispatch: {Composite: pointwise.minimum}

- func: _extreme_backward(Tensor grad_output, Data input, Data extreme, int[] dim) -> Tensor
  doc: The gradient of the largest or smallest value over `dim`, which ties share.
  rule: reductions.gradient
  dispatch: {Native: reductions.extreme_backward, Composite: reductions.extreme_backward}

- func: all(Data self, Dims dim=None, bool keepdim=False) -> Data
  doc: Whether every element over `dim` is not zero.
  variants: function, method, out
  rule: reductions.truth
  dispatch: {Strided: reductions.all_, Native: reductions.all_}

- func: any(Data self, Dims dim=None, bool keepdim=False) -> Data
  doc: Whether some element over `dim` is not zero.
  variants: function, method, out
  rule: reductions.truth
  dispatch: {Strided: reductions.any_, Native: reductions.any_}

- func: _variance(Tensor self, int[] dim, bool keepdim, float freedom, bool root) -> Tensor
  doc: The squared deviations over `dim`, divided by `freedom`; or the root of that.
  rule: reductions.measure
  dispatch: {Strided: reductions.variance, Native: reductions.variance, Blocked: reductions.variance}
  derivatives:
    self: _variance_backward(grad, self, result if root else None, dim, freedom, requests)

- func: >-
    _variance_backward(Tensor grad_output, Tensor input, Tensor? root, int[] dim, float freedom)
    -> Tensor
  doc: The gradient of a variance, or of its `root`.
  rule: reductions.gradient
  dispatch: {Native: reductions.variance_backward, Composite: reductions.variance_backward}

- func: _norm(Tensor self, int[] dim, bool keepdim) -> Tensor
  doc: The 2-norm over `dim`, even where float32 cannot hold the squares.
  rule: reductions.measure
  dispatch: {Strided: reductions.norm, Native: reductions.norm, Blocked: reductions.norm}
  derivatives:
    self: _norm_backward(grad, self, result, dim, requests)

- func: _norm_backward(Tensor grad_output, Tensor input, Tensor norm, int[] dim) -> Tensor
  doc: The gradient of a 2-norm, which is 0 where that is.
  rule: reductions.gradient
  dispatch: {Native: reductions.norm_backward, Composite: reductions.norm_backward}

- func: _distance(Tensor a, Tensor b, float p) -> Tensor
  doc: The `p`-norm of a - b along the last dimension. The two have one rank, and broadcast.
  rule: reductions.distance
  dispatch: {Native: reductions.distance, Composite: reductions.distance}
  derivatives:
    a: _distance_backward(grad, a, b, result, p, requests)
    b: _distance_backward(grad, b, a, result, p, requests)

- func: _distance_backward(Tensor grad_output, Tensor a, Tensor b, Tensor distances, float p) -> Tensor
  doc: The gradient of `_distance` for `a`.
  rule: reductions.gradient
  dispatch: {Native: reductions.distance_backward, Composite: reductions.distance_backward}

- func: _logsumexp(Tensor self, int[] dim, bool keepdim) -> Tensor
  doc: log(sum(exp(x))) over `dim`, without overflow.
  rule: reductions.measure
  dispatch: {Native: softmax.logsumexp, Composite: softmax.logsumexp}
  derivatives:
    self: _logsumexp_backward(grad, self, dim, requests)

- func: _logsumexp_backward(Tensor grad_output, Tensor input, int[] dim) -> Tensor
  doc: The softmax over `dim`, times the gradient.
  rule: reductions.gradient
  dispatch: {Native: softmax.logsumexp_backward, Composite: softmax.logsumexp_backward}

- func: cumsum(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running sum along `dim`.
  variants: function, method, inplace, out
  rule: reductions.scan
  dispatch: {Strided: reductions.cumsum, Native: scans.cumsum}
  derivatives:
    self: _trailing_sums(grad, None, dim)

- func: cumprod(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running product along `dim`.
  variants: function, method, inplace, out
  rule: reductions.scan
  dispatch: {Strided: reductions.cumprod, Native: scans.cumprod}
  derivatives:
    self: cumprod_backward(grad, self, result, dim)

- func: logcumsumexp(Tensor self, Dim dim) -> Tensor
  doc: The running log(sum(exp(x))) along `dim`, without overflow.
  variants: function, method, out
  dtypes: float
  rule: reductions.same_shape
  dispatch: {Native: scans.logcumsumexp, Composite: scans.logcumsumexp}
  derivatives:
    self: logcumsumexp_backward(grad, self, result, dim)

- func: _leaders(Data self, int dim, bool largest) -> Data
  doc: Where the largest or smallest element so far lies along `dim`. The later of equals wins.
  rule: reductions.leaders
  dispatch: {Native: scans.leaders, Composite: scans.leaders}

- func: _trailing_sums(Tensor terms, Tensor? factors, int dim) -> Tensor
  doc: "sums[i] = terms[i] + factors[i] * sums[i + 1] along `dim`: the gradient of a scan."
  rule: reductions.same_shape
  dispatch: {Native: scans.trailing_sums, Composite: scans.trailing_sums}

- func: _softmax(Tensor self, int dim) -> Tensor
  dtypes: float
  rule: reductions.same_shape
  dispatch: {Strided: reductions.softmax, Native: softmax.softmax}
  derivatives:
    self: _softmax_backward(grad, result, dim, False, requests)

- func: _log_softmax(Tensor self, int dim) -> Tensor
  dtypes: float
  rule: reductions.same_shape
  dispatch: {Strided: reductions.log_softmax, Native: softmax.log_softmax}
  derivatives:
    self: _softmax_backward(grad, result, dim, True, requests)

- func: _softmax_backward(Tensor grad_output, Tensor output, int dim, bool logarithm) -> Tensor
  rule: reductions.gradient
  dispatch: {Native: softmax.softmax_backward, Composite: softmax.softmax_backward}

- func: >-
    _cross_entropy(Tensor scores, Data target, Tensor? weight, int ignore_index, float smoothing,
    str reduction, bool are_logits) -> (Tensor loss, Data logsumexp, Data divisor)
  doc: For logits or log-probabilities (N, classes, ...), and class numbers (N, ...).
  dtypes: float
  autocast: float32
  rule: layers.cross_entropy
  dispatch: {Native: softmax.cross_entropy, Composite: softmax.cross_entropy}
  derivatives:
    scores: >-
      _cross_entropy_backward(grad, scores, target, weight, ignore_index, smoothing, reduction,
      are_logits, logsumexp, divisor, requests)

- func: >-
    _cross_entropy_backward(Tensor grad_output, Tensor scores, Data target, Tensor? weight,
    int ignore_index, float smoothing, str reduction, bool are_logits, Data logsumexp,
    Data divisor) -> Tensor
  rule: reductions.gradient
  dispatch: {Native: softmax.cross_entropy_backward, Composite: softmax.cross_entropy_backward}

# ---- Matrices ----

- func: _mm(Tensor self, Tensor mat2) -> Tensor
  doc: Matrices with the same batch shape, or any number of rows against one matrix.
  autocast: lower
  rule: matrices.matmul
  dispatch:
    Strided: matrices.matmul
    Native: matrices.matmul
    Sparse: matrices.matmul
    CUDA: matrices.matmul
  derivatives:
    self: _mm(grad, mat2.mT, requests)
    mat2: "_outer_sum(self, grad, requests) if mat2.ndim == 2 else _mm(self.mT, grad, requests)"

- func: _outer_sum(Tensor self, Tensor other) -> Tensor
  doc: "`self.T @ other`, with all leading dimensions taken as rows: a weight's gradient."
  rule: matrices.outer_sum
  dispatch: {Native: matrices.outer_sum, Sparse: matrices.outer_sum, Composite: matrices.outer_sum}

- func: _linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor
  autocast: lower
  saves_views: weight
  rule: matrices.linear
  dispatch: {Strided: matrices.linear, Native: matrices.linear, CUDA: matrices.linear}
  derivatives:
    input: _mm(grad, weight, requests)
    weight: _outer_sum(grad, input, requests)
    bias: grad

- func: _bilinear(Tensor left, Tensor right, Tensor weight) -> Tensor
  doc: "`left[n] @ weight[k] @ right[n]`, for each row n and each matrix k."
  autocast: lower
  rule: matrices.bilinear
  dispatch: {Strided: matrices.bilinear, Native: bilinear.bilinear}
  derivatives:
    left: _bilinear(grad, right, weight.permute(1, 0, 2))
    right: _bilinear(grad, left, weight.permute(2, 0, 1))
    weight: _triple_outer_sum(grad, left, right)

- func: _triple_outer_sum(Tensor first, Tensor second, Tensor third) -> Tensor
  doc: "The sum of the outer products of three matrices' rows: a bilinear weight's gradient."
  rule: matrices.triple_outer_sum
  dispatch: {Strided: matrices.triple_outer_sum, Native: bilinear.triple_outer_sum}
  derivatives:
    first: _bilinear(second, third, grad)
    second: _bilinear(first, third, grad.permute(1, 0, 2))
    third: _bilinear(first, second, grad.permute(2, 0, 1))

- func: _qr(Tensor self, bool complete) -> (Tensor q, Tensor r)
  dtypes: float
  autocast: float32
  rule: matrices.qr
  dispatch: {Strided: matrices.qr}

- func: _singular_values(Tensor self) -> (Tensor values, Tensor u, Tensor vh)
  dtypes: float
  rule: matrices.singular_values
  dispatch: {Strided: matrices.singular_values}
  derivatives:
    self: svd_backward(*grads, values, u, vh)

- func: _solve(Tensor a, Tensor b) -> Tensor
  rule: matrices.solve
  dispatch: {Strided: matrices.solve, CUDA: matrices.solve}
  derivatives:
    a: -_solve(a.mT, grad) @ result.mT
    b: _solve(a.mT, grad)

- func: _inverse(Tensor self) -> Tensor
  rule: matrices.square
  dispatch: {Strided: matrices.inverse, CUDA: matrices.inverse}
  derivatives: {self: -result.mT @ grad @ result.mT}

- func: _cholesky(Tensor self) -> Tensor
  rule: matrices.square
  dispatch: {Strided: matrices.cholesky, CUDA: matrices.cholesky}
  derivatives:
    self: cholesky_backward(grad, result)

- func: _det(Tensor self) -> Tensor
  rule: matrices.det
  dispatch: {Strided: matrices.det}
  derivatives:
    self: (grad * result)[..., None, None] * self.inverse().mT

- func: _slogdet(Tensor self) -> (Tensor logabsdet, Data sign)
  rule: matrices.slogdet
  dispatch: {Strided: matrices.slogdet}
  derivatives:
    self: grad[..., None, None] * self.inverse().mT

# ---- Convolution, in 1 to 3 dimensions. Each pass is a derivative of the other two. ----
# `window` is a core.windows.Window. int16 operands give int32.

- func: >-
    _convolution(Tensor input, Tensor weight, Tensor? bias, object window, int groups) -> Tensor
  autocast: lower
  memory_format: follow
  rule: layers.convolution
  dispatch:
    Strided: convolution.forward
    Native: convolution.forward
    Blocked: convolution.forward
    Opaque: rules.convolution
    CUDA: convolution.forward
  derivatives:
    input, weight, bias: _convolution_backward(grad, input, weight, window, groups, requests)

- func: >-
    _convolution_backward(Tensor grad_output, Tensor input, Tensor weight, object window,
    int groups) -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  dispatch:
    Blocked: convolution.backward
    CUDA: convolution.backward
    Composite: convolution.backward

- func: >-
    _convolution_transpose(Tensor input, Tensor weight, Tensor? bias, object window, int groups)
    -> Tensor
  doc: Also a convolution's gradient for its input.
  autocast: lower
  memory_format: follow
  rule: layers.convolution_transpose
  dispatch:
    Strided: convolution.input_gradient
    Native: convolution.input_gradient
    Blocked: convolution.input_gradient
    Opaque: rules.convolution
    CUDA: convolution.input_gradient
  derivatives:
    input: _convolution(grad, weight, None, window, groups, requests)
    weight: _convolution_weight(input, grad, window, groups, requests)
    bias: channel_sums(grad)

- func: _convolution_weight(Tensor grad_output, Tensor input, object window, int groups) -> Tensor
  rule: layers.convolution_weight
  dispatch:
    Strided: convolution.weight_gradient
    Native: convolution.weight_gradient
    Blocked: convolution.weight_gradient
    CUDA: convolution.weight_gradient
  derivatives:
    grad_output: _convolution(input, grad, None, window, groups, requests)
    input: _convolution_transpose(grad_output, grad, None, window, groups, requests)

# ---- Pooling and resampling ----

- func: _max_pool(Tensor input, object window) -> (Tensor output, Data taps)
  doc: Also gives the tap of its window that each maximum came from.
  memory_format: follow
  rule: layers.max_pool
  dispatch:
    Strided: pooling.max_pool
    Native: images.max_pool
    Blocked: pooling.max_pool
  derivatives:
    input: _max_pool_backward(grad, taps, window, requests)

- func: _max_pool_backward(Tensor grad_output, Data taps, object window) -> Tensor
  rule: layers.max_pool_backward
  dispatch:
    Strided: pooling.max_pool_backward
    Native: images.max_pool_backward
    Blocked: pooling.max_pool_backward
  derivatives:
    grad_output: grad.flatten(2).gather(2, _pooled_pixels(taps, window).flatten(2)).reshape(taps.shape)

- func: _pooled_pixels(Data taps, object window) -> Data
  doc: The number of the input pixel that each tap read.
  rule: layers.pooled_pixels
  dispatch: {Strided: pooling.pooled_pixels}

- func: _avg_pool(Tensor input, object averaging) -> Tensor
  doc: "`averaging` is a core.windows.Averaging."
  memory_format: follow
  rule: layers.avg_pool
  dispatch:
    Strided: pooling.avg_pool
    Native: images.avg_pool
    Blocked: pooling.avg_pool
  derivatives:
    input: _avg_pool_backward(grad, averaging, requests)

- func: _avg_pool_backward(Tensor grad_output, object averaging) -> Tensor
  rule: layers.avg_pool_backward
  dispatch:
    Strided: pooling.avg_pool_backward
    Native: images.avg_pool_backward
    Blocked: pooling.avg_pool_backward
  derivatives:
    grad_output: _avg_pool(grad, averaging)

- func: _resample(Tensor input, object tables, Scalar fill) -> Tensor
  doc: Interpolation, and padding of blocked data. `tables` has a core.windows.AxisTable for each spatial axis.
  memory_format: follow
  rule: layers.resample
  dispatch:
    Strided: resample.resample
    Native: images.resample
    Blocked: resample.resample
  derivatives:
    input: _resample_backward(grad, tables, requests)

- func: _resample_backward(Tensor grad_output, object tables) -> Tensor
  rule: layers.resample_backward
  dispatch:
    Strided: resample.resample_backward
    Native: images.resample_backward
    Blocked: resample.resample_backward
  derivatives:
    grad_output: _resample(grad, tables, 0)

# ---- Fused layers. The Composite kernels serve other dtypes, and second derivatives. ----

- func: >-
    _batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean,
    Tensor(b!)? running_var, bool training, float momentum, float eps)
    -> (Tensor output, Data mean, Data invstd)
  dtypes: float
  rule: layers.channel_norm
  dispatch:
    Native: normalization.batch_norm
    Blocked: normalization.batch_norm
    Composite: normalization.batch_norm
  writes_if: training
  incoming_grad: overwrite
  derivatives:
    input, weight, bias: >-
      _batch_norm_backward(grad, input, weight, mean, invstd, training, eps, requests)
    running_mean, running_var: non_differentiable

- func: >-
    _batch_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Data mean,
    Data invstd, bool training, float eps)
    -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  rule: layers.channel_norm_backward
  dispatch:
    Native: normalization.batch_norm_backward
    Blocked: normalization.batch_norm_backward
    Composite: normalization.batch_norm_backward

- func: >-
    _group_norm(Tensor input, Tensor? weight, Tensor? bias, int groups, float eps)
    -> (Tensor output, Data mean, Data invstd)
  dtypes: float
  rule: layers.channel_norm
  dispatch:
    Native: normalization.group_norm
    Blocked: normalization.group_norm
    Composite: normalization.group_norm
  incoming_grad: overwrite
  derivatives:
    input, weight, bias: >-
      _group_norm_backward(grad, input, weight, mean, invstd, groups, eps, requests)

- func: >-
    _group_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Data mean,
    Data invstd, int groups, float eps)
    -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  rule: layers.channel_norm_backward
  dispatch:
    Native: normalization.group_norm_backward
    Blocked: normalization.group_norm_backward
    Composite: normalization.group_norm_backward

- func: >-
    _layer_norm(Tensor input, Tensor? weight, Tensor? bias, int rank, float eps)
    -> (Tensor output, Data mean, Data invstd)
  doc: Over the last `rank` dimensions.
  dtypes: float
  rule: layers.layer_norm
  dispatch: {Native: normalization.layer_norm, Composite: normalization.layer_norm}
  derivatives:
    input, weight, bias: _layer_norm_backward(grad, input, weight, mean, invstd, rank, eps, requests)

- func: >-
    _layer_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Data mean,
    Data invstd, int rank, float eps)
    -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  rule: layers.layer_norm_backward
  dispatch:
    Native: normalization.layer_norm_backward
    Composite: normalization.layer_norm_backward

- func: >-
    _attention(Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float scale)
    -> (Tensor output, Data logsumexp)
  doc: For (batch, heads, length, width). `mask`, of the scores' full shape, is added to them.
  dtypes: float
  autocast: lower
  rule: layers.attention
  dispatch: {Native: sequences.attention, Composite: sequences.attention}
  derivatives:
    query, key, value: >-
      _attention_backward(grad, query, key, value, mask, causal, scale, output, logsumexp, requests)

- func: >-
    _attention_backward(Tensor grad_output, Tensor query, Tensor key, Tensor value, Tensor? mask,
    bool causal, float scale, Tensor output, Data logsumexp)
    -> (Tensor grad_query, Tensor grad_key, Tensor grad_value)
  dispatch: {Native: sequences.attention_backward, Composite: sequences.attention_backward}

- func: >-
    _recurrent(Tensor input, Tensor h_0, Tensor? c_0, Tensor w_ih, Tensor w_hh, Tensor? b_ih,
    Tensor? b_hh, str mode, int[] batch_sizes, bool reverse)
    -> (Tensor output, Tensor h_n, Tensor? c_n, Data? workspace)
  doc: >-
    One layer and direction of an LSTM, GRU, RNN_TANH or RNN_RELU, over the rows of a packed
    sequence. `h_n` and `c_n` of 16-bit operands are float32.
  dtypes: float
  saves_views: input, h_0, c_0, w_ih, w_hh, b_ih, b_hh
  rule: layers.recurrent
  dispatch: {Native: sequences.recurrent, Composite: sequences.recurrent}
  derivatives:
    input, h_0, c_0, w_ih, w_hh, b_ih, b_hh: >-
      _recurrent_backward(*grads, workspace, input, h_0, c_0, w_ih, w_hh, b_ih, b_hh, mode,
      batch_sizes, reverse, requests)

- func: >-
    _recurrent_backward(Tensor? grad_output, Tensor? grad_h_n, Tensor? grad_c_n, Data? workspace,
    Tensor input, Tensor h_0, Tensor? c_0, Tensor w_ih, Tensor w_hh, Tensor? b_ih, Tensor? b_hh,
    str mode, int[] batch_sizes, bool reverse)
    -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)
  dispatch: {Native: sequences.recurrent_backward, Composite: sequences.recurrent_backward}

- func: >-
    _embedding(Tensor weight, Data indices, int? padding_idx, bool scale_grad_by_freq, bool sparse)
    -> Tensor
  half: keep
  rule: indexing.embedding
  dispatch: {Native: indexing.embedding, Strided: indexing.embedding, CUDA: indexing.embedding}
  derivatives:
    weight: >-
      embedding_backward(grad, weight.shape, indices, padding_idx, scale_grad_by_freq, sparse,
      requests)

# ---- Random numbers, from PyTorch's streams ----

- func: uniform_(Tensor(a!) self, float a=0.0, float b=1.0, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with numbers drawn evenly from [a, b).
  variants: method
  dtypes: float
  half: keep
  check: random.uniform
  dispatch: {Native: random.uniform_, CUDA: random.uniform_}
  derivatives: {self: zeros_like(grad)}

- func: >-
    normal_(Tensor(a!) self, float mean=0.0, float std=1.0, *, Generator? generator=None)
    -> Tensor(a!)
  doc: Fill with numbers drawn from a normal distribution.
  variants: method
  dtypes: float
  half: keep
  check: random.normal
  dispatch: {Native: random.normal_, CUDA: random.normal_}
  derivatives: {self: zeros_like(grad)}

- func: exponential_(Tensor(a!) self, float lambd=1.0, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with numbers drawn from an exponential distribution of rate `lambd`.
  variants: method
  dtypes: float
  half: keep
  check: random.exponential
  dispatch: {Native: random.exponential_, CUDA: random.exponential_}
  derivatives: {self: zeros_like(grad)}

- func: bernoulli_.Tensor(Tensor(a!) self, Tensor p, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with 1 at each element's probability `p`, and 0 otherwise.
  variants: method
  rule: random.bernoulli_each
  dispatch: {Native: random.bernoulli_each_, CUDA: random.bernoulli_each_}
  derivatives: {self: zeros_like(grad), p: zeros_like(grad)}

- func: bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with 1 at probability `p`, and 0 otherwise.
  variants: method
  check: random.bernoulli
  dispatch: {Native: random.bernoulli_, CUDA: random.bernoulli_}
  derivatives: {self: zeros_like(grad)}

- func: _random_(Tensor(a!) self, Scalar low, Scalar high, Generator? generator) -> Tensor(a!)
  doc: Fill with whole numbers drawn evenly from [low, high).
  dispatch: {Native: random.random_, CUDA: random.random_}
  derivatives: {self: zeros_like(grad)}

- func: _randperm(int n, Generator? generator, Device device) -> Data
  rule: random.randperm
  dispatch: {Native: random.randperm, CUDA: random.randperm}

- func: _dropout_mask(Data like, float keep) -> Data
  doc: 1 / keep at probability `keep` and 0 otherwise, with the shape, dtype and format of `like`.
  half: keep
  rule: random.dropout_mask
  dispatch: {Native: random.dropout_mask, Blocked: random.dropout_mask, CUDA: random.dropout_mask}

# ---- Optimizer steps, each over all the parameters of a group ----
# A list of state is None when its option is off. `steps` are 0-d tensors, which the op advances.

- func: >-
    _sgd_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[]? momentum_buffers, bool first,
    float lr, float weight_decay, bool maximize, float momentum, float dampening, bool nesterov)
    -> ()
  doc: On the `first` step the momentum buffers are only written.
  dispatch: {Native: optimizers.sgd, Composite: optimizers.sgd, Sparse: optimizers.sgd}

- func: >-
    _adam_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] exp_avgs,
    Tensor(d!)[] exp_avg_sqs, Tensor(e!)[]? max_exp_avg_sqs, float lr, float weight_decay,
    bool maximize, float beta1, float beta2, float eps, bool decoupled) -> ()
  dispatch: {Native: optimizers.adam, Composite: optimizers.adam}

- func: >-
    _adadelta_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps,
    Tensor(c!)[] square_avgs, Tensor(d!)[] acc_deltas, float lr, float weight_decay, bool maximize,
    float rho, float eps) -> ()
  dispatch: {Native: optimizers.adadelta, Composite: optimizers.adadelta}

- func: >-
    _adagrad_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] sums,
    float lr, float weight_decay, bool maximize, float lr_decay, float eps) -> ()
  dispatch:
    Native: optimizers.adagrad
    Composite: optimizers.adagrad
    Sparse: optimizers.adagrad

- func: >-
    _rmsprop_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps,
    Tensor(c!)[] square_avgs, Tensor(d!)[]? grad_avgs, Tensor(e!)[]? momentum_buffers, float lr,
    float weight_decay, bool maximize, float alpha, float eps, float momentum) -> ()
  dispatch: {Native: optimizers.rmsprop, Composite: optimizers.rmsprop}

- func: >-
    _adamax_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] exp_avgs,
    Tensor(d!)[] exp_infs, float lr, float weight_decay, bool maximize, float beta1, float beta2,
    float eps) -> ()
  doc: One step of Adamax.
  dispatch: {Native: optimizers.adamax, Composite: optimizers.adamax}

- func: >-
    _nadam_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps,
    Tensor(c!)[] mu_products, Tensor(d!)[] exp_avgs, Tensor(e!)[] exp_avg_sqs, float lr,
    float weight_decay, bool maximize, float beta1, float beta2, float eps, bool decoupled,
    float momentum_decay) -> ()
  doc: One step of NAdam.
  dispatch: {Native: optimizers.nadam, Composite: optimizers.nadam}

- func: >-
    _radam_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] exp_avgs,
    Tensor(d!)[] exp_avg_sqs, float lr, float weight_decay, bool maximize, float beta1, float beta2,
    float eps, bool decoupled) -> ()
  doc: One step of RAdam.
  dispatch: {Native: optimizers.radam, Composite: optimizers.radam}

- func: >-
    _sparse_adam_step(Tensor(a!) param, Tensor gradient, Tensor(b!) exp_avg, Tensor(c!) exp_avg_sq,
    int step, float lr, bool maximize, float beta1, float beta2, float eps) -> ()
  doc: Adam on the rows of a sparse gradient alone.
  dispatch: {Sparse: optimizers.adam, SparseCUDA: sparse.adam}
