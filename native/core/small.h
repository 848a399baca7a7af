// A vector that holds its first few items in place, since most calls and nodes have few.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

namespace minitorch {

template <class T, size_t Few>
class Small {
 public:
  Small() {}
  Small(const Small&) = delete;
  ~Small() {
    std::destroy_n(items_, size_);
    if (capacity_ > Few) std::allocator<T>().deallocate(items_, capacity_);
  }

  size_t size() const { return size_; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  T& operator[](size_t i) const { return items_[i]; }

  [[gnu::always_inline]] T& push(T item) {
    if (size_ == capacity_) grow();
    return *std::construct_at(items_ + size_++, std::move(item));
  }

  // Dropping an item may run Python code, which finds the vector in order.
  void clear() {
    if constexpr (std::is_trivially_destructible_v<T>) size_ = 0;
    while (size_ > 0) {
      [[maybe_unused]] const T last = std::move(items_[--size_]);
      std::destroy_at(items_ + size_);
    }
  }

 private:
  [[gnu::noinline, gnu::cold]] void grow() {
    T* const items = std::allocator<T>().allocate(2 * capacity_);
    std::uninitialized_move_n(items_, size_, items);
    std::destroy_n(items_, size_);
    if (capacity_ > Few) std::allocator<T>().deallocate(items_, capacity_);
    items_ = items, capacity_ *= 2;
  }

  alignas(T) std::byte few_[Few * sizeof(T)];
  T* items_ = reinterpret_cast<T*>(few_);
  size_t size_ = 0, capacity_ = Few;
};

}  // namespace minitorch
