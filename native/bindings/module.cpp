// minitorch._native: the runtime's controls, and a submodule for each family of kernels.
#include <algorithm>
#include <numeric>
#include <optional>

#include "bindings/binding.h"
#include "core/chain.h"
#include "core/gate.h"
#include "runtime/allocator.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

const std::vector<std::string> kIsaNames = {"baseline", "avx2", "avx512"};

auto& submodules() {
  static std::vector<std::pair<const char*, void (*)(py::module_&)>> all;
  return all;
}

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (size_t isa = 0; isa < kIsaNames.size(); ++isa) {
    if (cpu_supports(static_cast<Isa>(isa))) names.push_back(kIsaNames[isa]);
  }
  return names;
}

void set_isa_by_name(const std::string& name) {
  const auto found = std::find(kIsaNames.begin(), kIsaNames.end(), name);
  require(found != kIsaNames.end(), "no such instruction set");
  finish_chains();
  set_isa(static_cast<Isa>(found - kIsaNames.begin()));
  forget_plans();
}

// `order` lists the dimensions from the outermost in memory to the innermost.
py::array empty(const Shape& shape, const py::dtype& dtype, const std::optional<Shape>& order) {
  require(!dtype.has_fields() && dtype.kind() != 'O', "the dtype must be a number");
  Shape dims(shape.size()), strides(shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  if (order) {
    require(std::is_permutation(dims.begin(), dims.end(), order->begin(), order->end()),
            "order must name each dimension once");
    dims = *order;
  }
  uint64_t stride = 1;
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    strides[*dim] = stride;
    stride *= std::max<int64_t>(shape[*dim], 1);
  }
  return new_array(dtype, shape.size(), shape.data(), strides.data());
}

}  // namespace

Submodule::Submodule(const char* name, void (*define)(py::module_&)) {
  submodules().emplace_back(name, define);
}

// Calls task(i) for each i below `count` on the pool: for a library that lets go of the GIL.
void share_out(int64_t count, const py::function& task) {
  const py::gil_scoped_release unlocked;
  parallel_for(num_threads(), count, [&](int64_t i, int) {
    const py::gil_scoped_acquire locked;
    task(i);
  });
}

PYBIND11_MODULE(_native, m) {
  m.def("supported_isas", supported_isas);
  m.def("active_isa", [] { return kIsaNames[static_cast<int>(active_isa())]; });
  m.def("set_isa", set_isa_by_name);
  m.def("multiplies_pairs", multiplies_pairs);
  m.def("set_multiplies_pairs", [](bool on) { finish_chains(), set_multiplies_pairs(on); });
  m.def("num_threads", num_threads);
  m.def("set_num_threads", [](int count) { set_num_threads(count), forget_plans(); });
  m.def("share_out", share_out);
  m.def("set_flush_subnormals", set_flush_subnormals);
  m.def("empty", empty, py::arg("shape"), py::arg("dtype"), py::arg("order") = py::none());
  m.def("empty_cache", empty_cache);
  m.def("memory_use", [] {
    const MemoryUse use = memory_use();
    return std::pair(use.in_use, use.cached);
  });
  for (const auto& [name, define] : submodules()) {
    py::module_ submodule =
        py::hasattr(m, name) ? py::module_(m.attr(name)) : m.def_submodule(name);
    define(submodule);
  }
}

}  // namespace minitorch
