#include "kernels/elementwise.h"

#include <optional>

#include "bindings/formulas.h"

namespace minitorch {
namespace {

// Letting other threads in costs more than a kernel this small.
constexpr int64_t kSmallestUnlocked = 4096;

int find(const std::string& name) {
  for (int number = 0; number < elementwise_kernels().count; ++number) {
    if (name == loop_at(number).name) return number;
  }
  throw py::import_error("the native module has no loop for " + name + ": rebuild minitorch");
}

// A problem, with the memory that its operands point to.
class Call {
 public:
  Call(const Loop& loop, int rank, const py::ssize_t* shape) : loop_(loop) {
    problem_.rank = rank;
    for (int dim = 0; dim < rank; ++dim) size_ *= problem_.shape[dim] = shape[dim];
  }

  void push_skipped() { push(nullptr, false); }

  void push_number(float number) {
    numbers_[count_] = number;
    push(&numbers_[count_], false);
  }

  void push_array(const py::array& array, bool add = false) {
    const int missing = problem_.rank - array.ndim();
    require(missing >= 0, "an operand has too many dimensions");
    int64_t* strides = push(static_cast<float*>(const_cast<void*>(array.data())), add);
    for (int dim = 0; dim < array.ndim(); ++dim) {
      if (array.shape()[dim] == 1) continue;
      require(array.shape()[dim] == problem_.shape[missing + dim], "operands do not broadcast");
      strides[missing + dim] = array.strides()[dim] / int64_t{sizeof(float)};
    }
  }

  // An input that an output overlaps, other than element for element, is read from a copy.
  void push_input(const py::array& array) {
    push_array(array);
    for (int k = 0; k < loop_.outputs; ++k) {
      if (!clashes(problem_.operands[k], problem_.operands[count_ - 1])) continue;
      copies_[--count_] = array.attr("copy")();
      return push_array(py::reinterpret_borrow<py::array>(copies_[count_]));
    }
  }

  void run() {
    std::optional<py::gil_scoped_release> unlocked;
    if (size_ >= kSmallestUnlocked) unlocked.emplace();
    elementwise_kernels().map(loop_, problem_);
  }

 private:
  using Operand = Elementwise::Operand;

  int64_t* push(float* data, bool add) {
    Operand& operand = problem_.operands[count_++];
    operand.data = data, operand.add = add;
    std::fill_n(operand.strides, problem_.rank, 0);
    return operand.strides;
  }

  const float* last_element(const Operand& operand) const {
    int64_t offset = 0;
    for (int dim = 0; dim < problem_.rank; ++dim) {
      offset += (problem_.shape[dim] - 1) * operand.strides[dim];
    }
    return operand.data + offset;
  }

  bool clashes(const Operand& a, const Operand& b) const {
    if (!a.data || !size_ || last_element(a) < b.data || last_element(b) < a.data) return false;
    return a.data != b.data || !std::equal(a.strides, a.strides + problem_.rank, b.strides);
  }

  const Loop& loop_;
  Elementwise problem_;
  int count_ = 0;
  int64_t size_ = 1;
  float numbers_[kMaxOperands];
  py::object copies_[kMaxOperands];
};

// Inputs are numbers, or arrays that broadcast to the outputs' shape; so is `mask`, or None.
void map(int number, const py::list& inputs, const py::list& outputs, py::handle mask) {
  const Loop& loop = loop_at(number);
  require(std::ssize(inputs) == loop.inputs && std::ssize(outputs) == loop.outputs,
          "the loop takes another number of operands");
  const py::dtype floats = py::dtype::of<float>();
  std::optional<py::array> first;
  for (py::handle output : outputs) {
    const Request request = request_of(output, "output");
    if (request.array && !first) first = array_of(request.array, "output", floats, Access::write);
  }
  if (!first) return;

  Call call(loop, first->ndim(), first->shape());
  for (py::handle output : outputs) {
    const Request request = request_of(output, "output");
    if (request.array) {
      call.push_array(array_of(request.array, "output", floats, Access::write), request.add);
    } else {
      call.push_skipped();
    }
  }
  const auto push_input = [&](py::handle input) {
    if (is_number(input)) return call.push_number(number_of(input));
    call.push_input(array_of(input, "input", floats, Access::read));
  };
  for (py::handle input : inputs) push_input(input);
  mask.is_none() ? call.push_number(1) : push_input(mask);
  call.run();
}

const Submodule elementwise_module("elementwise", [](py::module_& m) {
  m.def("find", find);
  m.def("map", map);
});

}  // namespace
}  // namespace minitorch
