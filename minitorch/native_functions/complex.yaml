# Complex numbers. The gradient of z = x + iy is dL/dx + i dL/dy.

- func: view_as_real(Tensor(a) self) -> Tensor(a)
  doc: A view of complex numbers as pairs of real ones, in a new last dimension.
  variants: function, method
  rule: views.view_as_real
  derivatives:
    self: paired_up(grad)

- func: view_as_complex(Tensor(a) self) -> Tensor(a)
  doc: A view of the pairs in the last dimension as complex numbers.
  variants: function, method
  rule: views.view_as_complex
  derivatives:
    self: view_as_real(grad)

- func: _conj(Tensor self) -> Tensor
  complex: as_written
  rule: pointwise.floating
  dispatch: {Strided: complex_numbers.conjugate}
  derivatives:
    self: _conj(grad)

- func: _modulus(Tensor self) -> Tensor
  complex: as_written
  rule: pointwise.modulus
  dispatch: {Strided: complex_numbers.modulus}
  derivatives:
    self: grad * direction(self, result)

- func: _arc(Tensor self, str function) -> Tensor
  doc: The principal value of asin, acos, atan, asinh, acosh or atanh.
  complex: holomorphic
  rule: reductions.same_shape
  dispatch: {Strided: complex_numbers.arc}
  derivatives:
    self: grad / arc_divisor(self, function)

- func: _complex_power(Tensor self, Tensor exponent) -> Tensor
  doc: The two have one shape and one dtype.
  complex: holomorphic
  rule: reductions.same_shape
  dispatch: {Strided: complex_numbers.power}
  derivatives:
    self: (grad * exponent * self ** (exponent - 1)).masked_fill(exponent == 0, 0)
    exponent: >-
      (grad * result * log(self)).masked_fill((self == 0) & (exponent == exponent.abs()), 0)
