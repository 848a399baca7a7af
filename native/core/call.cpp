#include "core/call.h"

#include <bit>
#include <cmath>

#include "core/modes.h"

namespace minitorch {
namespace {

constexpr int kDeepest = 6;

// A dtype's limits lie at powers of two, so sign, length and being such a power decide whether a
// number fits. Numbers near the limits of the float dtypes count by value. 0, 1 and 2 are classes.
uint64_t class_of(bool is_negative, uint64_t size) {
  if (size > 1 << 15 && size <= 1 << 16) return size << 1 | is_negative;
  return std::bit_width(size) << 2 | std::has_single_bit(size) << 1 | is_negative;
}
uint64_t class_of(double value) {
  const double size = std::ceil(std::abs(value));
  if (!(size < 0x1p63) || (size > 0x1p15 && size <= 0x1p16)) return std::bit_cast<uint64_t>(value);
  return class_of(value < 0, uint64_t(size)) << 1 | (size == std::abs(value));
}

}  // namespace

// No Python code runs while the arguments are read, so they cannot change meanwhile.
Call::Call(PyObject* op, Arguments arguments, PyObject* keywords, const std::string* roles,
           Sizes* sizes)
    : arguments(arguments), sizes_(sizes) {
  static uint64_t calls = 0;
  for (;;) {
    if (!roles) number_ = ++calls;
    add_identity(op);
    add(arguments.size() << 3 | bool(modes.transforms) << 2 | modes.inference << 1 |
        modes.grad_enabled);
    for (PyObject* mode : {modes.autocast, modes.device}) mode ? add_identity(mode) : add(0);
    if (keywords) add_value(keywords, 0);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Role role = roles && i < roles->size() ? Role((*roles)[i]) : Role::value;
      if (role == Role::value || !add_operand(arguments[i], role)) add_value(arguments[i], 0);
    }
    if (!is_stale_) break;
    for (const Ref<Tensor>& tensor : tensors) tensor->history();
    tensors.clear(), key.clear(), named.clear();
    hash = 0, is_stale_ = false;
  }
  has_key &= key.size() < kLongestKey;
}

void Call::add_tensor(Tensor& tensor) {
  if (number_ && tensor.mark.call == number_) return add(repeat, tensor.mark.slot);
  if (number_) tensor.mark = {number_, tensors.size()};
  tensors.push(tensor);
  if (sizes_) [[unlikely]] {
    return add_outline(tensor);
  }
  named.push(tensor.spec.ptr());
  add(tensor.state());
  is_stale_ |= tensor.has_stale_history();
}

void Call::add_outline(const Tensor& tensor) {
  const Spec& spec = *tensor.spec;
  const auto outline = sizes_->outline_of(spec);
  has_key &= outline && !tensor.has_stale_history();
  if (!has_key) return;
  add(operand, tensor.state() - uintptr_t(&spec));
  for (const py::object& part : {spec.dtype, spec.device, spec.layout}) add_identity(part.ptr());
  for (const uint64_t word : *outline) add(word);
}

bool Call::add_operand(PyObject* value, Role role) {
  if (PyFloat_CheckExact(value))
    return add(operand), add(real, class_of(PyFloat_AS_DOUBLE(value))), true;
  if (PyComplex_CheckExact(value)) {
    add(operand), add(uintptr_t(&PyComplex_Type) + 1);  // which is no object's address
    add(class_of(PyComplex_RealAsDouble(value))), add(class_of(PyComplex_ImagAsDouble(value)));
    return true;
  }
  int overflow = !PyLong_CheckExact(value);
  const int64_t whole = overflow ? 0 : PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow) return false;
  const uint64_t size = role == Role::position ? 0 : whole < 0 ? -uint64_t(whole) : whole;
  return add(operand), add(integer, class_of(whole < 0, size)), true;
}

void Call::note_class(PyObject* value) {
  static const py::handle name = PyUnicode_InternFromString("__torch_function__"),
                          disabled = lent("no_override").release();
  PyObject* const found = _PyType_Lookup(Py_TYPE(value), name.ptr());
  has_override |= found && found != disabled.ptr();
}

void Call::add_value(PyObject* value, int depth) {
  static const py::handle constant = lent("Constant").release();
  int overflow = 0;
  if (Py_TYPE(value) == tensor_class()) {
    add_tensor(*reinterpret_cast<Tensor*>(value));
  } else if (value == Py_None || PyBool_Check(value) || value == Py_Ellipsis) {
    add(uintptr_t(value));
  } else if (PyLong_CheckExact(value)) {
    add(integer, PyLong_AsLongLongAndOverflow(value, &overflow));
    has_key &= !overflow;
  } else if (PyFloat_CheckExact(value)) {
    add(real, std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(value)));
  } else if (PyComplex_CheckExact(value)) {
    add(uintptr_t(&PyComplex_Type));
    add(std::bit_cast<uint64_t>(PyComplex_RealAsDouble(value)));
    add(std::bit_cast<uint64_t>(PyComplex_ImagAsDouble(value)));
  } else if ((PyTuple_Check(value) || PyList_CheckExact(value)) && depth < kDeepest) {
    add(sequence, PySequence_Fast_GET_SIZE(value));
    add_identity(reinterpret_cast<PyObject*>(Py_TYPE(value)));
    for (PyObject* item : items_of(value)) {
      // Without a key, only tensors matter, and a long list of numbers is data.
      if (number_ && key.size() == kLongestKey && PyNumber_Check(item) && !Tensor::is(item)) break;
      add_value(item, depth + 1);
    }
  } else if (PyUnicode_CheckExact(value)) {
    const size_t bytes = PyUnicode_GET_LENGTH(value) * PyUnicode_KIND(value);
    add(text, bytes << 3 | PyUnicode_KIND(value));
    for (size_t at = 0; at < bytes; at += 8) {
      uint64_t word = 0;
      std::memcpy(&word, PyUnicode_1BYTE_DATA(value) + at, std::min<size_t>(bytes - at, 8));
      add(word);
    }
  } else if (PySlice_Check(value) && depth < kDeepest) {
    const auto* bounds = reinterpret_cast<PySliceObject*>(value);
    add(slice);
    for (PyObject* bound : {bounds->start, bounds->stop, bounds->step}) add_value(bound, depth + 1);
  } else if (Tensor::is(value)) {
    note_class(value);
    // A composed op calls methods, and a subclass may have its own.
    if (number_) add(operand), add_identity(reinterpret_cast<PyObject*>(Py_TYPE(value)));
    add_tensor(*reinterpret_cast<Tensor*>(value));
  } else if (Spec::is(value) || PyType_Check(value) ||
             PyObject_TypeCheck(value, reinterpret_cast<PyTypeObject*>(constant.ptr()))) {
    add(operand), add_identity(value);
  } else {
    note_class(value);
    has_key = false;
  }
}

}  // namespace minitorch
