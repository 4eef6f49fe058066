#include "dsl/graph/dispatch/kernel_subjects.h"

#include <fmt/format.h>
#include <weft/describe.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/codegen/body_schedule.h"
#include "dsl/graph/codegen/kernel_source.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/inputs.h"
#include "dsl/graph/partition/layouts.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/kernel/binding.h"
#include "runtime/tensor/scalar.h"

namespace weft {
namespace {

using Step = ProgramPlan::Step;
using View = ProgramPlan::View;

/// On CUDA a kernel that updates a state offsets its own stores, which would land outside the outputs that a search
/// allocates for it.
bool moves_its_stores(const ProgramPlan& program, std::size_t step) {
  const auto is_state = [&](const View& view) { return !program.buffers[view.buffer].input.empty(); };
  return program.device == Device::cuda && std::ranges::any_of(program.steps[step].outputs, is_state);
}

bool has_empty_view(const Step& step, const DimValues& dims) {
  const auto is_empty = [&](const View& view) {
    return std::ranges::any_of(view.shape, [&](const Dim& extent) { return extent.evaluate(dims) <= 0; });
  };
  return std::ranges::any_of(step.inputs, is_empty) || std::ranges::any_of(step.outputs, is_empty);
}

/// A step's arguments with no elements, laid out as its kernel will find them.
Tensors call_of(const Algorithm& algorithm, const Step& step, const DimValues& dims) {
  Tensors call;
  auto input = step.inputs.begin(), output = step.outputs.begin();
  auto symbol = step.symbols.begin();
  for (const Argument& argument : signature(algorithm)) {
    if (argument.kind == Argument::Kind::scalar) {
      call[argument.name] = make_scalar(DType::i32, static_cast<double>(Dim(*symbol++).evaluate(dims)));
      continue;
    }
    const bool is_input = argument.kind == Argument::Kind::input;
    const View& view = *(is_input ? input++ : output++);
    const bool has_gaps = is_input && view.strides != fusion::dense_strides(view.shape);
    if (is_input || needs_size(argument))
      call[argument.name] =
          shape_only(argument.type, evaluate(view.shape, dims), has_gaps ? evaluate(view.strides, dims) : Shape());
  }
  return call;
}

/// Small and odd values of the symbols, at which the graph can run.
std::vector<DimValues> awkward_dims(const Graph& graph, const DimValues& dims) {
  const std::map<Dim, std::string> conditions = graph::size_conditions(graph);
  std::vector<DimValues> all;
  for (const std::int64_t most : {1, 3, 17, 67, 130, 1 << 30}) {
    DimValues each = dims;
    for (auto& [symbol, value] : each) value = std::max<std::int64_t>(1, std::min(most, value - 1));
    const auto holds = [&](const auto& condition) { return condition.first.evaluate(each) >= 0; };
    if (std::ranges::count(all, each) == 0 && std::ranges::all_of(conditions, holds)) all.push_back(each);
  }
  return all;
}

bool is_given(const ProgramPlan::Buffer& buffer) { return buffer.constant || !buffer.input.empty(); }

/// If a model's weights overflow the last cache, a kernel finds its own in memory. Timed alone, it would not.
void add_weights(tune::Task& task, const ProgramPlan& program, const Step& step, const DimValues& dims) {
  constexpr double cache_bytes = 48 << 20, most_copies = 64;
  double all = 0, own = 0;
  for (const ProgramPlan::Buffer& buffer : program.buffers) {
    if (is_given(buffer))
      all += static_cast<double>(product(buffer.type.shape).evaluate(dims)) *
             static_cast<double>(size_of(buffer.type.type));
  }
  auto view = step.inputs.begin();
  for (const std::string& name : argument_names(signature(task.algorithm), Argument::Kind::input)) {
    if (!is_given(program.buffers[view++->buffer])) continue;
    task.weights.insert(name);
    own += static_cast<double>(task.inputs.at(name).bytes());
  }
  const double copies = std::ceil(std::min(all, 2 * cache_bytes) / std::max(own, 1.0));
  if (all > cache_bytes && copies <= 4 * most_copies)
    task.weight_copies = static_cast<int>(std::min(copies, most_copies));
}

tune::Subject subject_of(const fusion::Group& group, const ProgramPlan& program, const Step& step,
                         const DimValues& dims, const GraphOptions& options) {
  const Algorithm& algorithm = *group.algorithm;
  tune::Task task{algorithm, options.target, call_of(algorithm, step, dims)};
  tune::Brief brief{.starts = {{planned_start, group.schedule, /*keeps_floats=*/true}}};
  if (const auto* body = std::get_if<fusion::Body>(&group.source->body)) {
    task.premises = fusion::premises_of(*body, !step.symbols.empty(), plan_options(options));
  } else {
    // The rules know attention only on tensor cores. Its other schedules have params.
    brief.searches_structure = std::get<fusion::AttentionBody>(group.source->body).on_tensor_cores;
    task.premises = {
        .opening = options.fast_math ? "fast_math();\n" : "", .is_step = true, .all_may_round = options.fast_math};
  }
  const auto is_symbolic = [](const View& view) { return !is_static(view.shape); };
  if (std::ranges::any_of(step.inputs, is_symbolic) || std::ranges::any_of(step.outputs, is_symbolic)) {
    for (const DimValues& other : awkward_dims(group.source->graph, dims)) {
      if (!has_empty_view(step, other)) task.cases.push_back(call_of(algorithm, step, other));
    }
  }
  add_weights(task, program, step, dims);
  return {task, brief};
}

}  // namespace

std::vector<KernelSubject> kernel_subjects(const std::vector<fusion::Plan>& plans, const DimValues& dims,
                                           const GraphOptions& options) {
  std::vector<KernelSubject> kernels;
  std::map<std::string, std::size_t> places;
  for (const fusion::Plan& plan : plans) {
    for (std::size_t i = 0; i < plan.groups.size(); ++i) {
      const fusion::Group& group = plan.groups[i];
      const Step& step = plan.program.steps[i];
      if (!group.algorithm || step.is_generator || moves_its_stores(plan.program, i) || has_empty_view(step, dims))
        continue;
      const auto [place, is_new] = places.try_emplace(group.name, kernels.size());
      if (is_new) kernels.push_back({group, subject_of(group, plan.program, step, dims, options)});
      ++kernels[place->second].launches;
    }
  }
  return kernels;
}

void warn_of_bugs(const TuneResult& result, const std::string& kernel, const GraphOptions& options) {
  for (const tune::Trial& trial : result.trials) {
    if (trial.verdict != tune::Verdict::wrong) continue;
    log_message(options, fmt::format("warning: a bug in Weft: a schedule of {} is wrong, and was dropped: {}\n{}",
                                     kernel, trial.detail, trial.schedule));
  }
}

}  // namespace weft
