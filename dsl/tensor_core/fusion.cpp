#include "dsl/tensor_core/fusion.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>
#include <numeric>

#include "dsl/schedule/diagnostic.h"
#include "dsl/tensor_core/contraction.h"

namespace weft::tensor_core {
namespace {

/// For each dimension of a Func, the dimension of the product that it runs along.
using Order = std::vector<int>;

/// The product and the Funcs that follow it point by point.
class Members {
 public:
  Members(const ir::Function& product, const FuncGraph& graph, const Requests& requests) : graph_(graph) {
    Order identity(product.dimensions());
    std::iota(identity.begin(), identity.end(), 0);
    orders_[product.name()] = identity;
    for (const ir::Function& func : graph.funcs) {
      const std::vector<ir::Function> sources = callees(func);
      const auto follows = [&](const ir::Function& f) { return contains(f) || later_.contains(f.name()); };
      if (std::ranges::none_of(sources, follows)) continue;
      const bool may_join = func.is_pure() && !requests.own_loops.contains(func.name()) &&
                            std::ranges::none_of(sources, [&](const ir::Function& f) { return ends_epilogue(f); });
      if (const std::optional<Order> order = may_join ? pointwise_order(func) : std::nullopt) {
        orders_[func.name()] = *order;
        continue;
      }
      later_.insert(func.name());
      for (const ir::Function& source : sources) read_later_.insert(source.name());
    }
  }

  bool contains(const ir::Function& func) const { return orders_.contains(func.name()); }
  const Order& order_of(const ir::Function& func) const { return orders_.at(func.name()); }
  bool is_stored(const ir::Function& func) const {
    return contains(func) && (func.schedule().compute_level().is_root() || read_later_.contains(func.name()));
  }

 private:
  bool ends_epilogue(const ir::Function& source) const {
    return later_.contains(source.name()) ||
           (contains(source) && source.schedule().compute_level().is_root() && !graph_.is_output(source));
  }

  /// Nothing unless the Func reads members only at its own point, with its Vars in any one order.
  std::optional<Order> pointwise_order(const ir::Function& func) const {
    Order order(func.dimensions(), -1);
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

  const FuncGraph& graph_;
  std::map<std::string, Order> orders_;
  std::set<std::string> later_;       ///< Funcs that need a member, and are none.
  std::set<std::string> read_later_;  ///< What those read.
};

/// Until the operands have shown which dimension is which, the product's first four take the axes in their order.
class Fuser {
 public:
  Fuser(const ir::Function& product, const FuncGraph& graph, const Requests& requests)
      : product_(product), graph_(graph), requests_(requests), members_(product, graph, requests) {
    fusion_.settings = requests.settings.at(product.name());
    fusion_.products = {product.name()};
  }

  Fusion fuse() {
    const Span span = fusion_.settings.span();
    if (product_.dimensions() > axis::depth) {
      refuse(span, fmt::format("{} has {} dimensions", product_.name(), product_.dimensions()),
             "tensor cores take rows, columns and up to two dimensions of batches");
    }
    const Contraction own = read_contraction(product_, point_of(product_), graph_, span);
    loads_ = {own.left, own.right};
    fusion_.first = own.first;
    fusion_.count = own.count;
    gather_sinks(total(own, 0));
    for (Fusion::Sink& sink : fusion_.sinks) {
      for (Expr& value : sink.values) value = join_second_product(value);
    }
    name_axes();
    check_operands(span);
    const auto is_fast = [&](const std::string& name) { return requests_.fast_math.contains(name); };
    fusion_.fast_math = std::ranges::all_of(fusion_.members, is_fast) && is_fast(product_.name());
    if (const auto exact = std::ranges::find_if_not(fusion_.products, is_fast);
        fusion_.element().bits() == 32 && exact != fusion_.products.end()) {
      refuse(span, fmt::format("tensor cores would round the f32 operands of {} to TF32's 11 bits", *exact),
             fmt::format("allow that with {}.fast_math(), or use f16 or bf16 operands", *exact));
    }
    return fusion_;
  }

 private:
  static Expr total(const Contraction& contraction, int product) {
    return ir::is_const_zero(contraction.start) ? sum_variable(product) : contraction.start + sum_variable(product);
  }

  std::vector<Expr> point_of(const ir::Function& member) const {
    std::vector<Expr> point;
    for (const int dimension : members_.order_of(member)) point.push_back(axis_variable(dimension));
    return point;
  }

  void gather_sinks(const Expr& product_value) {
    const auto is_expanded = [&](const ir::Function& f) {
      return is_inlined(f, graph_) || (members_.contains(f) && !f.same_as(product_));
    };
    Rewriter use_sum([&](const Expr& expr) {
      return as_load(expr) && as_load(expr)->name == product_.name() ? product_value : Expr();
    });
    for (const ir::Function& func : graph_.funcs) {
      if (members_.contains(func) && !func.same_as(product_)) fusion_.members.push_back(func.name());
      if (!members_.is_stored(func)) continue;
      Fusion::Sink sink{func, members_.order_of(func), {}};
      for (const Expr& value : func.values()) {
        sink.values.push_back(func.same_as(product_) ? product_value
                                                     : use_sum.mutate(expand_at(value, func, point_of(func),
                                                                                is_expanded, fusion_.settings.span())));
      }
      fusion_.sinks.push_back(sink);
    }
  }

