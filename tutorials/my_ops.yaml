# The table of adding_an_op.py.

- func: snake(Tensor self, Tensor frequency) -> Tensor
  doc: An activation that rises in waves.
  variants: function, method, inplace
  dtypes: float
  elementwise: self + sin(frequency * self) ** 2 / frequency
  derivatives:
    self: grad * (1 + sin(2 * frequency * self))
    frequency: grad * (self * sin(2 * frequency * self) - (result - self)) / frequency

- func: running_mean(Tensor self, Dim dim=-1) -> Tensor
  doc: The mean of each element and those before it.
  variants: function, method
  dtypes: float
  dispatch: {Strided: my_kernels.running_mean}
  derivatives:
    self: (grad / ones_like(grad).cumsum(dim)).flip(dim).cumsum(dim).flip(dim)
