// The backward pass: a loop over the tape, newest node first. It knows no operator.
#include <queue>
#include <unordered_map>

#include "core/modes.h"
#include "core/node.h"

namespace minitorch {
namespace {

// Whether the pass may write to a gradient: nothing else can reach its memory.
bool owns(const Ref<Tensor>& grad) {
  return !modes.grad_enabled && !modes.transforms && Py_REFCNT(grad.ptr()) == 1 && !grad->edge &&
         Py_REFCNT(grad->storage.ptr()) == 1 + grad->storage->chains &&
         grad->storage->is_private() && !grad->spec->may_overlap;
}

class Walk {
 public:
  // `python` has what autograd/engine.py decides: `conform`, `absorb`, `watch`, and the requests.
  Walk(py::handle python, bool accumulates, bool retains_graph)
      : conform_(python.attr("conform")),
        absorb_(python.attr("absorb")),
        watch_(or_null(python.attr("watch"))),
        skip_(python.attr("skip")),
        write_(python.attr("write")),
        add_(python.attr("add")),
        overwrite_(python.attr("overwrite")),
        accumulates_(accumulates),
        retains_graph_(retains_graph) {
    expect(PyTuple_Check(write_.ptr()), "a request is a tuple");
  }

  // With targets it visits only what leads to them, and returns their gradients.
  py::list run(const std::vector<Edge>& roots, const std::vector<Ref<Tensor>>& seeds,
               const std::optional<std::vector<Edge>>& targets) {
    // A node older than every target cannot lead to one.
    oldest_ = targets ? UINT64_MAX : 0;
    for (const Edge& target : targets.value_or(std::vector<Edge>())) {
      oldest_ = std::min(oldest_, target.node->is_leaf() ? 0 : target.node->sequence);
    }
    for (const Edge& root : roots) task_of(root.node);
    for (size_t task = 0; task < tasks_.size(); ++task) discover_inputs(task);
    if (targets) keep_to(*targets);

    for (size_t i = 0; i < roots.size(); ++i) {
      deliver(Ref(seeds[i]), roots[i], sum_of(roots[i]), *roots[i].node, true);
    }
    for (size_t task = 0; task < tasks_.size(); ++task) {
      if (tasks_[task].consumers == 0) ready_.emplace(tasks_[task].node->sequence, task);
    }
    while (!ready_.empty()) {
      const size_t task = ready_.top().second;
      ready_.pop();
      visit(tasks_[task]);
      if (PyErr_CheckSignals()) throw py::error_already_set();
    }
    py::list found;
    for (const Edge& target : targets.value_or(std::vector<Edge>())) {
      found.append(sum_of(target).captured.object());
    }
    return found;
  }

 private:
  static constexpr size_t kNone = -1;
  struct Task {
    Ref<Node> node;
    size_t first_sum, first_input = 0, consumers = 0;
    bool is_needed = true;
  };
  // The gradients that have reached one port.
  struct Sum {
    Ref<Tensor> total, captured;
    bool is_needed = true, is_target = false;
  };

  size_t task_of(const Ref<Node>& node) {
    const auto [at, is_new] = numbers_.try_emplace(node.get(), tasks_.size());
    if (is_new) {
      tasks_.push_back({node, sums_.size()});
      sums_.resize(sums_.size() + node->ports.size());
    }
    return at->second;
  }
  Sum& sum_of(const Edge& edge) { return sums_[tasks_[task_of(edge.node)].first_sum + edge.port]; }
  // Null if the edge leads nowhere that this pass goes.
  Sum* input_sum(const Task& task, size_t i) {
    const size_t input = inputs_[task.first_input + i];
    Sum* const sum =
        input == kNone ? nullptr : &sums_[tasks_[input].first_sum + task.node->edges[i].port];
    return sum && sum->is_needed ? sum : nullptr;
  }

  void discover_inputs(size_t task) {
    tasks_[task].first_input = inputs_.size();
    for (const Edge& edge : tasks_[task].node->edges) {
      const bool goes_on = edge && (edge.node->is_leaf() || edge.node->sequence >= oldest_);
      inputs_.push_back(goes_on ? task_of(edge.node) : kNone);
      if (goes_on) ++tasks_[inputs_.back()].consumers;
    }
  }

