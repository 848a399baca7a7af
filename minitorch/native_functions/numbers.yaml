# Elementwise functions that the formulas' vocabulary lacks, on NumPy's own loops.

- func: asinh(Tensor self) -> Tensor
  doc: The inverse of `sinh`.
  variants: function, method, inplace, out
  rule: pointwise.floating
  dispatch: {Strided: numbers.asinh, Complex: complex_numbers.arc}
  derivatives: {self: grad / cosh(result)}

- func: acosh(Tensor self) -> Tensor
  doc: The inverse of `cosh`, which is not negative.
  variants: function, method, inplace, out
  rule: pointwise.floating
  dispatch: {Strided: numbers.acosh, Complex: complex_numbers.arc}
  derivatives: {self: grad / sinh(result)}

- func: _nextafter(Tensor self, Tensor other) -> Tensor
  doc: The operands have one shape and dtype.
  dtypes: float
  half: keep
  rule: numbers.alike
  dispatch: {Strided: numbers.nextafter}
  derivatives: {self: grad * (self != other), other: zeros_like(grad)}

- func: _gcd(Data self, Data other) -> Data
  doc: The operands have one shape and dtype.
  rule: numbers.alike
  dispatch: {Strided: numbers.gcd}

- func: _exponent(Data self) -> Data
  doc: The power of two that `frexp` takes out.
  dtypes: float
  rule: numbers.exponent
  dispatch: {Strided: numbers.exponent}
