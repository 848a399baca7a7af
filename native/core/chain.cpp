#include "core/chain.h"

#include <pthread.h>

#include <mutex>

#include "kernels/lookahead.h"
#include "runtime/allocator.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

constexpr size_t kMostLinks = 32;
constexpr int64_t kLargestBand = 256 << 10;  // of one value: a few of them stay in a cache
constexpr int64_t kMostPrepared = 2 << 20;   // bytes, which each tile reads again
constexpr int64_t kMostKept = 8 << 20;       // bytes, besides one value, that only a chain holds
constexpr int kGrainsInTile = 8;

struct Limits {
  double least_nanoseconds = 30000;  // of a step that starts a chain
  int64_t tile_bytes = 64 << 10;     // of the widest value
} limits;

// A storage that the steps of a chain touch.
struct Value {
  Ref<Storage> storage;  // null once it lives in tiles alone
  char* data;
  int64_t bytes;
  Bands bands;  // that all the tiled steps keep to
  bool is_new;  // whether the chain is the first to write it
  struct {
    bool is_touched = false, is_written = false;
  } in_tiles, afterwards;
  size_t first_link = 0, last_link = 0;
  int buffer = -1;  // which of a thread's buffers holds its tile
};

struct Link {
  struct Place {
    size_t value;
    int64_t offset;
  };

  std::shared_ptr<const Step> step;
  bool is_tiled;  // the others run whole, after the tiles
  std::vector<Place> places;
  std::vector<Number> arguments;
};

class Chain {
 public:
  size_t size() const { return links_.size(); }

  bool comes_before(const Storage& storage, bool writes) const {
    const Value* const value = storage.chains ? find(storage) : nullptr;
    return value && (writes || value->in_tiles.is_written || value->afterwards.is_written);
  }

