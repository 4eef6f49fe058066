#pragma once

// Whole pages, with no script and no link to anything outside them.

#include <string>

#include "dsl/tools/report/text.h"

namespace weft::report {

// A title is text, and a body or a content is HTML.
std::string page(const std::string& title, const std::string& body);
std::string section(const std::string& title, const std::string& content);
std::string side_by_side(const std::string& left, const std::string& right);
std::string table_section(const Table& table);

}  // namespace weft::report
