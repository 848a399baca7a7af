// A tensor is a spec at an offset in a storage, and an edge to where its gradient goes.
#pragma once

#include "core/spec.h"
#include "core/storage.h"

namespace minitorch {

struct Node;

// One output of a node. Python sees it as the pair, or as None.
struct Edge {
  static Edge of(py::handle pair);
  py::object object() const;
  explicit operator bool() const { return bool(node); }
  bool operator==(const Edge&) const = default;

  Ref<Node> node;
  int port = 0;
};

struct Tensor : Object<Tensor> {
  static Ref<Tensor> create(Ref<Spec>, Ref<Storage>, int64_t offset = 0, PyTypeObject* = nullptr);
  // With memory of its own, uncleared. On the meta device it has none.
  static Ref<Tensor> empty(const Ref<Spec>&);

  // Other tensors on the same memory, with the same version and no history.
  Ref<Tensor> view(Ref<Spec>, int64_t offset, PyTypeObject* = nullptr) const;
  Ref<Tensor> alias(PyTypeObject* = nullptr) const;
  // An alias that goes along when this tensor takes other memory. It is what a node saves: the
  // tensor itself may come to have that node in its history, which would be a cycle.
  const Ref<Tensor>& twin();

  // The first element. Blocked memory becomes plain first, and stays so, and what waits to use it
  // runs.
  char* data();
  char* address() const;  // the same, for a caller that minds formats and chains itself
  void make_plain();
  int64_t& version() const { return (counter ? counter : storage)->version; }

  // A view's history is brought up to date first: its base may have been written to.
  const Edge& history();
  bool has_stale_history() const {
    return base && seen.version != version() && (seen.base_edge != base->edge || base->wrapper);
  }
  // All that a key holds of it.
  uint64_t state() const {
    return uintptr_t(spec.get()) | bool(edge) | storage->is_blocked << 1 |
           !storage->is_writable << 2 | uint64_t(storage->has_signs()) << 62 |
           uint64_t(bool(wrapper)) << 63;
  }
  void mark_as_view_of(const Tensor& source);

  template <class Visit>
  void references(const Visit& visit) {
    visit(edge.node), visit(leaf_edge.node), visit(seen.base_edge.node), visit(grad), visit(base);
    visit(wrapper), visit(dict);
  }

  Ref<Spec> spec;
  Ref<Storage> storage;
  Ref<Storage> counter;  // whose version counts the writes, if not the storage's
  int64_t offset = 0;    // in elements
  py::object wrapper;    // what it stands for under a transform: see core/wrappers.py

  Edge edge;
  Edge leaf_edge;  // kept with its hooks while requires_grad is off
  Ref<Tensor> grad;
  Ref<Tensor> base;  // what it is a view of
  struct {
    int64_t version = 0;
    Edge base_edge;
    bool is_recorded = false;  // false if autograd did not see how it was taken
  } seen;                      // when a view's edge was made

  uint64_t serial;  // no two tensors ever have the same
  struct {
    uint64_t call = 0;
    size_t slot;
  } mark;  // by which a call notices that it has this tensor twice
  py::object dict;
  PyObject* weak_references = nullptr;

 private:
  Ref<Tensor> twin_;
  friend void adopt(Tensor&, const Tensor&);
};

// Python's Tensor, which builds on this one.
PyTypeObject* tensor_class();

}  // namespace minitorch
