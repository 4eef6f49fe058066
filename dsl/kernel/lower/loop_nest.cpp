#include "dsl/kernel/lower/loop_nest.h"

#include <cctype>

#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/lower/workarounds/check_sliding.h"
#include "dsl/kernel/lower/workarounds/storage_passes.h"

namespace weft {

ir::Stmt lower_loop_nest(const ScheduledGraph& scheduled, std::vector<Slide>* slides) {
  const Halide::Target target = halide_target(scheduled.target).with_feature(Halide::Target::NoBoundsQuery);
  try {
    auto [outputs, env] = ir::deep_copy(scheduled.graph.outputs, ir::build_environment(scheduled.graph.outputs));
    ir::lower_target_query_ops(env, target);
    for (auto& [name, func] : env) func.lock_loop_levels();
    const auto [order, fused_groups] = ir::realization_order(outputs, env);
    ir::simplify_specializations(env);
    bool any_memoized = false;
    ir::Stmt nest = ir::schedule_functions(outputs, fused_groups, env, target, any_memoized);
    ir::FuncValueBounds value_bounds = ir::compute_function_value_bounds(order, env);
    nest = ir::clamp_unsafe_accesses(nest, env, value_bounds);
    nest = ir::bounds_inference(nest, outputs, order, fused_groups, env, value_bounds, target);
    const ir::Stmt unslid = ir::remove_extern_loops(nest);
    nest = slide_windows(unslid, env);
    check_sliding(unslid, nest, scheduled);
    nest = ir::uniquify_variable_names(nest);
    for_each_node<ir::Call>(nest, [&](const ir::Call* call) {
      if (!slides || !call->is_intrinsic(ir::Call::sliding_window_marker)) return;
      const auto* loop = call->args[1].as<ir::Variable>();
      if (loop) slides->push_back({call->args[0].as<ir::StringImm>()->value, *parse_loop_name(loop->name)});
    });
    nest = ir::simplify_correlated_differences(ir::simplify(nest, /*remove_dead_code=*/false));
    nest = infer_storage_bounds(nest, env, value_bounds);
    nest = ir::add_image_checks(nest, outputs, target, order, env, value_bounds, target.has_gpu_feature());
    nest = fold_storage_bounds(ir::remove_undef(nest), env);
    // The calls still refer to the copied Funcs, which are destroyed on return, so drop those references.
    return Rewriter([](const Expr& expr) -> Expr {
             const auto* call = expr.as<ir::Call>();
             if (!call || !call->func.defined()) return {};
             return ir::Call::make(call->type, call->name, call->args, call->call_type, {}, call->value_index);
           })
        .mutate(ir::lower_safe_promises(nest));
  } catch (const Halide::Error& error) {
    explain_halide_error(scheduled, message_of(error));
  }
}

std::optional<LoopName> parse_loop_name(const std::string& name) {
  const std::size_t dot = name.find(".s");
  if (dot == std::string::npos || std::isdigit(static_cast<unsigned char>(name[dot + 2])) == 0) return std::nullopt;
  // Sliding and making names unique each add a last part that starts with `$` or is a number.
  std::string vars = name;
  while (leaf_name(vars).starts_with('$') || std::isdigit(static_cast<unsigned char>(leaf_name(vars)[0])) != 0) {
    vars.erase(vars.rfind('.'));
  }
  return LoopName{name.substr(0, dot), std::stoi(name.substr(dot + 2)), leaf_name(vars)};
}

}  // namespace weft
