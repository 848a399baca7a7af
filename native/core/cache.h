// What the gate has learned, by the keys of calls. It keeps two generations: a full young one
// replaces the old one, and whatever is found in the old one becomes young again.
#pragma once

#include <memory>
#include <unordered_map>

#include "core/call.h"

namespace minitorch {

// A key that outlives its call. It holds the objects that it names, so no other gets their address.
struct Key {
  explicit Key(const Call& call)
      : words(call.key.begin(), call.key.end()), hash(call.hash), era(current_era) {
    for (PyObject* object : call.named) named.push_back(borrow(object));
  }

  std::vector<uint64_t> words;
  std::vector<py::object> named;
  uint64_t hash, era;
  static inline uint64_t current_era = 0;  // each clearing begins another
};

template <class Value>
class Cache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  Pointer find(const Call& call) {
    const auto fits = [&](const Table& table, auto at) {
      return at != table.end() && std::ranges::equal(at->second.key.words, call.key);
    };
    if (!call.has_key) return nullptr;
    if (const auto at = young_.find(call.hash); fits(young_, at)) return at->second.value;
    const auto at = old_.find(call.hash);
    if (!fits(old_, at)) return nullptr;
    Entry entry = std::move(old_.extract(at).mapped());
    insert(std::move(entry.key), entry.value, entry.weight);
    return entry.value;
  }

  // `weight` is 1 for a value of usual size. What is dropped goes last: it may run Python code.
  void insert(Key key, Pointer value, size_t weight) {
    if (key.era != Key::current_era) return;
    const auto replaced = young_.extract(key.hash);
    Table dropped;
    if (weight_ >= capacity) dropped = std::exchange(old_, std::exchange(young_, {})), weight_ = 0;
    weight_ += weight + key.words.size() / 32;
    const uint64_t hash = key.hash;
    young_.emplace(hash, Entry{std::move(key), std::move(value), weight});
  }

  void clear() {
    ++Key::current_era, weight_ = 0;
    const Table dropped[] = {std::exchange(young_, {}), std::exchange(old_, {})};
  }

  size_t size() const { return young_.size() + old_.size(); }
  size_t capacity = 4096;  // of a generation

 private:
  struct Entry {
    Key key;
    Pointer value;
    size_t weight;
  };
  using Table = std::unordered_map<uint64_t, Entry>;

  Table young_, old_;
  size_t weight_ = 0;
};

}  // namespace minitorch
