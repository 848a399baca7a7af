# Losses, before their reduction.

- func: _mse_loss(Tensor self, Tensor target) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: (self - target) * (self - target)
  derivatives: {self: 2 * grad * (self - target), target: 2 * grad * (target - self)}

- func: _huber_loss(Tensor self, Tensor target, float delta) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: >-
    where(abs(self - target) < delta, 0.5 * (self - target) * (self - target),
    delta * (abs(self - target) - 0.5 * delta))
  derivatives:
    self: grad * minimum(maximum(self - target, -delta), delta)
    target: grad * minimum(maximum(target - self, -delta), delta)

- func: _binary_cross_entropy(Tensor self, Tensor target) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: (target - 1) * maximum(log1p(-self), -100) - target * maximum(log(self), -100)
  derivatives:
    self: grad * (self - target) / maximum((1 - self) * self, 1e-12)
    target: grad * (log1p(-self) - log(self))

- func: _binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor pos_weight) -> Tensor
  dtypes: float
  autocast: float32
  elementwise: >-
    (1 - target) * (log1p(exp(-abs(self))) + maximum(self, 0))
    + pos_weight * target * (log1p(exp(-abs(self))) - minimum(self, 0))
  derivatives:
    self: grad * ((1 - target) * sigmoid(self) - pos_weight * target * sigmoid(-self))
    target: grad * ((pos_weight - 1) * (log1p(exp(-abs(self))) - minimum(self, 0)) - self)
    pos_weight: grad * target * (log1p(exp(-abs(self))) - minimum(self, 0))
