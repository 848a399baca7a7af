# Fused layers. The Composite kernels serve other dtypes, and second derivatives.

- func: >-
    _batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean,
    Tensor(b!)? running_var, bool training, float momentum, float eps)
    -> (Tensor output, Data mean, Data invstd)
  dtypes: float
  rule: layers.channel_norm
  dispatch:
    Native: normalization.batch_norm
    Blocked: normalization.batch_norm
    Composite: normalization.batch_norm
  writes_if: training
  incoming_grad: overwrite
  derivatives:
    input, weight, bias: >-
      _batch_norm_backward(grad, input, weight, mean, invstd, training, eps, requests)
    running_mean, running_var: non_differentiable

- func: >-
    _batch_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Data mean,
    Data invstd, bool training, float eps)
    -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  rule: layers.channel_norm_backward
  dispatch:
    Native: normalization.batch_norm_backward
    Blocked: normalization.batch_norm_backward
    Composite: normalization.batch_norm_backward

- func: >-
    _group_norm(Tensor input, Tensor? weight, Tensor? bias, int groups, float eps)
    -> (Tensor output, Data mean, Data invstd)
  dtypes: float
  rule: layers.channel_norm
  dispatch:
    Native: normalization.group_norm
    Blocked: normalization.group_norm
    Composite: normalization.group_norm
  incoming_grad: overwrite
  derivatives:
    input, weight, bias: >-
      _group_norm_backward(grad, input, weight, mean, invstd, groups, eps, requests)

- func: >-
    _group_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Data mean,
    Data invstd, int groups, float eps)
    -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  rule: layers.channel_norm_backward
  dispatch:
    Native: normalization.group_norm_backward
    Blocked: normalization.group_norm_backward
    Composite: normalization.group_norm_backward

- func: >-
    _layer_norm(Tensor input, Tensor? weight, Tensor? bias, int rank, float eps)
    -> (Tensor output, Data mean, Data invstd)
  doc: Over the last `rank` dimensions.
  dtypes: float
  rule: layers.layer_norm
  dispatch: {Native: normalization.layer_norm, Composite: normalization.layer_norm}
  derivatives:
    input, weight, bias: _layer_norm_backward(grad, input, weight, mean, invstd, rank, eps, requests)

- func: >-
    _layer_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Data mean,
    Data invstd, int rank, float eps)
    -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  rule: layers.layer_norm_backward
  dispatch:
    Native: normalization.layer_norm_backward
    Composite: normalization.layer_norm_backward

- func: >-
    _attention(Tensor query, Tensor key, Tensor value, Tensor? mask, Data? kept, bool causal,
    float scale) -> (Tensor output, Data logsumexp)
  doc: >-
    For (batch, heads, length, width). `mask` is added to the scores, and `kept` multiplies the
    weights. Both have the scores' full shape.
  dtypes: float
  autocast: lower
  rule: layers.attention
  dispatch: {Native: sequences.attention, Composite: sequences.attention}
  derivatives:
    query, key, value: >-
      _attention_backward(grad, query, key, value, mask, kept, causal, scale, output, logsumexp,
      requests)

- func: >-
    _attention_backward(Tensor grad_output, Tensor query, Tensor key, Tensor value, Tensor? mask,
    Data? kept, bool causal, float scale, Tensor output, Data logsumexp)
    -> (Tensor grad_query, Tensor grad_key, Tensor grad_value)
  dispatch: {Native: sequences.attention_backward, Composite: sequences.attention_backward}

- func: >-
    _recurrent(Tensor input, Tensor h_0, Tensor? c_0, Tensor w_ih, Tensor w_hh, Tensor? b_ih,
    Tensor? b_hh, str mode, int[] batch_sizes, bool reverse)
    -> (Tensor output, Tensor h_n, Tensor? c_n, Data? workspace)
  doc: >-
    One layer and direction of an LSTM, GRU, RNN_TANH or RNN_RELU, over the rows of a packed
    sequence. `h_n` and `c_n` of 16-bit operands are float32.
  dtypes: float
  saves_views: input, h_0, c_0, w_ih, w_hh, b_ih, b_hh
  rule: layers.recurrent
  dispatch: {Native: sequences.recurrent, Composite: sequences.recurrent, Complex: sequences.recurrent}
  derivatives:
    input, h_0, c_0, w_ih, w_hh, b_ih, b_hh: >-
      _recurrent_backward(*grads, workspace, input, h_0, c_0, w_ih, w_hh, b_ih, b_hh, mode,
      batch_sizes, reverse, requests)

- func: >-
    _recurrent_backward(Tensor? grad_output, Tensor? grad_h_n, Tensor? grad_c_n, Data? workspace,
    Tensor input, Tensor h_0, Tensor? c_0, Tensor w_ih, Tensor w_hh, Tensor? b_ih, Tensor? b_hh,
    str mode, int[] batch_sizes, bool reverse)
    -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)
  dispatch: {Native: sequences.recurrent_backward, Composite: sequences.recurrent_backward}

- func: >-
    _embedding(Tensor weight, Data indices, int? padding_idx, bool scale_grad_by_freq, bool sparse)
    -> Tensor
  half: keep
  complex: as_written
  rule: indexing.embedding
  dispatch: {Native: indexing.embedding, Strided: indexing.embedding, CUDA: indexing.embedding}
  derivatives:
    weight: >-
      embedding_backward(grad, weight.shape, indices, padding_idx, scale_grad_by_freq, sparse,
      requests)
