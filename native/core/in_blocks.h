// A slot of a plan that stands for a blocked tensor. Steps see its values.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace minitorch {

struct InBlocks {
  // Whether an operand still is as its key said. A hook or a thread may have looked at it since.
  bool fits(const Tensor& operand) const {
    const Blocked* const blocked = operand.storage->blocked();
    return blocked && blocked->values && (!reads_signs() || blocked->signs);
  }
  bool reads_signs() const { return signs && !is_written; }

  // A new tensor with these values.
  Ref<Tensor> around(Ref<Tensor> values) const {
    static const py::handle type = lent("Blocked").release();
    const Ref<Blocked> blocked = Ref<Blocked>::create(reinterpret_cast<PyTypeObject*>(type.ptr()));
    blocked->shape = spec->shape_tuple, blocked->order = order, blocked->values = std::move(values);
    Ref<Storage> storage = Ref<Storage>::create();
    storage->hold(blocked.object());
    return Tensor::create(spec, std::move(storage));
  }

  size_t slot;
  Ref<Spec> spec;  // the tensor's own
  py::object order;
  std::optional<size_t> signs;  // a slot that is read with the values, or written with them
  bool is_written = false;
};

}  // namespace minitorch
