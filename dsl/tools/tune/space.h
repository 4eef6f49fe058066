#pragma once

// A space of schedules is a function that writes one, and asks for each decision as it comes to it. The questions that
// it asked are the moves that can be made from that schedule.

#include <weft/schedule.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft::tune {

/// The decisions that differ from their defaults, by the knob's name.
using Genes = std::map<std::string, int>;

/// One decision that a space asked for, with the values that it could have taken.
struct Knob {
  std::string name;
  std::vector<int> values;
  int value = 0;
  double weight = 1;        ///< How much a change is expected to matter.
  bool is_ordered = false;  ///< Whether near values give near speeds.
};

/// The gene that takes `fast_math` out of a schedule.
inline constexpr const char* exact_gene = "exact";

/// Answers a space's questions from some genes, and records each question as a Knob.
class Chooser {
 public:
  Chooser(Genes genes, bool may_use_fast_math) : genes_(std::move(genes)), may_use_fast_math_(may_use_fast_math) {}

  /// Returns the value that is nearest to the gene, or to `usual` if there is no gene. The values must rise.
  int size(const std::string& name, const std::vector<int>& values, int usual, double weight = 1);
  /// The gene if it is among the values, or else `usual`.
  int option(const std::string& name, const std::vector<int>& values, int usual, double weight = 1);
  bool flag(const std::string& name, bool usual, double weight = 1);
  bool fast_math(bool usual = true);

  /// The knobs that have been asked for and have more than one value.
  const std::vector<Knob>& knobs() const { return knobs_; }

 private:
  int note(const Knob& knob);

  Genes genes_;
  bool may_use_fast_math_;
  std::vector<Knob> knobs_;
};

struct Space {
  std::string name;
  std::function<std::string(Chooser&)> write;  ///< Returns the text of a schedule file.
  std::vector<Genes> seeds = {{}};             ///< Where to start, the most promising first.
};

/// The space in which each `param` of a file takes one of its choices, unless the context sets it. The text keeps its
/// comments and loops.
Space space_of_file(const std::string& name, const ScheduleFile& file, const ScheduleContext& context);

/// The space in which each split factor of a schedule may be up to four times smaller or larger. The text starts with
/// `opening`, and `floats` replaces the schedule's own `fast_math`.
Space space_of_factors(const std::string& name, Schedule schedule, const std::string& opening,
                       const std::string& floats);

bool uses_fast_math(const Schedule& schedule);

}  // namespace weft::tune
