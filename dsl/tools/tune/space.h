#pragma once

// A space of schedules is a function that writes one, and asks for each decision as it comes to it. The questions that
// it asked are the moves that can be made from that schedule.

#include <weft/schedule.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/autoschedule/choices.h"

namespace weft::tune {

using rules::Chooser;
using rules::exact_gene;
using rules::Genes;
using rules::Knob;

struct Space {
  std::string name;
  std::function<std::string(Chooser&)> write;  ///< Returns the text of a schedule file.
  std::vector<Genes> seeds = {{}};             ///< Where to start, the most promising first.
  std::vector<Genes> moves;                    ///< Each is then tried on the fastest so far.
};

/// A schedule's file, as it can be sent to another machine.
struct Start {
  std::string name;
  std::string text;
  bool keeps_floats = false;  ///< Whether its `fast_math` stays as it is, whatever the search allows.
};

Start start_of(const std::string& name, const ScheduleFile& file, const ScheduleContext& context);

/// The space in which each `param` of a file takes one of its choices, unless the context sets it. The text keeps its
/// comments and loops.
Space space_of_file(const Start& start, const ScheduleContext& context);

/// The space in which each split factor of a schedule may be up to four times smaller or larger. The text starts with
/// `opening`, and `floats` replaces the schedule's own `fast_math`.
Space space_of_factors(const std::string& name, Schedule schedule, const std::string& opening,
                       const std::string& floats);

bool uses_fast_math(const Schedule& schedule);

}  // namespace weft::tune
