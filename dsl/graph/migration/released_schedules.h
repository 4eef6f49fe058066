// Weft 0.1.0 named a kernel's schedule file `<kind>_<12 hex digits>.sched`, by a hash of its Funcs. This folder keeps
// such files in use, and nothing outside it knows of those names.

#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "dsl/graph/codegen/plan.h"

namespace weft::fusion {

/// Gives each group for which 0.1.0 wrote a file that file's name, unless it has an edited file under its own.
/// `present` has the names of the folder's schedules. If none has the old form, this does no work. It changes no file.
void adopt_released_schedules(std::vector<Plan>& plans, const std::filesystem::path& folder,
                              const std::set<std::string>& present, const PlanOptions& options);

}  // namespace weft::fusion
