// Turns a recipe, as `core/recipes.py` describes it, into a chain of links.
#include "kernels/chain.h"

#include "bindings/formulas.h"
#include "bindings/images.h"

namespace minitorch {
namespace {

class Builder {
 public:
  Builder(Chain& chain, const BlockedImages& data) : chain_(chain), data_(data) {}

  // Adds the links that `value` takes, and returns the number of the last.
  int add(py::handle value, int outputs = 1) {
    require(++begun_ <= kMaxLinks, "the recipe has too many steps");
    const Link link = link_for(value);
    require(outputs == (link.loop ? link.loop->outputs : 1), "the number of outputs is wrong");
    chain_.links[chain_.count] = link;
    return chain_.count++;
  }

 private:
  Link link_for(py::handle value) {
    if (is_number(value))
      return {.kind = Link::Kind::number, .number = float(Number::of(value).real)};
    if (!PyTuple_Check(value.ptr())) return {.kind = Link::Kind::array, .array = array(value)};
    require(PyTuple_GET_SIZE(value.ptr()) == 2, "a recipe is a pair");
    const py::handle first = PyTuple_GET_ITEM(value.ptr(), 0);
    const py::handle second = PyTuple_GET_ITEM(value.ptr(), 1);
    if (is_number(first)) return formula(loop_at(first.cast<int>()), second);
    if (py::isinstance<py::array_t<Mask>>(second)) {
      const Mask* mask = input<Mask>(second, "mask", data_.mask_shape());
      return {.kind = Link::Kind::masked, .array = array(first), .mask = mask};
    }
    const float* lanes = input(second, "scalings", data_.scalings_shape());
    return {.kind = Link::Kind::normalized,
            .array = array(first),
            .scalings = reinterpret_cast<const Scaling*>(lanes)};
  }

  Link formula(const Loop& loop, py::handle operands) {
    require(PyTuple_Check(operands.ptr()) && PyTuple_GET_SIZE(operands.ptr()) == loop.inputs,
            "the loop takes another number of operands");
    require(loop.on_float32, "the loop takes no floats");
    Link link = {.kind = Link::Kind::formula, .loop = &loop};
    for (int i = 0; i < loop.inputs; ++i)
      link.operands[i] = add(PyTuple_GET_ITEM(operands.ptr(), i));
    return link;
  }

  const float* array(py::handle value) const { return input(value, "operand", data_.shape); }

  Chain& chain_;
  const BlockedImages& data_;
  int begun_ = 0;
};

// `outputs` are write requests for blocked arrays, which may be among the recipe's own. `mask` is
// None, or takes the mask of the first.
void run(const py::tuple& recipe, const py::tuple& outputs, int64_t channels, py::handle mask) {
  py::handle first;
  for (py::handle output : outputs) first = first ? first : request_of(output, "output").array;
  if (!first) return;

  const BlockedImages data(first, channels);
  Chain chain;
  chain.images = data.images;
  Builder(chain, data).add(recipe, outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    chain.outputs[k] = output(outputs[k], "output", data.shape);
  }
  if (!mask.is_none()) {
    require(chain.outputs[0].data, "a mask needs its output");
    chain.mask = writable<Mask>(mask, "mask", data.mask_shape());
  }
  py::gil_scoped_release unlocked;
  chain_kernels().run(chain);
}

const Submodule chain_module("chain", [](py::module_& m) { m.def("run", run); });

}  // namespace
}  // namespace minitorch
