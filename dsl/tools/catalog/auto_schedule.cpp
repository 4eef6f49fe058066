#include <fmt/format.h>
#include <weft/workload.h>

#include <algorithm>

#include "dsl/kernel/autoschedule/rules.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/export.h"

namespace weft {
namespace {

bool places_work(const Schedule& schedule, const Target& target) {
  return std::ranges::any_of(schedule.directives, [&](const Directive& directive) {
    if (target.api() != Target::Api::cpu) return directive.name.starts_with("gpu");
    return directive.name != "fast_math" && directive.name != "any_size" && !directive.name.starts_with("bound");
  });
}

}  // namespace

std::string Workload::auto_schedule() const {
  ScheduleContext without_params = context();
  without_params.params.clear();
  const Problem problem{shapes(), scalars()};
  ScheduleWriter out;
  out.comment(fmt::format("What the rules choose for {}, {}.", algorithm_.name(),
                          options_.fast_math ? "with fast math" : "with exact floats"));
  const rules::Outline outline = rules::outline_of(algorithm_, target(), without_params, problem);
  return out.text() + requirement_of(target()) +
         rules::usual_schedule(algorithm_, target(), outline, options_.fast_math);
}

bool Workload::schedules_itself() const try {
  return places_work(evaluate({own_name, own_schedule(algorithm_)}), target());
} catch (const Error&) {
  return true;  // It has one, whose faults show when it is used.
}

NamedSchedule Workload::usual_for_generator() const {
  NamedSchedule own{own_name, own_schedule(algorithm_)};
  if (places_work(evaluate(own), target())) return own;
  try {
    shapes();
  } catch (const Error&) {
    // A bundle can be made with no size at all, but the rules need one. Any other tool reports the error itself.
    return own;
  }
  return {auto_name, ScheduleFile::parse(auto_schedule(), "<auto>")};
}

}  // namespace weft
