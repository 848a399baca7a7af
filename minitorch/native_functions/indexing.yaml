# Indexing. `indices` has an integer tensor, or None for all, for each leading dimension.
# `caller` decides what a value out of range raises: see kernels/bounds.py.

- func: _index(Tensor self, Data?[] indices, str caller='index') -> Tensor
  half: keep
  complex: as_written
  rule: indexing.index
  dispatch:
    Native: indexing.index
    Strided: indexing.index
    Sparse: selecting.index
    CUDA: indexing.index
  derivatives:
    self: >-
      sparse_index_backward(grad, self.spec, indices) if stays_sparse(self.spec)
      else index_backward(grad, self.spec.shape, indices, requests)

- func: >-
    _index_put_(Tensor(a!) self, Data?[] indices, Tensor values, bool accumulate,
    str caller='index_put_') -> Tensor(a!)
  half: keep
  complex: as_written
  rule: indexing.index_put
  dispatch: {Native: indexing.index_put_, Strided: indexing.index_put_, CUDA: indexing.index_put_}
  derivatives:
    self: grad if accumulate else _index_put_(grad.clone(), indices, grad.new_zeros(()), False, '')
    values: _index(grad, indices)

- func: _gather(Tensor self, int dim, Data index, str caller) -> Tensor
  half: keep
  complex: as_written
  rule: indexing.gather
  dispatch: {Native: indexing.gather, Composite: indexing.gather}
  derivatives:
    self: gather_backward(grad, self.shape, dim, index, requests)

- func: >-
    _scatter_(Tensor(a!) self, int dim, Data index, Tensor src, bool accumulate, str caller)
    -> Tensor(a!)
  doc: The source has the index's shape, or no dimensions.
  half: keep
  complex: as_written
  rule: indexing.scatter
  dispatch: {Native: indexing.scatter_, Composite: indexing.scatter_}
  derivatives:
    self: grad if accumulate else _scatter_(grad.clone(), dim, index, grad.new_zeros(()), False, '')
    src: _gather(grad, dim, index, '')

- func: >-
    _scatter_reduce(Tensor self, int dim, Data index, Tensor src, str reduce, bool include_self)
    -> Tensor
  doc: By "prod", "amax" or "amin". The source has the index's shape.
  rule: indexing.scatter_reduce
  dispatch: {Native: indexing.scatter_reduce, Composite: indexing.scatter_reduce}
  derivatives:
    self, src: scatter_reduce_backward(grad, self, dim, index, src, reduce, include_self, result)

- func: _bag_sums(Tensor weight, Data sources, Data sinks, Tensor? scales, int count) -> Tensor
  doc: Row `sources[i]` times `scales[i]` adds to bag `sinks[i]`. 16-bit rows give float32.
  dtypes: float
  half: keep
  rule: indexing.bag_sums
  dispatch: {Native: indexing.bag_sums, Composite: indexing.bag_sums}
  derivatives:
    weight: _bag_sums(grad, sinks, sources, scales, weight.shape[0])
    scales: (weight[sources] * grad[sinks]).sum(1)

- func: _bag_winners(Data weight, Data sources, Data sinks, int count) -> Data
  doc: For each column of each bag, the first row with the largest value; -1 in an empty bag.
  dtypes: float
  half: keep
  rule: indexing.bag_winners
  dispatch: {Native: indexing.bag_winners, Composite: indexing.bag_winners}

- func: _require_within(Data self, Scalar low, Scalar high, str caller) -> ()
  half: keep
  rule: indexing.require_within
  dispatch:
    Native: indexing.require_within
    Strided: indexing.require_within
    CUDA: indexing.require_within

- func: _nonzero(Data mask, int count) -> Data
  doc: The coordinates of the true elements, which the caller has counted.
  rule: indexing.nonzero
  dispatch: {Native: indexing.nonzero, Strided: indexing.nonzero}

- func: _argsort(Data self, int dim, bool descending, int start, int stop) -> Data
  doc: Where the elements lie that a stable sort puts in [start, stop). NaN is the largest.
  rule: indexing.argsort
  dispatch: {Native: indexing.argsort, Strided: indexing.argsort}

- func: _unique(Data self, int dim) -> (Data values, Data inverse, Data counts)
  dispatch: {Strided: indexing.unique, CUDA: indexing.unique}

- func: _searchsorted(Data boundaries, Data values, bool right) -> Data
  rule: indexing.searchsorted
  dispatch: {Native: indexing.searchsorted, Strided: indexing.searchsorted}
