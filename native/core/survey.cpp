// The first look at a call that has no plan: what the planner would otherwise find by several loops
// over its arguments. Programs whose shapes keep changing spend much of their time planning.
#include "core/modes.h"
#include "core/pattern.h"
#include "core/tensor.h"

namespace minitorch {
namespace {

py::object named_tuple(py::handle type, auto... fields) {
  const py::object made = new_tuple(reinterpret_cast<PyTypeObject*>(type.ptr()), sizeof...(fields));
  size_t i = 0;
  (PyTuple_SET_ITEM(made.ptr(), i++, py::object(fields).release().ptr()), ...);
  return made;
}

// planning/calls.py names the results.
py::tuple survey(const py::tuple& arguments, const py::tuple& requests, std::string_view roles) {
  static const py::handle place = lent("Place").release(), argument = lent("Argument").release(),
                          constant = lent("Constant").release();
  py::list tensors, slot_specs, first_slots, as_specs, as_places, targets, constants;
  Small<py::object, 8> specs, places;
  int64_t key = 0;
  bool is_blocked = false, needs_grad = false, is_wrapped = false;

  const auto add_slot = [&](Tensor& tensor) {
    const bool has_history = bool(tensor.history());  // which also brings its wrapper up to date
    is_wrapped |= bool(tensor.wrapper);
    places.push(named_tuple(place, py::int_(specs.size()), tensor.spec.object(), py::int_(0),
                            py::bool_(tensor.storage->is_blocked),
                            py::bool_(tensor.storage->has_signs())));
    tensors.append(tensor.object()), slot_specs.append(specs.push(tensor.spec.object()));
    return has_history;
  };
  const Pattern::Finder slot_of = [&](PyObject* value) -> std::optional<size_t> {
    if (!Tensor::is(value)) return {};
    Tensor& tensor = Tensor::of(value);
    needs_grad |= add_slot(tensor), is_blocked |= tensor.storage->is_blocked;
    key |= tensor.spec->key;
    return specs.size() - 1;
  };

  first_slots.append(0);
  for (size_t i = 0; i < arguments.size(); ++i) {
    py::object value = arguments[i];
    const size_t before = specs.size();
    const Pattern pattern((PyList_CheckExact(value.ptr()) ? py::tuple(value) : value).ptr(),
                          slot_of);
    first_slots.append(specs.size());
    if (specs.size() > before) {
      as_specs.append(pattern.fill(specs.begin())), as_places.append(pattern.fill(places.begin()));
      continue;
    }
    const bool is_number = PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr());
    const bool varies = is_number && i < roles.size() && (roles[i] == 'n' || roles[i] == 'p');
    as_specs.append(value);
    as_places.append(varies ? named_tuple(argument, py::int_(i), value) : value);
    const bool is_constant =
        PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(constant.ptr()));
    if (is_constant || PyComplex_Check(value.ptr())) constants.append(value);
  }
  for (const py::handle request : requests) {
    const py::tuple kind_and_target = borrow(request.ptr());
    const py::object target = kind_and_target[1];
    if (!target.is_none()) add_slot(Tensor::of(target));
    targets.append(
        py::make_tuple(kind_and_target[0], target.is_none() ? target : places.end()[-1]));
  }
  return py::make_tuple(tensors, slot_specs, first_slots, as_specs, as_places, targets, key,
                        is_blocked, needs_grad && modes.grad_enabled, is_wrapped, constants);
}

const Submodule survey_module("core", [](py::module_& m) { m.def("survey", survey); });

}  // namespace
}  // namespace minitorch
