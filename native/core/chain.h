// The fuser. A large step may wait, and the next ones join it in a chain. When somebody needs a
// result, the chain takes a tile of rows through all its steps before it goes on to the next tile.
// So values pass from step to step in the cache, and those that nobody kept never reach memory.
#pragma once

#include "core/step.h"
#include "core/storage.h"

namespace minitorch {

// Where one of a step's uses lies.
struct Operand {
  Ref<Storage> storage;
  int64_t offset;  // in bytes
};

enum class Answer {
  waits,
  refused,
  after_finishing,  // it could start a chain, once the open one has run
};

// Whether a step is large enough to start a chain.
bool is_worth_a_chain(const Step&);
Answer offer_to_chain(const std::shared_ptr<const Step>&, std::span<const Operand>,
                      const Number* arguments);

// These may let other threads in.
// Frees the waiting results that nobody has kept, and runs a chain that keeps too much alive.
void lighten_chain();
void finish_open_chain();
void finish_chains();
// Runs what must come before a read of this storage, or before a write.
void finish_chains_on(Ref<Storage>, bool writes);

}  // namespace minitorch
