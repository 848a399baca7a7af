#include "core/gate.h"

#include <array>

#include "core/cache.h"
#include "core/plan.h"
#include "core/script.h"

namespace minitorch {
namespace {

struct Example {
  std::shared_ptr<const Plan> plan;
  Sizes sizes;
};

// They outlive the interpreter.
auto& plans = *new Cache<Plan>;
auto& examples = *new Cache<Example>;  // by outlines
auto& scripts = *new Cache<Script>;

std::shared_ptr<const Plan> resized(const Example& example, const Sizes& sizes) try {
  Resize resize(example.sizes, sizes);
  Plan plan = *example.plan;
  plan.body = plan.body->resized(resize);
  return std::make_shared<Plan>(std::move(plan));
} catch (const Resize::Impossible&) {
  return nullptr;
}

std::shared_ptr<const Plan> make_plan(const Primitive& primitive, const Call& call) {
  Key key(call);
  Sizes sizes;
  const Call outline(primitive.ptr(), call.arguments, nullptr, &primitive.roles, &sizes);
  std::optional<Key> outline_key;
  const auto example = examples.find(outline);
  auto plan = example ? resized(*example, sizes) : nullptr;
  if (!plan) {
    if (outline.has_key && outline.tensors.size()) outline_key.emplace(outline);
    plan = minitorch::call(primitive.planner, call.arguments).cast<std::shared_ptr<Plan>>();
    expect(bool(plan), "the planner gives a plan");
  }
  // Another thread may have changed the tensors while the planner was reading them.
  const Call now(primitive.ptr(), call.arguments, nullptr, &primitive.roles);
  if (!call.has_key || now.hash != key.hash) return plan;
  plans.insert(std::move(key), plan, 1);
  if (outline_key && plan->body->fits_any_size()) {
    examples.insert(*std::move(outline_key), std::make_shared<Example>(Example{plan, sizes}), 1);
  }
  return plan;
}

PyObject* call_primitive(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  if (Py_EnterRecursiveCall("")) return nullptr;
  PyObject* const result = guarded([&] {
    expect(!keywords, "a primitive's arguments are positional");
    Results results;
    run_primitive(Primitive::of(self), {args, size_t(PyVectorcall_NARGS(count))}, results);
    return packed(results);
  });
  if (!result) spoil_recording();  // the caller may go on, and what failed may have been a value
  Py_LeaveRecursiveCall();
  return result;
}

// A Python function that calls other ops: the front of a table's entry, a composed op, or a
// derivative.
struct Composed : Object<Composed> {
  template <class Visit>
  void references(const Visit& visit) {
    visit(function), visit(dict);
  }

