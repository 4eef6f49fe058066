#include <weft/explain.h>
#include <weft/progress.h>

#include "dsl/tools/explain/explain.h"
#include "dsl/tools/explain/show.h"

namespace weft {

ExplainResult explain(const Workload& workload, const ScheduleChoice& schedule, const ExplainOptions& options) {
  const ProgressStep step("explaining " + workload.algorithm().name());
  const NamedSchedule named = workload.schedule(schedule);
  ExplainResult result{workload.algorithm().name(), named.name};
  if (!options.show.empty()) result.code = show_code(workload, named, options.show);
  const auto explained = [&](const NamedSchedule& which, bool with_remedies) {
    return explain_schedule(workload.algorithm(), workload.evaluate(which), workload.target(),
                            {workload.shapes(), workload.scalars()}, with_remedies);
  };
  result.explanation = explained(named, true);
  if (!options.peers) return result;
  for (const NamedSchedule& peer : workload.shipped()) {
    try {
      if (peer.name != named.name && peer.file.applies(workload.context()))
        result.peers.emplace_back(peer.name, explained(peer, false));
    } catch (const Error& error) {
      // A shipped schedule may refuse this size or these parameters, which is no fault of the one being explained.
      if (error.kind() != Error::Kind::bad_input) throw;
    }
  }
  return result;
}

std::string show_code(const Workload& workload, const ScheduleChoice& schedule, const std::string& view) {
  const ProgressStep step("lowering " + workload.algorithm().name());
  return show_code(workload.algorithm(), workload.evaluate(workload.schedule(schedule)), workload.target(), view);
}

}  // namespace weft
