// Attention and recurrent layers.
#include <array>

#include "kernels/attention.h"
#include "kernels/recurrent.h"
#include "steps/real_step.h"

namespace minitorch {
namespace {

// q (B, H, L, E), k (B, H, S, E), v (B, H, S, Ev) and output (B, H, L, Ev) have any strides but a
// unit last one. The mask, added to the scores, and `kept`, which multiplies the weights, are (B,
// H, L, S) with any strides. logsumexp is a contiguous (B, H, 2, L). If those three are float32,
// the others may be bfloat16. With `gradients`, of the output, q, k and v, it is the backward pass.
class Attend : public RealStep {
 public:
  using Gradients = std::tuple<Place, MaybePlace, MaybePlace, MaybePlace>;

  Attend(const Place& q, const Place& k, const Place& v, const MaybePlace& mask,
         const MaybePlace& kept, bool causal, py::handle scale, const Place& output,
         const Place& logsumexp, const std::optional<Gradients>& gradients)
      : RealStep(logsumexp), stored_(q.spec->element), causal_(causal), scale_(takes(scale)) {
    expect(stored_ == element_ || (stored_ == Element::bfloat16 && element_ == Element::float32),
           "q has the dtype of logsumexp, or is bfloat16 beside float32");
    const Shape &queries = q.spec->shape, &values = v.spec->shape;
    expect(queries.size() == 4 && values.size() == 4, "q and v have four dimensions");
    sizes_ = {queries[0], queries[1], queries[2], values[2], queries[3], values[3]};
    const auto [batch, heads, length, keys, key_width, value_width] = sizes_;
    const Shape mixed = {batch, heads, length, value_width}, sums = {batch, heads, 2, length};
    q_ = rows(q, queries, false);
    k_ = rows(k, {batch, heads, keys, key_width}, false);
    v_ = rows(v, {batch, heads, keys, value_width}, false);
    mask_ = scores(mask), kept_ = scores(kept);
    output_ = rows(output, mixed, !gradients);
    logsumexp_ = gradients ? reads_dense(logsumexp, sums) : writes_dense(logsumexp, sums);
    if (gradients) {
      const auto& [of_output, of_q, of_k, of_v] = *gradients;
      grad_output_ = rows(of_output, mixed, false);
      grad_q_ = rows(of_q, queries, true);
      grad_k_ = rows(of_k, k.spec->shape, true);
      grad_v_ = rows(of_v, values, true);
    }
    count_products(double(batch) * heads * length * keys * (key_width + value_width + 16));
  }

  void run(const Frame& frame) const override {
    if (stored_ == Element::bfloat16) return run_as<float, BFloat16>(frame);
    with_real([&]<class T>(T) { run_as<T, T>(frame); });
  }

 private:
  struct View {
    int use = -1;
    std::array<int64_t, 4> strides = {};

    template <class T>
    Heads<T> in(const Frame& frame) const {
      return {frame.at<T>(use), strides[0], strides[1], strides[2], strides[3]};
    }
  };

  template <class T, class E>
  void run_as(const Frame& frame) const {
    const auto heads = [&](const View& view) { return view.in<E>(frame); };
    const Attention<T, E> p = {sizes_[0],
                               sizes_[1],
                               sizes_[2],
                               sizes_[3],
                               sizes_[4],
                               sizes_[5],
                               T(frame[scale_].real),
                               causal_,
                               heads(q_),
                               heads(k_),
                               heads(v_),
                               mask_.in<T>(frame),
                               kept_.in<T>(frame),
                               heads(output_),
                               frame.at<T>(logsumexp_)};
    const AttentionPasses<T, E>& passes = attention_kernels();
    if (grad_output_.use < 0) return passes.forward(p);
    passes.backward(p, {heads(grad_output_), heads(grad_q_), heads(grad_k_), heads(grad_v_)});
  }

