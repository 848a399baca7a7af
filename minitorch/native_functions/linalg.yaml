# Factorisations and linear systems. A matrix is the last two dimensions of an operand. Those before
# them are a batch, and broadcast. `info` is LAPACK's: 0, or the step at which a matrix failed. If
# one does and the op has a `caller`, it raises in that name.

- func: _cholesky(Tensor self, bool upper=False, str caller="") -> (Tensor factor, Data info)
  doc: The lower factor. `upper` says which triangle of the matrix is read.
  complex: as_written
  rule: linalg.cholesky
  dispatch: {Strided: solving.cholesky, CUDA: linalg.cholesky}
  derivatives:
    self: cholesky_backward(grad, factor)

- func: _lu(Tensor self, str caller="") -> (Tensor packed, Data pivots, Data info)
  complex: as_written
  rule: linalg.lu
  dispatch: {Strided: solving.lu, CUDA: linalg.on_host}
  derivatives:
    self: lu_backward(grad, packed, pivots)

- func: _row_order(Data pivots, int rows) -> Data
  rule: linalg.row_order
  dispatch: {Strided: solving.row_order, CUDA: linalg.on_host}

- func: _solve(Tensor a, Tensor b, str caller="") -> (Tensor x, Data info)
  complex: as_written
  rule: linalg.solve
  dispatch: {Strided: solving.solve, CUDA: linalg.solve}
  derivatives:
    a, b: solve_backward(grad, a, x, requests)

- func: _solve_triangular(Tensor a, Tensor b, bool upper, bool unit=False, str caller="") -> Tensor
  complex: as_written
  rule: linalg.solve_triangular
  dispatch: {Strided: solving.solve_triangular, CUDA: linalg.solve_triangular}
  derivatives:
    a, b: solve_triangular_backward(grad, a, result, upper, unit, requests)

- func: _cholesky_solve(Tensor factor, Tensor b, str caller="") -> Tensor
  complex: as_written
  rule: linalg.solution
  dispatch: {Composite: linalg.cholesky_solve}
  derivatives:
    factor, b: cholesky_solve_backward(grad, factor, result, requests)

- func: _inverse(Tensor self, str caller="") -> (Tensor inverse, Data info)
  complex: as_written
  rule: linalg.inverse
  dispatch: {Strided: solving.inverse, CUDA: linalg.inverse}
  derivatives: {self: -inverse.mH @ grad @ inverse.mH}

- func: _det(Tensor self) -> Tensor
  complex: as_written
  rule: linalg.det
  dispatch: {Strided: solving.det}
  derivatives:
    self: grad[..., None, None] * _cofactors(self).conj()

- func: _cofactors(Tensor self) -> Tensor
  complex: as_written
  rule: linalg.same
  dispatch: {Strided: solving.cofactors, CUDA: linalg.on_host}
  derivatives:
    self: cofactors_backward(grad, self, result)

- func: _slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)
  complex: as_written
  rule: linalg.slogdet
  dispatch: {Strided: solving.slogdet}
  derivatives:
    self: slogdet_backward(*grads, self, sign)

- func: _qr(Tensor self, bool complete) -> (Tensor q, Tensor r)
  complex: as_written
  rule: linalg.qr
  dispatch: {Strided: spectra.qr}
  derivatives:
    self: qr_backward(*grads, q, r)

- func: _reflectors(Data self) -> (Data packed, Data scales)
  complex: as_written
  rule: linalg.reflectors
  dispatch: {Strided: spectra.reflectors, CUDA: linalg.on_host}

- func: _svd(Tensor self, bool full) -> (Tensor u, Tensor values, Tensor vh)
  complex: as_written
  rule: linalg.svd
  dispatch: {Strided: spectra.svd}
  derivatives:
    self: svd_backward(*grads, u, values, vh)

- func: _svdvals(Tensor self) -> Tensor
  complex: as_written
  rule: linalg.real_values
  dispatch: {Strided: spectra.svdvals}
  derivatives:
    self: svd_backward(None, grad, None, *_svd(self, False))

- func: _eigh(Tensor self) -> (Tensor values, Tensor vectors)
  complex: as_written
  rule: linalg.eigh
  dispatch: {Strided: spectra.eigh}
  derivatives:
    self: eigh_backward(*grads, values, vectors)

- func: _eigvalsh(Tensor self) -> Tensor
  complex: as_written
  rule: linalg.real_values
  dispatch: {Strided: spectra.eigvalsh}
  derivatives:
    self: eigh_backward(grad, None, *_eigh(self))

- func: _eig(Tensor self) -> (Tensor values, Tensor vectors)
  complex: as_written
  rule: linalg.eig
  dispatch: {Strided: spectra.eig, CUDA: linalg.on_host}
  derivatives:
    self: eig_backward(*grads, values, vectors, self.dtype)

- func: _eigvals(Tensor self) -> Tensor
  complex: as_written
  rule: linalg.eigvals
  dispatch: {Strided: spectra.eigvals, CUDA: linalg.on_host}
  derivatives:
    self: eig_backward(grad, None, *_eig(self), self.dtype)

# These two have derivatives of their own, which hold where singular values repeat or are dropped.
- func: _pinv(Tensor self, Data atol, Data rtol, bool hermitian) -> Tensor
  complex: as_written
  rule: linalg.pinv
  dispatch: {Composite: linalg.pinv}
  derivatives:
    self: pinv_backward(grad, self, result)

- func: _lstsq(Tensor a, Tensor b, Data rtol) -> (Tensor x, Data rank, Data values)
  complex: as_written
  rule: linalg.lstsq
  dispatch: {Composite: linalg.lstsq}
  derivatives:
    a, b: lstsq_backward(grad, a, b, rtol, requests)

- func: _matrix_exp(Tensor self) -> Tensor
  complex: as_written
  rule: linalg.same
  dispatch: {Strided: spectra.matrix_exp, CUDA: linalg.on_host}
  derivatives:
    self: matrix_exp_backward(grad, self)
