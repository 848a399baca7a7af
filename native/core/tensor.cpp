#include "core/tensor.h"

#include <pybind11/numpy.h>

#include "core/node.h"
#include "core/script.h"

namespace minitorch {

PyTypeObject* tensor_class() {
  static const py::handle found = lent("Tensor").release();
  return reinterpret_cast<PyTypeObject*>(found.ptr());
}

Ref<Tensor> Tensor::create(Ref<Spec> spec, Ref<Storage> storage, int64_t offset,
                           PyTypeObject* type) {
  static uint64_t created = 0;
  Ref<Tensor> tensor = Ref<Tensor>::create(type ? type : tensor_class());
  tensor->spec = std::move(spec), tensor->storage = std::move(storage);
  tensor->offset = offset, tensor->serial = ++created;
  return tensor;
}

Ref<Tensor> Tensor::empty(const Ref<Spec>& spec) {
  if (!spec->is_on_host) {
    Ref<Storage> nothing = Ref<Storage>::create();
    nothing->buffer = py::none(), nothing->bytes = spec->bytes();
    return create(spec, std::move(nothing));
  }
  try {
    return create(spec, Storage::allocate(spec->bytes()));
  } catch (const std::bad_alloc&) {
    refuse("out_of_memory", spec);
  }
}

Ref<Tensor> Tensor::view(Ref<Spec> spec, int64_t offset, PyTypeObject* type) const {
  Ref<Tensor> view = create(std::move(spec), storage, offset, type);
  view->counter = counter;
  return view;
}

Ref<Tensor> Tensor::alias(PyTypeObject* type) const {
  Ref<Tensor> alias = view(spec, offset, type);
  alias->wrapper = wrapper;
  return alias;
}

const Ref<Tensor>& Tensor::twin() {
  if (!twin_) twin_ = alias();
  return twin_;
}

// `tensor` becomes another name for the memory of `other`. Its history stays.
void adopt(Tensor& tensor, const Tensor& other) {
  const Ref<Tensor> old = tensor.alias();  // dropped once all is in order
  tensor.spec = other.spec, tensor.storage = other.storage, tensor.counter = other.counter;
  tensor.offset = other.offset, tensor.wrapper = other.wrapper;
  if (tensor.twin_) adopt(*tensor.twin_, other);
}

void Tensor::make_plain() {
  if (wrapper) [[unlikely]] {
    lent("check_readable")(object());
  }
  if (storage->is_blocked) [[unlikely]] {
    const Swapped unrecorded(modes.recorder, nullptr);
    lent("make_plain")(object());
  }
}

char* Tensor::data() {
  make_plain();
  for (Ref<Storage> settled; settled != storage;) (settled = storage)->settle();
  return address();
}

char* Tensor::address() const {
  expect(storage->data, "the tensor is plain memory on the host");
  if (spec->span == 0) return storage->data;
  const int64_t elements = storage->bytes >> std::countr_zero(unsigned(spec->itemsize));
  expect(offset >= 0 && spec->span <= elements - offset &&
             (uintptr_t(storage->data) & (kElements[int(spec->element)].bytes - 1)) == 0,
         "a tensor lies inside its storage, aligned to its elements");
  return storage->data + offset * spec->itemsize;
}

const Edge& Tensor::history() {
  if (has_stale_history()) [[unlikely]] {
    const Swapped unrecorded(modes.recorder, nullptr);
    lent("follow_base")(object());
  }
  return edge;
}

void Tensor::mark_as_view_of(const Tensor& source) {
  base = source.base ? source.base : Ref(source);
  seen = {version(), base->edge, modes.grad_enabled && (!source.base || source.seen.is_recorded)};
}

namespace {

// For whatever a composed op's key does not tell: one that asks for it cannot be replayed.
Tensor& closely(Tensor& tensor) { return spoil_recording(), tensor; }

py::object as_array(Tensor& tensor) {
  tensor.make_plain();
  if (!tensor.storage->data) return lent("foreign_array")(tensor.object());
  static const py::handle name = py::str("numpy").release();
  const Ref<Spec> spec = tensor.spec;
  const py::dtype dtype = spec->dtype.attr(name);
  expect(dtype.itemsize() == spec->itemsize && dtype.kind() != 'O', "NumPy's dtype is ours");
  Py_intptr_t shape[kMaxRank], strides[kMaxRank];
  for (int dim = 0; dim < spec->rank(); ++dim) {
    shape[dim] = spec->shape[dim], strides[dim] = spec->strides[dim] * spec->itemsize;
  }
  char* const data = tensor.data();
  expect(spec == tensor.spec, "no other thread reshapes a tensor that is being read");
  py::object keeper = tensor.storage->keeper();
  const auto& numpy = py::detail::npy_api::get();
  const int flags = tensor.storage->is_writable ? py::detail::npy_api::NPY_ARRAY_WRITEABLE_ : 0;
  py::object array =
      own(numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, dtype.inc_ref().ptr(), spec->rank(),
                                      shape, strides, data, flags, nullptr));
  numpy.PyArray_SetBaseObject_(array.ptr(), keeper.release().ptr());
  return array;
}

PyObject* from_array(PyObject*, PyObject* value) {
  return guarded([&] {
    static const py::handle dtypes = lent("dtypes_by_numpy").release(), cpu = lent("cpu").release(),
                            strided = lent("strided").release();
    expect(py::isinstance<py::array>(value), "it is given an array");
    const auto array = py::reinterpret_borrow<py::array>(value);
    const py::object dtype = dtypes[array.dtype()];
    const size_t rank = array.ndim();
    int64_t shape[kMaxRank], strides[kMaxRank], dense = 1;
    // NumPy gives a new empty array no strides at all.
    const bool has_strides = array.size() || std::any_of(array.strides(), array.strides() + rank,
                                                         [](auto stride) { return stride != 0; });
    for (int dim = rank - 1; dim >= 0; --dim) {
      shape[dim] = array.shape(dim);
      strides[dim] = has_strides ? std::abs(array.strides(dim)) / array.itemsize() : dense;
      dense *= std::max<int64_t>(shape[dim], 1);
    }
    Ref<Storage> storage = Ref<Storage>::create();
    storage->hold(array);
    return Tensor::create(Spec::intern({shape, rank}, {strides, rank}, dtype, cpu, strided),
                          storage)
        .object();
  });
}

// The first element as a Python number, or None if that takes more than reading it.
py::object first_number(Tensor& tensor) {
  if (!tensor.storage->data) return py::none();
  const char* const data = tensor.data();
  if (!tensor.spec->numel || tensor.spec->itemsize != kElements[int(tensor.spec->element)].bytes) {
    return py::none();
  }
  const auto read = [&]<class T>(T) { return py::cast(*reinterpret_cast<const T*>(data)); };
  switch (tensor.spec->element) {
    case Element::float32:
      return read(float());
    case Element::float64:
      return read(double());
    case Element::int64:
      return read(int64_t());
    case Element::boolean:
      return py::bool_(*data != 0);
    default:
      return py::none();
  }
}

py::object wrapper_of(Tensor& tensor) {
  tensor.history();  // which is also where a view learns that its base has been wrapped
  return tensor.wrapper ? closely(tensor).wrapper : py::none();
}

py::object size_of(Tensor& tensor) {
  const Ref<Spec> spec = tensor.spec;
  if (!spec->size) spec->size = lent("Size")(spec->shape_tuple);
  return spec->size;
}

py::object data_ptr(Tensor& tensor) {
  static const py::handle strided = lent("strided").release();
  if (!closely(tensor).storage->data || !tensor.spec->layout.is(strided)) {
    return lent("foreign_address")(tensor.object());
  }
  const char* const first = tensor.spec->numel ? tensor.data() : nullptr;
  tensor.storage->has_known_address = true;
  return py::int_(uintptr_t(first));
}

PyTypeObject* subclass(py::handle cls) {
  const auto type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  expect(PyType_Check(cls.ptr()) && PyType_IsSubtype(type, tensor_class()),
         "the class is a Tensor");
  return type;
}

template <Edge Tensor::* field>
PyGetSetDef edge_property(const char* name) {
  return property<Tensor>(
      name, [](Tensor& t) { return (closely(t).*field).object(); },
      [](Tensor& t, py::handle pair) { std::exchange(closely(t).*field, Edge::of(pair)); });
}

template <Ref<Tensor> Tensor::* field>
PyGetSetDef tensor_property(const char* name) {
  return property<Tensor>(
      name, [](Tensor& t) { return (closely(t).*field).object(); },
      [](Tensor& t, py::handle value) { closely(t).*field = Ref<Tensor>::or_null(value); });
}

const Submodule tensor_module("core", [](py::module_& m) {
  static PyGetSetDef properties[] = {
      property<Tensor>(
          "shape", [](Tensor& t) { return size_of(t); }, nullptr, "The size of each dimension."),
      property<Tensor>(
          "ndim", [](Tensor& t) { return py::int_(t.spec->rank()); }, nullptr,
          "The number of dimensions."),
      property<Tensor>(
          "dtype", [](Tensor& t) { return t.spec->dtype; }, nullptr, "The type of the elements."),
      property<Tensor>(
          "device", [](Tensor& t) { return t.spec->device; }, nullptr, "Where the tensor lives."),
      property<Tensor>(
          "layout", [](Tensor& t) { return t.spec->layout; }, nullptr,
          "Whether it is strided, opaque or sparse."),
      property<Tensor>(
          "requires_grad", [](Tensor& t) { return py::bool_(bool(t.history())); },
          [](Tensor& t, py::handle wanted) { lent("set_requires_grad")(t.object(), wanted); },
          "Whether backward computes a gradient for this tensor."),
      property<Tensor>("_spec", [](Tensor& t) { return t.spec.object(); }),
      property<Tensor>("_shape", [](Tensor& t) { return t.spec->shape_tuple; }),
      property<Tensor>("_key", [](Tensor& t) { return py::int_(t.spec->key); }),
      property<Tensor>("_is_blocked", [](Tensor& t) { return py::bool_(t.storage->is_blocked); }),
      property<Tensor>("_is_writable", [](Tensor& t) { return py::bool_(t.storage->is_writable); }),
      property<Tensor>("_wrapper", [](Tensor& t) { return wrapper_of(t); }),
      property<Tensor>("_storage", [](Tensor& t) { return closely(t).storage.object(); }),
      property<Tensor>("_first_element", [](Tensor& t) { return py::int_(closely(t).offset); }),
      property<Tensor>(
          "_version_counter",
          [](Tensor& t) { return (closely(t).counter ? t.counter : t.storage).object(); },
          [](Tensor& t, py::handle value) {
            closely(t).counter =
                t.storage.ptr() == value.ptr() ? Ref<Storage>() : Storage::of(value);
          }),
      property<Tensor>("_version", [](Tensor& t) { return py::int_(closely(t).version()); }),
      property<Tensor>("_current_edge", [](Tensor& t) { return closely(t).history().object(); }),
      edge_property<&Tensor::edge>("_edge"),
      edge_property<&Tensor::leaf_edge>("_leaf_edge"),
      tensor_property<&Tensor::grad>("_grad"),
      tensor_property<&Tensor::base>("_base"),
      property<Tensor>(
          "_view_history",
          [](Tensor& t) {
            return py::make_tuple(closely(t).seen.version, t.seen.base_edge.object(),
                                  t.seen.is_recorded);
          },
          [](Tensor& t, py::handle value) {
            const auto [version, edge, is_recorded] =
                value.cast<std::tuple<int64_t, py::object, bool>>();
            std::exchange(closely(t).seen, {version, Edge::of(edge), is_recorded});
          }),
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
      {}};
  static PyMethodDef methods[] = {
      method<Tensor>(
          "data_ptr", [](Tensor& t) { return data_ptr(t); }, "The address of the first element."),
      method<Tensor>("_plain_array", [](Tensor& t) { return as_array(closely(t)); }),
      method<Tensor>("_first_number", [](Tensor& t) { return first_number(closely(t)); }),
      method<Tensor>("_alias", [](Tensor& t) { return closely(t).alias().object(); }),
      method<Tensor, 1>(
          "_alias_as",
          [](Tensor& t, py::handle cls) { return closely(t).alias(subclass(cls)).object(); }),
      method<Tensor, 2>("_window",
                        [](Tensor& t, py::handle spec, py::handle offset) {
                          if (t.wrapper) lent("check_unwrapped")(t.object());
                          return closely(t).view(Spec::of(spec), offset.cast<int64_t>()).object();
                        }),
      method<Tensor, 2>("_wrapped",
                        [](Tensor& t, py::handle spec, py::handle wrapper) {
                          const Ref<Tensor> made = closely(t).view(Spec::of(spec), t.offset);
                          made->wrapper = or_null(wrapper);
                          return made.object();
                        }),
      method<Tensor, 1>("_adopt",
                        [](Tensor& t, py::handle other) {
                          return adopt(closely(t), Tensor::of(other)), py::none();
                        }),
      {}};
  Tensor::type.tp_getset = properties, Tensor::type.tp_methods = methods;
  add_type<Tensor>(m, "minitorch._native.core.Tensor");

  static PyMethodDef functions[] = {
      {"from_array", from_array, METH_O, "A tensor on the memory of a NumPy array."}, {}};
  if (PyModule_AddFunctions(m.ptr(), functions) < 0) throw py::error_already_set();
  m.def("from_storage", [](const Ref<Spec>& spec, const Ref<Storage>& storage) {
    return Tensor::create(spec, storage);
  });
  m.def("empty", &Tensor::empty);
});

}  // namespace
}  // namespace minitorch
