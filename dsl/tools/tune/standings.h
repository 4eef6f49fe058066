#pragma once

#include <weft/tune.h>

#include <optional>
#include <set>
#include <vector>

#include "dsl/tools/tune/log.h"

namespace weft::tune {

/// A search's trials, with the order of those that this run has timed. A trial that was timed before the reference had
/// run is unconfirmed. It guides the search, but it is neither logged nor the result until it has been compared.
class Standings {
 public:
  Standings(const std::filesystem::path& log, const Conditions& conditions);

  const std::vector<Trial>& trials() const { return trials_; }
  int resumed() const { return static_cast<int>(log_.earlier().size()); }
  /// The log's timed trials that are worth timing afresh: the three leaders, and the best starting point.
  const std::vector<Trial>& former_leaders() const { return former_leaders_; }

  /// The places of this run's timed trials, the best first. Only they have kernels to be timed against.
  const std::vector<std::size_t>& timed() const { return timed_; }
  const Trial* leader() const { return timed_.empty() ? nullptr : &trials_[timed_.front()]; }
  /// The leader, once that is confirmed. The log's best stays the best until it has been tried again.
  std::optional<Trial> best() const;
  bool awaits_old_best() const { return old_best_.has_value(); }
  /// How many trials have ended since one gained more than a hundredth.
  int trials_since_gain() const { return static_cast<int>(trials_.size() - last_gain_); }

  /// A later verdict on a schedule replaces an earlier one.
  void add(Trial trial, double seconds, bool is_confirmed = true);
  /// The best first.
  std::vector<std::size_t> unconfirmed() const;
  /// Gives an unconfirmed trial its verdict.
  void confirm(std::size_t place, const Trial& judged);
  /// Takes trials out of the running, and leaves their verdicts.
  void withdraw(const std::function<bool(const Trial&)>& test);

 private:
  void write_log();

  Log log_;
  std::vector<Trial> trials_;
  std::vector<Trial> former_leaders_;
  std::optional<Trial> old_best_;
  double earlier_seconds_ = 0;
  std::vector<std::size_t> timed_;
  std::set<std::size_t> unconfirmed_;
  std::size_t logged_ = 0;
  std::size_t last_gain_ = 0;
};

}  // namespace weft::tune
