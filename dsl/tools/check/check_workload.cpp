#include <weft/progress.h>

#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/check/check.h"
#include "dsl/tools/check/host_stages.h"
#include "dsl/tools/explain/slow_runs.h"

namespace weft {

CheckResult check(const Workload& workload, const ScheduleChoice& schedule, const CheckOptions& options) {
  if (!options.static_only) require_device(workload.target());
  const NamedSchedule named = workload.schedule(schedule);
  const ProgressStep step("checking " + named.name);
  const bool has_size = workload.has_size() && !options.static_only;
  const std::jthread notice =
      has_size ? announce_if_slow({{&workload, named, 2}, {&workload, std::nullopt, 1}}) : std::jthread();
  const CheckInputs inputs{workload.scalars(), has_size ? workload.inputs() : Tensors()};
  const Schedule directives = workload.evaluate(named);
  CheckResult result = check_schedule(workload.algorithm(), directives, workload.target(), options, inputs);
  result.host_stages = find_host_stages(workload.algorithm(), directives, workload.target());
  result.schedule = named.name;
  return result;
}

}  // namespace weft