  bool comes_before(const Step& step, std::span<const Operand> operands) const {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (comes_before(*operands[i].storage, step.uses[i].is_written)) return true;
    }
    return false;
  }

  // A step that cannot be cut, such as the sum that ends a loss, may follow the tiles.
  bool add(const std::shared_ptr<const Step>& step, std::span<const Operand> operands,
           const Number* arguments) {
    if (size() == kMostLinks || flushes_ != flushes_subnormals()) return false;
    const int64_t parts = parts_with(*step, operands);
    const bool is_tiled = parts > 0;
    if (!is_tiled && (!comes_before(*step, operands) || could_start(*step, operands))) return false;

    Link link = {step, is_tiled};
    for (const int i : step->arguments) {
      link.arguments.resize(std::max<size_t>(link.arguments.size(), i + 1));
      link.arguments[i] = arguments[i];
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      Value& value = value_of(operands[i]);
      const Step::Use& use = step->uses[i];
      if (is_tiled) value.bands = bands_with(&value, use, operands[i]);
      auto& access = is_tiled ? value.in_tiles : value.afterwards;
      access.is_touched = true, access.is_written |= use.is_written, value.last_link = size();
      link.places.push_back({size_t(&value - values_.data()), operands[i].offset});
    }
    if (is_tiled) parts_ = parts, prepared_bytes_ += step->prepared_bytes;
    links_.push_back(std::move(link));
    return true;
  }

  static bool could_start(const Step& step, std::span<const Operand> operands) {
    return is_worth_a_chain(step) && Chain().parts_with(step, operands) > 0;
  }

  // Frees what can live in tiles. Returns whether the chain still keeps too much alive.
  bool lighten() {
    int64_t kept = 0, largest = 0;
    for (Value& value : values_) {
      if (!value.storage || Py_REFCNT(value.storage.ptr()) > 1) continue;
      if (value.is_new && !value.afterwards.is_touched) {
        value.storage = {};
      } else {
        kept += value.bytes, largest = std::max(largest, value.bytes);
      }
    }
    return kept - largest > kMostKept;
  }

  // This needs no GIL.
  void run() {
    set_flush_subnormals(flushes_);
    const int buffers = assign_buffers();
    const bool has_tiles = buffers > 0 || std::ranges::count(links_, true, &Link::is_tiled) > 1;
    if (has_tiles) run_tiles(buffers);
    for (const Link& link : links_) {
      if (has_tiles && link.is_tiled) continue;
      with_frame(
          link, nullptr, [&](const Value& value) { return value.data; },
          [&](const Step::Frame& frame) { link.step->run(frame); });
    }
  }

  void let_go() {
    for (const Value& value : values_) {
      if (value.storage) --value.storage->chains;
    }
    std::exchange(values_, {}), std::exchange(links_, {});
  }

  std::mutex is_running;

 private:
  const Value* find(const Storage& storage) const {
    const auto found =
        std::ranges::find(values_, &storage, [](auto& v) { return v.storage.get(); });
    return found == values_.end() ? nullptr : &*found;
  }

  Value& value_of(const Operand& operand) {
    Storage& storage = *operand.storage;
    if (const Value* known = find(storage)) return const_cast<Value&>(*known);
    values_.push_back(
        {storage, storage.data, storage.bytes, {}, std::exchange(storage.is_blank, false)});
    values_.back().first_link = size(), ++storage.chains;
    return values_.back();
  }

  static Bands bands_with(const Value* value, const Step::Use& use, const Operand& operand) {
    const Bands bands = operand.offset <= use.bands.slack ? use.bands : Bands();
    return value && value->in_tiles.is_touched ? bands.with(value->bands) : bands;
  }

  // Into how many parts the tiled steps can be cut if this one joins them, or 0 if too few. A part
  // must touch just its own band of whatever any of them writes.
  int64_t parts_with(const Step& step, std::span<const Operand> operands) const {
    int64_t parts = std::gcd(parts_, step.rows), widest = 0;
    for (const Value& value : values_) {
      if (value.in_tiles.is_written) widest = std::max(widest, value.bands.bytes);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const Value* const value = find(*operands[i].storage);
      Bands bands = bands_with(value, step.uses[i], operands[i]);
      bool writes = false;
      for (size_t k = 0; k < operands.size(); ++k) {
        if (operands[k].storage != operands[i].storage) continue;
        writes |= step.uses[k].is_written;
        bands = bands.with(bands_with(nullptr, step.uses[k], operands[k]));
      }
      if (value && (writes ? value->afterwards.is_touched : value->afterwards.is_written)) return 0;
      if (!writes && !(value && value->in_tiles.is_written)) continue;
      parts = std::gcd(parts, bands.count), widest = std::max(widest, bands.bytes);
    }
    const bool is_even = round_up(parts, num_threads()) <= parts + parts / 16;
    const bool fits = prepared_bytes_ + step.prepared_bytes <= kMostPrepared;
    return parts > 1 && is_even && fits && widest / parts <= kLargestBand ? parts : 0;
  }

  // A buffer is free again after the last step that reads it. Returns how many it takes.
  int assign_buffers() {
    std::vector<size_t> busy_until;
    for (Value& value : values_) {
      if (value.storage) continue;
      auto free = std::ranges::find_if(busy_until, [&](size_t i) { return i < value.first_link; });
      if (free == busy_until.end()) free = busy_until.insert(free, 0);
      *free = value.last_link, value.buffer = free - busy_until.begin();
    }
    return busy_until.size();
  }

  template <class StartOf, class Body>
  void with_frame(const Link& link, char* prepared, const StartOf& start_of,
                  const Body& body) const {
    Small<char*, 16> data;
    for (const auto [value, offset] : link.places) {
      data.push(reinterpret_cast<char*>(uintptr_t(start_of(values_[value])) + offset));
    }
    body({data.begin(), link.arguments.data(), prepared});
  }

  void add_bands(Lookahead& ahead, Part part) const {
    for (const Value& value : values_) {
      if (value.buffer >= 0 || value.bands.count % parts_) continue;
      const auto [begin, end] = part.of(value.bands.bytes);
      ahead.add(value.data + begin, value.data + end);
    }
  }

  void run_tiles(int buffers) const {
    int64_t band = 1, buffered_band = 0, grain = 1, length = 1;  // the last two count parts
    double nanoseconds = 0;
    for (const Value& value : values_) {
      if (value.bands.count % parts_ == 0) band = std::max(band, value.bands.bytes / parts_);
      if (value.buffer >= 0) buffered_band = std::max(buffered_band, value.bands.bytes / parts_);
    }
    const Scratch prepared(prepared_bytes_);
    Small<std::pair<const Link*, char*>, kMostLinks> tiled;
    for (char* next = prepared.as<char>(); const Link& link : links_) {
      if (!link.is_tiled) continue;
      const Step& step = *link.step;
      grain = std::max(grain, ceil_div(step.grain, step.rows / parts_));
      length = std::max(length, ceil_div(kGrainsInTile * step.grain, step.rows / parts_));
      nanoseconds += step.nanoseconds;
      with_frame(
          link, next, [](const Value& value) { return value.data; },
          [&](const Step::Frame& frame) { step.prepare(frame); });
      tiled.push({&link, std::exchange(next, next + step.prepared_bytes)});
    }
    length = std::max(length, limits.tile_bytes / band);
    const int threads = threads_for(nanoseconds);
    const int64_t tiles = round_up(ceil_div(parts_, length), threads);
    const auto edge = [&](__int128 tile) -> int64_t {
      return tile == tiles ? parts_ : tile * parts_ / tiles / grain * grain;
    };

    // The extra line keeps the buffers in different cache sets.
    const int64_t buffer_bytes = round_up((parts_ / tiles + grain) * buffered_band, 64) + 64;
    const Scratch memory(threads * buffers * buffer_bytes);
    parallel_for(threads, tiles, [&](int64_t tile, int slot) {
      const Part part = {edge(tile), edge(tile + 1), parts_};
      // A step counts from the start of a value, so a buffer poses as this part of a whole one.
      const auto start_of = [&](const Value& value) {
        if (value.buffer < 0) return uintptr_t(value.data);
        const char* const buffer =
            memory.as<char>() + (slot * buffers + value.buffer) * buffer_bytes;
        return uintptr_t(buffer) - part.of(value.bands.bytes).first;
      };
      Lookahead ahead;
      if (tile + 1 < tiles) add_bands(ahead, {part.end, edge(tile + 2), parts_});
      for (size_t i = 0; i < tiled.size() && part.begin < part.end; ++i) {
        const auto [link, its_own] = tiled[i];
        const Step& step = *link->step;
        with_frame(*link, its_own, start_of,
                   [&](Step::Frame frame) { frame.ahead = &ahead, step.run_part(frame, part); });
      }
    });
  }

  std::vector<Value> values_;
  std::vector<Link> links_;
  int64_t parts_ = 0, prepared_bytes_ = 0;
  const bool flushes_ = flushes_subnormals();
};

