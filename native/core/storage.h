// The memory that aliases share, and a version that counts the writes to it.
#pragma once

#include "core/blocked.h"

namespace minitorch {

// Takes over a block from our allocator.
py::capsule keeper_of(void* block);

struct Storage : Object<Storage> {
  static Ref<Storage> allocate(int64_t bytes);
  ~Storage();

  // From now on it is the memory of this NumPy array, or else this buffer.
  void hold(py::handle array_or_buffer);
  // Keeps the plain memory alive, even if the storage moves on.
  const py::object& keeper();
  // Before anything but a step touches the memory. It may let other threads in.
  void settle();
  // Whether nothing but this storage can reach its contents.
  bool is_private() const;

  Blocked* blocked() const {
    return is_blocked ? reinterpret_cast<Blocked*>(buffer.ptr()) : nullptr;
  }
  bool has_signs() const { return is_blocked && blocked()->signs; }

  // Either plain memory on the host, or a buffer: blocked values, a
  // sparse tensor's entries, an array on the GPU, or None on the meta device.
  char* data = nullptr;
  py::object buffer;
  int64_t bytes = 0;
  bool is_writable = true, is_blocked = false;
  bool is_exposed = false;         // whether a user's code may know the parts of the buffer
  bool has_known_address = false;  // to a user's code, which may then use it at any time
  bool is_blank = false;           // whether nothing has been written since it was allocated
  int chains = 0;                  // how many hold it: see chain.h
  int64_t version = 0;
  static inline uint64_t created = 0;
  const uint64_t serial = ++created;

 private:
  void* block_ = nullptr;  // from our allocator, until a keeper takes it over
  py::object keeper_;
};

}  // namespace minitorch
