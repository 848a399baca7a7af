# Activations.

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
  dispatch: {Complex: complex_numbers.softsign}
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
  dispatch: {Complex: complex_numbers.tanhshrink}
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
  dispatch: {Complex: complex_numbers.silu}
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
