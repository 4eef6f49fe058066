#include <algorithm>

#include "dsl/kernel/tensor_core/match/consumers.h"
#include "dsl/kernel/tensor_core/match/contraction.h"

namespace weft::tensor_core {
namespace {

/// The one Func that is not inlined and reads the product, if there is just one. The inlined Funcs between the two are
/// added to `between`.
std::optional<ir::Function> sole_reader(const ir::Function& product, const FuncGraph& graph,
                                        std::vector<std::string>& between) {
  std::vector<ir::Function> readers;
  for (const ir::Function& func : graph.funcs) {
    const auto is_source = [&](const ir::Function& f) {
      return f.same_as(product) || std::ranges::count(between, f.name()) > 0;
    };
    if (func.same_as(product) || std::ranges::none_of(callees(func), is_source)) continue;
    is_inlined(func, graph) ? between.push_back(func.name()) : readers.push_back(func);
  }
  return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
}

std::vector<const ir::Call*> loads_of(const ir::Function& func, const Expr& expr) {
  std::vector<const ir::Call*> loads;
  for_each_node<ir::Call>(expr, [&](const ir::Call* call) {
    if (as_load(call) && call->name == func.name()) loads.push_back(call);
  });
  return loads;
}

}  // namespace

std::optional<FixedRanges> gather_scatter(FusedProduct& fusion, const ir::Function& product, const Expr& value,
                                          const FuncGraph& graph, const Requests& requests) {
  std::vector<std::string> members;
  const std::optional<ir::Function> reader = sole_reader(product, graph, members);
  if (!reader || !product.schedule().compute_level().is_inlined() || reader->updates().size() != 1 ||
      reader->outputs() != 1 || requests.own_update_loops.contains(reader->name()) ||
      requests.settings.contains(reader->name())) {
    return std::nullopt;
  }
  const ir::Function& func = *reader;
  const ir::Definition& update = func.updates()[0];
  const auto expanded = [&](const Expr& expr) {
    return expand_at(
        expr, func, {}, [&](const ir::Function& f) { return is_inlined(f, graph); }, fusion.settings.span());
  };
  const Expr written = expanded(update.values()[0]);
  const std::vector<const ir::Call*> reads = loads_of(product, written);
  const bool is_scatter =
      std::ranges::any_of(update.args(), [&](const Expr& index) { return reads_data(expanded(index)); });
  if (!is_scatter || reads.empty() || !loads_of(product, expanded(func.values()[0])).empty()) return std::nullopt;

  // Each of the update's loops must be one of the product's dimensions.
  std::map<std::string, Expr> variables;
  FixedRanges ranges;
  FusedProduct::Sink sink{func, DimensionOrder(func.dimensions(), -1), {}, FusedProduct::Sink::Kind::scattered};
  for (int d = 0; d < product.dimensions(); ++d) {
    const auto* loop = reads[0]->args[d].as<ir::Variable>();
    if (!loop || loop->param.defined() || !variables.emplace(loop->name, axis_variable(provisional_variable(d))).second)
      return std::nullopt;
    const auto rvar = std::ranges::find(update.schedule().rvars(), loop->name, &ir::ReductionVariable::var);
    if (rvar != update.schedule().rvars().end()) {
      ranges[d] = {rvar->min, rvar->extent};
    } else {
      sink.variables[std::ranges::find(func.args(), loop->name) - func.args().begin()] = d;
    }
  }
  if (variables.size() + 1 != update.schedule().dims().size()) return std::nullopt;
  const Expr read = ir::substitute(variables, Expr(reads[0]));
  const auto in_kernel = [&](const Expr& expr) {
    return replaced(read, value, ir::substitute(variables, expanded(expr)));
  };
  for (const Expr& index : update.args()) sink.indices.push_back(in_kernel(index));
  sink.condition = in_kernel(update.predicate());
  // The blocks run in no order. That only rounds a sum differently, but it would change which assignment comes last.
  const Expr own = ir::Call::make(func, sink.indices, 0), sum = in_kernel(update.values()[0]);
  const auto* add = sum.as<ir::Add>();
  if (!add || !(ir::graph_equal(add->a, own) || ir::graph_equal(add->b, own))) return std::nullopt;
  const Expr term = ir::graph_equal(add->a, own) ? add->b : add->a;
  std::vector<Expr> parts = sink.indices;
  parts.insert(parts.end(), {term, sink.condition});
  const auto reads_either = [&](const Expr& part) {
    return !loads_of(product, part).empty() || !loads_of(func, part).empty();
  };
  if (std::ranges::any_of(parts, reads_either) || term.type() != Halide::Float(32)) return std::nullopt;
  sink.values = {term};
  fusion.sinks = {sink};
  fusion.members = members;
  fusion.members.push_back(func.name());
  return ranges;
}

}  // namespace weft::tensor_core
