// Attention and recurrent layers.
#include "bindings/binding.h"
#include "kernels/attention.h"
#include "kernels/recurrent.h"

namespace minitorch {
namespace {

Heads strided_heads(py::handle value, const char* name, const Shape& shape, Access access) {
  const py::array array = array_of(value, name, py::dtype::of<float>(), access);
  if (shape_of(array, name) != shape) {
    fail(std::string(name) + " must have shape " +
         std::string(py::str(py::tuple(py::cast(shape)))));
  }
  const Shape strides = strides_of(array);
  float* data = static_cast<float*>(const_cast<void*>(array.data()));
  return {data, strides[0], strides[1], strides[2], strides[3]};
}

Heads heads_of(py::handle value, const char* name, const Shape& shape, Access access) {
  Heads heads = strided_heads(value, name, shape, access);
  const bool empty = shape[0] == 0 || shape[1] == 0 || shape[2] == 0;
  if (heads.column_stride != 1 && shape[3] > 1 && !empty) {
    fail(std::string(name) + " must have a unit last stride");
  }
  heads.column_stride = 1;
  return heads;
}

Heads requested_heads(py::handle value, const char* name, const Shape& shape) {
  const Request request = request_of(value, name);
  if (!request.array) return {};
  Heads heads = heads_of(request.array, name, shape, Access::write);
  heads.add = request.add;
  return heads;
}

Attention describe_attention(py::handle q, py::handle k, py::handle v, py::handle mask, bool causal,
                             float scale, py::handle output, py::handle logsumexp, Access results) {
  const Shape q_shape = shape_of(q, "q"), v_shape = shape_of(v, "v");
  require(q_shape.size() == 4 && v_shape.size() == 4, "q and v must have four dimensions");
  Attention p = {q_shape[0], q_shape[1], q_shape[2], v_shape[2],
                 q_shape[3], v_shape[3], scale,      causal};
  p.q = heads_of(q, "q", q_shape, Access::read);
  p.k = heads_of(k, "k", {p.batch, p.heads, p.keys, p.key_width}, Access::read);
  p.v = heads_of(v, "v", {p.batch, p.heads, p.keys, p.value_width}, Access::read);
  if (!mask.is_none()) {
    p.mask = strided_heads(mask, "mask", {p.batch, p.heads, p.queries, p.keys}, Access::read);
  }
  p.output = heads_of(output, "output", {p.batch, p.heads, p.queries, p.value_width}, results);
  p.logsumexp = static_cast<float*>(dense_data(logsumexp, "logsumexp", py::dtype::of<float>(),
                                               {p.batch, p.heads, 2, p.queries}, results));
  return p;
}

// q (B, H, L, E), k (B, H, S, E), v (B, H, S, Ev) and output (B, H, L, Ev) have any strides but a
// unit last one. mask, added to the scores, is None or (B, H, L, S) with any strides. logsumexp
// (B, H, 2, L) is contiguous.
void attention_forward(py::handle q, py::handle k, py::handle v, py::handle mask, bool causal,
                       float scale, py::handle output, py::handle logsumexp) {
  const Attention p =
      describe_attention(q, k, v, mask, causal, scale, output, logsumexp, Access::write);
  py::gil_scoped_release unlocked;
  attention_kernels().forward(p);
}

// Forward's arguments, the output's gradient, and write requests for those of q, k and v.
// All four may be strided like the arrays that they belong to.
void attention_backward(py::handle q, py::handle k, py::handle v, py::handle mask, bool causal,
                        float scale, py::handle output, py::handle logsumexp,
                        py::handle grad_output, py::handle grad_q, py::handle grad_k,
                        py::handle grad_v) {
  const Attention p =
      describe_attention(q, k, v, mask, causal, scale, output, logsumexp, Access::read);
  const AttentionGradients grad = {
      heads_of(grad_output, "grad_output", shape_of(output, "output"), Access::read),
      requested_heads(grad_q, "grad_q", shape_of(q, "q")),
      requested_heads(grad_k, "grad_k", shape_of(k, "k")),
      requested_heads(grad_v, "grad_v", shape_of(v, "v"))};
  if (!grad.q.data && !grad.k.data && !grad.v.data) return;
  py::gil_scoped_release unlocked;
  attention_kernels().backward(p, grad);
}

const Submodule attention_module("attention", [](py::module_& m) {
  m.def("forward", attention_forward);
  m.def("backward", attention_backward);
});

// By the names of nn.RNNBase.mode.
CellKind cell_named(const std::string& mode) {
  if (mode == "LSTM") return CellKind::lstm;
  if (mode == "GRU") return CellKind::gru;
  if (mode == "RNN_TANH") return CellKind::rnn_tanh;
  if (mode == "RNN_RELU") return CellKind::rnn_relu;
  fail("mode must be LSTM, GRU, RNN_TANH or RNN_RELU, not " + mode);
}

Shape checked_batch_sizes(py::handle value, int64_t rows) {
  const Shape shape = shape_of(value, "batch_sizes");
  require(shape.size() == 1 && shape[0] > 0, "batch_sizes must list one step or more");
  const int64_t* data = input<int64_t>(value, "batch_sizes", shape);
  const Shape sizes(data, data + shape[0]);  // a copy, which no other thread can change
  int64_t before = rows;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= before, "batch_sizes must not grow, or be negative");
    require(size <= rows, "batch_sizes must sum to the input's rows");
    rows -= before = size;
  }
  require(rows == 0, "batch_sizes must sum to the input's rows");
  return sizes;
}