  View rows(const MaybePlace& place, const Shape& shape, bool is_written) {
    if (!place) return {};
    const Spec& spec = *place->spec;
    expect(spec.element == stored_, "the operands have one dtype");
    expect(spec.shape == shape, "the operands' shapes fit");
    expect(spec.strides[3] == 1 || shape[3] == 1 || !spec.numel, "the last stride is 1");
    const int use = is_written ? writes(*place) : reads(*place);
    return {use, {spec.strides[0], spec.strides[1], spec.strides[2], 1}};
  }

  View scores(const MaybePlace& place) {
    if (!place) return {};
    const Shape& strides = checked(*place, {sizes_[0], sizes_[1], sizes_[2], sizes_[3]}).strides;
    return {reads(*place), {strides[0], strides[1], strides[2], strides[3]}};
  }

  Element stored_;
  bool causal_;
  Scalar scale_;
  std::array<int64_t, 6> sizes_;
  View q_, k_, v_, mask_, kept_, output_, grad_output_, grad_q_, grad_k_, grad_v_;
  int logsumexp_;
};

// By the names of nn.RNNBase.mode.
CellKind cell_named(const std::string& mode) {
  if (mode == "LSTM") return CellKind::lstm;
  if (mode == "GRU") return CellKind::gru;
  if (mode == "RNN_TANH") return CellKind::rnn_tanh;
  expect(mode == "RNN_RELU", "the mode is LSTM, GRU, RNN_TANH or RNN_RELU");
  return CellKind::rnn_relu;
}

// mode; input (rows, I) with any strides; batch_sizes; reverse; w_ih (G H, I); w_hh (G H, H).
// All other places are contiguous. States are h and an LSTM's c, each (batch_sizes[0], H).
using Layer = std::tuple<std::string, Place, Shape, bool, Place, Place>;

class RecurrentStep : public RealStep {
 protected:
  explicit RecurrentStep(const Layer& layer) : RealStep(std::get<1>(layer)) {
    const auto& [mode, input, batch_sizes, reverse, w_ih, w_hh] = layer;
    const Spec& x = *input.spec;
    expect(x.rank() == 2 && w_hh.spec->rank() == 2, "the input and w_hh are matrices");
    cell_ = cell_named(mode), reverse_ = reverse, batch_sizes_ = batch_sizes;
    rows_ = x.shape[0], input_size_ = x.shape[1], hidden_ = w_hh.spec->shape[1];
    expect(hidden_ > 0 && hidden_ <= INT32_MAX, "the hidden size is positive");
    int64_t left = rows_, before = rows_;
    for (const int64_t size : batch_sizes) {
      expect(size >= 0 && size <= std::min(before, left), "batch sizes never grow, and fit");
      left -= before = size;
    }
    expect(!batch_sizes.empty() && left == 0, "batch sizes add up to the rows");
    gates_ = sizes_of(cell_).gates * hidden_;
    input_ = reads(input), input_strides_ = x.strides;
    w_ih_ = reads_dense(w_ih, {gates_, input_size_}), w_hh_ = reads_dense(w_hh, {gates_, hidden_});
    count_products(double(rows_) * gates_ * (input_size_ + hidden_));
  }

  Shape state_shape() const { return {batch_sizes_[0], hidden_}; }
  Shape workspace_shape() const { return {rows_, workspace_width(cell_, hidden_)}; }
  void expect_states(size_t first, size_t last) const {
    expect(first == size_t(sizes_of(cell_).states) && last == first, "the states are the cell's");
  }

  template <class T>
  Recurrence<T> problem(const Frame& frame) const {
    return {cell_,
            reverse_,
            int64_t(batch_sizes_.size()),
            batch_sizes_[0],
            rows_,
            input_size_,
            hidden_,
            batch_sizes_.data(),
            {frame.at<T>(input_), input_strides_[0], input_strides_[1]},
            frame.at<T>(w_ih_),
            frame.at<T>(w_hh_),
            frame.at<T>(workspace_)};
  }

