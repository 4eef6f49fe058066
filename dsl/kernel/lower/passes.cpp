#include "dsl/kernel/lower/passes.h"

#include "dsl/kernel/algorithm/predicated_indices.h"
#include "dsl/kernel/lower/checks/check_resources.h"
#include "dsl/kernel/lower/checks/size_checks.h"
#include "dsl/kernel/lower/cpu/byte_dot_products.h"
#include "dsl/kernel/lower/cpu/choice_loops.h"
#include "dsl/kernel/lower/cpu/clamped_loads.h"
#include "dsl/kernel/lower/cpu/masked_loops.h"
#include "dsl/kernel/lower/cpu/stream_stores.h"
#include "dsl/kernel/lower/floats/blocked_sums.h"
#include "dsl/kernel/lower/floats/define_operations.h"
#include "dsl/kernel/lower/floats/narrow_floats.h"
#include "dsl/kernel/lower/floats/settle_floats.h"
#include "dsl/kernel/lower/gpu/cuda_accesses.h"
#include "dsl/kernel/lower/gpu/device_code.h"
#include "dsl/kernel/lower/gpu/kernel_assertions.h"
#include "dsl/kernel/lower/gpu/output_uploads.h"
#include "dsl/kernel/lower/gpu/private_registers.h"
#include "dsl/kernel/lower/gpu/split_grids.h"
#include "dsl/kernel/lower/gpu/store_offsets.h"
#include "dsl/kernel/lower/gpu/thread_scratch.h"
#include "dsl/kernel/lower/lazy_choices.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/workarounds/block_scratch.h"
#include "dsl/kernel/lower/workarounds/codegen_faults.h"
#include "dsl/kernel/lower/workarounds/device_operations.h"
#include "dsl/kernel/lower/workarounds/host_operations.h"
#include "dsl/kernel/lower/workarounds/inline_deep.h"
#include "dsl/kernel/lower/workarounds/lane_barriers.h"
#include "dsl/kernel/lower/workarounds/predicate_loads.h"
#include "dsl/kernel/lower/workarounds/ptx_packing.h"
#include "dsl/kernel/lower/workarounds/special_value_tests.h"
#include "dsl/kernel/lower/workarounds/tuple_updates.h"
#include "dsl/kernel/lower/workarounds/twin_outputs.h"
#include "dsl/kernel/lower/zero_undefined.h"
#include "dsl/kernel/tensor_core/launch.h"
#include "dsl/kernel/window/launch.h"

