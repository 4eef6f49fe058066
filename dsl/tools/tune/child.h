#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft::tune {

using Clock = std::chrono::steady_clock;
using Message = std::vector<std::string>;

double seconds_since(Clock::time_point start);

/// One end of the link between a process and its child.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  void send(const Message& message) const;
  /// Waits for a message. Empty if the other end is gone.
  std::optional<Message> receive() const;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

/// A process that can be watched beside others, held still and dropped, with all that it starts. It ends with this
/// value, and no signal from the terminal reaches it.
class Child {
 public:
  struct Limits {
    double seconds = 0;  ///< Since `restart_clock`. The time for which it, or this process, is held does not count.
    double bytes = 0;    ///< Resident, beyond what it had at its start or at `count_memory_from_now`.
  };
  enum class State { working, answered, crashed, out_of_time, out_of_memory };

  /// The child may run kernels. An exception in `work` counts as a crash.
  explicit Child(const std::function<void(const Channel&)>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  const Channel& channel() const { return channel_; }
  /// Does not wait. After `answered`, `answer` has the message.
  State look(const Limits& limits);
  const Message& answer() const { return answer_; }
  /// Why it is in one of the last three states, as in "crashed (Segmentation fault)".
  const std::string& failure() const { return failure_; }

  double seconds() const { return seconds_; }
  void restart_clock();
  void count_memory_from_now();
  void hold() const;
  void release();

 private:
  struct Watch;

  int end();
  double bytes() const;

  std::shared_ptr<Watch> watch_;  ///< Only if this process may lose its children's statuses.
  pid_t process_ = -1;
  Channel channel_{-1};
  Message answer_;
  std::string failure_;
  double first_bytes_ = 0;
  double seconds_ = 0;
  Clock::time_point last_look_ = Clock::now();
};

/// Returns when one of the children has something to say, or after a few hundredths of a second.
void wait_for_any(const std::vector<const Child*>& children);

}  // namespace weft::tune
