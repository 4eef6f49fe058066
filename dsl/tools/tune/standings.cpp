#include "dsl/tools/tune/standings.h"

#include <algorithm>

#include "dsl/tools/tune/breeder.h"

namespace weft::tune {

Standings::Standings(const std::filesystem::path& log, const Conditions& conditions)
    : log_(log, conditions), trials_(log_.earlier()), logged_(trials_.size()), last_gain_(trials_.size()) {
  std::vector<Trial> timed;
  for (const Trial& trial : trials_) {
    earlier_seconds_ = std::max(earlier_seconds_, trial.at);
    if (trial.verdict == Verdict::out_of_time && Breeder::is_start(trial)) continue;
    std::erase_if(timed, [&](const Trial& other) { return other.schedule == trial.schedule; });
    if (trial.verdict == Verdict::timed) timed.push_back(trial);
  }
  std::ranges::sort(timed, {}, &Trial::score);
  const auto start = std::ranges::find_if(timed, Breeder::is_start);
  for (auto trial = timed.begin(); trial != timed.end(); ++trial) {
    if (trial - timed.begin() < 3 || trial == start) former_leaders_.push_back(*trial);
  }
  if (!timed.empty()) old_best_ = timed.front();
}

std::optional<Trial> Standings::best() const {
  if (old_best_) return old_best_;
  const auto first = std::ranges::find_if(timed_, [&](std::size_t place) { return !unconfirmed_.contains(place); });
  return first == timed_.end() ? std::nullopt : std::optional(trials_[*first]);
}

void Standings::add(Trial trial, double seconds, bool is_confirmed) {
  trial.at = earlier_seconds_ + seconds;
  const std::size_t place = trials_.size();
  withdraw([&](const Trial& other) { return other.schedule == trial.schedule; });
  if (trial.verdict == Verdict::timed) {
    // The first after a resumption ties the new scores to the old.
    if (timed_.empty() && old_best_) trial.score *= old_best_->score / old_best_->seconds;
    if (timed_.empty() || trial.score < 0.99 * leader()->score) last_gain_ = place;
    if (!is_confirmed) unconfirmed_.insert(place);
    timed_.push_back(place);
  }
  trials_.push_back(std::move(trial));
  std::ranges::stable_sort(timed_, {}, [&](std::size_t each) { return trials_[each].score; });
  write_log();
}

std::vector<std::size_t> Standings::unconfirmed() const {
  std::vector<std::size_t> places(unconfirmed_.begin(), unconfirmed_.end());
  std::ranges::sort(places, {}, [&](std::size_t place) { return trials_[place].score; });
  return places;
}

void Standings::confirm(std::size_t place, const Trial& judged) {
  trials_[place] = judged;
  unconfirmed_.erase(place);
  withdraw([](const Trial& trial) { return trial.verdict != Verdict::timed; });
  write_log();
}

void Standings::withdraw(const std::function<bool(const Trial&)>& test) {
  std::erase_if(timed_, [&](std::size_t place) { return test(trials_[place]); });
}

/// The log keeps the order, since a trial names its parent by its place.
void Standings::write_log() {
  for (; logged_ < trials_.size() && !unconfirmed_.contains(logged_); ++logged_) {
    log_.add(trials_[logged_]);
    if (old_best_ && old_best_->schedule == trials_[logged_].schedule) old_best_.reset();
  }
}

}  // namespace weft::tune
