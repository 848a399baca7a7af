#include "core/spec.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace minitorch {
namespace {

auto& living = *new std::unordered_multimap<uint64_t, Spec*>;  // it outlives the interpreter

// False if a size is negative, or a count of bytes overflows.
bool measure(Spec& spec) {
  const bool is_empty = std::ranges::count(spec.shape, 0);
  int64_t dense = 1, span = 1, bytes;
  spec.is_contiguous = true;
  for (int dim = spec.rank() - 1; dim >= 0; --dim) {
    const int64_t size = spec.shape[dim], stride = spec.strides[dim];
    int64_t reach;
    spec.is_contiguous &= size == 1 || stride == dense;
    if (size < 0 || stride < 0 || __builtin_mul_overflow(stride, spec.itemsize, &bytes))
      return false;
    if (size == 0) continue;
    if (__builtin_mul_overflow(size - 1, stride, &reach) ||
        __builtin_add_overflow(span, reach, &span) ||
        (__builtin_mul_overflow(dense, size, &dense) && !spec.is_sparse)) {
      return false;
    }
  }
  spec.numel = is_empty ? 0 : dense, spec.span = is_empty ? 0 : span;
  spec.is_contiguous = (spec.is_contiguous || is_empty) && !spec.is_sparse;
  return !__builtin_mul_overflow(std::max(span, spec.is_sparse ? 0 : dense), spec.itemsize, &bytes);
}

bool may_overlap(const Spec& spec) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (int dim = 0; dim < spec.rank(); ++dim) dims.emplace_back(spec.strides[dim], spec.shape[dim]);
  std::ranges::sort(dims);
  int64_t reach = 0;
  for (const auto& [stride, size] : dims) {
    if (size > 1 && stride <= reach) return true;
    reach += (size - 1) * stride;
  }
  return false;
}

py::tuple as_tuple(const Shape& values) {
  py::tuple tuple(values.size());
  for (size_t i = 0; i < values.size(); ++i) tuple[i] = values[i];
  return tuple;
}

// False if a number is beyond 64 bits.
bool read(py::handle sequence, Shape& values) {
  const py::object tuple = own(PySequence_Tuple(sequence.ptr()));
  int overflow = 0;
  values.reserve(PyTuple_GET_SIZE(tuple.ptr()));
  for (PyObject* item : items_of(tuple.ptr())) {
    values.push_back(PyLong_AsLongLongAndOverflow(item, &overflow));
    if (values.back() == -1 && PyErr_Occurred()) throw py::error_already_set();
    if (overflow) return false;
  }
  return true;
}

// Contiguous strides, or false if they overflow.
bool lay_out(const Shape& shape, Shape& strides) {
  strides.assign(shape.size(), 1);
  for (size_t dim = shape.size(); dim > 1; --dim) {
    const int64_t size = std::max<int64_t>(shape[dim - 1], 1);
    if (__builtin_mul_overflow(strides[dim - 1], size, &strides[dim - 2])) return false;
  }
  return true;
}

PyObject* new_spec(PyTypeObject*, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const Arguments given = items_of(args);
    expect(given.size() == 5 && !keywords, "a spec has shape, strides, dtype, device and layout");
    Shape shape, strides;
    if (!read(given[0], shape) ||
        !(given[1] == Py_None ? lay_out(shape, strides) : read(given[1], strides))) {
      refuse("impossible_geometry", py::handle(given[0]), py::handle(given[1]));
    }
    return Spec::intern(shape, strides, given[2], given[3], given[4]).object();
  });
}

// A tuple whose slices keep its class. Python's Size builds on it.
PyTypeObject size_type = {PyVarObject_HEAD_INIT(nullptr, 0)};
PyMappingMethods size_mapping = {.mp_subscript = [](PyObject* self, PyObject* index) {
  return guarded([&] {
    const py::object item = own(PyTuple_Type.tp_as_mapping->mp_subscript(self, index));
    if (!PySlice_Check(index)) return item;
    return own(PyTuple_Type.tp_new(Py_TYPE(self), py::make_tuple(item).ptr(), nullptr));
  });
}};

