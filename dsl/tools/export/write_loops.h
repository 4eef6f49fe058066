#pragma once

#include "dsl/tools/export/draft.h"

namespace weft {

/// Adds the directives that give one stage of a Func its specializations, loops and prefetches. `is_factored` says
/// whether an rfactor has made the stage or changed it.
void write_loops(Draft& draft, const ir::Function& func, int stage, bool is_factored);

/// The enumerator's name in a table of dsl/kernel/apply/enumerations.h, or an empty name if the language lacks it.
template <class Table, class Enum>
Term enumerator(const Table& table, Enum value) {
  for (const auto& [name, entry] : table.entries) {
    if (entry == value) return {.kind = Term::Kind::name, .text = std::string(name)};
  }
  return {.kind = Term::Kind::name};
}

}  // namespace weft
