#include <weft/describe.h>

#include <algorithm>
#include <mutex>

#include "dsl/graph/dispatch/compile.h"
#include "dsl/tools/tune/tune.h"
#include "runtime/cache/cache.h"
#include "runtime/io/file.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/scalar.h"

namespace weft {
namespace {

constexpr const char* winner_name = "winner.sched";

/// The values of a step's symbols, under the names of its kernel's scalars.
Tensors scalars_of(const Algorithm& algorithm, const ProgramPlan::Step& step, const DimValues& dims) {
  Tensors scalars;
  for (const Argument& argument : signature(algorithm)) {
    if (argument.kind != Argument::Kind::scalar) continue;
    const std::int64_t value = Dim(step.symbols.at(scalars.size())).evaluate(dims);
    scalars[argument.name] = make_scalar(DType::i32, static_cast<double>(value));
  }
  return scalars;
}

/// Seeded random elements, laid out as the kernel will find them.
Tensor random_view(DType type, const ProgramPlan::View& view, const DimValues& dims, std::uint64_t seed) {
  const Shape shape = evaluate(view.shape, dims), strides = evaluate(view.strides, dims);
  std::int64_t size = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) size += (shape[axis] - 1) * strides[axis];
  const auto elements = std::make_shared<Tensor>(Tensor::random(type, {size}, seed));
  return Tensor::wrap(elements->data(), type, shape, strides, Device::cpu, elements);
}

std::string search_group(const fusion::Group& group, const tune::Task& task, const GraphOptions& options,
                         double seconds) {
  // The search starts from the planned schedule unchanged, including any fast_math that the planner put in it.
  const tune::Space start{"planned", [&](tune::Chooser&) { return group.schedule; }};
  const TuneResult result = tune::search(task, {{.budget = seconds, .fast_math = options.fast_math}, {start}});
  for (const tune::Trial& trial : result.trials) {
    if (trial.verdict != tune::Verdict::wrong) continue;
    log_message(options, fmt::format("warning: a bug in Weft: a schedule of {} is wrong, and was dropped: {}\n{}",
                                     group.name, trial.detail, trial.schedule));
  }
  if (result.best->verdict != tune::Verdict::timed) fail("no candidate was timed in {} s", seconds);
  const Kernel kernel = compile(task.algorithm, task.evaluate(result.best->schedule), task.target);
  if (task.target.api() == Target::Api::cuda && kernel.device() != Device::cuda) fail("the winner computes on the CPU");
  if (group.may_need_guards) compile_guarded_variant(kernel);
  return task.file_of(result.best->schedule, result.best->seconds);
}

std::string winner_of(const fusion::Group& group, const ProgramPlan::Step& step, const DimValues& dims,
                      const GraphOptions& options, double seconds) {
  const Algorithm& algorithm = *group.algorithm;
  const tune::Processor processor = tune::find_processor(options.target.api());
  Tensors scalars = scalars_of(algorithm, step, dims);
  std::string key = fmt::format("tuned\n{} {}\n{} {}\n{}", group.fingerprint, seconds, options.target.halide(),
                                options.target.arch(), processor.name);
  for (const auto& [name, value] : scalars) key += fmt::format(" {}", value.get({}));
  const CacheEntry entry = cached_folder(key, [&](const std::filesystem::path& folder) {
    tune::Task task{algorithm, options.target, scalars, processor};
    std::size_t place = 0;
    for (const Argument& argument : signature(algorithm)) {
      if (argument.kind != Argument::Kind::input) continue;
      task.inputs[argument.name] = random_view(argument.type, step.inputs.at(place), dims, place);
      ++place;
    }
    write_file(folder / winner_name, search_group(group, task, options, seconds));
  });
  return read_file(entry.path() / winner_name, std::size_t{1} << 30);
}

/// On CUDA a kernel that updates a state offsets its own stores, which would land outside the outputs that a search
/// allocates for it.
bool moves_its_stores(const ProgramPlan& program, std::size_t step) {
  const auto is_state = [&](const ProgramPlan::View& view) { return !program.buffers[view.buffer].input.empty(); };
  return program.device == Device::cuda && std::ranges::any_of(program.steps[step].outputs, is_state);
}

bool has_empty_view(const ProgramPlan::Step& step, const DimValues& dims) {
  const auto is_empty = [&](const ProgramPlan::View& view) { return product(view.shape).evaluate(dims) == 0; };
  return std::ranges::any_of(step.inputs, is_empty) || std::ranges::any_of(step.outputs, is_empty);
}

}  // namespace

void tune_groups(const Graph& rewritten, const DimValues& dims, const GraphOptions& options, double seconds) {
  static std::mutex alone;  // Two searches would spoil each other's times.
  const std::lock_guard lock(alone);
  for (const fusion::Plan& plan : plans_of_rewritten(rewritten, options)) {
    for (std::size_t i = 0; i < plan.groups.size(); ++i) {
      const fusion::Group& group = plan.groups[i];
      if (!group.algorithm || moves_its_stores(plan.program, i) || std::filesystem::exists(group.file)) continue;
      // A generator's schedule is its author's, and a kernel that has nothing to do cannot be timed.
      if (plan.program.steps[i].is_generator || has_empty_view(plan.program.steps[i], dims)) continue;
      try {
        write_file(group.file, winner_of(group, plan.program.steps[i], dims, options, seconds));
      } catch (const Error& error) {
        if (error.kind() == Error::Kind::no_gpu) throw;
        write_file(group.file, group.schedule);
        log_message(options, fmt::format("warning: {} keeps its planned schedule, since tuning failed:\n{}", group.name,
                                         error.what()));
      }
    }
  }
}

}  // namespace weft
