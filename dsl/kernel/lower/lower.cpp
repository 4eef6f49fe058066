#include "dsl/kernel/lower/lower.h"

#include <fmt/ranges.h>

#include <ranges>

#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/lower/floats/settle_floats.h"
#include "dsl/kernel/lower/gpu/device_code.h"
#include "dsl/kernel/lower/passes.h"
#include "dsl/kernel/lower/workarounds/twin_outputs.h"
#include "dsl/kernel/tensor_core/launch.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Level = LoweringPass::Level;
using AfterPass = std::function<void(const LoweringPass& pass, const LoweringState& state)>;

void run_passes(LoweringState& state, const std::set<Level>& levels, const AfterPass& after) {
  for (const LoweringPass& pass : lowering_passes()) {
    if (!levels.contains(pass.level) || !pass.applies_to(state.scheduled.target)) continue;
    pass.run(state);
    if (after) after(pass, state);
  }
}

/// Halide calls this after its own passes, and before it splits off the GPU kernels.
class StatementPasses : public ir::IRMutator {
 public:
  StatementPasses(LoweringState& state, const AfterPass& after) : state_(state), after_(after) {}

  using ir::IRMutator::mutate;
  ir::Stmt mutate(const ir::Stmt& stmt) override {
    state_.stmt = stmt;
    run_passes(state_, {Level::statement}, after_);
    return state_.stmt;
  }

 private:
  LoweringState& state_;
  const AfterPass& after_;
};

/// Takes finished Funcs through Halide's lowering and the passes that follow it.
Halide::Module make_module(LoweringState& state, const Halide::Target& target, const AfterPass& after) try {
  const FuncGraph& graph = state.scheduled.graph;
  std::vector<Halide::Argument> arguments;
  for (const Halide::Parameter& input : graph.inputs) {
    arguments.emplace_back(input.name(),
                           input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar,
                           input.type(), input.dimensions(), input.get_argument_estimates());
  }
  Halide::Pipeline pipeline(std::vector<Halide::Func>(graph.outputs.begin(), graph.outputs.end()), graph.requirements);
  state.has_wide_indices = target.has_large_buffers();
  pipeline.add_custom_lowering_pass(new StatementPasses(state, after));
  Halide::Module module = pipeline.compile_to_module(arguments, state.options.entry, target);
  module.set_any_strict_float(has_exact_floats(module.get_conceptual_stmt(), state.scheduled));
  restore_argument_names(module.functions().back(), state.former_names);

  state.ptx = ptx_of(module);
  if (state.ptx.empty()) return module;
  std::vector<ir::Stmt> host_code;
  for (const ir::LoweredFunc& function : module.functions()) host_code.push_back(function.body);
  state.stmt = ir::Block::make(host_code);
  run_passes(state, {Level::ptx}, after);
  return with_ptx(module, state.ptx);
} catch (const Halide::Error& error) {
  explain_halide_error(state.scheduled, message_of(error));
}

Halide::Module lower_observed(LoweringState state, const AfterPass& after) {
  run_passes(state, {Level::work, Level::funcs}, after);
  const Halide::Target target = state.options.target;
  const bool narrow = state.options.fall_back.defined() && prefers_narrow_indices(state.scheduled);
  if (narrow || target.bits != 64) return make_module(state, target, after);
  try {
    return make_module(state, target.with_feature(Halide::Target::LargeBuffers), after);
  } catch (const Error&) {
    // Halide cannot shuffle lanes, or bound some storage, by 64-bit indices. Small buffers can do without them, and
    // large ones are then refused at their call.
    if (state.scheduled.target.api() == Target::Api::cpu) throw;
    return make_module(state, target, after);
  }
}

std::string text_of_definitions(const FuncGraph& graph) {
  const auto list = [](const std::vector<Expr>& exprs) {
    return fmt::to_string(fmt::join(exprs | std::views::transform(text_of<Expr>), ", "));
  };
  std::string text;
  for (const ir::Function& func : graph.funcs) {
    if (func.has_extern_definition()) continue;
    for (const ir::Definition& stage : stages_of(func)) {
      const std::string condition = ir::is_const_one(stage.predicate()) ? "" : " where " + text_of(stage.predicate());
      text += fmt::format("{}({}) = {}{}\n", func.name(), list(stage.args()), list(stage.values()), condition);
    }
  }
  return text;
}

}  // namespace

bool is_one_product(const ScheduledGraph& scheduled) {
  return scheduled.matrix_kernels.size() == 1 && std::ranges::all_of(scheduled.graph.funcs, [&](const ir::Function& f) {
           return is_inlined(f, scheduled.graph) || tensor_core::kernel_storing(scheduled.matrix_kernels, f.name());
         });
}

bool prefers_narrow_indices(const ScheduledGraph& scheduled) {
  // 64-bit indices cost registers and hide alignment on a GPU, and slow a CPU's gathers.
  return !is_one_product(scheduled) && (scheduled.target.api() != Target::Api::cpu || has_gather(scheduled.graph));
}

Halide::Module lower(ScheduledGraph scheduled, const LowerOptions& options) {
  Halide::Module module = lower_observed({std::move(scheduled), options}, nullptr);
  // A target with C++ name mangling needs it for the functions that a kernel calls. The kernel is still called as C.
  for (ir::LoweredFunc& function : module.functions()) function.name_mangling = Halide::NameMangling::C;
  return module;
}

std::vector<std::string> lowering_pass_names(const Target& target) {
  std::vector<std::string> names;
  for (const LoweringPass& pass : lowering_passes()) {
    if (pass.applies_to(target)) names.emplace_back(pass.name);
  }
  return names;
}

std::string dump_after_pass(const std::string& pass, ScheduledGraph scheduled, const LowerOptions& options) {
  if (const std::vector<std::string> names = lowering_pass_names(scheduled.target);
      std::ranges::count(names, pass) == 0) {
    throw Error(Error::bad_argument, fmt::format("lowering for this target has no pass '{}'", pass),
                suggest(pass, names, "passes"));
  }
  std::string text;
  const auto dump = [&](const LoweringPass& done, const LoweringState& state) {
    if (done.name != pass) return;
    text = done.level == Level::ptx         ? state.ptx
           : done.level == Level::statement ? text_of(state.stmt)
                                            : text_of_definitions(state.scheduled.graph);
  };
  try {
    lower_observed({std::move(scheduled), options}, dump);
  } catch (const Error&) {
    // The dump is most useful when a later pass refuses the kernel.
    if (text.empty()) throw;
  }
  return text;
}

std::map<std::string, std::string> settle_work(ScheduledGraph& scheduled) {
  LoweringState state{std::move(scheduled)};
  run_passes(state, {Level::work}, nullptr);
  scheduled = std::move(state.scheduled);
  return state.former_names;
}

}  // namespace weft
