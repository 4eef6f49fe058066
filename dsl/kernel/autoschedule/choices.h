#pragma once

// The rules ask for each decision as they come to it, and say what they would choose. `auto` takes every default, and
// the tuner varies the answers.

#include <map>
#include <string>
#include <vector>

namespace weft::rules {

/// The decisions that differ from their defaults, by the knob's name.
using Genes = std::map<std::string, int>;

/// One decision that was asked for, with the values that it could have taken.
struct Knob {
  std::string name;
  std::vector<int> values;
  int value = 0;
  double weight = 1;        ///< How much a change is expected to matter.
  bool is_ordered = false;  ///< Whether near values give near speeds.
};

/// The gene that takes `fast_math` out of a schedule.
inline constexpr const char* exact_gene = "exact";

/// Answers questions from some genes, and records each question as a Knob.
class Chooser {
 public:
  Chooser(Genes genes, bool may_use_fast_math) : genes_(std::move(genes)), may_use_fast_math_(may_use_fast_math) {}

  /// Returns the value that is nearest to the gene, or to `usual` if there is no gene. The values must rise.
  int size(const std::string& name, const std::vector<int>& values, int usual, double weight = 1);
  /// The gene if it is among the values, or else `usual`.
  int option(const std::string& name, const std::vector<int>& values, int usual, double weight = 1);
  bool flag(const std::string& name, bool usual, double weight = 1);
  bool fast_math(bool usual = true);

  /// The gene of a knob that sets the default of many others, or else `usual`.
  int shared(const std::string& name, int usual) const { return genes_.contains(name) ? genes_.at(name) : usual; }

  /// The knobs that have been asked for and have more than one value.
  const std::vector<Knob>& knobs() const { return knobs_; }

 private:
  int note(const Knob& knob);

  Genes genes_;
  bool may_use_fast_math_;
  std::vector<Knob> knobs_;
};

/// Drops the rising values that exceed a limit, but always keeps the first.
std::vector<int> up_to(std::vector<int> values, double limit);

/// The largest power of two that is at most `limit`, and at least 1.
int power_of_two_within(double limit);

}  // namespace weft::rules
