// Drives the pool and the allocator from several threads at once, for ThreadSanitizer to watch.
// The tasks share plain variables, so each promise in pool.h that is broken shows as a race.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "runtime/allocator.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

constexpr int kRounds = 400, kMostThreads = 8;

void expect(bool condition, const char* promise) {
  if (condition) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

// Yields, so that the workers get tasks even on one core.
void each_task_runs_once(int threads, int tasks) {
  std::vector<int> runs(tasks), runs_in_slot(threads);
  parallel_for(threads, tasks, [&](int64_t task, int slot) {
    ++runs[task];
    ++runs_in_slot.at(slot);
    if (task % 16 == 0) std::this_thread::yield();
  });
  expect(std::count(runs.begin(), runs.end(), 1) == tasks, "each task runs once");
}

void calls_nest(int threads, int tasks) {
  parallel_for(threads, 4, [&](int64_t, int) { each_task_runs_once(threads, tasks); });
}

void exceptions_reach_the_caller(int threads, int tasks) {
  bool caught = false;
  try {
    parallel_for(threads, tasks, [](int64_t task, int) {
      if (task % 3 == 0) throw std::runtime_error("on purpose");
    });
  } catch (const std::runtime_error&) {
    caught = true;
  }
  expect(caught, "an exception reaches the caller");
}

void workers_take_the_float_mode(int threads, int tasks) {
  set_flush_subnormals(true);
  parallel_for(threads, tasks, [](int64_t, int) {
    volatile float subnormal = 1e-40f;
    expect(subnormal * 2 == 0, "workers flush subnormals when their caller does");
  });
  set_flush_subnormals(false);
}

// Blocks of both kinds, small and mapped, pass between threads and through the cache.
void blocks_change_hands(int threads, int tasks) {
  std::vector<void*> blocks(std::min(tasks, 16));
  parallel_for(threads, blocks.size(), [&](int64_t task, int) {
    blocks[task] = std::memset(allocate(64 << task % 12), 1, 64);
  });
  if (tasks % 8 == 0) empty_cache();
  parallel_for(threads, blocks.size(), [&](int64_t task, int) { release(blocks.rbegin()[task]); });
}

void ranges_cover_the_items(int threads, int items) {
  set_num_threads(threads);
  std::vector<int> visits(items);
  parallel_ranges(items, 1e6, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) ++visits[item];
  });
  expect(std::count(visits.begin(), visits.end(), 1) == items, "ranges cover each item once");
}

void call_at_random(int seed) {
  constexpr void (*kChecks[])(int, int) = {each_task_runs_once,         calls_nest,
                                           exceptions_reach_the_caller, workers_take_the_float_mode,
                                           blocks_change_hands,         ranges_cover_the_items};
  std::mt19937 random(seed);
  for (int round = 0; round < kRounds; ++round) {
    const int threads = 1 + random() % kMostThreads, tasks = 1 + random() % 100;
    kChecks[random() % std::size(kChecks)](threads, tasks);
    // Long enough for the workers to stop spinning and sleep.
    if (round % 20 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace
}  // namespace minitorch

int main() {
  using namespace minitorch;
  for (int count : {1, 2, 4}) {
    std::vector<std::thread> callers;
    for (int i = 0; i < count; ++i) callers.emplace_back(call_at_random, count + i);
    for (std::thread& caller : callers) caller.join();
  }
  expect(memory_use().in_use == 0, "every block comes back");
  std::puts("The pool and the allocator kept their promises.");
}
