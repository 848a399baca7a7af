#include "core/node.h"

#include "core/modes.h"

namespace minitorch {

Edge Edge::of(py::handle pair) {
  if (pair.is_none()) return {};
  const auto [node, port] = pair.cast<std::pair<Ref<Node>, size_t>>();
  expect(port < node->ports.size() && node->ports[port], "an edge leads to a port");
  return {node, int(port)};
}

py::object Edge::object() const {
  return node ? py::object(py::make_tuple(node.object(), port)) : py::none();
}

Saved Saved::of(Tensor& tensor, Ref<Tensor> alias, int port) {
  Saved saved = {.value = std::move(alias).object(),
                 .is_tensor = true,
                 .version = tensor.version(),
                 .serial = tensor.serial,
                 .edge = port < 0 ? tensor.edge : Edge(),
                 .port = port};
  if (modes.saved_tensors_hooks) [[unlikely]] {
    const auto [pack, unpack] =
        py::handle(modes.saved_tensors_hooks).cast<std::pair<py::object, py::object>>();
    saved.value = pack(port < 0 ? tensor.object() : saved.value), saved.unpack_hook = unpack;
  }
  return saved;
}

py::object Saved::unpack(Node& node) const {
  if (!is_tensor) return or_none(value);
  const py::object found = unpack_hook ? lent("unpacked")(unpack_hook, value) : or_none(value);
  const Tensor& tensor = Tensor::of(found);
  if (!unpack_hook && tensor.version() != version) {
    refuse("saved_tensor_changed", node.object(), found, version);
  }
  if (is_original && tensor.serial == serial) return found;
  // A user's Function may turn grad mode on itself, so it always gets the history.
  if (!modes.grad_enabled && node.derivative && !unpack_hook) return found;
  const Ref<Tensor> alias = tensor.alias();
  alias->edge = port < 0 ? edge : Edge{node, port};
  return alias.object();
}

Ref<Node> Node::create(py::handle cls) {
  static uint64_t created = 0;
  const auto type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  expect(PyType_Check(cls.ptr()) && PyType_IsSubtype(type, &Node::type), "the class is a Node");
  Ref<Node> node = Ref<Node>::create(type);
  node->sequence = ++created;
  return node;
}

// A long chain of nodes goes in a loop: one destructor inside the other would overflow the stack.
Node::~Node() {
  static thread_local std::vector<Ref<Node>>* waiting = nullptr;
  std::vector<Ref<Node>> own;
  std::vector<Ref<Node>>& list = waiting ? *waiting : own;
  const Swapped first(waiting, &list);
  saved.clear();
  for (Edge& edge : edges) {
    if (edge && Py_REFCNT(edge.node.ptr()) == 1) list.push_back(std::move(edge.node));
    edge = {};
  }
  while (!own.empty()) {
    const Ref<Node> last = std::move(own.back());
    own.pop_back();
  }
}

Ref<Node> Node::record(const std::shared_ptr<const Derivative>& derivative, const Call& call) {
  const auto tensor_in = [&](size_t slot) -> Tensor& {
    expect(slot < call.tensors.size(), "the call fills the slots");
    return *call.tensors[slot];
  };
  Ref<Node> node = create(derivative->node_class);
  node->derivative = derivative;
  for (const auto& slot : derivative->inputs)
    node->edges.push(slot ? tensor_in(*slot).edge : Edge());
  for (const auto [source, index] : derivative->kept) {
    if (source == Derivative::Kept::argument || source == Derivative::Kept::number) {
      expect(index < call.arguments.size(), "the call has each argument");
      node->saved.push({borrow(call.arguments[index])});
    } else if (source == Derivative::Kept::shape || source == Derivative::Kept::spec) {
      const Spec& spec = *tensor_in(index).spec;
      node->saved.push({source == Derivative::Kept::shape ? spec.shape_tuple : spec.object()});
    } else if (source != Derivative::Kept::result) {
      Tensor& tensor = tensor_in(index);
      const bool follows = source == Derivative::Kept::operand;
      node->saved.push(Saved::of(tensor, follows ? tensor.twin() : tensor.alias()));
    }
  }
  return node;
}

void Node::attach(const Results& results, bool is_in_place) {
  const auto result_at = [&](size_t index) {
    expect(index < results.size(), "the op has each result");
    return results[index].get();
  };
  for (const size_t index : derivative->outputs) {
    Tensor* const result = result_at(index);
    if (!ports.push(result && result->spec->is_floating ? result->spec : Ref<Spec>())) continue;
    const Edge edge = {*this, int(ports.size() - 1)};
    if (is_in_place) {
      lent("rebase")(result->object(), edge.object());
    } else {
      result->edge = edge;
    }
  }
  for (const auto [source, index] : derivative->kept) {
    if (source != Derivative::Kept::result) continue;
    Tensor* const result = result_at(index);
    const int port = result && result->edge.node.get() == this ? result->edge.port : -1;
    saved.push(result ? Saved::of(*result, result->alias(), port) : Saved());
  }
}

void Node::unpack(Small<py::object, 8>& values) {
  // A hook may run Python code, and so another pass that releases this node.
  for (size_t i = 0; i < saved.size() && !is_released; ++i)
    values.push(Saved(saved[i]).unpack(*this));
  if (is_released) refuse("saved_tensors_freed", object());
}

void Node::release_saved() {
  const auto is_tensor = [](const auto& kept) { return kept.source < Derivative::Kept::argument; };
  is_released |= derivative ? std::ranges::any_of(derivative->kept, is_tensor)
                            : std::ranges::any_of(saved, &Saved::is_tensor);
  if (is_released) saved.clear();
}

namespace {

py::tuple edges_of(const Node& node) {
  py::list edges;
  for (const Edge& edge : node.edges) edges.append(edge.object());
  return edges;
}

py::tuple ports_of(const Node& node) {
  py::list ports;
  for (const Ref<Spec>& port : node.ports) ports.append(port.object());
  return ports;
}

// For Python's own nodes. Each of `saved` is a value, and the port of a tensor that is an output.
void connect(const Ref<Node>& node, py::object apply, const std::vector<py::object>& edges,
             const std::vector<std::optional<Ref<Spec>>>& ports,
             const std::vector<std::pair<py::object, int>>& saved) {
  expect(node->is_leaf() && node->ports.size() == 0 && !node->apply, "a node is connected once");
  node->apply = apply;
  for (const py::object& pair : edges) {
    const Edge edge = Edge::of(pair);
    expect(!edge || edge.node->is_leaf() || edge.node->sequence < node->sequence,
           "an edge leads to an older node");
    node->edges.push(edge);
  }
  for (const auto& port : ports) node->ports.push(port.value_or(Ref<Spec>()));
  for (const auto& [value, port] : saved) {
    expect(port < 0 || (size_t(port) < ports.size() && ports[port]), "an output has a port");
    if (!Tensor::is(value)) {
      node->saved.push({value});
      continue;
    }
    Tensor& tensor = Tensor::of(value);
    tensor.history();
    node->saved.push(Saved::of(tensor, port < 0 ? tensor : tensor.alias(), port)).is_original =
        port < 0;
  }
}

std::shared_ptr<Derivative> make_derivative(
    py::object node_class, std::vector<std::optional<size_t>> inputs, std::vector<size_t> outputs,
    const std::vector<std::pair<int, size_t>>& kept, const py::tuple& arguments, py::handle hole,
    py::object function, py::object fused, bool can_overwrite) {
  expect(!inputs.empty(), "a recorded op has an input");
  const auto made = std::make_shared<Derivative>(
      Derivative{node_class, inputs, outputs, {}, {}, function, or_null(fused), can_overwrite});
  for (const auto& [source, index] : kept)
    made->kept.push_back({Derivative::Kept::Source(source % 7u), index});
  for (PyObject* argument : items_of(arguments.ptr())) {
    made->arguments.emplace_back(argument, [&](PyObject* value) -> std::optional<size_t> {
      if (!py::type::handle_of(value).is(hole)) return {};
      const auto slot = py::handle(value).cast<size_t>();
      return expect(slot < kept.size(), "a hole is for a value that is kept"), slot;
    });
  }
  return made;
}

// A user's Function keeps its own attributes on its node, so ours have names that nobody takes.
const Submodule node_module("core", [](py::module_& m) {
  static PyGetSetDef properties[] = {
      property<Node>("__edges__", [](Node& node) { return edges_of(node); }),
      property<Node>("__sequence__", [](Node& node) { return py::int_(node.sequence); }),
      property<Node>("__ports__", [](Node& node) { return ports_of(node); }),
      property<Node>("__saved__",
                     [](Node& node) {
                       Small<py::object, 8> values;
                       node.unpack(values);
                       return py::tuple(py::cast(std::vector(values.begin(), values.end())));
                     }),
      property<Node>(
          "__hooks__", [](Node& node) { return or_none(node.hooks); },
          [](Node& node, py::handle hooks) { node.hooks = or_null(hooks); }),
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
      {}};
  Node::type.tp_getset = properties;
  Node::type.tp_new = [](PyTypeObject* type, PyObject*, PyObject*) {
    return guarded([&] { return Node::create(reinterpret_cast<PyObject*>(type)).object(); });
  };
  add_type<Node>(m, "minitorch._native.core.Node");
  m.def("connect", connect);
  m.def("set_leaf_port", [](const Ref<Node>& node, const Ref<Spec>& spec) {
    expect(node->is_leaf() && node->ports.size() == 1, "the node is a leaf's");
    node->ports[0] = spec;
  });
  py::class_<Derivative, std::shared_ptr<Derivative>>(m, "Derivative")
      .def(py::init(&make_derivative));
});

}  // namespace
}  // namespace minitorch
