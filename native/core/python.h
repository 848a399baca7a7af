// C++ structs as Python objects. pybind11's own classes would double the cost of a call, so the
// records that each call touches are plain types. The GIL guards everything in this folder.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstring>
#include <span>

#include "core/small.h"

namespace minitorch {

namespace py = pybind11;
using Arguments = std::span<PyObject* const>;

inline py::object borrow(PyObject* object) { return py::reinterpret_borrow<py::object>(object); }
inline py::object own(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}
inline py::object call(py::handle function, Arguments arguments, PyObject* keywords = nullptr) {
  const size_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
  return own(
      PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size() - named, keywords));
}
inline Arguments items_of(PyObject* tuple_or_list) {
  return {PySequence_Fast_ITEMS(tuple_or_list), size_t(PySequence_Fast_GET_SIZE(tuple_or_list))};
}
template <size_t Few>
Arguments as_arguments(const Small<py::object, Few>& objects) {
  return {reinterpret_cast<PyObject* const*>(objects.begin()), objects.size()};
}

// What Python has lent to the core under this name: see core/callbacks.py.
py::object lent(const char* name);
// Raises the exception that such a function returns.
template <class... Details>
[[noreturn]] void refuse(const char* name, Details&&... details) {
  const py::object error = lent(name)(std::forward<Details>(details)...);
  py::set_error(py::type::handle_of(error), error);
  throw py::error_already_set();
}
// For what only a mistake in minitorch's own Python can bring about.
[[noreturn]] void disappoint(const char* fact);
[[gnu::always_inline]] inline void expect(bool condition, const char* fact) {
  if (!condition) disappoint(fact);
}

[[noreturn]] void wrong_type(py::handle value, const PyTypeObject& expected);

// The base of each struct T that is a Python object.
template <class T>
struct Object {
  PyObject head;
  static inline PyTypeObject type = {PyVarObject_HEAD_INIT(nullptr, 0)};

  PyObject* ptr() const { return const_cast<PyObject*>(&head); }
  py::object object() const { return borrow(ptr()); }
  static bool is(py::handle value) { return PyObject_TypeCheck(value.ptr(), &type); }
  static T& of(py::handle value) {
    if (!is(value)) wrong_type(value, type);
    return *reinterpret_cast<T*>(value.ptr());
  }
};

// An owning pointer to such a struct, or null.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const T& record) : object_(record.object()) {}
  static Ref create(PyTypeObject* type = &T::type) {
    Ref ref;
    ref.object_ = own(type->tp_alloc(type, 0));
    const PyObject head = *ref.ptr();
    (new (ref.ptr()) T)->head = head;
    return ref;
  }
  static Ref or_null(py::handle value) { return value.is_none() ? Ref() : Ref(T::of(value)); }

  T* get() const { return reinterpret_cast<T*>(object_.ptr()); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_.ptr(); }
  bool operator==(const Ref& other) const { return ptr() == other.ptr(); }
  PyObject* ptr() const { return object_.ptr(); }
  py::object object() const& { return object_ ? object_ : py::none(); }
  py::object object() && { return object_ ? std::move(object_) : py::none(); }

 private:
  py::object object_;
};

inline py::object or_none(const py::object& value) { return value ? value : py::none(); }
inline py::object or_null(py::handle value) {
  return borrow(value.is_none() ? nullptr : value.ptr());
}

// Turns the C++ exception that is in flight into Python's.
void translate_exception();

// Where Python calls C++.
template <class Body>
PyObject* guarded(const Body& body) noexcept {
  try {
    return py::object(body()).release().ptr();
  } catch (...) {
    translate_exception();
    return nullptr;
  }
}

// A property, from lambdas that take the struct.
template <class T, class Get, class Set = std::nullptr_t>
PyGetSetDef property(const char* name, Get, Set = nullptr, const char* doc = nullptr) {
  PyGetSetDef made = {name, nullptr, nullptr, doc, nullptr};
  made.get = [](PyObject* self, void*) {
    return guarded([&] { return py::object(Get()(*reinterpret_cast<T*>(self))); });
  };
  if constexpr (!std::is_null_pointer_v<Set>) {
    made.set = [](PyObject* self, PyObject* value, void*) {
      const auto set = [&] {
        return Set()(*reinterpret_cast<T*>(self), py::handle(value ? value : Py_None)), py::none();
      };
      return py::reinterpret_steal<py::object>(guarded(set)) ? 0 : -1;
    };
  }
  return made;
}

// A method, from a lambda that takes the struct and `Count` handles.
template <class T, size_t Count = 0, class Body>
PyMethodDef method(const char* name, Body, const char* doc = nullptr) {
  const auto fast = +[](PyObject* self, PyObject* const* args, Py_ssize_t count) {
    return guarded([&]() -> py::object {
      if (count != Count) throw py::type_error("expected " + std::to_string(Count) + " arguments");
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return Body()(*reinterpret_cast<T*>(self), py::handle(args[I])...);
      }(std::make_index_sequence<Count>());
    });
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(fast)), METH_FASTCALL, doc};
}

// Fills in what T's type has not set itself, and adds it to the module. With `T::references`, the
// collector sees what T holds, and T has attributes and weak references.
template <class T>
void add_type(py::module_& module, const char* name, PyTypeObject& type = T::type) {
  type.tp_name = name, type.tp_basicsize = sizeof(T);
  if constexpr (requires(T record) { record.dict; }) {
    type.tp_flags |= Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE;
    type.tp_dictoffset = offsetof(T, dict), type.tp_weaklistoffset = offsetof(T, weak_references);
    type.tp_traverse = [](PyObject* self, visitproc visit, void* context) {
      int stop = 0;
      reinterpret_cast<T*>(self)->references([&](const auto& held) {
        if (!stop && held) stop = visit(held.ptr(), context);
      });
      return stop;
    };
    type.tp_clear = [](PyObject* self) {
      reinterpret_cast<T*>(self)->references([](auto& held) { std::exchange(held, {}); });
      return 0;
    };
  }
  type.tp_dealloc = [](PyObject* self) {
    if constexpr (requires(T record) { record.dict; }) {
      PyObject_GC_UnTrack(self);
      if (reinterpret_cast<T*>(self)->weak_references) PyObject_ClearWeakRefs(self);
    }
    const freefunc free = Py_TYPE(self)->tp_free;
    std::destroy_at(reinterpret_cast<T*>(self));
    free(self);
  };
  if (PyType_Ready(&type) < 0) throw py::error_already_set();
  module.add_object(std::strrchr(name, '.') + 1, reinterpret_cast<PyObject*>(&type));
}

// `const Submodule pooling("pooling", [](py::module_& m) {...})` fills minitorch._native.pooling.
struct Submodule {
  Submodule(const char* name, void (*define)(py::module_&));
};

}  // namespace minitorch

template <class T>
struct pybind11::detail::type_caster<minitorch::Ref<T>> {
  PYBIND11_TYPE_CASTER(minitorch::Ref<T>, const_name("object"));
  bool load(handle source, bool) { return T::is(source) && (value = T::of(source), true); }
  static handle cast(const minitorch::Ref<T>& ref, return_value_policy, handle) {
    return ref.object().release();
  }
};