const Submodule spec_module("core", [](py::module_& m) {
  static PyGetSetDef properties[] = {
      property<Spec>("shape", [](Spec& s) { return s.shape_tuple; }),
      property<Spec>("strides", [](Spec& s) { return s.strides_tuple; }),
      property<Spec>("dtype", [](Spec& s) { return s.dtype; }),
      property<Spec>("device", [](Spec& s) { return s.device; }),
      property<Spec>("layout", [](Spec& s) { return s.layout; }),
      property<Spec>("key", [](Spec& s) { return py::int_(s.key); }),
      property<Spec>("ndim", [](Spec& s) { return py::int_(s.rank()); }),
      property<Spec>("numel", [](Spec& s) { return py::int_(s.numel); }),
      property<Spec>("span", [](Spec& s) { return py::int_(s.span); }),
      property<Spec>("is_contiguous", [](Spec& s) { return py::bool_(s.is_contiguous); }),
      property<Spec>("may_overlap", [](Spec& s) { return py::bool_(s.may_overlap); }),
      {}};
  Spec::type.tp_new = new_spec, Spec::type.tp_getset = properties;
  add_type<Spec>(m, "minitorch._native.core.Spec");

  size_type.tp_name = "minitorch._native.core.Size", size_type.tp_base = &PyTuple_Type;
  size_type.tp_flags = Py_TPFLAGS_BASETYPE, size_type.tp_as_mapping = &size_mapping;
  if (PyType_Ready(&size_type) < 0) throw py::error_already_set();
  m.add_object("Size", reinterpret_cast<PyObject*>(&size_type));

  py::list names;
  for (const ElementInfo& element : kElements) names.append(element.name);
  m.attr("elements") = names;
});

}  // namespace

Ref<Spec> Spec::intern(std::span<const int64_t> shape, std::span<const int64_t> strides,
                       py::handle dtype, py::handle device, py::handle layout) {
  expect(shape.size() == strides.size(), "each size has a stride");
  uint64_t hash = mix(uintptr_t(dtype.ptr()), uintptr_t(device.ptr()) + uintptr_t(layout.ptr()));
  for (size_t dim = 0; dim < shape.size(); ++dim) hash = mix(mix(hash, shape[dim]), strides[dim]);
  const auto find = [&] {
    for (auto [at, end] = living.equal_range(hash); at != end; ++at) {
      const Spec& known = *at->second;
      if (known.dtype.is(dtype) && known.device.is(device) && known.layout.is(layout) &&
          std::ranges::equal(known.shape, shape) && std::ranges::equal(known.strides, strides)) {
        return Ref(known);
      }
    }
    return Ref<Spec>();
  };
  if (Ref<Spec> known = find()) return known;

  const Ref<Spec> spec = Ref<Spec>::create();
  spec->shape.assign(shape.begin(), shape.end());
  spec->strides.assign(strides.begin(), strides.end());
  spec->shape_tuple = as_tuple(spec->shape), spec->strides_tuple = as_tuple(spec->strides);
  spec->dtype = borrow(dtype.ptr()), spec->device = borrow(device.ptr());
  spec->layout = borrow(layout.ptr());
  static const py::handle element = py::str("element").release(), key = py::str("key").release(),
                          is_sparse = py::str("is_sparse").release(),
                          itemsize = py::str("itemsize").release();
  const auto number = dtype.attr(element).cast<size_t>();
  expect(number < std::size(kElements), "a dtype has one of the known elements");
  // A dtype that no step knows, such as a complex one, is several elements wide.
  spec->element = Element(number), spec->itemsize = dtype.attr(itemsize).cast<int>();
  expect(spec->itemsize >= kElements[number].bytes && std::has_single_bit(unsigned(spec->itemsize)),
         "a dtype is a power of two of its elements wide");
  spec->is_floating = kElements[number].is_floating;
  const int place = device.attr(key).cast<int>();
  spec->key = place | dtype.attr(key).cast<int>() | layout.attr(key).cast<int>();
  spec->is_on_host = place == 0, spec->is_sparse = layout.attr(is_sparse).cast<bool>();
  if (spec->rank() > kMaxRank || !measure(*spec)) {
    refuse("impossible_geometry", spec->shape_tuple, spec->strides_tuple);
  }
  spec->may_overlap =
      !spec->is_contiguous && !spec->is_sparse && spec->numel > 0 && minitorch::may_overlap(*spec);
  if (Ref<Spec> known = find()) return known;  // the collector may have let another thread in
  living.emplace(spec->hash = hash, spec.get());
  return spec;
}

Spec::~Spec() {
  for (auto [at, end] = living.equal_range(hash); at != end; ++at) {
    if (at->second != this) continue;
    living.erase(at);
    break;
  }
}

}  // namespace minitorch
