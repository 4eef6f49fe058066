#pragma once

#include <functional>
#include <string>
#include <thread>

namespace weft {

/// What the process is busy with.
struct Progress {
  std::string step;    ///< As in "compiling schedules". It is empty in the last report, when the work has ended.
  int done = 0;        ///< The parts of the step that are finished.
  int total = 0;       ///< 0 if the step has no parts to count.
  double seconds = 0;  ///< Since the work began. Steps that follow each other within a second are one piece of work.
};

/// As in "compiling schedules: 3 of 7 (12 s)".
std::string to_string(const Progress& progress);

/// While it lives, `receive` is told of any work in the process that has lasted `delay` seconds: whenever the work
/// moves on, and a few times a second in between. The calls come from any thread, one at a time. They must neither
/// throw nor call Weft.
class ProgressListener {
 public:
  explicit ProgressListener(std::function<void(const Progress&)> receive, double delay = 2);
  ProgressListener(const ProgressListener&) = delete;
  ProgressListener& operator=(const ProgressListener&) = delete;
  ~ProgressListener();

 private:
  friend class ProgressBoard;

  std::function<void(const Progress&)> receive_;
  double delay_;
  bool is_told_ = false;  ///< Whether it has heard of the present work.
  std::jthread clock_;
};

/// While it lives, the long work of every thread ends soon with an Error whose code is `interrupted`. It is how a host
/// answers Ctrl-C. A kernel that is running finishes first.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Throws that Error if there is an Interruption.
  static void check();
};

/// Marks a step that may take long, for as long as it lives. Of several steps at once, listeners hear of the newest
/// that counts its parts, or else of the newest. Thread-safe.
class ProgressStep {
 public:
  explicit ProgressStep(std::string name, std::size_t total = 0);
  ProgressStep(const ProgressStep&) = delete;
  ProgressStep& operator=(const ProgressStep&) = delete;
  ~ProgressStep();

  /// Counts one part as finished.
  void advance();
  void rename(std::string name);

 private:
  Progress progress_;
};

}  // namespace weft
