#include "core/arrays.h"

#include <cstdlib>
#include <cstring>

#include "runtime/allocator.h"

namespace minitorch {
namespace {

// Lies before an array's data.
struct Origin {
  size_t bytes;
  bool is_ours;
};
constexpr size_t kPrefix = 64;  // which keeps the alignment

Origin& origin_of(void* data) {
  return *reinterpret_cast<Origin*>(static_cast<char*>(data) - kPrefix);
}

// Zeros come from the system, whose pages cost nothing until they are touched.
void* new_data(size_t bytes, bool is_cleared) noexcept try {
  if (bytes > SIZE_MAX / 2) return nullptr;
  const bool is_ours = !is_cleared && bytes >= ArraysOnOurMemory::kLeastBytes;
  void* const start = is_ours      ? allocate(kPrefix + bytes)
                      : is_cleared ? std::calloc(kPrefix + bytes, 1)
                                   : std::malloc(kPrefix + bytes);
  if (!start) return nullptr;
  new (start) Origin{bytes, is_ours};
  return static_cast<char*>(start) + kPrefix;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void free_data(void*, void* data, size_t) {
  if (data) (origin_of(data).is_ours ? release : std::free)(&origin_of(data));
}

// NumPy's PyDataMem_Handler.
struct {
  char name[127] = "minitorch";
  uint8_t version = 1;
  void* context = nullptr;
  void* (*malloc)(void*, size_t) = [](void*, size_t bytes) { return new_data(bytes, false); };
  void* (*calloc)(void*, size_t, size_t) = [](void*, size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? nullptr : new_data(size, true);
  };
  void* (*realloc)(void*, void*, size_t) = [](void*, void* old, size_t bytes) {
    void* const data = new_data(bytes, false);
    if (data && old) std::memcpy(data, old, std::min(bytes, origin_of(old).bytes));
    if (data) free_data(nullptr, old, 0);
    return data;
  };
  void (*free)(void*, void*, size_t) = free_data;
} array_handler;

PyObject* our_handler;
PyObject* (*set_handler)(PyObject*);

const Submodule arrays_module("core", [](py::module_&) {
  constexpr int kSetHandler = 304;  // its place in NumPy's C API
  const py::capsule api = py::module_::import("numpy._core._multiarray_umath").attr("_ARRAY_API");
  set_handler = reinterpret_cast<decltype(set_handler)>(api.get_pointer<void*>()[kSetHandler]);
  our_handler = py::capsule(&array_handler, "mem_handler").release().ptr();
});

}  // namespace

ArraysOnOurMemory::ArraysOnOurMemory()
    : before_(py::reinterpret_steal<py::object>(set_handler(our_handler))) {
  if (!before_) throw py::error_already_set();
}

ArraysOnOurMemory::~ArraysOnOurMemory() { Py_XDECREF(set_handler(before_.ptr())); }

}  // namespace minitorch
