#include "runtime/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

namespace minitorch {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kColours = 4096;  // bytes, after which the level-1 cache's sets repeat
// A store that lies just ahead of a load within their pages stalls it, as if they were one place.
constexpr size_t kColourStep = 512;
constexpr size_t kLargest = size_t{1} << 46;
// From here on memory is mapped, so that dropping it from the cache returns it to the system.
constexpr size_t kSmallestMapped = 64 << 10;
// In use plus cached stays under the most ever in use, and half of it, and this.
constexpr size_t kSlackBytes = 8 << 20;
constexpr size_t kLargestSmall = 16 << 10;
constexpr size_t kMostCachedBlocks = 1024;

// AddressSanitizer must see each block's exact size and lifetime, which the cache would hide.
#ifdef MT_SANITIZE
constexpr bool kBypassCache = true;
#else
constexpr bool kBypassCache = false;
#endif

// Lies just before the memory that it describes.
struct alignas(kAlignment) Header {
  void* start;
  size_t capacity;
  Header* next = nullptr;  // while a small block is free
};

// Eight classes to each doubling: a request wastes an eighth at most.
size_t size_class(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 8, kAlignment);
  return (bytes + step - 1) / step * step;
}

// Cuts pages off one large mapping after another. The system backs only whole aligned stretches
// of a mapping with huge pages, so blocks that were mapped one by one would mostly go without.
class Pages {
 public:
  static size_t rounded(size_t bytes) {
    static const size_t page = sysconf(_SC_PAGESIZE);
    return (bytes + page - 1) / page * page;
  }

  // Null if the system has no more. The caller unmaps what it gets.
  char* take(size_t bytes) {
    if (bytes > left_) {
      const size_t size = bytes + kSpareBytes;
      void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (start == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
      madvise(start, size, MADV_HUGEPAGE);
#endif
      if (left_ > 0) munmap(next_, left_);
      next_ = static_cast<char*>(start), left_ = size;
    }
    left_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

 private:
  static constexpr size_t kSpareBytes = 32 << 20;  // address space, until it is touched
  char* next_ = nullptr;
  size_t left_ = 0;
};

// Null if the system has no more. Mapped blocks start at varied places in their page (`colour`),
// or the operands of a kernel would all compete for the same cache sets.
Header* obtain(Pages& pages, size_t capacity, size_t colour) {
  if (capacity < kSmallestMapped) {
    void* start = std::aligned_alloc(kAlignment, sizeof(Header) + capacity);
    return start ? new (start) Header{start, capacity} : nullptr;
  }
  char* start = pages.take(Pages::rounded(kColours + capacity));
  return start ? new (start + colour * 3 * kColourStep % kColours) Header{start, capacity}
               : nullptr;
}

void give_back(Header* block) {
  if (block->capacity < kSmallestMapped) {
    std::free(block->start);
  } else {
    munmap(block->start, Pages::rounded(kColours + block->capacity));
  }
}

class Cache {
 public:
  Cache() { free_.reserve(kMostCachedBlocks); }

  Header* take(size_t capacity) {
    std::lock_guard lock(mutex);
    Header* block = capacity <= kLargestSmall ? reuse_small(capacity) : reuse(capacity);
    if (!block) block = grow(capacity);
    use_.in_use += block->capacity;
    peak_ = std::max(peak_, use_.in_use);
    return block;
  }

  void put(Header* block) {
    std::lock_guard lock(mutex);
    use_.in_use -= block->capacity;
    if (block->capacity <= kLargestSmall) return put_small(block);
    if (free_.size() == kMostCachedBlocks) shrink_to(use_.cached - 1);
    free_.push_back({block->capacity, block});
    use_.cached += block->capacity;
  }

  void clear() {
    std::lock_guard lock(mutex);
    shrink_to(0);
    for (Header*& first : small_) {
      while (first) give_back(std::exchange(first, first->next));
    }
    small_bytes_ = 0;
    peak_ = use_.in_use;
  }

  MemoryUse use() {
    std::lock_guard lock(mutex);
    return {use_.in_use, use_.cached + small_bytes_};
  }

  std::mutex mutex;

 private:
  struct Entry {
    size_t capacity;
    Header* block;
  };

  // A graph frees thousands of small blocks at once, so these have a list for each size.
  Header* reuse_small(size_t capacity) {
    Header*& first = small_[capacity / kAlignment];
    if (!first) return nullptr;
    small_bytes_ -= capacity + sizeof(Header);
    return std::exchange(first, first->next);
  }

  void put_small(Header* block) {
    if (small_bytes_ >= kSlackBytes / 2) return give_back(block);
    small_bytes_ += block->capacity + sizeof(Header);
    block->next = std::exchange(small_[block->capacity / kAlignment], block);
  }

  // The latest block of this class, which is the likeliest to be in cache; failing that, the
  // smallest that is at most twice as large.
  Header* reuse(size_t capacity) {
    auto best = free_.rend();
    for (auto entry = free_.rbegin(); entry != free_.rend(); ++entry) {
      if (entry->capacity < capacity || entry->capacity > 2 * capacity) continue;
      if (best == free_.rend() || entry->capacity < best->capacity) best = entry;
      if (best->capacity == capacity) break;
    }
    if (best == free_.rend()) return nullptr;
    Header* block = best->block;
    free_.erase(std::next(best).base());
    use_.cached -= block->capacity;
    return block;
  }

  Header* grow(size_t capacity) {
    const size_t needed = use_.in_use + capacity, peak = std::max(peak_, needed);
    shrink_to(peak + peak / 2 + kSlackBytes / 2 - needed);
    if (Header* block = obtain(pages_, capacity, obtained_++)) return block;
    shrink_to(0);
    if (Header* block = obtain(pages_, capacity, obtained_++)) return block;
    throw std::bad_alloc();
  }

  void shrink_to(size_t cached_bytes) {
    auto entry = free_.begin();
    for (; use_.cached > cached_bytes; ++entry) {
      use_.cached -= entry->capacity;
      give_back(entry->block);
    }
    free_.erase(free_.begin(), entry);
  }

  std::vector<Entry> free_;  // oldest first
  Header* small_[kLargestSmall / kAlignment + 1] = {};
  size_t small_bytes_ = 0;
  Pages pages_;
  MemoryUse use_{};
  size_t peak_ = 0, obtained_ = 0;
};

// Never destroyed: arrays may be freed while the interpreter shuts down.
Cache* const cache = [] {
  const auto unlock = [] { cache->mutex.unlock(); };
  pthread_atfork([] { cache->mutex.lock(); }, unlock, unlock);
  return new Cache;
}();

}  // namespace

void* allocate(size_t bytes) {
  if (bytes > kLargest) throw std::bad_alloc();
  if (kBypassCache) return operator new(bytes, std::align_val_t{kAlignment});
  return cache->take(size_class(std::max(bytes, kAlignment))) + 1;
}

void release(void* memory) noexcept {
  if (kBypassCache) return operator delete(memory, std::align_val_t{kAlignment});
  cache->put(static_cast<Header*>(memory) - 1);
}

MemoryUse memory_use() { return cache->use(); }

void empty_cache() { cache->clear(); }

Scratch::Scratch(size_t bytes) : memory_(allocate(bytes)) {}

Scratch::~Scratch() { release(memory_); }

}  // namespace minitorch
