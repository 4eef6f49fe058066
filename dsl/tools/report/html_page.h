#pragma once

// Whole pages, with no script and no link to anything outside them.

#include <string>
#include <vector>

#include "dsl/tools/report/html_charts.h"
#include "dsl/tools/report/report.h"

namespace weft::cli {

// A title is text, and a body or a content is HTML.
std::string page(const std::string& title, const std::string& body);
std::string section(const std::string& title, const std::string& content);
std::string side_by_side(const std::string& left, const std::string& right);
std::string table_section(const Table& table);

/// One schedule in full, and its place among `peers`.
std::string explain_page(const std::string& title, const Subject& subject, std::vector<Subject> peers);

/// Schedules that have been timed, with the table of their results.
std::string compare_page(const std::string& title, const std::vector<Subject>& subjects, double copy_seconds,
                         const Table& results);

}  // namespace weft::cli
