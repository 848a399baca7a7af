# Random numbers by rejection. The parameters are float64, and of one shape.

- func: _poisson(Tensor rate, Generator? generator) -> Tensor
  rule: random.variates
  dispatch: {Native: random.poisson, Composite: variates.poisson}
  derivatives: {rate: zeros_like(grad)}

- func: _binomial(Data count, Data prob, Generator? generator) -> Data
  rule: random.variates
  dispatch: {Native: random.binomial, Composite: variates.binomial}

- func: _log_gamma_variates(Tensor alpha, Generator? generator) -> Tensor
  doc: The logarithms of draws from the gamma distributions of shape `alpha` and rate 1.
  rule: random.variates
  dispatch: {Native: random.log_gamma_variates, Composite: variates.log_gamma_variates}
  derivatives:
    alpha: grad * log_gamma_variate_slope(alpha, result)
