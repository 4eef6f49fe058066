#include "dsl/kernel/autoschedule/choices.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::rules {

int Chooser::note(const Knob& knob) {
  if (knob.values.size() > 1 && std::ranges::count(knobs_, knob.name, &Knob::name) == 0) knobs_.push_back(knob);
  return knob.value;
}

int Chooser::size(const std::string& name, const std::vector<int>& values, int usual, double weight) {
  const double wanted = genes_.contains(name) ? genes_.at(name) : usual;
  const int nearest = std::ranges::min(values, {}, [&](int value) { return std::abs(value - wanted); });
  return note({name, values, nearest, weight, /*is_ordered=*/true});
}

int Chooser::option(const std::string& name, const std::vector<int>& values, int usual, double weight) {
  const bool is_set = genes_.contains(name) && std::ranges::count(values, genes_.at(name)) > 0;
  return note({name, values, is_set ? genes_.at(name) : usual, weight});
}

bool Chooser::flag(const std::string& name, bool usual, double weight) {
  return option(name, {0, 1}, usual ? 1 : 0, weight) == 1;
}

bool Chooser::fast_math(bool usual) { return may_use_fast_math_ && !flag(exact_gene, !usual, usual ? 0.1 : 2); }

std::vector<int> up_to(std::vector<int> values, double limit) {
  while (values.size() > 1 && values.back() > limit) values.pop_back();
  return values;
}

int power_of_two_within(double limit) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(limit, 1.0, 0x1p20))));
}

}  // namespace weft::rules