  CellKind cell_;
  bool reverse_;
  Shape batch_sizes_, input_strides_;
  int64_t rows_, input_size_, hidden_, gates_;
  int input_, w_ih_, w_hh_, workspace_;
};

// There need be no workspace if no backward follows.
class Recur : public RecurrentStep {
 public:
  Recur(const Layer& layer, const MaybePlace& b_ih, const MaybePlace& b_hh,
        const std::vector<Place>& initial, const Place& output, const std::vector<Place>& last,
        const MaybePlace& workspace)
      : RecurrentStep(layer) {
    expect_states(initial.size(), last.size());
    b_ih_ = reads_dense(b_ih, {gates_}), b_hh_ = reads_dense(b_hh, {gates_});
    output_ = writes_dense(output, {rows_, hidden_});
    workspace_ = writes_dense(workspace, workspace_shape());
    for (size_t i = 0; i < last.size(); ++i) {
      initial_[i] = reads_dense(initial[i], state_shape());
      last_[i] = writes_dense(last[i], state_shape());
    }
  }

  void run(const Frame& frame) const override {
    with_real([&]<class T>(T) {
      const auto at = [&](int use) { return frame.at<T>(use); };
      const RecurrentPasses<T>& passes = recurrent_kernels();
      passes.forward(problem<T>(frame), {at(b_ih_),
                                         at(b_hh_),
                                         {at(initial_[0]), at(initial_[1])},
                                         at(output_),
                                         {at(last_[0]), at(last_[1])}});
    });
  }

 private:
  int b_ih_, b_hh_, output_, initial_[kMostStates] = {-1, -1}, last_[kMostStates] = {-1, -1};
};

// `targets` are for the gradients of the input, h, c, w_ih, w_hh, b_ih and b_hh. Each is None, or
// a place and whether to add to it.
class RecurBackward : public RecurrentStep {
 public:
  using Targets = std::array<std::optional<std::pair<Place, bool>>, 7>;

  RecurBackward(const Layer& layer, const Place& workspace, const MaybePlace& grad_output,
                const std::vector<MaybePlace>& grad_last, const Targets& targets)
      : RecurrentStep(layer) {
    expect_states(grad_last.size(), grad_last.size());
    workspace_ = reads_dense(workspace, workspace_shape());
    output_ = reads_dense(grad_output, {rows_, hidden_});
    for (size_t i = 0; i < grad_last.size(); ++i)
      last_[i] = reads_dense(grad_last[i], state_shape());
    const Shape shapes[] = {
        {rows_, input_size_}, state_shape(), state_shape(), {gates_, input_size_},
        {gates_, hidden_},    {gates_},      {gates_}};
    for (size_t i = 0; i < targets.size(); ++i) {
      if (targets[i])
        targets_[i] = {writes_dense(targets[i]->first, shapes[i]), targets[i]->second};
    }
  }

  void run(const Frame& frame) const override {
    with_real([&]<class T>(T) {
      const auto at = [&](int use) { return frame.at<T>(use); };
      const auto to = [&](int i) { return OutputOf<T>{at(targets_[i].use), targets_[i].add}; };
      const RecurrentPasses<T>& passes = recurrent_kernels();
      passes.backward(problem<T>(frame), {at(output_),
                                          {at(last_[0]), at(last_[1])},
                                          to(0),
                                          {to(1), to(2)},
                                          to(3),
                                          to(4),
                                          to(5),
                                          to(6)});
    });
  }

 private:
  int output_, last_[kMostStates] = {-1, -1};
  struct {
    int use = -1;
    bool add = false;
  } targets_[7];
};

const Submodule sequence_steps("steps", [](py::module_& m) {
  using Places = std::vector<Place>;
  add_step<Attend, Place, Place, Place, MaybePlace, MaybePlace, bool, py::handle, Place, Place,
           std::optional<Attend::Gradients>>(m, "attend");
  add_step<Recur, Layer, MaybePlace, MaybePlace, Places, Place, Places, MaybePlace>(m, "recur");
  add_step<RecurBackward, Layer, Place, MaybePlace, std::vector<MaybePlace>,
           RecurBackward::Targets>(m, "recur_backward");
  m.def("workspace_width", [](const std::string& mode, int32_t hidden) {
    return workspace_width(cell_named(mode), hidden);
  });
});

}  // namespace
}  // namespace minitorch