namespace weft {
namespace {

using enum LoweringPass::Level;
using enum LoweringPass::Targets;
using State = LoweringState;

/// Whether this is the variant that takes every size, and so has no other to fall back on.
bool is_guarded(const State& s) { return !s.options.fall_back.defined(); }

void launch_windows(State& s) {
  for (const window::Request& request : s.scheduled.windows) {
    const Expr misfit = is_guarded(s) ? reported("the window of " + request.func + " has no rows, or too many to count",
                                                 halide_error_code_buffer_extents_too_large)
                                      : s.options.fall_back;
    const window::Plan plan(request, s.scheduled.graph);
    const Halide::Type index_type = Halide::Int(s.has_wide_indices ? 64 : 32);
    s.stmt =
        window::replace_stand_in(s.stmt, request.func, window::launch(plan, s.scheduled.graph, index_type, misfit));
  }
}

constexpr LoweringPass passes[] = {
    // This comes first, so that no later pass meets an `undef`.
    {"zero_undefined", work, all, [](State& s) { zero_undefined(s.scheduled.graph); }},
    // It compares indices with predicates, so it comes before any pass that rewrites one and not the other.
    {"promise_predicated_indices", work, all, [](State& s) { promise_predicated_indices(s.scheduled.graph); }},
    // It makes arithmetic in f32, which the next pass must settle.
    {"define_byte_floats", work, all, [](State& s) { define_byte_floats(s.scheduled.graph); }},
    // fast_math is granted to each Func by name, so this must come before any Func is inlined into another.
    {"settle_floats", work, all, [](State& s) { settle_floats(s.scheduled); }},
    {"inline_deep", work, all, [](State& s) { inline_deep(s.scheduled); }},
    // It follows promise_predicated_indices, which must see each predicate as it was written.
    {"clamp_predicate_loads", work, all, [](State& s) { clamp_predicate_loads(s.scheduled.graph); }},
    // The reads that Halide overlooks are inside the exact operations that settle_floats has made.
    {"expose_tuple_reads", funcs, all, [](State& s) { expose_tuple_reads(s.scheduled.graph); }},
    // It needs locked loop levels, which the Funcs that the next two make do not have.
    {"keep_lanes_together", funcs, cuda, [](State& s) { keep_lanes_together(s.scheduled.graph); }},
    // This follows settle_floats, since the arithmetic that it adds must stay exact even under fast_math.
    {"block_long_sums", funcs, all, [](State& s) { block_long_sums(s.scheduled.graph, s.options.if_long); }},
    // It renames Funcs, so it follows the passes that look up the schedule's settings by name.
    {"join_twin_outputs", work, all, [](State& s) { s.former_names = join_twin_outputs(s.scheduled); }},
    // A nest that is too large is refused before Halide spends minutes on unrolling it.
    {"check_loop_nest", funcs, all, [](State& s) { check_loop_nest(s.scheduled); }},
    // This follows the check, so that only the bounds that the schedule sets are blamed on it.
    {"bound_thread_storage", funcs, gpu, [](State& s) { s.proven_bounds = bound_thread_storage(s.scheduled); }},
    // The marks would hide values from the passes above.
    {"mark_streamed_values", funcs, cpu, [](State& s) { mark_streamed_values(s.scheduled); }},

    // Halide's own passes have just run. This row gives their result a name.
    {"halide", statement, all, [](State&) {}},
    // The loops that this and the next replace never run, so they must be gone before anything is checked.
    {"launch_tensor_cores", statement, all,
     [](State& s) {
       s.stmt = tensor_core::lower_placeholders(s.stmt, s.scheduled.matrix_kernels,
                                                {s.options.target, s.options.fall_back, is_one_product(s.scheduled)});
     }},
    {"launch_windows", statement, cuda, launch_windows},
    {"hold_byte_floats_as_bits", statement, all, [](State& s) { s.stmt = hold_byte_floats_as_bits(s.stmt); }},
    // This and the next take allocations off the stack, so they come before their sizes are checked.
    {"privatise_registers", statement, all, [](State& s) { s.stmt = privatise_registers(s.stmt, s.scheduled); }},
    {"spill_thread_storage", statement, gpu, [](State& s) { s.stmt = spill_thread_storage(s.stmt, s.scheduled); }},
    {"check_resources", statement, all, [](State& s) { s.stmt = check_resources(s.stmt, s.scheduled); }},
    // It finds loops by their names in the schedule, so it comes before the passes that cut them.
    {"assert_sizes_fit", statement, all,
     [](State& s) { s.stmt = assert_sizes_fit(s.stmt, s.scheduled.graph, s.has_wide_indices, s.options.fall_back); }},
    {"assert_before_kernels", statement, gpu,
     [](State& s) { s.stmt = assert_before_kernels(s.stmt, s.scheduled, s.proven_bounds); }},
    // If a masked loop were split first, each of its pieces would get blocks, and LLVM would spill the accumulators.
    {"peel_block_starts", statement, all, [](State& s) { s.stmt = peel_block_starts(s.stmt, is_guarded(s)); }},
    {"split_masked_loops", statement, cpu, [](State& s) { s.stmt = split_masked_loops(s.stmt, s.scheduled.graph); }},
    {"split_loops_at_choices", statement, cpu, [](State& s) { s.stmt = split_loops_at_choices(s.stmt); }},
    // The passes above simplify, which is quicker and more thorough on the operations' short forms.
    {"define_operations", statement, all, [](State& s) { s.stmt = define_operations(s.stmt, s.scheduled.graph); }},
    // It looks for its mark at the top of a stored value, where the passes below may put a conversion.
    {"lower_store_offsets", statement, gpu, [](State& s) { s.stmt = lower_store_offsets(s.stmt); }},
    // This and the next three expect that define_operations has left 16-bit floats only conversions to and from f32.
    {"mend_host_operations", statement, all, [](State& s) { s.stmt = mend_host_operations(s.stmt, s.options.target); }},
    {"hold_narrow_floats_as_bits", statement, gpu,
     [](State& s) {
       s.stmt = rewrite_kernels(s.stmt,
                                [&](const ir::Stmt& k) { return hold_narrow_floats_as_bits(k, s.scheduled.target); });
     }},
    {"mend_cuda_operations", statement, cuda, [](State& s) { s.stmt = rewrite_kernels(s.stmt, mend_cuda_operations); }},
    {"mend_opencl_operations", statement, opencl,
     [](State& s) { s.stmt = rewrite_kernels(s.stmt, mend_opencl_operations); }},
    {"use_libm_on_host", statement, cuda, [](State& s) { s.stmt = use_libm_on_host(s.stmt); }},
    // The element types are final by now, so the widths of accesses can be chosen.
    {"resize_cuda_accesses", statement, cuda, [](State& s) { s.stmt = rewrite_kernels(s.stmt, resize_cuda_accesses); }},
    {"skip_unchosen_loads", statement, all,
     [](State& s) { s.stmt = skip_unchosen_loads(s.stmt, s.scheduled.target.api() != Target::Api::cpu); }},
    {"widen_clamped_loads", statement, cpu, [](State& s) { s.stmt = widen_clamped_loads(s.stmt, s.options.target); }},
    // It turns stores into calls, in which the passes above would not look for them.
    {"lower_stream_stores", statement, cpu, [](State& s) { s.stmt = lower_stream_stores(s.stmt, s.scheduled); }},
    {"widen_block_scratch", statement, gpu,
     [](State& s) { s.stmt = s.has_wide_indices ? widen_block_scratch(s.stmt) : s.stmt; }},
    // A variant that can fall back leaves large grids to the guarded one, and so adds nothing to its block numbers.
    {"split_grids", statement, gpu, [](State& s) { s.stmt = is_guarded(s) ? split_grids(s.stmt) : s.stmt; }},
    {"skip_output_uploads", statement, gpu, [](State& s) { s.stmt = skip_output_uploads(s.stmt, s.scheduled.graph); }},
    // The loads and stores are final by now.
    {"synchronise_lanes", statement, cuda,
     [](State& s) { s.stmt = synchronise_lanes(s.stmt, s.scheduled.graph, s.options.target); }},
    // The simplifier would undo each of these four, so no pass after them may call it.
    {"use_byte_dot_products", statement, cpu,
     [](State& s) { s.stmt = use_byte_dot_products(s.stmt, s.options.target); }},
    {"separate_assertions", statement, all, [](State& s) { s.stmt = separate_assertions(s.stmt); }},
    {"disguise_special_value_tests", statement, all, [](State& s) { s.stmt = disguise_special_value_tests(s.stmt); }},
    {"avoid_codegen_faults", statement, all, [](State& s) { s.stmt = avoid_codegen_faults(s.stmt); }},
    // This comes last, so that it sees every assertion.
    {"fall_back_on_sizes", statement, all, [](State& s) { s.stmt = fall_back_on_sizes(s.stmt, s.options.fall_back); }},

    {"declare_block_sizes", ptx, cuda, [](State& s) { s.ptx = declare_block_sizes(s.ptx, s.stmt); }},
    {"define_lane_barrier", ptx, cuda, [](State& s) { s.ptx = define_lane_barrier(s.ptx); }},
    {"spell_bf16_conversions", ptx, cuda, [](State& s) { s.ptx = spell_bf16_conversions(s.ptx); }},
    {"pack_by_arithmetic", ptx, cuda, [](State& s) { s.ptx = pack_by_arithmetic(s.ptx); }},
};

}  // namespace

bool LoweringPass::applies_to(const Target& target) const {
  switch (target.api()) {
    case Target::Api::cpu: return targets == all || targets == cpu;
    case Target::Api::cuda: return targets == all || targets == gpu || targets == cuda;
    case Target::Api::opencl: break;
  }
  return targets == all || targets == gpu || targets == opencl;
}

std::span<const LoweringPass> lowering_passes() { return passes; }

}  // namespace weft
