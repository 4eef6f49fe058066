#include "dsl/kernel/tensor_core/match/members.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "dsl/kernel/tensor_core/match/contraction.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {

EpilogueMembers::EpilogueMembers(const ir::Function& product, const FuncGraph& graph, const Requests& requests)
    : product_(product), graph_(graph) {
  if (product.dimensions() >= axis::depth * axis::levels) {
    refuse(requests.settings.at(product.name()).span(),
           fmt::format("{} has {} dimensions", product.name(), product.dimensions()),
           fmt::format("tensor cores take fewer than {}", axis::depth * axis::levels));
  }
  DimensionOrder identity(product.dimensions());
  std::iota(identity.begin(), identity.end(), 0);
  orders_[product.name()] = identity;
  for (const ir::Function& func : graph.funcs) {
    const std::vector<ir::Function> sources = callees(func);
    const auto follows = [&](const ir::Function& f) { return contains(f) || later_.contains(f.name()); };
    if (std::ranges::none_of(sources, follows)) continue;
    const bool may_join = func.is_pure() && !requests.own_loops.contains(func.name()) &&
                          std::ranges::none_of(sources, [&](const ir::Function& f) { return ends_epilogue(f); });
    if (const std::optional<DimensionOrder> order = may_join ? pointwise_order(func) : std::nullopt) {
      orders_[func.name()] = *order;
      continue;
    }
    later_.insert(func.name());
    for (const ir::Function& source : sources) read_later_.insert(source.name());
  }
}

std::vector<Expr> EpilogueMembers::point_of(const ir::Function& member) const {
  std::vector<Expr> point;
  for (const int dimension : orders_.at(member.name())) point.push_back(axis_variable(provisional_variable(dimension)));
  return point;
}

void EpilogueMembers::gather_sinks(FusedProduct& fusion, const Expr& value) const {
  const auto is_expanded = [&](const ir::Function& f) {
    return is_inlined(f, graph_) || (contains(f) && !f.same_as(product_));
  };
  Rewriter use_sum(
      [&](const Expr& expr) { return as_load(expr) && as_load(expr)->name == product_.name() ? value : Expr(); });
  for (const ir::Function& func : graph_.funcs) {
    if (contains(func) && !func.same_as(product_)) fusion.members.push_back(func.name());
    if (!is_stored(func)) continue;
    FusedProduct::Sink sink{func, orders_.at(func.name()), {}};
    for (const Expr& own : func.values()) {
      sink.values.push_back(func.same_as(product_) ? value
                                                   : use_sum.mutate(expand_at(own, func, point_of(func), is_expanded,
                                                                              fusion.settings.span())));
    }
    fusion.sinks.push_back(sink);
  }
}

bool EpilogueMembers::is_stored(const ir::Function& func) const {
  return contains(func) && (func.schedule().compute_level().is_root() || read_later_.contains(func.name()));
}

bool EpilogueMembers::ends_epilogue(const ir::Function& source) const {
  return later_.contains(source.name()) ||
         (contains(source) && source.schedule().compute_level().is_root() && !graph_.is_output(source));
}

std::optional<DimensionOrder> EpilogueMembers::pointwise_order(const ir::Function& func) const {
  DimensionOrder order(func.dimensions(), -1);
  bool pointwise = std::ranges::none_of(func.values(), ir::is_undef);
  for_each_node<ir::Call>(func.definition(), [&](const ir::Call* call) {
    if (!call->func.defined() || !orders_.contains(call->name)) return;
    pointwise &= call->args.size() == order.size();
    for (std::size_t d = 0; pointwise && d < order.size(); ++d) {
      const auto* var = call->args[d].as<ir::Variable>();
      const std::size_t own = std::ranges::find(func.args(), var ? var->name : "") - func.args().begin();
      const int wanted = orders_.at(call->name)[d];
      pointwise = own < order.size() && (order[own] == -1 || order[own] == wanted);
      if (pointwise) order[own] = wanted;
    }
  });
  return pointwise ? std::optional(order) : std::nullopt;
}

DimensionOrder stored_order(const FusedProduct& fusion, const ir::Function& product) {
  const FusedProduct::Sink& first = fusion.sinks.front();
  DimensionOrder stored;
  for (const ir::StorageDim& dim : first.func.schedule().storage_dims()) {
    stored.push_back(first.variables[std::ranges::find(first.func.args(), dim.var) - first.func.args().begin()]);
  }
  std::erase(stored, -1);
  for (int d = 0; d < product.dimensions(); ++d) {
    if (std::ranges::count(stored, d) == 0) stored.push_back(d);
  }
  return stored;
}

Point name_dimensions(FusedProduct& fusion, const std::vector<int>& variables) {
  Point renamed;
  for (int d = 0; d < std::ssize(variables); ++d) {
    renamed[provisional_variable(d)] = axis_variable(variables[d]);
    fusion.region.leave_open(variables[d]);
  }
  for (FusedProduct::Sink& sink : fusion.sinks) {
    for (int& variable : sink.variables) variable = variable < 0 ? variable : variables[variable];
  }
  fusion.rewrite_epilogue([&](const Expr& expr) { return at_point(expr, renamed); });
  return renamed;
}

}  // namespace weft::tensor_core
