#pragma once

#include <weft/schedule.h>

#include <map>
#include <set>
#include <string>

// Names the results of `in`, `clone_in`, `rfactor` and `specialize`, which are new Funcs or stages. Their names must
// differ from every other name in the schedule, which is known only at its end. Until then a result is a name Term with
// a provisional `text`, whose `integer` is one more than the index of the directive that made it.
namespace weft {

Term provisional_result(const Directive& maker, std::size_t index);

inline bool is_result(const Term& term) { return term.kind == Term::Kind::name && term.integer != 0; }

/// The index of the directive that made a result.
inline std::size_t maker_of(const Term& result) { return result.integer - 1; }

/// Gives every result its final name. On entry a directive's `result` is the variable that it was bound to, or empty.
/// Generated names avoid `identifiers`.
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
