#include "core/step.h"

namespace minitorch {
namespace {

// For the trace. It calls observer(run), where run() does what the step does.
class Observed : public Step {
 public:
  Observed(std::shared_ptr<Step> step, py::function observer) : step_(step), observer_(observer) {
    expect(bool(step), "the step exists");
    uses = step->uses, arguments = step->arguments;
    work = INT32_MAX;  // so that its memory is kept while Python runs
  }

  void run(const Frame& frame) const override {
    const py::gil_scoped_acquire locked;
    observer_(py::cpp_function([&] { step_->run(frame); }));
  }

 private:
  std::shared_ptr<Step> step_;
  py::function observer_;
};

const Submodule observed_steps("steps", [](py::module_& m) {
  add_step<Observed, std::shared_ptr<Step>, py::function>(m, "observed");
});

}  // namespace
}  // namespace minitorch
