#include <weft/export.h>

#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/export.h"

namespace weft {

std::string export_schedule(const Workload& workload, const ExportOptions& options) {
  check_defines(workload.options(), workload.parameter_names({}));
  if (options.autoscheduler.empty()) return export_own_schedule(workload.algorithm());
  return export_autoschedule(workload.algorithm(), {.name = options.autoscheduler,
                                                    .shapes = workload.shapes(),
                                                    .scalars = workload.scalars(),
                                                    .parallelism = options.parallelism});
}

}  // namespace weft