  void keep_to(const std::vector<Edge>& targets) {
    const size_t reached = tasks_.size();
    for (const Edge& target : targets) sum_of(target).is_target = true;
    for (size_t task = reached; task < tasks_.size(); ++task)
      ++tasks_[task].consumers;  // never ready
    std::vector<Task*> inputs_first;
    for (size_t task = 0; task < reached; ++task) inputs_first.push_back(&tasks_[task]);
    std::ranges::sort(inputs_first, {},
                      [](Task* t) { return t->node->is_leaf() ? 0 : t->node->sequence; });
    for (Task* task : inputs_first) {
      bool leads_on = false;
      for (size_t i = 0; i < task->node->edges.size(); ++i) leads_on |= bool(input_sum(*task, i));
      for (size_t port = 0; port < task->node->ports.size(); ++port) {
        Sum& sum = sums_[task->first_sum + port];
        sum.is_needed = leads_on || sum.is_target;
      }
      task->is_needed = leads_on || (task->node->is_leaf() && sums_[task->first_sum].is_target);
    }
  }

  void visit(const Task& task) {
    Node& node = *task.node;
    Results grads;
    for (size_t port = 0; port < node.ports.size(); ++port) {
      Sum& sum = sums_[task.first_sum + port];
      Ref<Tensor>& grad = grads.push(std::move(sum.total));
      if (grad && node.hooks) grad = exposed(node.hooks.attr("arrive")(node.object(), port, grad));
      if (sum.is_target) sum.captured = grad;
    }
    const bool has_any = std::ranges::any_of(grads, [](const auto& grad) { return bool(grad); });
    if (has_any && task.is_needed && (accumulates_ || !node.is_leaf())) propagate(task, grads);
    for (size_t i = 0; i < node.edges.size(); ++i) {
      const size_t input = inputs_[task.first_input + i];
      if (input == kNone || --tasks_[input].consumers > 0) continue;
      // A leaf comes at once, so that gradients do not pile up.
      const Node& producer = *tasks_[input].node;
      ready_.emplace(producer.is_leaf() ? UINT64_MAX : producer.sequence, input);
    }
  }

  void propagate(const Task& task, Results& grads) {
    Node& node = *task.node;
    const py::object hooks = node.hooks;
    const bool is_seen = hooks && hooks.attr("wrap_the_node").cast<bool>();
    if (is_seen) replace(grads, hooks.attr("before")(node.object(), as_tuple(grads)));
    Results results;
    apply(task, grads, is_seen, results);
    if (is_seen)
      replace(results, hooks.attr("after")(node.object(), as_tuple(results), as_tuple(grads)));
    if (watch_) watch_(node.object(), as_tuple(results));
    if (!retains_graph_) node.release_saved();
    grads.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      Sum* const sum = input_sum(task, i);
      // A kernel that has served a request to add returns its target.
      if (!sum || !results[i] || (results[i] == sum->total && was_offered_[i])) results[i] = {};
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) continue;
      deliver(std::move(results[i]), node.edges[i], *input_sum(task, i), node, !node.derivative);
    }
  }

  void apply(const Task& task, const Results& grads, bool is_seen, Results& results) {
    Node& node = *task.node;
    const Derivative* const derivative = node.derivative.get();
    py::object returned;
    if (node.is_leaf()) {
      const bool is_owned = grads[0] && owns(grads[0]);
      if (grads[0]) or_none(node.apply)(node.object(), grads[0], is_owned);
      return;
    }
    const py::tuple requests = requests_for(task, grads, derivative && !is_seen);
    if (derivative) {
      Small<py::object, 8> saved, arguments;
      node.unpack(saved);
      expect(saved.size() == derivative->kept.size(), "the node has kept each value");
      for (const Ref<Tensor>& grad : grads) arguments.push(grad.object());
      for (const Pattern& pattern : derivative->arguments)
        arguments.push(pattern.fill(saved.begin()));
      arguments.push(requests);
      const bool is_fused = derivative->fused && !modes.grad_enabled;
      returned = call(is_fused ? derivative->fused : derivative->function, as_arguments(arguments));
    } else {
      returned = or_none(node.apply)(node.object(), as_tuple(grads), requests);
    }
    PyObject* const alone = returned.ptr();
    const bool is_sequence = PyTuple_Check(alone) || PyList_Check(alone);
    for (PyObject* item : is_sequence ? items_of(alone) : Arguments(&alone, 1)) {
      results.push(Ref<Tensor>::or_null(item));
    }
    expect(results.size() == node.edges.size(), "a derivative has a result for each edge");
  }

