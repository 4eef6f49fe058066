#pragma once

#include <string>

#include "dsl/tools/report/text.h"
#include "dsl/tools/tune/tune.h"

namespace weft::report {

/// The schedules of the last race, with their times.
Table finalists_table(const tune::Result& result);

/// Each candidate's time against the time of the search, the finalists, the failures and the file.
std::string tune_page(const std::string& title, const tune::Result& result, const std::string& file);

}  // namespace weft::report
