#pragma once

#include <weft/schedule.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct Enumeration {
  std::string_view name;
  std::vector<std::string> enumerators;

  /// Whether `term` is one of the enumerators, bare or with this enumeration's prefix.
  bool holds(const Term& term) const;
};

std::span<const Enumeration> enumerations();

/// The enumeration called `name`, or null.
const Enumeration* find_enumeration(std::string_view name);

/// Whether some enumeration holds `term`.
bool is_enumerator(const Term& term);

/// Turns `TailStrategy::RoundUp` into `RoundUp` throughout a term. Prefixes are kept only until they are checked.
Term without_prefixes(Term term);

}  // namespace weft
