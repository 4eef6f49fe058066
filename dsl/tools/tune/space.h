#pragma once

// A space of schedules is a function that writes one, and asks for each decision as it comes to it. The questions that
// it asked are the moves that can be made from that schedule.

#include <weft/schedule.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft::tune {

/// The decisions that differ from the usual, by name.
using Genes = std::map<std::string, int>;

struct Knob {
  std::string name;
  std::vector<int> values;
  int value = 0;
  double weight = 1;        ///< How much a change is expected to matter.
  bool is_ordered = false;  ///< Whether near values give near speeds.
};

/// The gene that takes `fast_math` out of a schedule.
inline constexpr const char* exact_gene = "exact";

class Chooser {
 public:
  Chooser(Genes genes, bool may_use_fast_math) : genes_(std::move(genes)), may_use_fast_math_(may_use_fast_math) {}

  /// The one of some rising values that is nearest to the gene, or else to `usual`.
  int size(const std::string& name, const std::vector<int>& values, int usual, double weight = 1);
  /// The gene if it is among the values, or else `usual`.
  int option(const std::string& name, const std::vector<int>& values, int usual, double weight = 1);
  bool flag(const std::string& name, bool usual, double weight = 1);
  bool fast_math(bool usual = true);

  /// Those with more than one value.
  const std::vector<Knob>& knobs() const { return knobs_; }

 private:
  int note(const Knob& knob);

  Genes genes_;
  bool may_use_fast_math_;
  std::vector<Knob> knobs_;
};

struct Space {
  std::string name;
  std::function<std::string(Chooser&)> write;  ///< The text of a file.
  std::vector<Genes> seeds = {{}};             ///< Where to start, the most promising first.
};

/// A file with each of its `param`s at one of its choices, but for those that the context sets. The text keeps its
/// comments and loops.
Space space_of_file(const std::string& name, const ScheduleFile& file, const ScheduleContext& context);

/// A schedule with each factor of its splits free to halve or double. `opening` goes first, and `floats` takes the
/// place of its `fast_math`.
Space space_of_factors(const std::string& name, Schedule schedule, const std::string& opening,
                       const std::string& floats);

bool uses_fast_math(const Schedule& schedule);

}  // namespace weft::tune
