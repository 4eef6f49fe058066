#include "runtime/host/spinning_pool.h"

#include <HalideRuntime.h>
#include <pthread.h>
#include <weft/device.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace weft {
namespace {

using Clock = std::chrono::steady_clock;

/// How long a worker spins before it sleeps. This is several times the cost of waking a thread.
constexpr auto spin_time = std::chrono::microseconds(200);

/// Spins until the condition holds or the deadline passes, and returns whether it holds. It yields now and then, in
/// case the awaited thread has no processor to run on.
template <class Condition>
bool spin_until(const Condition& holds, Clock::time_point deadline) {
  for (unsigned round = 1; !holds(); ++round) {
    if (round % 256 != 0) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    } else if (Clock::now() < deadline) {
      std::this_thread::yield();
    } else {
      return false;
    }
  }
  return true;
}

struct ParallelLoop {
  void* user_context = nullptr;
  halide_task_t task = nullptr;
  std::uint8_t* closure = nullptr;
};

/// The owning thread acts as worker 0, and idle workers steal tasks from the others' ranges. So the owner never waits
/// for a worker to wake up. It waits only for the workers that have joined the loop to finish.
class SpinningPool {
 public:
  explicit SpinningPool(int size) : ranges_(size) {}

  int size() const { return static_cast<int>(ranges_.size()); }

  int run(const ParallelLoop& loop, int min, int extent) {
    loop_ = loop;
    error_ = 0;
    for (std::int64_t i = 0; i < size(); ++i) {
      ranges_[i].next.store(min + i * extent / size(), std::memory_order_relaxed);
      ranges_[i].end = min + (i + 1) * extent / size();
    }
    advance();
    work(0);
    ++phase_;
    spin_until([this] { return working_ == 0; }, Clock::time_point::max());
    return error_;
  }

  void run_worker(int worker) {
    for (std::uint32_t seen = 0; !stopped_;) {
      if (!spin_until([&] { return phase_ != seen; }, Clock::now() + spin_time)) phase_.wait(seen);
      seen = phase_;
      if (seen % 2 == 0) continue;
      ++working_;
      if (phase_ == seen && !stopped_) work(worker);
      --working_;
    }
  }

  void stop() {
    stopped_ = true;
    advance();
  }

 private:
  struct alignas(64) TaskRange {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  void advance() {
    ++phase_;
    phase_.notify_all();
  }

  /// Runs the worker's own range of tasks, and then steals what is left of the other ranges.
  void work(int worker) {
    for (int i = 0; i < size(); ++i) {
      TaskRange& range = ranges_[(worker + i) % size()];
      for (std::int64_t left = 0; (left = range.end - range.next.load(std::memory_order_relaxed)) > 0;) {
        // The atomic add stalls the core's loads, so take a third of the remaining tasks at a time.
        const std::int64_t count = (left + 2) / 3, first = range.next.fetch_add(count);
        for (std::int64_t index = first; index < std::min(first + count, range.end); ++index) {
          const int code = halide_do_task(loop_.user_context, loop_.task, static_cast<int>(index), loop_.closure);
          if (code != 0) error_ = code;
        }
      }
    }
  }

  std::vector<TaskRange> ranges_;
  ParallelLoop loop_;
  std::atomic<int> error_ = 0;
  std::atomic<bool> stopped_ = false;
  alignas(64) std::atomic<std::uint32_t> phase_ = 0;  ///< Odd while a loop is open.
  alignas(64) std::atomic<int> working_ = 0;
};

std::atomic<bool> is_taken = false;
thread_local bool is_owner = false;
std::atomic<halide_do_par_for_t> fallback_par_for = halide_default_do_par_for;

/// The pointer is never destroyed, since a kernel may run during exit. Each worker also keeps its pool alive.
std::shared_ptr<SpinningPool>& current_pool() {
  static auto& current = *new std::shared_ptr<SpinningPool>;
  return current;
}

/// Starts the workers on first use, and again when the thread count changes. Only the pool's owner may call this.
SpinningPool& pool() {
  std::shared_ptr<SpinningPool>& current = current_pool();
  const int size = thread_count();
  if (current && current->size() == size) return *current;
  if (current) current->stop();
  current = std::make_shared<SpinningPool>(size);
  try {
    for (int worker = 1; worker < size; ++worker)
      std::thread([pool = current, worker] { pool->run_worker(worker); }).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the other workers steal its tasks.
  }
  return *current;
}

/// A forked child has none of the workers, yet `working_` may still count one, so the child abandons the pool.
void forget_pool() { std::construct_at(&current_pool()); }

int do_par_for(void* user_context, halide_task_t task, int min, int extent, std::uint8_t* closure) {
  if (!is_owner) return fallback_par_for.load()(user_context, task, min, extent, closure);
  if (extent <= 1) return extent == 1 ? halide_do_task(user_context, task, min, closure) : 0;
  is_owner = false;  // A nested parallel loop goes to Halide's pool.
  const int code = pool().run({user_context, task, closure}, min, extent);
  is_owner = true;
  return code;
}

}  // namespace

SpinningPoolScope::SpinningPoolScope() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    fallback_par_for = halide_set_custom_do_par_for(do_par_for);
    current_pool();  // Allocates the pointer now, so that a forked child does not have to.
    pthread_atfork(nullptr, nullptr, forget_pool);
  });
  // A program that has installed its own halide_do_par_for keeps using it.
  owns_pool_ = fallback_par_for == halide_default_do_par_for && !is_taken.exchange(true);
  if (owns_pool_) is_owner = true;
}

SpinningPoolScope::~SpinningPoolScope() {
  if (!owns_pool_) return;
  is_owner = false;
  is_taken = false;
}

}  // namespace weft
