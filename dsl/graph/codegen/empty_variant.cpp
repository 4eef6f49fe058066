#include "dsl/graph/codegen/empty_variant.h"

#include <fmt/format.h>
#include <weft/compile.h>

#include <algorithm>
#include <set>

#include "dsl/graph/codegen/kernel_source.h"
#include "dsl/graph/codegen/plain_schedule.h"
#include "dsl/graph/ir/specialize.h"
#include "dsl/graph/ir/types.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/lower/gpu/store_offsets.h"

namespace weft::fusion {
namespace {

using Halide::Parameter;

/// Whether a view is empty, or cannot exist, whenever this extent is 0.
bool vanishes_with(const ProgramPlan::View& view, const Dim& extent) {
  const std::optional<std::string> symbol = extent.symbol();
  const auto vanishes = [&](const Dim& own) {
    const bool is_multiple = !own.constant() && extent.divided_by(own).value_or(0).constant().value_or(0) != 0;
    return is_multiple || (symbol && graph::is_never_negative(0 - graph::substitute(own, {{*symbol, 0}}), 0));
  };
  return std::ranges::any_of(view.shape, vanishes) || product(view.shape).divided_by(extent);
}

/// As in "in0.extent.1".
Expr field_of(const Parameter& buffer, const char* field, std::size_t dimension) {
  return ir::Variable::make(Halide::Int(32), fmt::format("{}.{}.{}", buffer.name(), field, dimension), buffer);
}

/// Keeps a load within what the kernel is given, which may be the spare element.
Expr clamp_load(const ir::Call& load) {
  std::vector<Expr> args = load.args;
  for (std::size_t d = 0; d < args.size(); ++d) {
    args[d] = Halide::clamp(args[d], 0, field_of(load.param, "extent", d) - 1);
  }
  return ir::Call::make(load.param, args);
}

/// Halide stores the box around all the points of a Func that may be read. With the origin among them, under a
/// condition that it cannot see to be false, that box is not empty even if it is read only in loops of no steps.
Expr also_read_origin(const ir::Call& call, const Expr& never) {
  const std::vector<Expr> origin(call.args.size(), 0);
  return Halide::select(never, ir::Call::make(ir::Function(call.func), origin, call.value_index), &call);
}

/// Halide refuses to divide by a constant 0, as a mean of no terms and a reshape of no elements do.
template <class Division>
Expr hide_zero_divisor(const Division& division, const Expr& never) {
  return ir::is_const_zero(division.b) ? Division::make(division.a, Halide::cast(division.type, never)) : Expr();
}

/// An output that is the spare element, whose strides alone are 0, has no rows among which to move.
Expr keep_spare_in_place(const ir::Call& store, const Parameter& output) {
  const std::vector<Expr>& args = store.args;
  return with_store_offset(args[0], Halide::select(field_of(output, "stride", 0) == 0, 0, args[1]),
                           args.size() > 2 ? args[2] : Expr());
}

}  // namespace

Dims extents_that_may_be_zero(const Graph& graph, const std::vector<Node>& nodes,
                              const std::vector<ProgramPlan::View>& outputs) {
  std::set<Dim> extents;
  for (const Node& node : nodes) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const std::string& value : *values) {
        for (const Dim& extent : graph.type_of(value).shape) extents.insert(extent);
      }
    }
  }
  std::erase_if(extents, [&](const Dim& extent) {
    return graph::is_never_negative(extent - 1, 0) ||
           std::ranges::all_of(outputs, [&](const ProgramPlan::View& view) { return vanishes_with(view, extent); });
  });
  return {extents.begin(), extents.end()};
}

Algorithm empty_variant_of(const Algorithm& planned) {
  const FuncGraph graph = copy_unscheduled(planned.state().graph);
  for (Parameter buffer : graph.buffers()) {
    for (int d = 0; d < buffer.dimensions(); ++d) {
      buffer.set_extent_constraint(d, Expr());
      buffer.set_stride_constraint(d, Expr());
    }
  }
  const Expr never = field_of(graph.outputs[0].output_buffers()[0], "stride", 0) < 0;
  for (ir::Function func : graph.funcs) {
    Rewriter rewriter([&](const Expr& expr) -> Expr {
      if (const auto* quotient = expr.as<ir::Div>()) return hide_zero_divisor(*quotient, never);
      if (const auto* remainder = expr.as<ir::Mod>()) return hide_zero_divisor(*remainder, never);
      const auto* call = expr.as<ir::Call>();
      if (call == nullptr || call->name == func.name()) return {};
      if (call->param.defined()) return clamp_load(*call);
      if (has_store_offset(call)) return keep_spare_in_place(*call, func.output_buffers()[0]);
      const bool is_stored = call->func.defined() && is_stored_plainly(ir::Function(call->func));
      return is_stored ? also_read_origin(*call, never) : Expr();
    });
    func.mutate(&rewriter);
  }
  std::map<std::string, std::string> output_names;
  for (const ir::Function& output : graph.outputs) output_names[output.name()] = output.name();
  return algorithm_of(planned.name(), graph, output_names);
}

std::function<EmptyVariant()> empty_variant_maker(const Group& group, const Target& target) {
  std::optional<AttentionBody> attention;
  if (const auto* body = std::get_if<AttentionBody>(&group.source->body)) attention.emplace(*body).may_lack_keys = true;
  return [planned = *group.algorithm, attention, target] {
    const Algorithm variant = empty_variant_of(attention ? lower_attention(*attention, target).algorithm : planned);
    ScheduleWriter out;
    write_plain_schedule(out, variant, target);
    const ScheduleFile file = ScheduleFile::parse(out.text(), "<variant for empty values>");
    return EmptyVariant{variant, file.evaluate(schedule_context(variant, target))};
  };
}

}  // namespace weft::fusion