  /// Takes in a second product that the epilogue reads at its own point, if it shares an operand with the first.
  Expr join_second_product(const Expr& value) {
    return Rewriter([&](const Expr& expr) -> Expr {
             if (second_call_.defined()) return ir::graph_equal(expr, second_call_) ? second_value_ : Expr();
             const ir::Call* call = as_load(expr);
             if (!call || !call->func.defined() || !try_to_join(ir::Function(call->func), call->args)) return {};
             second_call_ = expr;
             return second_value_;
           })
        .mutate(value);
  }

  bool try_to_join(const ir::Function& func, const std::vector<Expr>& point) {
    if (!func.schedule().compute_level().is_inlined() || requests_.own_loops.contains(func.name())) return false;
    const auto own = requests_.settings.find(func.name());
    const bool has_own = own != requests_.settings.end() && !own->second.is_bare();
    if (has_own && !fusion_.settings.is_bare() && !own->second.says_the_same(fusion_.settings)) return false;
    Contraction other;
    try {
      other = read_contraction(func, point, graph_, {});
    } catch (const Error&) {
      return false;
    }
    if (!ir::can_prove(other.first == fusion_.first && other.count == fusion_.count)) return false;
    for (const auto& [shared, second] : {std::pair(other.left, other.right), std::pair(other.right, other.left)}) {
      if (ir::graph_equal(shared, loads_[1])) std::swap(loads_[0], loads_[1]);
      if (!ir::graph_equal(shared, loads_[0]) || !lie_alike(Access(second), Access(loads_[1]))) continue;
      loads_.push_back(second);
      second_value_ = total(other, 1);
      fusion_.products.push_back(func.name());
      if (has_own) fusion_.settings = own->second;
      return true;
    }
    return false;
  }

  static bool lie_alike(const Access& a, const Access& b) {
    if (!a.is_affine() || !b.is_affine()) return false;
    for (int axis = 0; axis < axis::count; ++axis) {
      if (a.follows(axis) != b.follows(axis) || a.is_contiguous(axis) != b.is_contiguous(axis)) return false;
    }
    return true;
  }

  /// Columns run along the first stored dimension that only one operand follows, and that operand is `b`.
  void name_axes() {
    const auto only = [&](int operand, int dimension) {
      const Access own(loads_[operand]), other(loads_[1 - operand]);
      return own.is_affine() && other.is_affine() && own.follows(dimension) && !other.follows(dimension);
    };
    const Fusion::Sink& first = fusion_.sinks.front();
    Order stored;
    for (const ir::StorageDim& dim : first.func.schedule().storage_dims()) {
      stored.push_back(first.axes[std::ranges::find(first.func.args(), dim.var) - first.func.args().begin()]);
    }
    const auto inner = std::ranges::find_if(stored, [&](int d) { return only(0, d) || only(1, d); });
    if (loads_.size() == 2 && inner != stored.end() && only(0, *inner)) std::swap(loads_[0], loads_[1]);

    Order axes(stored.size());
    std::set<int> free = {axis::row, axis::column, axis::first_batch, axis::first_batch + 1};
    for (const int dimension : stored) {
      const int wanted = only(1, dimension) ? axis::column : only(0, dimension) ? axis::row : axis::first_batch;
      const auto taken = free.contains(wanted) ? free.find(wanted) : free.lower_bound(axis::first_batch);
      if (taken == free.end()) {
        refuse(fusion_.settings.span(), fmt::format("{} has more than two dimensions of batches", product_.name()),
               "one dimension should index only the first operand, and one only the second");
      }
      axes[dimension] = *taken;
      free.erase(taken);
    }
    Point renamed;
    for (std::size_t d = 0; d < axes.size(); ++d) renamed[d] = axis_variable(axes[d]);
    for (const Expr& load : loads_) fusion_.operands.emplace_back(at_point(load, renamed));
    for (Fusion::Sink& sink : fusion_.sinks) {
      for (int& axis : sink.axes) axis = axes[axis];
      for (Expr& value : sink.values) value = at_point(value, renamed);
    }
  }

  void check_operands(const Span& span) const {
    for (const Access& operand : fusion_.operands) {
      const std::string& name = operand.call().name;
      if (!operand.is_affine()) {
        refuse(span, fmt::format("{} is no matrix product: it does not step evenly through {}", product_.name(), name),
               "an index that is clamped, divided or read from data needs a copy: give the Func that does that "
               "storage, with compute_root() and gpu_tile(...)");
      }
      if (!operand.follows(axis::depth)) {
        refuse(span, fmt::format("{} is no matrix product: its sum does not move through {}", product_.name(), name),
               "both operands must be indexed by the reduction's variable");
      }
    }
  }

  const ir::Function& product_;
  const FuncGraph& graph_;
  const Requests& requests_;
  const Members members_;
  Fusion fusion_;
  std::vector<Expr> loads_;
  Expr second_call_, second_value_;
};

}  // namespace

std::vector<Access> Fusion::outputs() const {
  std::vector<Access> accesses;
  for (const Sink& sink : sinks) {
    std::vector<Expr> point;
    std::ranges::transform(sink.axes, std::back_inserter(point), axis_variable);
    for (int i = 0; i < sink.func.outputs(); ++i) accesses.emplace_back(ir::Call::make(sink.func, point, i));
  }
  return accesses;
}

Fusion fuse(const ir::Function& product, const FuncGraph& graph, const Requests& requests) {
  return Fuser(product, graph, requests).fuse();
}

}  // namespace weft::tensor_core