  // Skip a gradient, write it, add it to a sum that we own, or write it over the incoming one.
  py::tuple requests_for(const Task& task, const Results& grads, bool offers_targets) {
    const Node& node = *task.node;
    const auto can_offer = [&](const Ref<Tensor>& grad) {
      return offers_targets && grad && !grad->spec->is_sparse && owns(grad);
    };
    py::tuple requests(node.edges.size());
    was_offered_.assign(node.edges.size(), false);
    for (size_t i = 0; i < node.edges.size(); ++i) {
      const Sum* const sum = input_sum(task, i);
      // Once a request holds a sum we no longer own it, so no kernel gets it as two outputs.
      if (sum && can_offer(sum->total)) {
        requests[i] = request(add_, sum->total), was_offered_[i] = true;
      } else if (sum && i == 0 && can_offer(grads[0]) && node.derivative->can_overwrite) {
        requests[i] = request(overwrite_, grads[0]);
      } else {
        requests[i] = sum ? write_ : skip_;
      }
    }
    return requests;
  }

  py::object request(const py::object& kind, const Ref<Tensor>& target) const {
    py::object made = new_tuple(Py_TYPE(write_.ptr()), 2);
    PyTuple_SET_ITEM(made.ptr(), 0, kind.inc_ref().ptr());
    PyTuple_SET_ITEM(made.ptr(), 1, Py_NewRef(target.ptr()));
    return made;
  }

  void deliver(Ref<Tensor> grad, const Edge& edge, Sum& sum, const Node& from, bool is_users) {
    grad->storage->is_exposed |= is_users;
    const Ref<Spec> port = edge.node->ports[edge.port];
    if (!grad->spec->matches(*port)) {
      grad = Tensor::of(conform_(grad, port, py::type::handle_of(from.ptr())));
    }
    // Nobody will ask what it is a view of, and that would keep us from owning it.
    if (!grad->edge && Py_REFCNT(grad.ptr()) == 1) grad->base = {};
    if (sum.total) {
      PyObject* const arguments[] = {sum.total.ptr(), grad.ptr(),
                                     owns(sum.total) ? Py_True : Py_False,
                                     owns(grad) ? Py_True : Py_False};
      grad = Tensor::of(call(absorb_, arguments));
    }
    sum.total = std::move(grad);
  }

  static Ref<Tensor> exposed(py::handle grad) {
    Ref<Tensor> tensor = Ref<Tensor>::or_null(grad);
    if (tensor) tensor->storage->is_exposed = true;
    return tensor;
  }

  static py::tuple as_tuple(const Results& tensors) {
    py::tuple tuple(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) tuple[i] = tensors[i].object();
    return tuple;
  }

  static void replace(Results& tensors, const py::tuple& others) {
    expect(others.size() == tensors.size(), "a hook keeps the number of gradients");
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = exposed(others[i]);
  }

  const py::object conform_, absorb_, watch_, skip_, write_, add_, overwrite_;
  const bool accumulates_, retains_graph_;
  uint64_t oldest_;
  std::unordered_map<Node*, size_t> numbers_;
  std::vector<Task> tasks_;
  std::vector<Sum> sums_;
  std::vector<size_t> inputs_;  // the task at the end of each edge
  std::vector<bool> was_offered_;
  std::priority_queue<std::pair<uint64_t, size_t>> ready_;
};

std::vector<Edge> edges_in(const py::list& pairs) {
  std::vector<Edge> edges;
  for (py::handle pair : pairs) edges.push_back(Edge::of(pair));
  expect(std::ranges::count(edges, Edge()) == 0, "each edge leads to a node");
  return edges;
}

const Submodule walk_module("core", [](py::module_& m) {
  m.def("walk", [](py::handle python, py::list roots, std::vector<Ref<Tensor>> seeds,
                   std::optional<py::list> targets, bool accumulates, bool retains_graph) {
    const std::vector<Edge> edges = edges_in(roots);
    expect(edges.size() == seeds.size(), "each root has a seed");
    const Swapped unrecorded(modes.recorder, nullptr);
    return Walk(python, accumulates, retains_graph)
        .run(edges, seeds, targets ? std::optional(edges_in(*targets)) : std::nullopt);
  });
});

}  // namespace
}  // namespace minitorch
