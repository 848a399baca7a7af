# Comparisons and logic.

- func: eq(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: eq
  result: bool
  complex: as_written
  elementwise: self == other
  storage:
    any, any: dense

- func: ne(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  operator: ne
  result: bool
  complex: as_written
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
  complex: as_written
  elementwise: self != self
  storage: {sparse: union}

- func: isinf(Tensor self) -> Tensor
  variants: function, method
  result: bool
  elementwise: abs(self) == inf
  dispatch: {Complex: complex_numbers.isinf}
  storage: {sparse: union}

- func: isfinite(Tensor self) -> Tensor
  variants: function, method
  result: bool
  elementwise: abs(self) < inf
  dispatch: {Complex: complex_numbers.isfinite}

- func: logical_not(Tensor self) -> Tensor
  variants: function, method, inplace, out
  result: bool
  complex: as_written
  elementwise: not self

- func: logical_and(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: bool
  complex: as_written
  elementwise: self and other

- func: logical_or(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: bool
  complex: as_written
  elementwise: self or other

- func: logical_xor(Tensor self, Tensor other) -> Tensor
  variants: function, method, inplace, out
  result: bool
  complex: as_written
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
