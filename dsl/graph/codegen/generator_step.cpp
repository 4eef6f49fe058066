#include <fmt/ranges.h>
#include <weft/compile.h>

#include <algorithm>
#include <cstring>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/generator_call.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/apply/apply.h"
#include "runtime/cache/cache.h"

namespace weft::fusion {
namespace {

/// A Func that is computed inside another's loops runs wherever that one does, so only those at the root can be at
/// fault.
void check_on_gpu(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  const ScheduledGraph scheduled = apply_schedule(algorithm, schedule, target);
  const auto is_on_gpu = [](const ir::Definition& stage) {
    return std::ranges::any_of(branches_of(stage), [](const ir::Definition& branch) {
      return std::ranges::any_of(branch.schedule().dims(), is_gpu_loop, &ir::Dim::for_type);
    });
  };
  for (const ir::Function& func : scheduled.graph.funcs) {
    if (func.has_extern_definition() || is_inlined(func, scheduled.graph)) continue;
    if (!scheduled.graph.is_output(func) && !func.schedule().compute_level().is_root()) continue;
    if (std::ranges::all_of(stages_of(func), is_on_gpu)) continue;
    throw Error(Error::bad_schedule,
                fmt::format("its schedule leaves {} on the CPU, but the target is a GPU", func.name()),
                "put every stage in GPU loops, or start the file with `requires cpu;` and give the op another",
                scheduled.origins.nearest(func.name()));
  }
}

/// The text of the first of the op's files that applies.
std::string schedule_for(const graph::GeneratorCall& call, const Target& target) {
  const ScheduleContext context = schedule_context(call.algorithm, target);
  const auto file = std::ranges::find_if(*call.schedules, [&](const ScheduleFile& f) { return f.applies(context); });
  if (file == call.schedules->end()) {
    throw Error(
        Error::bad_schedule,
        fmt::format("the op has no schedule that applies where the features are {}", fmt::join(context.features, ", ")),
        "add one to GeneratorOp::schedules");
  }
  // Mistakes are found here, so that they point into the user's own file.
  const Schedule schedule = file->evaluate(context);
  if (target.api() == Target::Api::cpu) {
    apply_schedule(call.algorithm, schedule, target);
  } else {
    check_on_gpu(call.algorithm, schedule, target);
  }
  return schedule.directives.empty() ? "" : schedule.directives[0].span.source->text;
}

}  // namespace

void plan_generator(const Graph& graph, const Target& target, Group& group, ProgramPlan::Step& step) {
  const Node& node = group.nodes[0];
  graph::at_node(node, [&] {
    const graph::GeneratorCall call = graph::generator_call(graph, node, target);
    const Algorithm::State& state = call.algorithm.state();
    group.algorithm = call.algorithm;
    group.schedule = schedule_for(call, target);
    // The name covers what chose the Funcs and not the Funcs, so that an edited schedule outlives a change to them.
    std::string facts = fmt::format("{} {}", static_cast<int>(target.api()), state.params);
    for (const Argument& argument : state.signature) {
      facts += fmt::format(" {} {}", to_string(argument.type), argument.dimensions.size());
      if (argument.kind != Argument::Kind::scalar) continue;
      const Tensor& scalar = call.scalars.at(argument.name);
      std::memcpy(&step.scalars.emplace_back(), scalar.data(), scalar.bytes());
    }
    group.kind = "generator";
    group.name = fmt::format("{}_{}_{:.8}", group.kind, node.op, content_hash(facts));
    group.fingerprint = state.fingerprint + group.name;
    step.is_generator = true;
  });
}

}  // namespace weft::fusion
