#include <weft/graph_tools.h>

#include <set>

#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/dispatch/schedule_folder.h"
#include "dsl/graph/ir/specialize.h"

namespace weft {

GraphPlan plan_kernels(const GraphWorkload& workload, const GraphOptions& options) {
  std::vector<fusion::Group> groups = plan_rewritten(rewrite_graph(workload.graph(), options), options).groups;
  if (!options.schedules.empty()) settle_schedules(groups, options);
  GraphPlan plan{workload.name()};
  std::set<std::string> distinct;
  for (fusion::Group& group : groups) {
    group.bytes_moved = graph::substitute(group.bytes_moved, workload.dims());
    group.bytes_saved = graph::substitute(group.bytes_saved, workload.dims());
    plan.bytes_moved = plan.bytes_moved + group.bytes_moved;
    plan.bytes_saved = plan.bytes_saved + group.bytes_saved;
    plan.groups.push_back(group);
    if (!group.algorithm) continue;
    ++plan.kernels;
    distinct.insert(group.kernel());
  }
  plan.distinct_kernels = static_cast<int>(distinct.size());
  return plan;
}

}  // namespace weft
