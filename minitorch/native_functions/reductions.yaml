# Reductions.

- func: sum(Tensor self, Dims dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The sum over `dim`, or over everything. Integers and bools add up as int64.
  variants: function, method, out
  complex: holomorphic
  rule: reductions.total
  dispatch:
    Strided: reductions.sum_
    Native: reductions.sum_
    Blocked: reductions.sum_
    Sparse: structure.sum_
  derivatives:
    self: spread(grad, self.shape, dim)

- func: mean(Tensor self, Dims dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The mean over `dim`, or over everything.
  variants: function, method, out
  complex: holomorphic
  rule: reductions.mean
  dispatch: {Strided: reductions.mean, Native: reductions.mean, Blocked: reductions.mean}
  derivatives:
    self: mean_backward(grad, self.shape, dim)

- func: prod(Tensor self, Dims dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The product over `dim`, or over everything.
  variants: function, method, out
  autocast: float32
  complex: holomorphic
  rule: reductions.total
  dispatch: {Strided: reductions.prod, Native: reductions.prod}
  derivatives:
    self: prod_backward(grad, self, dim)

- func: amax(Tensor self, Dims dim=None, bool keepdim=False) -> Tensor
  doc: The largest value over `dim`. Ties share the gradient.
  variants: function, method, out
  rule: reductions.extreme
  dispatch: {Strided: reductions.amax, Native: reductions.amax}
  derivatives:
    self: _extreme_backward(grad, self, result, dim, requests)

- func: argmax(Data self, Dim? dim=None, bool keepdim=False) -> Data
  doc: Where the first largest value lies along `dim`, or in the flattened tensor.
  variants: function, method, out
  dtypes: numeric
  rule: reductions.place_of_extreme
  dispatch: {Strided: reductions.argmax, Native: reductions.argmax}

- func: max(Tensor self) -> Tensor
  doc: The largest element.
  variants: function, method, out
  rule: reductions.extreme_of_all
  dispatch: {Strided: reductions.max_, Native: reductions.amax}
  derivatives:
    self: _extreme_backward(grad, self, result, tuple(range(self.ndim)), requests)

- func: max.dim(Tensor self, Dim dim, bool keepdim=False) -> (Tensor values, Data indices)
  doc: The largest values along `dim`, and where they lie.
  variants: function, method, out
  rule: reductions.extreme_with_place
  dispatch: {Strided: reductions.max_along, Native: reductions.max_along}
  derivatives:
    self: to_winners(grad, self.shape, dim, indices)

- func: max.other(Tensor self, Tensor other) -> Tensor
  doc: The same as `maximum`.
  variants: function, method, out
  dispatch: {Composite: pointwise.maximum}

- func: amin(Tensor self, Dims dim=None, bool keepdim=False) -> Tensor
  doc: The smallest value over `dim`. Ties share the gradient.
  variants: function, method, out
  rule: reductions.extreme
  dispatch: {Strided: reductions.amin, Native: reductions.amin}
  derivatives:
    self: _extreme_backward(grad, self, result, dim, requests)

- func: argmin(Data self, Dim? dim=None, bool keepdim=False) -> Data
  doc: Where the first smallest value lies along `dim`, or in the flattened tensor.
  variants: function, method, out
  dtypes: numeric
  rule: reductions.place_of_extreme
  dispatch: {Strided: reductions.argmin, Native: reductions.argmin}

- func: min(Tensor self) -> Tensor
  doc: The smallest element.
  variants: function, method, out
  rule: reductions.extreme_of_all
  dispatch: {Strided: reductions.min_, Native: reductions.amin}
  derivatives:
    self: _extreme_backward(grad, self, result, tuple(range(self.ndim)), requests)

- func: min.dim(Tensor self, Dim dim, bool keepdim=False) -> (Tensor values, Data indices)
  doc: The smallest values along `dim`, and where they lie.
  variants: function, method, out
  rule: reductions.extreme_with_place
  dispatch: {Strided: reductions.min_along, Native: reductions.min_along}
  derivatives:
    self: to_winners(grad, self.shape, dim, indices)

- func: min.other(Tensor self, Tensor other) -> Tensor
  doc: The same as `minimum`.
  variants: function, method, out
  dispatch: {Composite: pointwise.minimum}

- func: _extreme_backward(Tensor grad_output, Data input, Data extreme, int[] dim) -> Tensor
  doc: The gradient of the largest or smallest value over `dim`, which ties share.
  rule: reductions.gradient
  dispatch: {Native: reductions.extreme_backward, Composite: reductions.extreme_backward}

- func: all(Data self, Dims dim=None, bool keepdim=False) -> Data
  doc: Whether every element over `dim` is not zero.
  variants: function, method, out
  complex: as_written
  rule: reductions.truth
  dispatch: {Strided: reductions.all_, Native: reductions.all_}

- func: any(Data self, Dims dim=None, bool keepdim=False) -> Data
  doc: Whether some element over `dim` is not zero.
  variants: function, method, out
  complex: as_written
  rule: reductions.truth
  dispatch: {Strided: reductions.any_, Native: reductions.any_}

- func: _variance(Tensor self, int[] dim, bool keepdim, float freedom, bool root) -> Tensor
  doc: The squared deviations over `dim`, divided by `freedom`; or the root of that.
  rule: reductions.measure
  dispatch:
    Strided: reductions.variance
    Native: reductions.variance
    Blocked: reductions.variance
    Complex: complex_numbers.variance
  derivatives:
    self: _variance_backward(grad, self, result if root else None, dim, freedom, requests)

- func: >-
    _variance_backward(Tensor grad_output, Tensor input, Tensor? root, int[] dim, float freedom)
    -> Tensor
  doc: The gradient of a variance, or of its `root`.
  rule: reductions.gradient
  dispatch: {Native: reductions.variance_backward, Composite: reductions.variance_backward}

- func: _norm(Tensor self, int[] dim, bool keepdim) -> Tensor
  doc: The 2-norm over `dim`, even where float32 cannot hold the squares.
  rule: reductions.measure
  dispatch:
    Strided: reductions.norm
    Native: reductions.norm
    Blocked: reductions.norm
    Complex: complex_numbers.norm
  derivatives:
    self: _norm_backward(grad, self, result, dim, requests)

- func: _norm_backward(Tensor grad_output, Tensor input, Tensor norm, int[] dim) -> Tensor
  doc: The gradient of a 2-norm, which is 0 where that is.
  rule: reductions.gradient
  dispatch: {Native: reductions.norm_backward, Composite: reductions.norm_backward}

- func: _distance(Tensor a, Tensor b, float p) -> Tensor
  doc: The `p`-norm of a - b along the last dimension. The two have one rank, and broadcast.
  rule: reductions.distance
  dispatch: {Native: reductions.distance, Composite: reductions.distance}
  derivatives:
    a: _distance_backward(grad, a, b, result, p, requests)
    b: _distance_backward(grad, b, a, result, p, requests)

- func: _distance_backward(Tensor grad_output, Tensor a, Tensor b, Tensor distances, float p) -> Tensor
  doc: The gradient of `_distance` for `a`.
  rule: reductions.gradient
  dispatch: {Native: reductions.distance_backward, Composite: reductions.distance_backward}

- func: _logsumexp(Tensor self, int[] dim, bool keepdim) -> Tensor
  doc: log(sum(exp(x))) over `dim`, without overflow.
  rule: reductions.measure
  dispatch:
    Native: softmax.logsumexp
    Composite: softmax.logsumexp
    Complex: complex_numbers.logsumexp
  derivatives:
    self: _logsumexp_backward(grad, self, dim, requests)

- func: _logsumexp_backward(Tensor grad_output, Tensor input, int[] dim) -> Tensor
  doc: The softmax over `dim`, times the gradient.
  rule: reductions.gradient
  dispatch: {Native: softmax.logsumexp_backward, Composite: softmax.logsumexp_backward}

- func: cumsum(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running sum along `dim`.
  variants: function, method, inplace, out
  complex: holomorphic
  rule: reductions.scan
  dispatch: {Strided: reductions.cumsum, Native: scans.cumsum}
  derivatives:
    self: _trailing_sums(grad, None, dim)

- func: cumprod(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running product along `dim`.
  variants: function, method, inplace, out
  complex: holomorphic
  rule: reductions.scan
  dispatch: {Strided: reductions.cumprod, Native: scans.cumprod}
  derivatives:
    self: cumprod_backward(grad, self, result, dim)

- func: logcumsumexp(Tensor self, Dim dim) -> Tensor
  doc: The running log(sum(exp(x))) along `dim`, without overflow.
  variants: function, method, out
  dtypes: float
  rule: reductions.same_shape
  dispatch:
    Native: scans.logcumsumexp
    Composite: scans.logcumsumexp
    Complex: scans.logcumsumexp
  derivatives:
    self: logcumsumexp_backward(grad, self, result, dim)

- func: _leaders(Data self, int dim, bool largest) -> Data
  doc: Where the largest or smallest element so far lies along `dim`. The later of equals wins.
  rule: reductions.leaders
  dispatch: {Native: scans.leaders, Composite: scans.leaders}

- func: _trailing_sums(Tensor terms, Tensor? factors, int dim) -> Tensor
  doc: "sums[i] = terms[i] + factors[i] * sums[i + 1] along `dim`: the gradient of a scan."
  complex: holomorphic
  rule: reductions.same_shape
  dispatch: {Native: scans.trailing_sums, Composite: scans.trailing_sums}

- func: _softmax(Tensor self, int dim) -> Tensor
  dtypes: float
  rule: reductions.same_shape
  dispatch: {Strided: reductions.softmax, Native: softmax.softmax}
  derivatives:
    self: _softmax_backward(grad, result, dim, False, requests)

- func: _log_softmax(Tensor self, int dim) -> Tensor
  dtypes: float
  rule: reductions.same_shape
  dispatch: {Strided: reductions.log_softmax, Native: softmax.log_softmax}
  derivatives:
    self: _softmax_backward(grad, result, dim, True, requests)

- func: _softmax_backward(Tensor grad_output, Tensor output, int dim, bool logarithm) -> Tensor
  rule: reductions.gradient
  dispatch: {Native: softmax.softmax_backward, Composite: softmax.softmax_backward}

- func: >-
    _cross_entropy(Tensor scores, Data target, Tensor? weight, int ignore_index, float smoothing,
    str reduction, bool are_logits) -> (Tensor loss, Data logsumexp, Data divisor)
  doc: For logits or log-probabilities (N, classes, ...), and class numbers (N, ...).
  dtypes: float
  autocast: float32
  rule: layers.cross_entropy
  dispatch: {Native: softmax.cross_entropy, Composite: softmax.cross_entropy}
  derivatives:
    scores: >-
      _cross_entropy_backward(grad, scores, target, weight, ignore_index, smoothing, reduction,
      are_logits, logsumexp, divisor, requests)

- func: >-
    _cross_entropy_backward(Tensor grad_output, Tensor scores, Data target, Tensor? weight,
    int ignore_index, float smoothing, str reduction, bool are_logits, Data logsumexp,
    Data divisor) -> Tensor
  rule: reductions.gradient
  dispatch: {Native: softmax.cross_entropy_backward, Composite: softmax.cross_entropy_backward}
