# Rounding, limits and choices.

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
  complex: as_written
  elementwise: where(condition, self, other)
  derivatives:
    self: where(condition, grad, 0)
    other: where(condition, 0, grad)

- func: _masked_fill(Tensor self, Mask mask, Scalar value) -> Tensor
  variants: inplace
  complex: as_written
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
