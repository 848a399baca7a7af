# Matrices.

- func: _mm(Tensor self, Tensor mat2) -> Tensor
  doc: Matrices with the same batch shape, or any number of rows against one matrix.
  autocast: lower
  complex: holomorphic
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
  complex: holomorphic
  rule: matrices.outer_sum
  dispatch: {Native: matrices.outer_sum, Sparse: matrices.outer_sum, Composite: matrices.outer_sum}

- func: _linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor
  autocast: lower
  saves_views: weight
  complex: holomorphic
  rule: matrices.linear
  dispatch: {Strided: matrices.linear, Native: matrices.linear, CUDA: matrices.linear}
  derivatives:
    input: _mm(grad, weight, requests)
    weight: _outer_sum(grad, input, requests)
    bias: grad

- func: _bilinear(Tensor left, Tensor right, Tensor weight) -> Tensor
  doc: "`left[n] @ weight[k] @ right[n]`, for each row n and each matrix k."
  autocast: lower
  complex: holomorphic
  rule: matrices.bilinear
  dispatch: {Strided: matrices.bilinear, Native: bilinear.bilinear}
  derivatives:
    left: _bilinear(grad, right, weight.permute(1, 0, 2))
    right: _bilinear(grad, left, weight.permute(2, 0, 1))
    weight: _triple_outer_sum(grad, left, right)

- func: _triple_outer_sum(Tensor first, Tensor second, Tensor third) -> Tensor
  doc: "The sum of the outer products of three matrices' rows: a bilinear weight's gradient."
  complex: holomorphic
  rule: matrices.triple_outer_sum
  dispatch: {Strided: matrices.triple_outer_sum, Native: bilinear.triple_outer_sum}
  derivatives:
    first: _bilinear(second, third, grad)
    second: _bilinear(first, third, grad.permute(1, 0, 2))
    third: _bilinear(first, second, grad.permute(2, 0, 1))
