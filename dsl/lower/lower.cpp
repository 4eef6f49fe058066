#include "dsl/lower/lower.h"

#include "dsl/apply/legality.h"
#include "dsl/lower/device_code.h"
#include "dsl/lower/inline_deep.h"
#include "dsl/lower/loop_nest.h"
#include "dsl/lower/settle_floats.h"

namespace weft {
namespace {

/// Runs after all of Halide's passes, before GPU kernels are split off.
class LastPass : public ir::IRMutator {
 public:
  LastPass(const ScheduledGraph& scheduled, const LowerOptions& options) : scheduled_(scheduled), options_(options) {}

  using ir::IRMutator::mutate;
  ir::Stmt mutate(const ir::Stmt& stmt) override {
    check_resources(stmt, scheduled_);
    const ir::Stmt lowered = scheduled_.target.api() == Target::Api::cpu ? stmt : lower_bfloat_on_device(stmt);
    return Rewriter([&](const Expr& expr) {
             const auto* call = expr.as<ir::Call>();
             const bool too_small = call && (call->name == "halide_error_access_out_of_bounds" ||
                                             call->name == "halide_error_explicit_bounds_too_small");
             return too_small ? options_.when_too_small : Expr();
           })
        .mutate(lowered);
  }

 private:
  const ScheduledGraph& scheduled_;
  const LowerOptions& options_;
};

}  // namespace

Halide::Module lower(ScheduledGraph scheduled, const LowerOptions& options) {
  settle_floats(scheduled);
  inline_deep(scheduled);
  check_loop_nest(scheduled);

  std::vector<Halide::Func> outputs;
  for (const ir::Function& output : scheduled.graph.outputs) outputs.emplace_back(output);
  std::vector<Halide::Argument> arguments;
  for (const Halide::Parameter& input : scheduled.graph.inputs) {
    arguments.emplace_back(input.name(), input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar,
                           input.type(), input.dimensions(), input.get_argument_estimates());
  }
  Halide::Pipeline pipeline(outputs, scheduled.graph.requirements);
  pipeline.add_custom_lowering_pass(new LastPass(scheduled, options));
  try {
    const Halide::Module module = pipeline.compile_to_module(arguments, options.entry, options.target);
    return scheduled.target.api() == Target::Api::cuda ? with_launch_bounds(module) : module;
  } catch (const Halide::Error& error) {
    explain_halide_error(scheduled, message_of(error));
  }
}

}  // namespace weft
