#include "dsl/tools/tune/breeder.h"

#include <weft/error.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "dsl/tools/tune/structure.h"
#include "runtime/cache/cache.h"

namespace weft::tune {
namespace {

/// A space, a knob and its new value.
using Move = std::tuple<std::string, std::string, int>;

/// A name that stands for this knob of every Func, as "*rows" does for "blur_x.rows".
std::string kind_of(const std::string& knob) { return "*" + knob.substr(knob.rfind('.') + 1); }

struct Record {
  double loss = 0;  ///< The sum of the logarithms of each child's time over its parent's.
  double tries = 0;
};

constexpr int most_attempts = 400;

/// The weight with which a knob's value at `place` is drawn. An untried move is judged by its record on other Funcs.
double weight_of_move(const Knob& knob, std::size_t place, const Record& record, const Record& of_kind) {
  const auto from = std::ranges::find(knob.values, knob.value) - knob.values.begin();
  const auto distance = static_cast<double>(std::abs(static_cast<std::ptrdiff_t>(place) - from));
  if (distance == 0) return 0;
  const double prior = knob.weight / (knob.is_ordered ? distance * distance : std::sqrt(knob.values.size() - 1));
  if (record.tries == 0) return prior * std::exp(-12 * of_kind.loss / (of_kind.tries + 1));
  const double loss = record.loss / record.tries;
  return loss < -0.02 ? 4 * std::max(prior, 1.0) : prior * std::exp(-8 * loss) / (1 + 2 * record.tries);
}

Genes changes_of(const Trial& child, const Trial& parent) {
  Genes changes;
  std::ranges::set_difference(child.genes, parent.genes, std::inserter(changes, changes.end()));
  return changes;
}

/// The place of a space's fastest trial, or -1.
int leader_of(const std::vector<Trial>& trials, const std::string& origin) {
  int leader = -1;
  for (int i = 0; i < std::ssize(trials); ++i) {
    const bool counts = trials[i].origin == origin && trials[i].verdict == Verdict::timed;
    if (counts && (leader < 0 || trials[i].score < trials[leader].score)) leader = i;
  }
  return leader;
}

}  // namespace

/// How each mutation has fared. One that changed several knobs is shared equally among them.
class Breeder::Records {
 public:
  explicit Records(const std::vector<Trial>& trials) {
    constexpr double failure = 0.3;
    for (const Trial& trial : trials) {
      if (trial.parent < 0 || trials[trial.parent].verdict != Verdict::timed) continue;
      const Trial& parent = trials[trial.parent];
      const Genes moves = changes_of(trial, parent);
      const double loss = trial.verdict == Verdict::timed ? std::log(trial.score / parent.score) : failure;
      for (const auto& [knob, value] : moves) {
        for (const std::string& name : {knob, kind_of(knob)}) {
          Record& record = records_[{trial.origin, name, value}];
          record.loss += std::clamp(loss, -failure, failure) / static_cast<double>(moves.size());
          record.tries += 1 / static_cast<double>(moves.size());
        }
      }
    }
  }

  Record of(const Move& move) const { return records_.contains(move) ? records_.at(move) : Record(); }

