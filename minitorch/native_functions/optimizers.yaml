# Optimizer steps, each over all the parameters of a group.
# A list of state is None when its option is off. `steps` are 0-d tensors, which the op advances.

- func: >-
    _sgd_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[]? momentum_buffers, bool first,
    float lr, float weight_decay, bool maximize, float momentum, float dampening, bool nesterov)
    -> ()
  doc: On the `first` step the momentum buffers are only written.
  dispatch:
    Native: optimizers.sgd
    Composite: optimizers.sgd
    Sparse: optimizers.sgd
    Complex: complex_numbers.step

- func: >-
    _adam_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] exp_avgs,
    Tensor(d!)[] exp_avg_sqs, Tensor(e!)[]? max_exp_avg_sqs, float lr, float weight_decay,
    bool maximize, float beta1, float beta2, float eps, bool decoupled) -> ()
  dispatch: {Native: optimizers.adam, Composite: optimizers.adam, Complex: complex_numbers.step}

- func: >-
    _adadelta_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps,
    Tensor(c!)[] square_avgs, Tensor(d!)[] acc_deltas, float lr, float weight_decay, bool maximize,
    float rho, float eps) -> ()
  dispatch:
    Native: optimizers.adadelta
    Composite: optimizers.adadelta
    Complex: complex_numbers.step

- func: >-
    _adagrad_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] sums,
    float lr, float weight_decay, bool maximize, float lr_decay, float eps) -> ()
  dispatch:
    Native: optimizers.adagrad
    Composite: optimizers.adagrad
    Sparse: optimizers.adagrad
    Complex: complex_numbers.step

- func: >-
    _rmsprop_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps,
    Tensor(c!)[] square_avgs, Tensor(d!)[]? grad_avgs, Tensor(e!)[]? momentum_buffers, float lr,
    float weight_decay, bool maximize, float alpha, float eps, float momentum) -> ()
  dispatch:
    Native: optimizers.rmsprop
    Composite: optimizers.rmsprop
    Complex: complex_numbers.step

- func: >-
    _adamax_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] exp_avgs,
    Tensor(d!)[] exp_infs, float lr, float weight_decay, bool maximize, float beta1, float beta2,
    float eps) -> ()
  doc: One step of Adamax.
  dispatch: {Native: optimizers.adamax, Composite: optimizers.adamax, Complex: complex_numbers.step}

- func: >-
    _nadam_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps,
    Tensor(c!)[] mu_products, Tensor(d!)[] exp_avgs, Tensor(e!)[] exp_avg_sqs, float lr,
    float weight_decay, bool maximize, float beta1, float beta2, float eps, bool decoupled,
    float momentum_decay) -> ()
  doc: One step of NAdam.
  dispatch: {Native: optimizers.nadam, Composite: optimizers.nadam, Complex: complex_numbers.step}

- func: >-
    _radam_step(Tensor(a!)[] params, Tensor[] gradients, Tensor(b!)[] steps, Tensor(c!)[] exp_avgs,
    Tensor(d!)[] exp_avg_sqs, float lr, float weight_decay, bool maximize, float beta1, float beta2,
    float eps, bool decoupled) -> ()
  doc: One step of RAdam.
  dispatch: {Native: optimizers.radam, Composite: optimizers.radam, Complex: complex_numbers.step}

- func: >-
    _sparse_adam_step(Tensor(a!) param, Tensor gradient, Tensor(b!) exp_avg, Tensor(c!) exp_avg_sq,
    int step, float lr, bool maximize, float beta1, float beta2, float eps) -> ()
  doc: Adam on the rows of a sparse gradient alone.
  dispatch: {Sparse: optimizers.adam, SparseCUDA: sparse.adam}
