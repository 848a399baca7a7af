// One call's arguments, as the gate sees them: a key, and the tensors that fill a plan's slots.
#pragma once

#include "core/resize.h"
#include "core/small.h"
#include "core/tensor.h"

namespace minitorch {

// How an argument of a primitive enters the key.
enum class Role : char {
  value = 'v',
  number = 'n',    // only by its class: all numbers of a class pass the same checks of range
  position = 'p',  // only by its sign
};

class Call {
 public:
  // Each tensor gets a slot, in order. With `roles` it is the call of a primitive; in that of a
  // composed op, a tensor that comes twice has one slot.
  // With `sizes` the key has the outlines of the specs, and their numbers go there.
  Call(PyObject* op, Arguments, PyObject* keywords, const std::string* roles, Sizes* = nullptr);
  // With no key, for a caller that knows the plan and fills the slots itself.
  explicit Call(Arguments arguments) : arguments(arguments), has_key(false) {}

  const Arguments arguments;
  Small<Ref<Tensor>, 12> tensors;
  Small<uint64_t, 64> key;
  Small<PyObject*, 24> named;  // the objects whose addresses are in the key
  uint64_t hash = 0;
  bool has_key = true;        // false if some argument cannot be compared by value
  bool has_override = false;  // whether one has a __torch_function__

 private:
  static constexpr size_t kLongestKey = 1 << 14;
  enum Tag : uint64_t { integer = 1, real, text, sequence, slice, repeat, operand };

  [[gnu::always_inline]] void add(uint64_t word) {
    if (key.size() < kLongestKey) key.push(word), hash = mix(hash, word);
  }
  [[gnu::always_inline]] void add(Tag tag, uint64_t word) { add(tag), add(word); }
  void add_identity(PyObject* object) {
    if (key.size() < kLongestKey) named.push(object), add(uintptr_t(object));
  }
  void add_value(PyObject*, int depth);
  void add_tensor(Tensor&);
  void add_outline(const Tensor&);
  bool add_operand(PyObject*, Role);
  void note_class(PyObject*);

  uint64_t number_ = 0;  // in the tensors' marks; 0 if repeats get slots of their own
  bool is_stale_ = false;
  Sizes* sizes_ = nullptr;
};

}  // namespace minitorch
