#pragma once

#include <weft/workload.h>

#include <string>

namespace weft {

struct ExportOptions {
  /// --auto: Adams2019, Mullapudi2016, Li2018 or Anderson2021. If it is empty, the generator's own schedule is written.
  std::string autoscheduler;
  /// What the autoscheduler plans for. The default is the thread count, or the GPU's multiprocessors.
  int parallelism = 0;
};

/// The text of a schedule file that does what the generator's own schedule does, or what one of Halide's autoschedulers
/// chooses at the workload's size. Comments in it name what had to be left out.
std::string export_schedule(const Workload& workload, const ExportOptions& options = {});

}  // namespace weft
