// Formulas on NumPy arrays, which is how blocked data reaches them.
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

py::array any_array(py::handle value, const char* name, Access access) {
  require(py::isinstance<py::array>(value), "an operand must be a NumPy array");
  return array_of(value, name, py::reinterpret_borrow<py::array>(value).dtype(), access);
}

// Asking NumPy for a dtype's name takes microseconds.
Element element_of(const py::array& array) {
  const py::dtype dtype = array.dtype();
  if (dtype.is(py::dtype::of<float>())) return Element::float32;
  if (dtype.is(py::dtype::of<bool>())) return Element::boolean;
  return element_named(std::string(py::str(dtype)));
}

// A mapping, with the memory that its operands point to.
class Call {
 public:
  Call(int loop, Element operands, const py::array& output)
      : mapping_(loop, operands, shape_of(output, "output")), size_(output.size()) {}

  void push_output(const Request& request) {
    if (!request.array) return mapping_.push_skipped(), void(data_[count_++] = nullptr);
    outputs_.push_back(any_array(request.array, "output", Access::write));
    push(outputs_.back(), request.add);
  }

  // An input that an output overlaps, other than element for element, is read from a copy.
  void push_input(py::handle input) {
    if (is_number(input)) {
      mapping_.push_number();
      numbers_[count_] = mapping_.stored(Number::of(input));
      data_[count_] = reinterpret_cast<char*>(numbers_ + count_);
      return void(++count_);
    }
    const py::array array = any_array(input, "input", Access::read);
    const auto clashes = [&](const py::array& output) { return clash(output, array); };
    push(std::ranges::any_of(outputs_, clashes) ? copies_.emplace_back(array.attr("copy")())
                                                : array);
  }

  void run() {
    mapping_.finish();
    std::optional<py::gil_scoped_release> unlocked;
    if (size_ >= kSmallestUnlocked) unlocked.emplace();
    mapping_.run(data_);
  }

 private:
  void push(const py::array& array, bool add = false) {
    mapping_.push(element_of(array), shape_of(array, "operand"), strides_of(array), add);
    data_[count_++] = first_byte(array);
  }

  static char* first_byte(const py::array& array) {
    return static_cast<char*>(const_cast<void*>(array.data()));
  }

  static const char* end_of(const py::array& array) {
    int64_t offset = array.itemsize();
    for (int dim = 0; dim < array.ndim(); ++dim)
      offset += (array.shape(dim) - 1) * array.strides(dim);
    return first_byte(array) + offset;
  }

  bool clash(const py::array& a, const py::array& b) const {
    if (!size_ || end_of(a) <= first_byte(b) || end_of(b) <= first_byte(a)) return false;
    return a.data() != b.data() || a.itemsize() != b.itemsize() ||
           shape_of(a, "output") != shape_of(b, "input") || strides_of(a) != strides_of(b);
  }

  Mapping mapping_;
  const int64_t size_;
  int count_ = 0;
  char* data_[kMaxOperands];
  int64_t numbers_[kMaxOperands];
  std::vector<py::array> outputs_, copies_;
};

// Inputs are numbers, or arrays that broadcast to the outputs' shape; so is `mask`, or None.
// `dtype` is the float to which they promote.
void map(int number, const py::list& inputs, const py::list& outputs, py::handle mask,
         std::string_view dtype) {
  const Loop& loop = loop_at(number);
  require(std::ssize(inputs) == loop.inputs && std::ssize(outputs) == loop.outputs,
          "the loop takes another number of operands");
  py::handle first;
  for (py::handle output : outputs) first = first ? first : request_of(output, "output").array;
  if (!first) return;

  Call call(number, element_named(dtype), any_array(first, "output", Access::write));
  for (py::handle output : outputs) call.push_output(request_of(output, "output"));
  for (py::handle input : inputs) call.push_input(input);
  if (!mask.is_none()) call.push_input(mask);
  call.run();
}

const Submodule elementwise_module("elementwise", [](py::module_& m) {
  m.def("find", find);
  m.def("map", map, py::arg("loop"), py::arg("inputs"), py::arg("outputs"), py::arg("mask"),
        py::arg("dtype") = "float32");
});

}  // namespace
}  // namespace minitorch
