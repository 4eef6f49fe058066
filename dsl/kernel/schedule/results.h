#pragma once

#include <weft/schedule.h>

#include <map>
#include <set>
#include <string>

// The names of what `in`, `clone_in`, `rfactor` and `specialize` make. They must differ from every other name in a
// schedule, and those are known only at its end. Until then a result is a name Term with a provisional `text`, whose
// `integer` is one more than the index of the directive that made it.
namespace weft {

Term provisional_result(const Directive& maker, std::size_t index);

inline bool is_result(const Term& term) { return term.kind == Term::Kind::name && term.integer != 0; }

/// The index of the directive that made a result.
inline std::size_t maker_of(const Term& result) { return result.integer - 1; }

/// Gives every result its final name. A directive's `result` is the name of its binding, or empty if it has none.
/// Names that are made up avoid `identifiers`.
void name_results(Schedule& schedule, const std::set<std::string>& identifiers);

/// Hands out names that are not yet in use.
class UniqueNames {
 public:
  /// Marks the names in a directive, other than results, as in use.
  void reserve(const Directive& directive);
  /// Takes `name` if it is free.
  bool try_claim(const std::string& name) { return used_.insert(name).second; }
  /// Takes the first of `base`, `base_2`, `base_3`, ... that is free and not in `avoid`.
  std::string claim(const std::string& base, const std::set<std::string>& avoid = {});

 private:
  void reserve(const Term& term);

  std::set<std::string> used_;
  std::map<std::string, int> tries_;
};

}  // namespace weft
