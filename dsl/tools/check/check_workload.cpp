#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/check/check.h"

namespace weft {

CheckResult check(const Workload& workload, const ScheduleChoice& schedule, const CheckOptions& options) {
  if (!options.static_only) require_device(workload.target());
  const NamedSchedule named = workload.schedule(schedule);
  const CheckInputs inputs{workload.scalars(),
                           workload.has_size() && !options.static_only ? workload.inputs() : Tensors()};
  CheckResult result =
      check_schedule(workload.algorithm(), workload.evaluate(named), workload.target(), options, inputs);
  result.schedule = named.name;
  return result;
}

}  // namespace weft
