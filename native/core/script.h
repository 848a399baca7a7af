// A composed op, or a derivative, is a Python function that calls other ops. If nothing but its key
// decides what it does, its script is the calls of primitives that it made, and replaces it.
#pragma once

#include <unordered_map>

#include "core/body.h"
#include "core/modes.h"
#include "core/pattern.h"

namespace minitorch {

struct Plan;

struct Script {
  struct Line {
    py::object primitive;
    std::vector<Pattern> arguments;
    // The plan that it had, which holds as long as its tensors are in the same states.
    struct Operand {
      size_t slot;
      uint64_t state;
      Ref<Spec> spec;  // whose address is in the state
    };
    std::vector<Operand> operands;
    std::shared_ptr<const Plan> plan;
    size_t results;
    bool grad_enabled;
    py::object autocast;
    std::vector<size_t> last_uses;  // the slots that are done with after it
  };

  py::object replay(const Call&) const;
  static void run(const Line&, const py::object* slots, Results&);

  // The slots are the call's tensors, and then each line's results.
  std::vector<Line> lines;
  std::optional<Pattern> result;  // none if the function must run each time
};

class Recorder {
 public:
  explicit Recorder(const Call&);
  void begin_line(PyObject* primitive, const Call&, std::shared_ptr<const Plan>);
  void end_line(const Results&);
  void spoil() { is_spoiled_ = true; }
  std::shared_ptr<Script> finish(py::handle result);

 private:
  Pattern pattern_of(PyObject*, bool is_result);
  void add_slot(const Tensor*);

  Script script_;
  std::optional<Script::Line> open_line_;
  std::unordered_map<uint64_t, size_t> slots_;  // by the tensors' serial numbers
  std::vector<size_t> last_lines_;              // for each slot
  bool is_spoiled_ = false;
};

// The running function has seen, or done, what its key does not tell.
inline void spoil_recording() {
  if (modes.recorder) [[unlikely]] {
    modes.recorder->spoil();
  }
}

}  // namespace minitorch
