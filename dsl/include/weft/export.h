#pragma once

#include <weft/workload.h>

#include <string>

namespace weft {

struct ExportOptions {
  /// --auto: Adams2019, Mullapudi2016, Li2018 or Anderson2021. If it is empty, the generator's own schedule is written.
  std::string autoscheduler;
  /// What the autoscheduler plans for. The default is the thread count, or the GPU's multiprocessors.
  int parallelism = 0;
  ScheduleChoice schedule;  ///< -s: a schedule to write in place of those, with its `param`s and loops evaluated.
  /// --cpp: writes a block of Halide's C++ for the generator's `generate()`. With no schedule or autoscheduler it takes
  /// the workload's default. The directives that only Weft has become comments, and a note names them.
  bool cpp = false;
};

/// The text of a schedule file that does what the generator's own schedule does, or what one of Halide's autoschedulers
/// chooses at the workload's size. Comments in it name what had to be left out.
std::string export_schedule(const Workload& workload, const ExportOptions& options = {});

}  // namespace weft