// The result points into `sizes`, which this fills.
Recurrence describe_recurrence(const std::string& mode, py::handle x, py::handle batch_sizes,
                               bool reverse, py::handle w_ih, py::handle w_hh, Shape& sizes) {
  const py::array array = array_of(x, "input", py::dtype::of<float>(), Access::read);
  const Shape w_hh_shape = shape_of(w_hh, "w_hh"), strides = strides_of(array);
  require(array.ndim() == 2 && w_hh_shape.size() == 2, "input and w_hh must be matrices");
  Recurrence p = {cell_named(mode), reverse};
  p.rows = array.shape(0);
  p.input_size = array.shape(1);
  p.hidden = w_hh_shape[1];
  require(p.hidden > 0, "the hidden size must be positive");
  sizes = checked_batch_sizes(batch_sizes, p.rows);
  p.steps = sizes.size();
  p.batch = sizes[0];
  p.batch_sizes = sizes.data();
  p.input = {static_cast<const float*>(array.data()), strides[0], strides[1]};
  const int64_t gates = sizes_of(p.cell).gates * p.hidden;
  p.w_hh = input(w_hh, "w_hh", {gates, p.hidden});
  p.w_ih = input(w_ih, "w_ih", {gates, p.input_size});
  return p;
}

void require_states(const Recurrence& p, const py::tuple& states, const py::tuple& others) {
  const size_t count = sizes_of(p.cell).states;
  require(states.size() == count && others.size() == count,
          "states are the tuple (h, c) for an LSTM, and (h,) otherwise");
}

// input (rows, I) with any strides; batch_sizes (T,) int64; w_ih (G H, I) and w_hh (G H, H); b_ih
// and b_hh (G H,) or None; initial and last: tuples of (batch_sizes[0], H); output (rows, H);
// workspace (rows, workspace_width(mode, H)), or None if no backward follows.
void recurrent_forward(const std::string& mode, py::handle x, py::handle batch_sizes, bool reverse,
                       py::handle w_ih, py::handle w_hh, py::handle b_ih, py::handle b_hh,
                       const py::tuple& initial, py::handle output, const py::tuple& last,
                       py::handle workspace) {
  Shape sizes;
  Recurrence p = describe_recurrence(mode, x, batch_sizes, reverse, w_ih, w_hh, sizes);
  if (!workspace.is_none()) {
    p.workspace = writable(workspace, "workspace", {p.rows, workspace_width(p.cell, p.hidden)});
  }
  const int64_t gates = sizes_of(p.cell).gates * p.hidden;
  RecurrentForward io = {optional_input(b_ih, "b_ih", {gates}),
                         optional_input(b_hh, "b_hh", {gates})};
  io.output = writable(output, "output", {p.rows, p.hidden});
  require_states(p, initial, last);
  for (size_t i = 0; i < initial.size(); ++i) {
    io.initial[i] = input(initial[i], "initial", {p.batch, p.hidden});
    io.last[i] = writable(last[i], "last", {p.batch, p.hidden});
  }
  py::gil_scoped_release unlocked;
  recurrent_kernels().forward(p, io);
}

// grad_output and each of the tuple grad_last may be None. The rest are write requests, and
// grad_initial is a tuple of them. Shapes are as in forward.
void recurrent_backward(const std::string& mode, py::handle x, py::handle batch_sizes, bool reverse,
                        py::handle w_ih, py::handle w_hh, py::handle workspace,
                        py::handle grad_output, const py::tuple& grad_last, py::handle grad_input,
                        py::handle grad_w_ih, py::handle grad_w_hh, py::handle grad_b_ih,
                        py::handle grad_b_hh, const py::tuple& grad_initial) {
  Shape sizes;
  Recurrence p = describe_recurrence(mode, x, batch_sizes, reverse, w_ih, w_hh, sizes);
  p.workspace = const_cast<float*>(
      input(workspace, "workspace", {p.rows, workspace_width(p.cell, p.hidden)}));
  const int64_t gates = sizes_of(p.cell).gates * p.hidden;
  RecurrentGradients grad = {optional_input(grad_output, "grad_output", {p.rows, p.hidden})};
  grad.input = output(grad_input, "grad_input", {p.rows, p.input_size});
  grad.w_ih = output(grad_w_ih, "grad_w_ih", {gates, p.input_size});
  grad.w_hh = output(grad_w_hh, "grad_w_hh", {gates, p.hidden});
  grad.b_ih = output(grad_b_ih, "grad_b_ih", {gates});
  grad.b_hh = output(grad_b_hh, "grad_b_hh", {gates});
  require_states(p, grad_last, grad_initial);
  for (size_t i = 0; i < grad_last.size(); ++i) {
    grad.last[i] = optional_input(grad_last[i], "grad_last", {p.batch, p.hidden});
    grad.initial[i] = output(grad_initial[i], "grad_initial", {p.batch, p.hidden});
  }
  py::gil_scoped_release unlocked;
  recurrent_kernels().backward(p, grad);
}

const Submodule recurrent_module("recurrent", [](py::module_& m) {
  m.def("workspace_width", [](const std::string& mode, int32_t hidden) {
    return workspace_width(cell_named(mode), hidden);
  });
  m.def("forward", recurrent_forward);
  m.def("backward", recurrent_backward);
});

}  // namespace
}  // namespace minitorch
