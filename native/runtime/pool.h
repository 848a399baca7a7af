// The one thread pool. The caller cuts its work into tasks; which thread runs a task varies from
// run to run, so results may depend on the cut but never on `slot`.
#pragma once

#include <algorithm>
#include <cstdint>

namespace minitorch {

constexpr int kMaxThreads = 256;

int num_threads();
void set_num_threads(int count);

// How many threads deserve work that would take one of them about this long.
int threads_for(double nanoseconds);

void run_tasks(int threads, int64_t tasks, void (*run)(const void* body, int64_t task, int slot),
               const void* body);

// Calls body(task, slot) for each task in [0, tasks). No two running calls share a slot, and
// slot < threads, so it can index scratch memory. A nested call, or one made while another
// thread has the pool, runs on its caller. An exception in `body` reaches the caller.
template <class Body>
void parallel_for(int threads, int64_t tasks, const Body& body) {
  run_tasks(
      threads, tasks,
      [](const void* erased, int64_t task, int slot) {
        (*static_cast<const Body*>(erased))(task, slot);
      },
      &body);
}

// Calls body(begin, end) on ranges that cover [0, items): for work with no sum across items.
template <class Body>
void parallel_ranges(int64_t items, double nanoseconds_per_item, const Body& body) {
  const int threads = std::clamp<int64_t>(items, 1, threads_for(items * nanoseconds_per_item));
  const int64_t tasks = threads == 1 ? 1 : 16 * threads;
  parallel_for(threads, tasks, [&](int64_t task, int) {
    const int64_t begin = items * task / tasks, end = items * (task + 1) / tasks;
    if (begin < end) body(begin, end);
  });
}

}  // namespace minitorch
