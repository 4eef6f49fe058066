#include "dsl/kernel/lower/lower.h"

#include <weft/error.h>

#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/lower/checks/size_checks.h"
#include "dsl/kernel/lower/cpu/clamped_loads.h"
#include "dsl/kernel/lower/cpu/masked_loops.h"
#include "dsl/kernel/lower/cpu/stream_stores.h"
#include "dsl/kernel/lower/floats/blocked_sums.h"
#include "dsl/kernel/lower/floats/define_operations.h"
#include "dsl/kernel/lower/floats/settle_floats.h"
#include "dsl/kernel/lower/gpu/device_code.h"
#include "dsl/kernel/lower/gpu/displaced_stores.h"
#include "dsl/kernel/lower/gpu/kernel_assertions.h"
#include "dsl/kernel/lower/gpu/private_registers.h"
#include "dsl/kernel/lower/gpu/split_grids.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/workarounds/block_scratch.h"
#include "dsl/kernel/lower/workarounds/bound_thread_storage.h"
#include "dsl/kernel/lower/workarounds/codegen_faults.h"
#include "dsl/kernel/lower/workarounds/host_operations.h"
#include "dsl/kernel/lower/workarounds/inline_deep.h"
#include "dsl/kernel/lower/workarounds/tuple_updates.h"
#include "dsl/kernel/lower/workarounds/twin_outputs.h"
#include "dsl/kernel/lower/zero_undefined.h"
#include "dsl/kernel/tensor_core/launch.h"

namespace weft {
namespace {

/// Runs after all of Halide's passes, before GPU kernels are split off.
class LastPass : public ir::IRMutator {
 public:
  LastPass(const ScheduledGraph& scheduled, const LowerOptions& options, const StorageBounds& proven,
           bool has_wide_indices)
      : scheduled_(scheduled), options_(options), proven_(proven), has_wide_indices_(has_wide_indices) {}

  using ir::IRMutator::mutate;
  ir::Stmt mutate(const ir::Stmt& with_stand_ins) override {
    ir::Stmt stmt = tensor_core::launch_stand_ins(with_stand_ins, scheduled_.matrix_kernels,
                                                  {options_.target, options_.fall_back, is_one_product(scheduled_)});
    stmt = privatise_registers(stmt, scheduled_);
    check_resources(stmt, scheduled_);
    stmt = assert_sizes_fit(stmt, scheduled_.graph, has_wide_indices_, options_.fall_back);
    const Target::Api api = scheduled_.target.api();
    if (api != Target::Api::cpu) stmt = assert_before_kernels(stmt, scheduled_, proven_);
    // Before a masked loop is split: with blocks in each of its pieces, LLVM spills the accumulators.
    stmt = peel_block_starts(stmt, /*is_guarded=*/!options_.fall_back.defined());
    if (api == Target::Api::cpu) stmt = split_masked_loops(stmt, scheduled_.graph);
    stmt = mend_host_operations(define_operations(stmt, scheduled_.graph), options_.target);
    const ir::Stmt lowered = api == Target::Api::cpu
                                 ? lower_stream_stores(widen_clamped_loads(stmt, options_.target), scheduled_)
                                 : fit_large_sizes(lower_kernels(lower_displaced_stores(stmt), api));
    return Rewriter([&](const Expr& expr) {
             const auto* call = expr.as<ir::Call>();
             const bool unfit = call && (call->name == "halide_error_access_out_of_bounds" ||
                                         call->name == "halide_error_explicit_bounds_too_small" ||
                                         call->name == "halide_error_buffer_allocation_too_large" ||
                                         call->name == "halide_error_buffer_extents_too_large");
             return unfit ? options_.fall_back : Expr();
           })
        .mutate(avoid_codegen_faults(lowered));
  }

 private:
  /// A variant that can fall back leaves large grids to the other, and so has nothing to add to its block numbers.
  ir::Stmt fit_large_sizes(const ir::Stmt& kernels) const {
    const ir::Stmt stmt = has_wide_indices_ ? widen_block_scratch(kernels) : kernels;
    return options_.fall_back.defined() ? stmt : split_grids(stmt);
  }

  const ScheduledGraph& scheduled_;
  const LowerOptions& options_;
  const StorageBounds& proven_;
  const bool has_wide_indices_;
};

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
  zero_undefined(scheduled.graph);
  settle_floats(scheduled);
  inline_deep(scheduled);
  expose_tuple_reads(scheduled.graph);
  const Expr is_short = has_only_short_sums(scheduled.graph);
  if (options.if_long.defined() && !ir::is_const(is_short)) {
    // Halide learns no bound from a strict comparison, so the loops are just those that it makes without this test.
    const Expr opaque = Halide::strict_float(Halide::cast<float>(is_short) == 1);
    scheduled.graph.requirements.push_back(ir::AssertStmt::make(opaque, options.if_long));
  } else {
    block_long_sums(scheduled.graph);
  }
  const std::map<std::string, std::string> former_names = join_twin_outputs(scheduled);
  check_loop_nest(scheduled);
  const StorageBounds proven = bound_thread_storage(scheduled);
  mark_streamed_values(scheduled);

  std::vector<Halide::Func> outputs;
  for (const ir::Function& output : scheduled.graph.outputs) outputs.emplace_back(output);
  std::vector<Halide::Argument> arguments;
  for (const Halide::Parameter& input : scheduled.graph.inputs) {
    arguments.emplace_back(input.name(),
                           input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar,
                           input.type(), input.dimensions(), input.get_argument_estimates());
  }
  const bool narrow = options.fall_back.defined() && prefers_narrow_indices(scheduled);
  const auto lower_for = [&](const Halide::Target& target) {
    Halide::Pipeline pipeline(outputs, scheduled.graph.requirements);
    pipeline.add_custom_lowering_pass(new LastPass(scheduled, options, proven, target.has_large_buffers()));
    try {
      Halide::Module module = pipeline.compile_to_module(arguments, options.entry, target);
      module.set_any_strict_float(has_exact_floats(module.get_conceptual_stmt(), scheduled));
      restore_argument_names(module.functions().back(), former_names);
      return scheduled.target.api() == Target::Api::cuda ? with_patched_ptx(module) : module;
    } catch (const Halide::Error& error) {
      explain_halide_error(scheduled, message_of(error));
    }
  };
  if (narrow || options.target.bits != 64) return lower_for(options.target);
  try {
    return lower_for(options.target.with_feature(Halide::Target::LargeBuffers));
  } catch (const Error&) {
    // Halide cannot shuffle lanes, or bound some storage, by 64-bit indices. Small buffers can do without them, and
    // large ones are then refused at their call.
    if (scheduled.target.api() == Target::Api::cpu) throw;
    return lower_for(options.target);
  }
}

}  // namespace weft
