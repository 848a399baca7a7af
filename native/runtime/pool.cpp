#include "runtime/pool.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "runtime/cpu.h"

namespace minitorch {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the Python between two kernels, short enough to leave idle cores idle.
constexpr auto kSpinTime = std::chrono::microseconds(400);
// Less work than this does not pay for moving its data to another core.
constexpr double kNanosecondsPerThread = 4000;

// Polls `ready` for kSpinTime, giving way to other processes. False if the time ran out.
template <class Ready>
bool spin_until(const Ready& ready) {
  const auto deadline = Clock::now() + kSpinTime;
  do {
    for (int poll = 0; poll < 128; ++poll) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
    }
    std::this_thread::yield();
  } while (Clock::now() < deadline);
  return false;
}

// Lets threads wait for a change to atomics; announcing one is free while nobody sleeps.
class Signal {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    if (spin_until(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void announce() {
    if (sleepers_ == 0) return;
    std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_ = 0;
};

struct Job {
  void (*run)(const void*, int64_t, int);
  const void* body;
  int threads;
  uint64_t float_mode;
};

// Each thread starts on its own share of the tasks, so that successive kernels find their data
// in the same core's cache. Then it helps with the others' shares, from their far end: a core that
// stays faster thus takes over the same data in each kernel, which moves only once.
class alignas(64) Share {
 public:
  void assign(int64_t begin, int64_t end) {
    front_ = begin;
    back_.store(end, std::memory_order_relaxed);
    unclaimed_.store(end - begin, std::memory_order_relaxed);
  }

  // If true, the caller has a task, and must take it.
  bool claim() { return unclaimed_ > 0 && unclaimed_-- > 0; }
  int64_t take(bool is_owner) { return is_owner ? front_++ : --back_; }

 private:
  int64_t front_;
  std::atomic<int64_t> back_, unclaimed_;
};

class Pool {
 public:
  // False if the pool is taken.
  bool try_run(const Job& job, int64_t tasks) {
    if (taken_.exchange(true)) return false;
    hire(job.threads - 1);
    job_ = job;
    for (int slot = 0; slot < job.threads; ++slot) {
      shares_[slot].assign(tasks * slot / job.threads, tasks * (slot + 1) / job.threads);
    }
    wanted_ = job.threads;
    open_job_ = ++jobs_;
    posted_.announce();
    work(0);
    // Only workers that came in are waited for: one that never woke delays nobody.
    open_job_ = 0;
    left_.wait([&] { return inside_ == 0; });
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    taken_ = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  void hire(int workers) {
    try {
      for (; workers_ < workers; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // The system allows no more threads. Those that exist take over the unmanned shares.
    }
  }

  [[noreturn]] void serve(int slot) {
    for (uint64_t done = 0;;) {
      uint64_t job = 0;
      posted_.wait([&] { return (job = open_job_) > done && slot < wanted_; });
      ++inside_;
      if (open_job_ == job && slot < job_.threads) {
        set_float_mode(job_.float_mode);
        work(slot);
      }
      done = job;
      if (--inside_ == 0) left_.announce();
    }
  }

  void work(int slot) {
    try {
      for (int turn = 0; turn < job_.threads; ++turn) {
        Share& share = shares_[(slot + turn) % job_.threads];
        while (share.claim()) job_.run(job_.body, share.take(turn == 0), slot);
      }
    } catch (...) {
      std::lock_guard lock(failure_mutex_);
      failure_ = std::current_exception();
    }
  }

  std::atomic<bool> taken_ = false;
  int workers_ = 0;
  uint64_t jobs_ = 0;
  Job job_;
  Share shares_[kMaxThreads];
  alignas(64) std::atomic<uint64_t> open_job_ = 0;  // its number, or 0 between jobs
  std::atomic<int> wanted_ = 0;
  alignas(64) std::atomic<int> inside_ = 0;
  Signal posted_, left_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

std::atomic<int> thread_limit = 1;

// Never destroyed, for its workers outlive main. A forked child has none of them and starts anew.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int num_threads() { return thread_limit.load(std::memory_order_relaxed); }

void set_num_threads(int count) {
  if (count < 1) {
    throw std::runtime_error("set_num_threads: expected 1 or more, got " + std::to_string(count));
  }
  thread_limit = std::min(count, kMaxThreads);
}

int threads_for(double nanoseconds) {
  return static_cast<int>(
      std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, num_threads()));
}

void run_tasks(int threads, int64_t tasks, void (*run)(const void*, int64_t, int),
               const void* body) {
  threads = static_cast<int>(std::min<int64_t>({threads, tasks, kMaxThreads}));
  if (threads > 1 && pool->try_run({run, body, threads, float_mode()}, tasks)) return;
  for (int64_t task = 0; task < tasks; ++task) run(body, task, 0);
}

}  // namespace minitorch
