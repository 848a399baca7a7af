#include "core/plan.h"

#include "core/modes.h"

namespace minitorch {

void Plan::run(const Call& call, Results& results) const {
  const auto tensor_in = [&](size_t slot) -> Tensor& {
    expect(slot < call.tensors.size(), "the call fills the slots");
    return *call.tensors[slot];
  };
  if (check) minitorch::call(check, call.arguments);
  if (target && modes.grad_enabled) {
    const Tensor& tensor = tensor_in(*target);
    if (derivative || (tensor.base && tensor.base->edge)) {
      lent("check_in_place")(name, tensor.object(), bool(derivative));
    }
  }
  // The arguments are saved before the write, and the target's history changes after it.
  const Ref<Node> node = derivative ? Node::record(derivative, call) : Ref<Node>();
  body->run(call, results);
  for (const size_t slot : written) ++tensor_in(slot).version();
  if (returns_view && results.size() == 1 && results[0]) {
    const Tensor& source = tensor_in(0);
    if (results[0].get() == &source) return;
    if (results[0]->storage == source.storage) results[0]->mark_as_view_of(source);
  }
  if (!node) return;
  // A kernel may hand back an operand, whose own history must stay.
  for (Ref<Tensor>& result : results) {
    if (!target && std::ranges::count(call.tensors, result)) result = result->alias();
  }
  node->attach(results, target.has_value());
}

namespace {

const Submodule plan_module("core", [](py::module_& m) {
  py::class_<Plan, std::shared_ptr<Plan>>(m, "Plan").def(
      py::init([](py::object name, py::object check, std::shared_ptr<Body> body,
                  std::shared_ptr<Derivative> derivative, std::vector<size_t> written,
                  std::optional<size_t> target, bool returns_view, bool depends_on_values) {
        expect(bool(body), "a plan has a body");
        return Plan{name,    or_null(check), body,         derivative,
                    written, target,         returns_view, depends_on_values};
      }));
});

}  // namespace
}  // namespace minitorch