  py::object function;
  bool is_public;  // whether __torch_function__ may stand in for it
  bool is_pure;    // whether it may be replaced by a script
  vectorcallfunc vectorcall;
  py::object dict;
  PyObject* weak_references = nullptr;
};
PyTypeObject method_type = {PyVarObject_HEAD_INIT(nullptr, 0)};  // the same, but it binds

// Many keys never come again, and for those a script would be wasted. With one place for each,
// two keys that take turns could push each other out for ever.
bool was_seen(uint64_t hash) {
  static std::array<uint64_t, 8> sets[512];
  auto& seen = sets[hash % std::size(sets)];
  if (std::ranges::count(seen, hash)) return true;
  std::shift_right(seen.begin(), seen.end(), 1), seen[0] = hash;
  return false;
}

// Another thread may give a tensor a new spec while a function is being recorded.
bool has_specs_of(const Call& call, const Key& key) {
  size_t found = 0;
  for (const py::object& named : key.named) {
    found += found < call.tensors.size() && named.ptr() == call.tensors[found]->spec.ptr();
  }
  return found == call.tensors.size();
}

py::object run_composed(const Composed& op, Arguments arguments, PyObject* keywords) {
  const Call call(op.ptr(), arguments, keywords, nullptr);
  if (op.is_public && (modes.function_modes || (call.has_override && modes.subclasses_override))) {
    spoil_recording();
    py::tuple all(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) all[i] = py::handle(arguments[i]);
    return lent("override")(op.object(), all, keywords ? borrow(keywords) : py::tuple());
  }
  std::optional<Swapped<uint64_t>> began;
  if (modes.transforms) began.emplace(modes.op_began, std::min(modes.op_began, Storage::created));
  if (!op.is_pure) spoil_recording();
  const auto script = op.is_pure ? scripts.find(call) : nullptr;
  if (script && script->result) return script->replay(call);
  if (script || modes.recorder || !op.is_pure || !call.has_key || !was_seen(call.hash)) {
    return minitorch::call(op.function, arguments, keywords);
  }

  Key key(call);
  Recorder recorder(call);
  py::object result;
  {
    const Swapped recording(modes.recorder, &recorder);
    result = minitorch::call(op.function, arguments, keywords);
    if (!has_specs_of(call, key)) recorder.spoil();
  }
  const auto recorded = recorder.finish(result);
  scripts.insert(std::move(key), recorded, 1 + recorded->lines.size() / 2);
  return result;
}

PyObject* call_composed(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  const size_t all = PyVectorcall_NARGS(count) + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
  if (Py_EnterRecursiveCall("")) return nullptr;
  PyObject* const result = guarded(
      [&] { return run_composed(*reinterpret_cast<Composed*>(self), {args, all}, keywords); });
  if (!result) spoil_recording();
  Py_LeaveRecursiveCall();
  return result;
}

template <class T>
void add_callable(py::module_& m, const char* name, PyTypeObject& type) {
  static PyGetSetDef properties[] = {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
                                     {}};
  type.tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL, type.tp_vectorcall_offset = offsetof(T, vectorcall);
  type.tp_call = PyVectorcall_Call, type.tp_getset = properties;
  add_type<T>(m, name, type);
}

const Submodule gate_module("core", [](py::module_& m) {
  add_callable<Primitive>(m, "minitorch._native.core.Primitive", Primitive::type);
  m.def("primitive", [](py::object planner, std::string roles) {
    const auto op = Ref<Primitive>::create();
    op->planner = planner, op->roles = roles, op->vectorcall = call_primitive;
    return op;
  });

  // As with PyTorch's own, a function that is a class's attribute does not become a method.
  static PyMethodDef methods[] = {
      method<Composed>("__reduce__", [](Composed& op) { return lent("pickled_op")(op.object()); }),
      {}};
  Composed::type.tp_descr_get = [](PyObject* self, PyObject*, PyObject*) {
    return Py_NewRef(self);
  };
  Composed::type.tp_repr = [](PyObject* self) {
    return guarded([&] { return lent("shown_op")(py::handle(self)); });
  };
  Composed::type.tp_methods = methods;
  add_callable<Composed>(m, "minitorch._native.core.Function", Composed::type);
  method_type.tp_base = &Composed::type, method_type.tp_flags = Py_TPFLAGS_METHOD_DESCRIPTOR;
  method_type.tp_descr_get = [](PyObject* self, PyObject* instance, PyObject*) {
    return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
  };
  add_callable<Composed>(m, "minitorch._native.core.Method", method_type);
  m.def("composed", [](py::object function, bool is_method, bool is_public, bool is_pure) {
    const auto op = Ref<Composed>::create(is_method ? &method_type : &Composed::type);
    op->function = function, op->is_public = is_public, op->is_pure = is_pure;
    op->vectorcall = call_composed;
    return op;
  });

  m.def("spoil_recording", spoil_recording);
  m.def("forget_plans", forget_plans);
  m.def("count_plans", [] { return plans.size() + examples.size() + scripts.size(); });
  m.def("set_plan_capacity", [](size_t capacity) {
    examples.capacity = scripts.capacity = capacity;
    return std::exchange(plans.capacity, capacity);
  });
});

}  // namespace

void run_primitive(const Primitive& primitive, Arguments arguments, Results& results) {
  Recorder* const recorder = modes.recorder;
  const Swapped unrecorded(modes.recorder, nullptr);
  const Call call(primitive.ptr(), arguments, nullptr, &primitive.roles);
  auto plan = plans.find(call);
  if (!plan) plan = make_plan(primitive, call);
  if (recorder) recorder->begin_line(primitive.ptr(), call, plan);
  plan->run(call, results);
  if (recorder) recorder->end_line(results);
}

void forget_plans() { plans.clear(), examples.clear(), scripts.clear(); }

}  // namespace minitorch
