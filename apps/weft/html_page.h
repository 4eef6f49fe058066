#pragma once

// Whole pages, with no script and no link to anything outside them.

#include <string>
#include <vector>

#include "apps/weft/html_charts.h"
#include "apps/weft/report.h"

namespace weft::cli {

/// One schedule in full, and its place among `peers`.
std::string explain_page(const std::string& title, const Subject& subject, std::vector<Subject> peers);

/// Schedules that have been timed, with the table of their results.
std::string compare_page(const std::string& title, const std::vector<Subject>& subjects, double copy_seconds,
                         const Table& results);

}  // namespace weft::cli
