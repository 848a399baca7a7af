# Arithmetic.

- func: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method, inplace, out
  operator: add
  result: modular
  complex: holomorphic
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
  complex: holomorphic
  rule: pointwise.subtract
  elementwise: self - alpha * other
  storage: *additive
  derivatives:
    self, other: add_backward(grad, -alpha, requests)

- func: mul(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: mul
  result: modular
  complex: holomorphic
  elementwise: self * other
  storage:
    any, any: intersection
  derivatives: {self: grad * other, other: grad * self}

- func: _div(Tensor self, Tensor other) -> Tensor
  variants: inplace, out
  operator: truediv
  result: float
  complex: holomorphic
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
  dispatch: {Complex: complex_numbers.power}
  storage: *by_scalar
  derivatives:
    self: where(exponent == 0, 0, grad * exponent * self ** (exponent - 1))
    exponent: where(self == 0 and exponent >= 0, 0, grad * result * log(self))

# These three serve `2 - x` and the like: the tensor must be the first input of its node.

- func: _rsub(Tensor self, Tensor other) -> Tensor
  result: modular
  dtypes: numeric
  complex: holomorphic
  rule: pointwise.subtract_from
  elementwise: other - self
  storage: &dense
    any, any: dense
  derivatives: {self: -grad, other: grad}

- func: _rdiv(Tensor self, Tensor other) -> Tensor
  result: float
  complex: holomorphic
  elementwise: other / self
  storage: *dense
  derivatives: {self: -grad * (other / self) / self, other: grad / self}

- func: _rpow(Tensor self, Tensor base) -> Tensor
  elementwise: base ** self
  dispatch: {Complex: complex_numbers.power_of}
  storage: *dense
  derivatives:
    self: where(base == 0 and self >= 0, 0, grad * result * log(base))
    base: where(self == 0, 0, grad * self * base ** (self - 1))

- func: neg(Tensor self) -> Tensor
  variants: function, method, inplace, out
  operator: neg
  dtypes: numeric
  complex: holomorphic
  elementwise: -self
  storage: {sparse: union}
  derivatives: {self: -grad}

- func: abs(Tensor self) -> Tensor
  variants: function, method, inplace, out
  operator: abs
  dtypes: numeric
  elementwise: abs(self)
  dispatch: {Complex: complex_numbers.modulus}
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
  complex: holomorphic
  elementwise: self * self
  storage: {sparse: union}
  derivatives: {self: 2 * grad * self}

- func: reciprocal(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: 1 / self
  derivatives: {self: -grad * result * result}

- func: sqrt(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: sqrt(self)
  storage: {sparse: union}
  derivatives: {self: grad / (2 * result)}

- func: rsqrt(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: float
  complex: holomorphic
  elementwise: 1 / sqrt(self)
  derivatives: {self: -0.5 * grad * result * result * result}

- func: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  variants: function, method, inplace, out
  result: modular
  complex: holomorphic
  elementwise: self + value * tensor1 * tensor2
  derivatives: {self: grad, tensor1: grad * value * tensor2, tensor2: grad * value * tensor1}

- func: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  variants: function, method, inplace, out
  dtypes: float
  complex: holomorphic
  elementwise: self + value * tensor1 / tensor2
  derivatives:
    self: grad
    tensor1: grad * value / tensor2
    tensor2: -grad * value * (tensor1 / tensor2) / tensor2

- func: lerp(Tensor self, Tensor end, Tensor weight) -> Tensor
  variants: function, method, inplace, out
  dtypes: float
  complex: holomorphic
  elementwise: where(abs(weight) < 0.5, self + weight * (end - self), end - (1 - weight) * (end - self))
  derivatives: {self: grad * (1 - weight), end: grad * weight, weight: grad * (end - self)}
