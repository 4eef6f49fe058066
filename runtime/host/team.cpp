#include "runtime/host/team.h"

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
constexpr auto polling_time = std::chrono::microseconds(200);

/// Spins until the condition holds or the deadline passes, and returns whether it holds. It yields now and then, in
/// case the awaited thread has no processor to run on.
template <class Condition>
bool poll(const Condition& holds, Clock::time_point deadline) {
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

struct Loop {
  void* user_context = nullptr;
  halide_task_t task = nullptr;
  std::uint8_t* closure = nullptr;
};

/// The owning thread acts as worker 0, and idle workers steal tasks from the others' ranges. So the owner never waits
/// for a worker to wake up. It waits only for the workers that have joined the loop to finish.
class Team {
 public:
  explicit Team(int size) : stretches_(size) {}

  int size() const { return static_cast<int>(stretches_.size()); }

  int run(const Loop& loop, int min, int extent) {
    loop_ = loop;
    error_ = 0;
    for (std::int64_t i = 0; i < size(); ++i) {
      stretches_[i].next.store(min + i * extent / size(), std::memory_order_relaxed);
      stretches_[i].end = min + (i + 1) * extent / size();
    }
    advance();
    work(0);
    ++phase_;
    poll([this] { return working_ == 0; }, Clock::time_point::max());
    return error_;
  }

  void serve(int member) {
    for (std::uint32_t seen = 0; !dismissed_;) {
      if (!poll([&] { return phase_ != seen; }, Clock::now() + polling_time)) phase_.wait(seen);
      seen = phase_;
      if (seen % 2 == 0) continue;
      ++working_;
      if (phase_ == seen && !dismissed_) work(member);
      --working_;
    }
  }

  void dismiss() {
    dismissed_ = true;
    advance();
  }

 private:
  struct alignas(64) Stretch {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  void advance() {
    ++phase_;
    phase_.notify_all();
  }

  /// Runs the worker's own range of tasks, and then steals what is left of the other ranges.
  void work(int member) {
    for (int i = 0; i < size(); ++i) {
      Stretch& stretch = stretches_[(member + i) % size()];
      for (std::int64_t left = 0; (left = stretch.end - stretch.next.load(std::memory_order_relaxed)) > 0;) {
        // The atomic add stalls the core's loads, so take a third of the remaining tasks at a time.
        const std::int64_t count = (left + 2) / 3, first = stretch.next.fetch_add(count);
        for (std::int64_t index = first; index < std::min(first + count, stretch.end); ++index) {
          const int code = halide_do_task(loop_.user_context, loop_.task, static_cast<int>(index), loop_.closure);
          if (code != 0) error_ = code;
        }
      }
    }
  }

  std::vector<Stretch> stretches_;
  Loop loop_;
  std::atomic<int> error_ = 0;
  std::atomic<bool> dismissed_ = false;
  alignas(64) std::atomic<std::uint32_t> phase_ = 0;  ///< Odd while a loop is open.
  alignas(64) std::atomic<int> working_ = 0;
};

std::atomic<bool> is_taken = false;
thread_local bool is_leading = false;
std::atomic<halide_do_par_for_t> usual_loop = halide_default_do_par_for;

/// The pointer is never destroyed, since a kernel may run during exit. Each worker also keeps its pool alive.
std::shared_ptr<Team>& current_team() {
  static auto& current = *new std::shared_ptr<Team>;
  return current;
}

/// Starts the workers on first use, and again when the thread count changes. Only the pool's owner may call this.
Team& team() {
  std::shared_ptr<Team>& current = current_team();
  const int size = thread_count();
  if (current && current->size() == size) return *current;
  if (current) current->dismiss();
  current = std::make_shared<Team>(size);
  try {
    for (int member = 1; member < size; ++member)
      std::thread([team = current, member] { team->serve(member); }).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the others take a missing member's tasks.
  }
  return *current;
}

/// A forked child has none of the workers, yet `working_` may still count one, so the child abandons the pool.
void forget_team() { std::construct_at(&current_team()); }

int parallel_loop(void* user_context, halide_task_t task, int min, int extent, std::uint8_t* closure) {
  if (!is_leading) return usual_loop.load()(user_context, task, min, extent, closure);
  if (extent <= 1) return extent == 1 ? halide_do_task(user_context, task, min, closure) : 0;
  is_leading = false;  // A nested parallel loop goes to Halide's pool.
  const int code = team().run({user_context, task, closure}, min, extent);
  is_leading = true;
  return code;
}

}  // namespace

TeamScope::TeamScope() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    usual_loop = halide_set_custom_do_par_for(parallel_loop);
    current_team();  // Allocates the pointer now, so that a forked child does not have to.
    pthread_atfork(nullptr, nullptr, forget_team);
  });
  // A program that has installed its own halide_do_par_for keeps using it.
  leads_ = usual_loop == halide_default_do_par_for && !is_taken.exchange(true);
  if (leads_) is_leading = true;
}

TeamScope::~TeamScope() {
  if (!leads_) return;
  is_leading = false;
  is_taken = false;
}

}  // namespace weft
