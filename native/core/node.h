// The tape: a node for each recorded op. Edges point from newer nodes to older ones only.
#pragma once

#include "core/body.h"
#include "core/pattern.h"

namespace minitorch {

// How a plan's node is recorded, and what it calls in the backward pass.
struct Derivative {
  struct Kept {
    // A fixed operand does not go along with a later `.data = ...`. A number stands for a tensor.
    // Shapes and specs come from the call, so that a derivative serves any sizes.
    enum Source { operand, fixed_operand, number, result, argument, shape, spec } source;
    size_t index;
  };

  py::object node_class;
  std::vector<std::optional<size_t>> inputs;  // the slot behind each edge
  std::vector<size_t> outputs;                // the results that have a port
  std::vector<Kept> kept;                     // results come last
  // Both take a gradient for each port, these arguments, and a write request for each edge.
  std::vector<Pattern> arguments;
  py::object function, fused;  // the latter, if there is one, is for when grad mode is off
  bool can_overwrite;          // whether the first gradient may be written over the incoming one
};

// A value that is kept for the backward pass. A tensor has its version, and where it came from.
struct Saved {
  // `alias` is what is held. `port` is that of an output, which cannot hold its own node.
  static Saved of(Tensor&, Ref<Tensor> alias, int port = -1);
  py::object unpack(Node&) const;

  py::object value, unpack_hook;
  bool is_tensor = false, is_original = false;  // the latter for a user's Function
  int64_t version = 0;
  uint64_t serial = 0;
  Edge edge;
  int port = -1;
};

struct Node : Object<Node> {
  static Ref<Node> create(py::handle cls);
  static Ref<Node> record(const std::shared_ptr<const Derivative>&, const Call&);
  ~Node();

  // Becomes the history of the results, and keeps those that its derivative reads.
  void attach(const Results&, bool is_in_place);
  void unpack(Small<py::object, 8>& values);
  void release_saved();
  bool is_leaf() const { return edges.size() == 0; }

  template <class Visit>
  void references(const Visit& visit) {
    for (Edge& edge : edges) visit(edge.node);
    for (Saved& item : saved) visit(item.value), visit(item.unpack_hook), visit(item.edge.node);
    visit(apply), visit(hooks), visit(dict);
  }

  uint64_t sequence;
  Small<Edge, 3> edges;       // one for each differentiable input, empty if it needs no gradient
  Small<Ref<Spec>, 1> ports;  // one for each output, null if it has no gradient
  Small<Saved, 3> saved;
  bool is_released = false;
  // A node of the table has the first. One that Python made has apply(node, grads, requests).
  std::shared_ptr<const Derivative> derivative;
  py::object apply;
  py::object hooks;  // autograd.graph.NodeHooks
  py::object dict;
  PyObject* weak_references = nullptr;
};

}  // namespace minitorch
