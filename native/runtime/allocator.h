// A caching allocator. Fresh pages for every activation would cost a large part of a step.
#pragma once

#include <cstddef>
#include <cstdint>

namespace minitorch {

// 64-byte aligned and not cleared. Throws std::bad_alloc.
void* allocate(size_t bytes);
void release(void* memory) noexcept;

struct MemoryUse {
  size_t in_use, cached;
};
MemoryUse memory_use();
void empty_cache();

// Uncleared memory that belongs to one call.
class Scratch {
 public:
  explicit Scratch(size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;

  template <class T>
  [[gnu::always_inline]] T* as() const {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_;
};

}  // namespace minitorch
