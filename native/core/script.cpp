#include "core/script.h"

#include "core/gate.h"
#include "core/plan.h"

namespace minitorch {
namespace {

constexpr size_t kMostLines = 4096;

// Whether each caller may be given the same object.
bool is_immutable(PyObject* value) {
  return value == Py_None || value == Py_NotImplemented || PyLong_Check(value) ||
         PyFloat_Check(value) || PyComplex_Check(value) || PyUnicode_Check(value) ||
         py::isinstance(value, lent("Constant"));
}

}  // namespace

void Script::run(const Line& line, const py::object* slots, Results& results) {
  Small<py::object, 12> arguments;
  for (const Pattern& argument : line.arguments) arguments.push(argument.fill(slots));
  const Swapped grad_enabled(modes.grad_enabled, line.grad_enabled);
  const SwappedObject autocast(modes.autocast, line.autocast);
  Call call(as_arguments(arguments));
  for (const auto& [slot, state, _] : line.operands) {
    const auto& tensor = *reinterpret_cast<Tensor*>(slots[slot].ptr());
    if (slots[slot].is_none() || tensor.state() != state || tensor.has_stale_history()) break;
    call.tensors.push(tensor);
  }
  if (call.tensors.size() == line.operands.size() && !modes.recorder)
    return line.plan->run(call, results);
  run_primitive(Primitive::of(line.primitive), call.arguments, results);
}

py::object Script::replay(const Call& call) const {
  Small<py::object, 24> slots;
  for (const Ref<Tensor>& tensor : call.tensors) slots.push(tensor.object());
  for (const Line& line : lines) {
    Results results;
    run(line, slots.begin(), results);
    expect(results.size() == line.results, "a primitive always has as many results");
    for (Ref<Tensor>& result : results) slots.push(std::move(result).object());
    for (const size_t slot : line.last_uses) slots[slot] = py::object();
  }
  return result->fill(slots.begin());
}

Recorder::Recorder(const Call& call) {
  for (const Ref<Tensor>& tensor : call.tensors) add_slot(tensor.get());
}

// A tensor that a line gives back is known by its new slot: another run may give a new one there.
void Recorder::add_slot(const Tensor* tensor) {
  if (tensor) slots_[tensor->serial] = last_lines_.size();
  last_lines_.push_back(script_.lines.size());
  // A sparse op's layout, and so what follows it, can depend on values.
  if (tensor && tensor->spec->is_sparse) spoil();
}

Pattern Recorder::pattern_of(PyObject* value, bool is_result) {
  return Pattern(value, [&](PyObject* leaf) -> std::optional<size_t> {
    if (!Tensor::is(leaf)) {
      if (is_result && !is_immutable(leaf)) spoil();
      return {};
    }
    const auto found = slots_.find(Tensor::of(leaf).serial);
    if (found == slots_.end()) return spoil(), 0;
    last_lines_[found->second] = script_.lines.size();
    return found->second;
  });
}

void Recorder::begin_line(PyObject* primitive, const Call& call, std::shared_ptr<const Plan> plan) {
  // A line that an error has cut short never ended.
  if (open_line_ || plan->depends_on_values || script_.lines.size() == kMostLines) spoil();
  if (is_spoiled_) return;
  Script::Line line = {borrow(primitive),     {}, {}, plan, 0, modes.grad_enabled,
                       borrow(modes.autocast)};
  for (PyObject* argument : call.arguments) line.arguments.push_back(pattern_of(argument, false));
  for (const Ref<Tensor>& tensor : call.tensors) {
    const auto found = slots_.find(tensor->serial);
    if (found == slots_.end()) return spoil();
    line.operands.push_back({found->second, tensor->state(), tensor->spec});
  }
  open_line_ = std::move(line);
}

void Recorder::end_line(const Results& results) {
  if (is_spoiled_) return;
  for (const Ref<Tensor>& result : results) add_slot(result.get());
  open_line_->results = results.size();
  script_.lines.push_back(*std::exchange(open_line_, {}));
}

std::shared_ptr<Script> Recorder::finish(py::handle result) {
  if (open_line_) spoil();
  if (!is_spoiled_) script_.result = pattern_of(result.ptr(), true);
  if (is_spoiled_) return std::make_shared<Script>();
  for (size_t slot = 0; slot < last_lines_.size(); ++slot) {
    const size_t line = last_lines_[slot];
    if (line < script_.lines.size()) script_.lines[line].last_uses.push_back(slot);
  }
  return std::make_shared<Script>(std::move(script_));
}

}  // namespace minitorch
