# Random numbers, from PyTorch's streams.

- func: uniform_(Tensor(a!) self, float a=0.0, float b=1.0, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with numbers drawn evenly from [a, b).
  variants: method
  dtypes: float
  half: keep
  check: random.uniform
  dispatch: {Native: random.uniform_, CUDA: random.uniform_, Complex: complex_numbers.uniform_}
  derivatives: {self: zeros_like(grad)}

- func: >-
    normal_(Tensor(a!) self, float mean=0.0, float std=1.0, *, Generator? generator=None)
    -> Tensor(a!)
  doc: Fill with numbers drawn from a normal distribution.
  variants: method
  dtypes: float
  half: keep
  check: random.normal
  dispatch: {Native: random.normal_, CUDA: random.normal_, Complex: complex_numbers.normal_}
  derivatives: {self: zeros_like(grad)}

- func: exponential_(Tensor(a!) self, float lambd=1.0, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with numbers drawn from an exponential distribution of rate `lambd`.
  variants: method
  dtypes: float
  half: keep
  check: random.exponential
  dispatch: {Native: random.exponential_, CUDA: random.exponential_}
  derivatives: {self: zeros_like(grad)}

- func: bernoulli_.Tensor(Tensor(a!) self, Tensor p, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with 1 at each element's probability `p`, and 0 otherwise.
  variants: method
  rule: random.bernoulli_each
  dispatch: {Native: random.bernoulli_each_, CUDA: random.bernoulli_each_}
  derivatives: {self: zeros_like(grad), p: zeros_like(grad)}

- func: bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)
  doc: Fill with 1 at probability `p`, and 0 otherwise.
  variants: method
  check: random.bernoulli
  dispatch: {Native: random.bernoulli_, CUDA: random.bernoulli_}
  derivatives: {self: zeros_like(grad)}

- func: _random_(Tensor(a!) self, Scalar low, Scalar high, Generator? generator) -> Tensor(a!)
  doc: Fill with whole numbers drawn evenly from [low, high).
  dispatch: {Native: random.random_, CUDA: random.random_}
  derivatives: {self: zeros_like(grad)}

- func: _randperm(int n, Generator? generator, Device device) -> Data
  rule: random.randperm
  dispatch: {Native: random.randperm, CUDA: random.randperm}

- func: _dropout_mask(Data like, float keep) -> Data
  doc: 1 / keep at probability `keep` and 0 otherwise, with the shape, dtype and format of `like`.
  half: keep
  rule: random.dropout_mask
  dispatch: {Native: random.dropout_mask, Blocked: random.dropout_mask, CUDA: random.dropout_mask}
