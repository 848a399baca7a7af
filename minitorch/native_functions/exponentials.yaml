# Exponentials and trigonometry.

- func: exp(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: exp(self)
  derivatives: {self: grad * result}

- func: expm1(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: expm1(self)
  storage: {sparse: union}
  derivatives: {self: grad * (result + 1)}

- func: log(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: log(self)
  derivatives: {self: grad / self}

- func: log1p(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: log1p(self)
  storage: {sparse: union}
  derivatives: {self: grad / (self + 1)}

- func: log2(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: log2(self)
  derivatives: {self: grad * 1.4426950408889634 / self}

- func: log10(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: log10(self)
  derivatives: {self: grad * 0.4342944819032518 / self}

- func: sigmoid(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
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
  complex: holomorphic
  elementwise: sin(self)
  storage: {sparse: union}
  derivatives: {self: grad * cos(self)}

- func: cos(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: cos(self)
  derivatives: {self: -grad * sin(self)}

- func: tan(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: tan(self)
  storage: {sparse: union}
  derivatives: {self: grad * (1 + result * result)}

- func: asin(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(self, sqrt((1 - self) * (1 + self)))
  dispatch: {Complex: complex_numbers.arc}
  storage: {sparse: union}
  derivatives: {self: grad / sqrt((1 - self) * (1 + self))}

- func: acos(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(sqrt((1 - self) * (1 + self)), self)
  dispatch: {Complex: complex_numbers.arc}
  derivatives: {self: -grad / sqrt((1 - self) * (1 + self))}

- func: atan(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: atan2(self, 1)
  dispatch: {Complex: complex_numbers.arc}
  storage: {sparse: union}
  derivatives: {self: grad / (1 + self * self)}

- func: sinh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: sinh(self)
  storage: {sparse: union}
  derivatives: {self: grad * cosh(self)}

- func: cosh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: cosh(self)
  derivatives: {self: grad * sinh(self)}

- func: tanh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: tanh(self)
  storage: {sparse: union}
  derivatives: {self: grad * (1 - result * result)}

- func: atanh(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  elementwise: copysign(log1p(2 * abs(self) / (1 - abs(self))) / 2, self)
  dispatch: {Complex: complex_numbers.arc}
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
  storage:
    sparse, sparse: union
    any, any: dense
  derivatives: {self: grad * (self / result), other: grad * (other / result)}

- func: logaddexp(Tensor self, Tensor other) -> Tensor
  variants: function, method, out
  dtypes: float
  elementwise: maximum(self, other) + log1p(exp(where(self == other, 0, -abs(self - other))))
  dispatch: {Complex: complex_numbers.logaddexp}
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