 private:
  std::map<Move, Record> records_;
};

Breeder::Breeder(const Task& task, std::vector<Space> spaces, bool fast_math)
    : task_(task), spaces_(std::move(spaces)), fast_math_(fast_math) {
  // The spaces take turns. Only the first of the given schedules is tried before the rules' best seed.
  std::vector<std::pair<std::size_t, Trial>> ranked;
  for (std::size_t i = 0; i < spaces_.size(); ++i) {
    const Space& space = spaces_[i];
    for (std::size_t seed = 0; seed < space.seeds.size(); ++seed) {
      ranked.emplace_back(space.name == structure_name ? seed : i + seed, Trial{space.name, space.seeds[seed]});
    }
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [rank, trial] : ranked) waiting_.push_back(trial);
  for (const Space& space : spaces_) {
    for (const Genes& move : space.moves) moves_.push_back({space.name, move});
  }
}

void Breeder::add(Space space) {
  for (const Genes& seed : space.seeds) urge(space.name, seed);
  spaces_.push_back(std::move(space));
}

void Breeder::urge(const std::string& origin, const Genes& genes) { waiting_.push_front({origin, genes}); }

Trial Breeder::exact_twin(const Trial& trial) {
  Trial twin{trial.origin, trial.genes};
  twin.genes[exact_gene] = 1;
  complete(twin);
  return twin;
}

bool Breeder::exclude(const std::string& schedule) {
  Trial trial{.schedule = schedule};
  return complete(trial);
}

bool Breeder::is_start(const Trial& trial) { return trial.genes.size() == trial.genes.count(exact_gene); }

const Space* Breeder::find(const std::string& origin) const {
  const auto found = std::ranges::find(spaces_, origin, &Space::name);
  return found == spaces_.end() ? nullptr : &*found;
}

/// Schedules that differ only in their comments or their params' names are the same.
std::vector<std::string> Breeder::keys_of(const std::string& schedule) const {
  return {content_hash(schedule) + " as written", content_hash(to_string(task_.evaluate(schedule)))};
}

void Breeder::release(const Trial& trial) {
  for (const std::string& key : keys_of(trial.schedule)) seen_.erase(key);
}

bool Breeder::complete(Trial& trial) try {
  Chooser chooser(trial.genes, fast_math_);
  if (const Space* space = find(trial.origin)) trial.schedule = space->write(chooser);
  if (!seen_.insert(content_hash(trial.schedule) + " as written").second) return false;
  return seen_.insert(keys_of(trial.schedule).back()).second;
} catch (const Error& error) {
  // A file may rule some of its params' values out. Only the rules' own mistakes are worth a trial.
  trial.detail = error.what();
  trial.verdict = Verdict::refused;
  return trial.origin == structure_name && seen_.insert(trial.detail).second;
}

/// Returns the index of each seed's best descendant. Until a trial has been timed, the failed ones serve as parents.
std::vector<int> Breeder::parents(const std::vector<Trial>& trials) const {
  std::map<int, int> best_of_line;
  std::vector<int> line(trials.size());
  std::vector<int> places;
  for (int i = 0; i < std::ssize(trials); ++i) {
    line[i] = trials[i].parent < 0 ? i : line[trials[i].parent];
    if (find(trials[i].origin) == nullptr) continue;
    places.push_back(i);
    if (trials[i].verdict != Verdict::timed) continue;
    int& best = best_of_line.try_emplace(line[i], i).first->second;
    if (trials[i].score < trials[best].score) best = i;
  }
  if (!best_of_line.empty()) places.clear();
  for (const auto& [seed, best] : best_of_line) places.push_back(best);
  return places;
}

std::optional<Trial> Breeder::next_waiting() {
  while (!waiting_.empty()) {
    Trial trial = waiting_.front();
    waiting_.pop_front();
    if (distrusts_ && trial.parent < 0) trial.genes[exact_gene] = 1;
    if (find(trial.origin) != nullptr && complete(trial)) return trial;
  }
  return std::nullopt;
}

void Breeder::gather_gains(const std::vector<Trial>& trials) {
  const auto has_gained = [&](const Trial& trial) {
    return trial.verdict == Verdict::timed && trial.parent >= 0 && trial.score <= 0.98 * trials[trial.parent].score;
  };
  for (; gathered_ < trials.size(); ++gathered_) {
    const Trial& trial = trials[gathered_];
    if (!has_gained(trial)) continue;
    // Its siblings that came before it are tried on it, or it on them.
    for (std::size_t i = 0; i <= gathered_; ++i) {
      if (trials[i].parent == trial.parent && has_gained(trials[i]))
        moves_.push_front({trial.origin, changes_of(trials[i], trials[trial.parent])});
    }
  }
}

std::optional<Trial> Breeder::next_move(const std::vector<Trial>& trials) {
  gather_gains(trials);
  while (!moves_.empty()) {
    Trial trial = moves_.front();
    moves_.pop_front();
    if (distrusts_) trial.genes[exact_gene] = 1;
    trial.parent = leader_of(trials, trial.origin);
    if (trial.parent >= 0) trial.genes.insert(trials[trial.parent].genes.begin(), trials[trial.parent].genes.end());
    if (find(trial.origin) != nullptr && complete(trial)) return trial;
  }
  return std::nullopt;
}

void Breeder::mutate(Trial& child, const Records& records, int attempts) {
  const int changes = 1 + std::geometric_distribution<int>(attempts < 30 ? 0.8 : 0.3)(random_);
  for (int change = 0; change < changes; ++change) {
    Chooser chooser(child.genes, fast_math_);
    try {
      find(child.origin)->write(chooser);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the knobs seen so far can be used.
    }
    std::vector<std::pair<std::string, int>> moves;
    std::vector<double> weights;
    for (const Knob& knob : chooser.knobs()) {
      for (std::size_t i = 0; i < knob.values.size(); ++i) {
        const auto record = [&](const std::string& name) { return records.of({child.origin, name, knob.values[i]}); };
        const double weight = weight_of_move(knob, i, record(knob.name), record(kind_of(knob.name)));
        moves.emplace_back(knob.name, knob.values[i]);
        weights.push_back(attempts < most_attempts / 4 || weight == 0 ? weight : 1);
      }
    }
    if (moves.empty()) break;
    const auto& [name, value] = moves[std::discrete_distribution<int>(weights.begin(), weights.end())(random_)];
    child.genes[name] = value;
    // In a long pipeline one Func's change is lost in the noise, so a move is often made for all Funcs at once.
    const auto is_alike = [&, kind = kind_of(name)](const Knob& knob) { return kind_of(knob.name) == kind; };
    if (std::ranges::count_if(chooser.knobs(), is_alike) < 3 || !std::bernoulli_distribution(0.4)(random_)) continue;
    for (const Knob& knob : chooser.knobs()) {
      if (is_alike(knob)) child.genes[knob.name] = value;
    }
  }
}

std::vector<Trial> Breeder::next(const std::vector<Trial>& trials, double progress, int most) {
  if (const std::optional<Trial> seed = next_waiting()) return {*seed};
  if (const std::optional<Trial> move = next_move(trials)) return {*move};
  if (most == 0) return {};
  const std::vector<int> places = parents(trials);
  if (places.empty()) return {};
  const Records records(trials);
  double least = HUGE_VAL;
  for (const int place : places) least = std::min(least, std::max(trials[place].score, 1e-12));

  // Each repeat of a known schedule widens the search, until a small space has been seen whole.
  std::vector<Trial> children;
  for (int attempt = 0; attempt < most_attempts && children.empty(); ++attempt) {
    const double tolerance = (0.01 + 0.1 * std::pow(1 - std::min(progress, 1.0), 2)) * (1 + attempt * attempt / 16.0);
    std::vector<double> fitness;
    fitness.reserve(places.size());
    for (const int place : places)
      fitness.push_back(std::pow(least / std::max(trials[place].score, least), 1 / tolerance));
    const int parent = places[std::discrete_distribution<int>(fitness.begin(), fitness.end())(random_)];
    for (int sibling = 0; sibling < most && (sibling == 0 || !children.empty()); ++sibling) {
      Trial child{trials[parent].origin, trials[parent].genes, parent};
      mutate(child, records, attempt);
      if (complete(child)) children.push_back(child);
    }
  }
  return children;
}

}  // namespace weft::tune
