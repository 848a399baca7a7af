# New tensors and copies.

- func: _empty(int[] shape, ScalarType dtype, int[]? strides, Device device) -> Data
  complex: as_written
  rule: copies.empty
  dispatch: {Strided: copies.empty, Native: copies.empty, CUDA: copies.empty}

- func: _empty_like(Data self, ScalarType dtype, MemoryFormat? memory_format) -> Data
  half: keep
  complex: as_written
  rule: copies.to_copy
  dispatch:
    Strided: copies.empty_like
    Native: copies.empty
    Sparse: structure.empty_like
    CUDA: copies.empty_like
    SparseCUDA: sparse.empty_like

- func: _arange(Scalar start, Scalar step, int count, ScalarType dtype, Device device) -> Data
  complex: as_written
  rule: copies.arange
  dispatch: {Strided: copies.arange, Native: copies.arange, CUDA: copies.arange}

- func: clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor
  doc: A copy with memory of its own, in the same layout and format.
  variants: function, method
  half: keep
  complex: as_written
  rule: copies.clone
  dispatch:
    Strided: copies.clone
    Native: copies.to_copy
    Blocked: copies.to_copy
    Opaque: rules.clone
    Sparse: structure.clone
    CUDA: copies.clone
    SparseCUDA: sparse.clone
  derivatives: {self: grad}

- func: _to_copy(Tensor self, ScalarType dtype, MemoryFormat? memory_format) -> Tensor
  half: keep
  complex: as_written
  rule: copies.to_copy
  dispatch:
    Strided: copies.to_copy
    Native: copies.to_copy
    Blocked: copies.to_copy
    Sparse: structure.to_copy
    CUDA: copies.to_copy
    SparseCUDA: sparse.to_copy
  derivatives: {self: grad}

- func: _to_device(Tensor self, Device device, bool non_blocking) -> Tensor
  half: keep
  complex: as_written
  rule: copies.to_device
  dispatch: {CUDA: copies.to_device, SparseCUDA: sparse.to_device}
  derivatives: {self: grad}

- func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
  doc: Write `src`, broadcast and cast, over the tensor.
  variants: method
  half: keep
  complex: as_written
  rule: copies.copy
  dispatch:
    Strided: copies.copy_
    Native: copies.copy_
    Blocked: copies.copy_
    Sparse: structure.copy_
    CUDA: copies.copy_
    SparseCUDA: sparse.copy_
  derivatives: {self: zeros_like(grad), src: grad}

- func: fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)
  doc: Set every element to the 0-d tensor `value`.
  variants: function, method
  half: keep
  complex: as_written
  rule: copies.fill_from_tensor
  dispatch: {Strided: copies.fill_, Native: copies.copy_, Blocked: copies.fill_, CUDA: copies.fill_}
  derivatives: {self: zeros_like(grad), value: grad}

- func: fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)
  doc: Set every element to `value`.
  variants: function, method
  half: keep
  complex: as_written
  rule: copies.fill
  dispatch: {Strided: copies.fill_, Native: copies.copy_, Blocked: copies.fill_, CUDA: copies.fill_}
  derivatives: {self: zeros_like(grad)}

- func: zero_(Tensor(a!) self) -> Tensor(a!)
  doc: Set every element to zero.
  variants: function, method
  half: keep
  complex: as_written
  dispatch:
    Strided: copies.zero_
    Native: copies.zero_
    Blocked: copies.zero_
    Sparse: structure.zero_
    CUDA: copies.zero_
    SparseCUDA: sparse.zero_
  derivatives: {self: zeros_like(grad)}

- func: _cat(Tensor[] tensors, int dim) -> Tensor
  half: keep
  complex: as_written
  rule: copies.cat
  dispatch:
    Strided: copies.cat
    Native: copies.cat
    Blocked: copies.cat
    Sparse: selecting.cat
    CUDA: copies.cat
  derivatives:
    tensors: cat_backward(grad, tensors.shapes, dim)

- func: _stack(Tensor[] tensors, int dim) -> Tensor
  doc: Tensors of one shape and dtype, joined along a new dimension.
  half: keep
  complex: as_written
  rule: copies.stack
  dispatch: {Native: copies.cat, Sparse: selecting.stack, Composite: copies.stack}
  derivatives:
    tensors: grad.unbind(dim)

- func: _rearrange(Tensor self, object runs, Scalar fill) -> Tensor
  doc: Padding, cropping and rolling. `runs` has the core.windows.Run records of each dimension.
  half: keep
  complex: as_written
  rule: copies.rearrange
  dispatch: {Native: copies.rearrange, Composite: copies.rearrange}
  derivatives:
    self: rearrange_backward(grad, self.shape, runs)

- func: _triangle(Tensor self, int diagonal, bool upper) -> Tensor
  doc: A copy of matrices with zeros on one side of a diagonal.
  half: keep
  complex: as_written
  rule: copies.triangle
  dispatch: {Native: copies.triangle, Composite: copies.triangle}
  derivatives:
    self: _triangle(grad, diagonal, upper)

- func: _channels(Tensor self, int first, int count) -> Tensor
  doc: Some channels of a blocked tensor, still blocked.
  half: keep
  rule: copies.channels
  dispatch: {Blocked: copies.channels, Composite: viewing.channels}

- func: flip(Tensor self, int[] dims) -> Tensor
  doc: A copy with the order of elements reversed along `dims`.
  variants: function, method
  half: keep
  memory_format: follow
  complex: as_written
  rule: copies.flip
  dispatch: {Strided: copies.flip, Native: copies.flip}
  derivatives: {self: grad.flip(dims)}

- func: to_opaque(Tensor self, str format="plain") -> Tensor
  doc: A copy in the opaque layout. The formats are plain, nCw16c, nChw16c and nCdhw16c.
  variants: method
  half: keep
  complex: as_written
  rule: copies.to_opaque
  dispatch: {Strided: copies.to_opaque, Opaque: rules.to_opaque, CUDA: copies.to_opaque}
  derivatives: {self: grad}

- func: _to_dense(Tensor self) -> Tensor
  half: keep
  complex: as_written
  rule: copies.to_dense
  dispatch:
    Strided: copies.to_dense
    Opaque: rules.to_dense
    Sparse: structure.to_dense
    CUDA: copies.to_dense
    SparseCUDA: sparse.to_dense
  derivatives: {self: grad}