// At most one chain is open. Others are running, each on the thread that first needed it. They all
// outlive the interpreter.
auto& open_chain = *new std::shared_ptr<Chain>;
auto* running = new std::vector<std::shared_ptr<Chain>>;

void retire(const std::shared_ptr<Chain>& chain) {
  if (std::erase(*running, chain)) chain->let_go();
}

template <class Matters>
void finish_if(const Matters& matters) {
  for (;;) {
    const auto found = std::ranges::find_if(*running, [&](auto& chain) { return matters(*chain); });
    if (found != running->end()) {
      const std::shared_ptr<Chain> chain = *found;
      {
        const py::gil_scoped_release unlocked;
        const std::lock_guard wait(chain->is_running);
      }
      retire(chain);
    } else if (open_chain && matters(*open_chain)) {
      finish_open_chain();
    } else {
      return;
    }
  }
}

const Submodule chain_module("core", [](py::module_& m) {
  // The threads that run them do not exist in a child.
  pthread_atfork(nullptr, nullptr, [] { running = new std::vector<std::shared_ptr<Chain>>; });
  m.def("finish_chains", finish_chains);
  m.def("count_waiting_steps", [] { return open_chain ? open_chain->size() : 0; });
  m.def("set_chain_limits", [](double least_nanoseconds, int64_t tile_bytes) {
    const Limits old = std::exchange(limits, {least_nanoseconds, tile_bytes});
    return std::pair(old.least_nanoseconds, old.tile_bytes);
  });
});

}  // namespace

bool is_worth_a_chain(const Step& step) {
  return step.rows > 1 && step.nanoseconds >= limits.least_nanoseconds;
}

Answer offer_to_chain(const std::shared_ptr<const Step>& step, std::span<const Operand> operands,
                      const Number* arguments) {
  const auto comes_first = [&](const auto& chain) { return chain->comes_before(*step, operands); };
  // Whoever else can reach the memory could see that it is used late.
  const auto is_private = [](const Operand& operand) { return operand.storage->is_private(); };
  if (!step->can_wait || !(is_worth_a_chain(*step) || (open_chain && comes_first(open_chain))) ||
      !std::ranges::all_of(operands, is_private) || std::ranges::any_of(*running, comes_first)) {
    return Answer::refused;
  }
  if (open_chain && open_chain->add(step, operands, arguments)) return Answer::waits;
  if (!Chain::could_start(*step, operands)) return Answer::refused;
  if (open_chain) return Answer::after_finishing;
  open_chain = std::make_shared<Chain>();
  open_chain->add(step, operands, arguments);
  return Answer::waits;
}

void finish_open_chain() {
  if (!open_chain) return;
  const std::shared_ptr<Chain> chain = open_chain;
  chain->lighten();
  running->push_back(std::exchange(open_chain, {}));
  std::exception_ptr failure;
  {
    std::unique_lock lock(chain->is_running);
    const py::gil_scoped_release unlocked;
    const uint64_t own_mode = float_mode();
    try {
      chain->run();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    set_float_mode(own_mode), lock.unlock();
  }
  retire(chain);
  if (failure) std::rethrow_exception(failure);
}

void lighten_chain() {
  if (open_chain && open_chain->lighten()) finish_open_chain();
}

void finish_chains() {
  const auto all = *running;  // not those that other threads start meanwhile
  const auto last = open_chain;
  finish_if([&](const Chain& chain) {
    return &chain == last.get() || std::ranges::count(all, &chain, [](auto& c) { return c.get(); });
  });
}

void finish_chains_on(Ref<Storage> storage, bool writes) {
  finish_if([&](const Chain& chain) { return chain.comes_before(*storage, writes); });
}

}  // namespace minitorch
