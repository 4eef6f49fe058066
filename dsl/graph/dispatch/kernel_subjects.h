#pragma once

#include <vector>

#include "dsl/graph/dispatch/compile.h"
#include "dsl/tools/tune/jobs.h"

namespace weft {

/// A kernel of a graph, as the tuner takes it.
struct KernelSubject {
  fusion::Group group;  ///< The first that has its name.
  tune::Subject subject;
  int launches = 0;
};

/// The name of the start that is the planned schedule.
inline constexpr const char* planned_start = "planned";

/// One for each schedule file of these plans, at these values of the symbols. It leaves out users' ops and generators,
/// whose schedules are their authors', the kernels that have nothing to do, and those that write a state on CUDA.
std::vector<KernelSubject> kernel_subjects(const std::vector<fusion::Plan>& plans, const DimValues& dims,
                                           const GraphOptions& options);

/// Logs the candidates that were wrong.
void warn_of_bugs(const TuneResult& result, const std::string& kernel, const GraphOptions& options);

}  // namespace weft
