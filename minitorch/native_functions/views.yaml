# Views. Of an opaque tensor, what would be a view is a copy.

- func: _view(Tensor(a) self, int[] size) -> Tensor(a)
  rule: views.view
  dispatch: {Opaque: rules.refuse_view}
  derivatives: {self: grad.reshape(self.shape)}

- func: reshape(Tensor(a) self, int[] shape) -> Tensor(a)
  doc: The same elements in another shape; a view if the strides allow it. One size may be -1.
  variants: function, method
  rule: views.reshape
  dispatch:
    Strided: copies.reshape
    Native: copies.reshape
    Opaque: rules.reshape
    Sparse: selecting.reshape
    CUDA: copies.reshape
  derivatives: {self: grad.reshape(self.shape)}

- func: transpose(Tensor(a) self, Dim dim0, Dim dim1) -> Tensor(a)
  doc: A view with two dimensions swapped.
  variants: function, method
  rule: views.transpose
  dispatch: {Opaque: rules.transpose, Sparse: structure.transpose}
  derivatives:
    self: grad.transpose(dim0, dim1)

- func: permute(Tensor(a) self, int[] dims) -> Tensor(a)
  doc: A view with the dimensions in the order `dims`.
  variants: function, method
  rule: views.permute
  dispatch: {Sparse: selecting.permute}
  derivatives:
    self: permute_backward(grad, dims)

- func: expand(Tensor(a) self, int[] size) -> Tensor(a)
  doc: A view that repeats dimensions of size 1, and new leading ones. -1 keeps a size.
  variants: method
  rule: views.expand
  dispatch: {Sparse: selecting.expand}
  derivatives: {self: grad}

- func: squeeze(Tensor(a) self, Dims dim=None) -> Tensor(a)
  doc: A view without those of the dimensions `dim` that have size 1.
  variants: function, method
  rule: views.squeeze
  dispatch: {Sparse: selecting.squeeze}
  derivatives: {self: grad.reshape(self.shape)}

- func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
  doc: A view with a new dimension of size 1 at `dim`.
  variants: function, method
  rule: views.unsqueeze
  dispatch: {Sparse: selecting.unsqueeze}
  derivatives: {self: grad.reshape(self.shape)}

- func: select(Tensor(a) self, Dim dim, Position index) -> Tensor(a)
  doc: A view of position `index` along `dim`, without that dimension.
  variants: function, method
  rule: views.select
  dispatch: {Sparse: selecting.select}
  derivatives:
    self: >-
      sparse_select_backward(grad, self.spec, dim, index) if stays_sparse(self.spec)
      else select_backward(grad, self.spec.shape, dim, index, requests)

- func: _slice(Tensor(a) self, int dim, Position start, int length, int step) -> Tensor(a)
  rule: views.slice_
  dispatch: {Sparse: selecting.slice_}
  derivatives:
    self: >-
      sparse_slice_backward(grad, self.spec, dim, start, step) if stays_sparse(self.spec)
      else slice_backward(grad, self.spec.shape, dim, start, step, requests)

- func: diagonal(Tensor(a) self, int offset=0, Dim dim1=0, Dim dim2=1) -> Tensor(a)
  doc: A view of a diagonal of two dimensions, as a new last one.
  variants: function, method
  rule: views.diagonal
  derivatives:
    self: "into_view(grad, self.shape, lambda whole: whole.diagonal(offset, dim1, dim2), requests)"

- func: unfold(Tensor(a) self, Dim dimension, int size, int step) -> Tensor(a)
  doc: A view of the windows of `size` along a dimension, each as a new last dimension.
  variants: method
  rule: views.unfold
  derivatives:
    self: unfold_backward(grad, self.shape, dimension, size, step)

- func: _as_strided(Tensor(a) self, int[] size, int[] stride, int shift) -> Tensor(a)
  doc: Any view of the storage, which starts `shift` elements after the tensor.
  rule: views.as_strided
  derivatives:
    self: as_strided_backward(grad, self.spec, size, stride, shift)

- func: _alias(Tensor(a) self) -> Tensor(a)
  doc: A view of the whole tensor, which `as_subclass` gives another class.
  rule: views.alias
  derivatives: {self: grad}

- func: detach(Data self) -> Data
  doc: The same memory with no history. Backward still notices writes to it.
  variants: function, method
  rule: views.detach
