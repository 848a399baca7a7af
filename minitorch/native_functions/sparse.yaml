# Sparse tensors.

- func: _sparse_coo(Data indices, Tensor values, int[] shape, bool coalesced) -> Tensor
  half: keep
  dispatch: {Strided: sparsity.sparse_coo, CUDA: sparse.sparse_coo}
  derivatives:
    values: _entries(grad, indices)

- func: _entries(Tensor self, Data indices) -> Tensor
  doc: The values at a sparse tensor's `indices`.
  half: keep
  dispatch: {Strided: sparsity.entries, Sparse: structure.entries, CUDA: sparse.entries}
  derivatives:
    self: _sparse_coo(indices, grad.clone(), self.shape, False).to_dense(masked_grad=False)

- func: _to_sparse(Tensor self, int sparse_dim) -> Tensor
  half: keep
  dispatch: {Strided: sparsity.to_sparse, Sparse: structure.to_sparse, CUDA: sparse.to_sparse}
  derivatives:
    self: "grad if self.spec.layout.is_sparse else grad.to_dense(masked_grad=False)"

- func: _coalesce(Tensor self) -> Tensor
  dispatch: {Sparse: structure.coalesce, SparseCUDA: sparse.coalesce}
  derivatives: {self: grad}

- func: _sparse_values(Tensor self) -> Tensor
  dispatch: {Sparse: structure.values, SparseCUDA: sparse.values}
  derivatives:
    self: on_pattern(grad, self)

- func: _sparse_mm(Tensor self, Tensor mat2) -> Tensor
  doc: As `_mm`, but a sparse operand's gradient has only that operand's entries.
  rule: matrices.matmul
  dispatch: {Sparse: matrices.matmul, CUDA: matrices.matmul}
  derivatives:
    self: sampled_product(grad, self, mat2)
    mat2: right_factor_backward(grad, self, mat2)
