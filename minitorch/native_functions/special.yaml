# Pointwise ops on scipy.special. The kernel `special.ufunc` is its function of the entry's name.
# Those that are no `function` of the package are in `minitorch.special`.

- func: lgamma(Tensor self) -> Tensor
  doc: The logarithm of the size of the gamma function.
  variants: function, method, inplace, out
  rule: special.ufunc
  dispatch: {Strided: special.lgamma}
  derivatives: {self: grad * digamma(self)}

- func: digamma(Tensor self) -> Tensor
  doc: The derivative of `lgamma`.
  variants: function, method, inplace, out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives:
    self: grad * _polygamma(self, 1)

- func: _polygamma(Tensor self, int n) -> Tensor
  rule: special.ufunc
  dispatch: {Strided: special.polygamma}
  derivatives:
    self: grad * _polygamma(self, n + 1)

- func: _zeta(Tensor self, Tensor other) -> Tensor
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives:
    other: -grad * self * _zeta(self + 1, other)

- func: _gammainc(Tensor self, Tensor other) -> Tensor
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives:
    other: grad * gamma_density(self, other)

- func: _gammaincc(Tensor self, Tensor other) -> Tensor
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives:
    other: -grad * gamma_density(self, other)

- func: erfinv(Tensor self) -> Tensor
  doc: The inverse of `erf`.
  variants: function, method, inplace, out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * 0.886226925452758 * exp(result * result)}

- func: erfcx(Tensor self) -> Tensor
  doc: exp(x ** 2) * erfc(x), which stays in range for large x.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * erfcx_slope(self)}

- func: ndtri(Tensor self) -> Tensor
  doc: The quantile of the standard normal distribution, and the inverse of `ndtr`.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * 2.5066282746310002 * exp(0.5 * result * result)}

- func: log_ndtr(Tensor self) -> Tensor
  doc: The logarithm of `ndtr`, which stays accurate far below zero.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * log_ndtr_slope(self)}

- func: entr(Tensor self) -> Tensor
  doc: A term of an entropy, -x * log(x). It is 0 at 0, and -inf below.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: -grad * (1 + log(self))}

- func: i0(Tensor self) -> Tensor
  doc: The modified Bessel function of the first kind and order 0.
  variants: function, method, inplace, out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * i1(self)}

- func: i1(Tensor self) -> Tensor
  doc: The modified Bessel function of the first kind and order 1.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * i1_slope(self)}

- func: i0e(Tensor self) -> Tensor
  doc: exp(-|x|) * i0(x), which stays in range for large x.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * i0e_slope(self)}

- func: i1e(Tensor self) -> Tensor
  doc: exp(-|x|) * i1(x), which stays in range for large x.
  variants: out
  rule: special.ufunc
  dispatch: {Strided: special.ufunc}
  derivatives: {self: grad * i1e_slope(self)}
