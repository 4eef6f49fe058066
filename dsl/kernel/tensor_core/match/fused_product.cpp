#include "dsl/kernel/tensor_core/match/fused_product.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/match/contraction.h"
#include "dsl/kernel/tensor_core/match/members.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

class ProductMatcher {
 public:
  ProductMatcher(const ir::Function& product, const FuncGraph& graph, const Requests& requests)
      : product_(product), graph_(graph), requests_(requests), members_(product, graph, requests) {
    fusion_.settings = requests.settings.at(product.name());
    fusion_.products = {product.name()};
  }

  FusedProduct fuse() {
    const Span span = fusion_.settings.span();
    const Contraction own = read_contraction(product_, members_.point_of(product_), graph_, span);
    loads_ = {own.left, own.right};
    fusion_.first = own.first;
    fusion_.count = own.count;
    members_.gather_sinks(fusion_, total(own, 0));
    for (FusedProduct::Sink& sink : fusion_.sinks) {
      for (Expr& value : sink.values) value = join_second_product(value);
    }
    check_operands(span);
    name_axes();
    const auto is_fast = [&](const std::string& name) { return requests_.fast_math.contains(name); };
    fusion_.fast_math = std::ranges::all_of(fusion_.members, is_fast) && is_fast(product_.name());
    if (const auto exact = std::ranges::find_if_not(fusion_.products, is_fast);
        fusion_.element() == Halide::Float(32) && exact != fusion_.products.end()) {
      refuse(span, fmt::format("tensor cores would round the f32 operands of {} to TF32's 11 bits", *exact),
             fmt::format("allow that with {}.fast_math(), or use f16 or bf16 operands", *exact));
    }
    return fusion_;
  }

 private:
  static Expr total(const Contraction& contraction, int product) {
    return ir::is_const_zero(contraction.start) ? accumulator_variable(product)
                                                : contraction.start + accumulator_variable(product);
  }

  /// Fuses a second product that the epilogue reads, if it shares an operand with the first, as in SwiGLU.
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
    if (own != requests_.settings.end() && own->second.is_attention()) return false;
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
      if (!ir::graph_equal(shared, loads_[0]) || !lie_alike(BufferAccess(second), BufferAccess(loads_[1]))) continue;
      loads_.push_back(second);
      second_value_ = total(other, 1);
      fusion_.products.push_back(func.name());
      if (has_own) fusion_.settings = own->second;
      return true;
    }
    return false;
  }

  static bool lie_alike(const BufferAccess& a, const BufferAccess& b) {
    if (!a.is_affine() || !b.is_affine()) return false;
    for (int axis = 0; axis < axis::count; ++axis) {
      if (a.follows(axis) != b.follows(axis) || a.is_contiguous(axis) != b.is_contiguous(axis)) return false;
    }
    return true;
  }

  /// Assigns the dimensions to axes. The innermost stored one that indexes only one operand is n, and that operand is
  /// b.
  void name_axes() {
    const auto only = [&](int operand, int dimension) {
      const BufferAccess own(loads_[operand]), other(loads_[1 - operand]);
      return own.follows(dimension) && !other.follows(dimension);
    };
    const DimensionOrder stored = stored_order(fusion_);
    const auto inner = std::ranges::find_if(stored, [&](int d) { return only(0, d) || only(1, d); });
    if (loads_.size() == 2 && inner != stored.end() && only(0, *inner)) std::swap(loads_[0], loads_[1]);

    DimensionOrder axes(stored.size());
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
    const Point renamed = name_sinks_axes(fusion_, axes);
    for (const Expr& load : loads_) fusion_.operands.emplace_back(at_point(load, renamed));
  }

  void check_operands(const Span& span) const {
    std::vector<UnevenRead> uneven;
    for (const Expr& load : loads_) {
      if (!BufferAccess(load).is_affine()) uneven.push_back({product_, as_load(load)->name});
    }
    if (!uneven.empty()) {
      refuse(
          span,
          fmt::format("{} is no matrix product: it does not step evenly through {}", product_.name(), uneven[0].buffer),
          copy_hint(uneven, graph_));
    }
    for (const Expr& load : loads_) {
      const BufferAccess operand(load);
      const std::string& name = operand.call().name;
      if (!operand.follows(axis::depth)) {
        refuse(span, fmt::format("{} is no matrix product: its sum does not move through {}", product_.name(), name),
               "both operands must be indexed by the reduction's variable");
      }
    }
  }

  const ir::Function& product_;
  const FuncGraph& graph_;
  const Requests& requests_;
  const EpilogueMembers members_;
  FusedProduct fusion_;
  std::vector<Expr> loads_;
  Expr second_call_, second_value_;
};

}  // namespace

std::vector<BufferAccess> FusedProduct::outputs() const {
  std::vector<BufferAccess> accesses;
  for (const Sink& sink : sinks) {
    std::vector<Expr> point;
    std::ranges::transform(sink.axes, std::back_inserter(point), axis_variable);
    for (int i = 0; i < sink.func.outputs(); ++i) accesses.emplace_back(ir::Call::make(sink.func, point, i));
  }
  return accesses;
}

FusedProduct fuse_product(const ir::Function& product, const FuncGraph& graph, const Requests& requests) {
  return ProductMatcher(product, graph, requests).fuse();
}

}  // namespace weft::tensor_core
