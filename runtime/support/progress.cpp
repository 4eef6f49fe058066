#include <fmt/format.h>
#include <weft/error.h>
#include <weft/progress.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace weft {

using namespace std::chrono_literals;

/// The process's steps and listeners. Its mutex also guards their members.
class ProgressBoard {
 public:
  using Clock = std::chrono::steady_clock;

  /// It is never destroyed, since a host's threads may still be at work when the process exits.
  static ProgressBoard& get() {
    static auto* const board = new ProgressBoard;
    return *board;
  }

  /// Makes a change under the lock, and then tells the listeners how things stand.
  static void update(const std::function<void(ProgressBoard&)>& change) {
    ProgressBoard& board = get();
    const std::lock_guard lock(board.mutex_);
    const bool was_busy = !board.steps.empty();
    change(board);
    const Clock::time_point now = Clock::now();
    if (!was_busy && now - board.last_busy_ > 1s) board.start_ = now;
    if (was_busy) board.last_busy_ = now;
    board.tell(std::chrono::duration<double>(now - board.start_).count());
  }

  std::vector<const Progress*> steps;
  std::vector<ProgressListener*> listeners;

 private:
  void tell(double seconds) const {
    Progress progress;
    for (const Progress* step : steps) {
      if (step->total > 0 || progress.total == 0) progress = *step;
    }
    progress.seconds = seconds;
    for (ProgressListener* listener : listeners) {
      if (steps.empty() ? !listener->is_told_ : seconds < listener->delay_) continue;
      listener->is_told_ = !steps.empty();
      listener->receive_(progress);
    }
  }

  std::mutex mutex_;
  Clock::time_point start_;
  Clock::time_point last_busy_;
};

std::string to_string(const Progress& progress) {
  const std::string count = progress.total > 0 ? fmt::format(": {} of {}", progress.done, progress.total) : "";
  return fmt::format("{}{} ({:.0f} s)", progress.step, count, progress.seconds);
}

ProgressListener::ProgressListener(std::function<void(const Progress&)> receive, double delay)
    : receive_(std::move(receive)), delay_(delay), clock_([](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        while (!std::condition_variable_any().wait_for(lock, stop, 250ms, [&] { return stop.stop_requested(); }))
          ProgressBoard::update([](ProgressBoard&) {});
      }) {
  ProgressBoard::update([&](ProgressBoard& board) { board.listeners.push_back(this); });
}

ProgressListener::~ProgressListener() {
  ProgressBoard::update([&](ProgressBoard& board) { std::erase(board.listeners, this); });
}

namespace {

std::atomic<int> interruptions = 0;

}  // namespace

Interruption::Interruption() { ++interruptions; }

Interruption::~Interruption() { --interruptions; }

void Interruption::check() {
  if (interruptions > 0) throw Error(Error::interrupted, "the work was interrupted");
}

ProgressStep::ProgressStep(std::string name, std::size_t total)
    : progress_{.step = std::move(name), .total = static_cast<int>(total)} {
  Interruption::check();
  ProgressBoard::update([&](ProgressBoard& board) { board.steps.push_back(&progress_); });
}

ProgressStep::~ProgressStep() {
  ProgressBoard::update([&](ProgressBoard& board) { std::erase(board.steps, &progress_); });
}

void ProgressStep::advance() {
  ProgressBoard::update([&](ProgressBoard&) { ++progress_.done; });
}

void ProgressStep::rename(std::string name) {
  ProgressBoard::update([&](ProgressBoard&) { progress_.step = std::move(name); });
}

}  // namespace weft
