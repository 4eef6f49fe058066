#include "dsl/kernel/tensor_core/match/fused_product.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>
#include <numeric>

#include "dsl/kernel/tensor_core/match/consumers.h"
#include "dsl/kernel/tensor_core/match/contraction.h"
#include "dsl/kernel/tensor_core/match/members.h"
#include "dsl/kernel/tensor_core/match/naming.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

class ProductMatcher {
 public:
  ProductMatcher(const ir::Function& product, const FuncGraph& graph, const Requests& requests, bool may_join)
      : product_(product), graph_(graph), requests_(requests), members_(product, graph, requests), may_join_(may_join) {
    fusion_.settings = requests.settings.at(product.name());
    fusion_.products = {product.name()};
  }

  FusedProduct fuse() {
    const Span span = fusion_.settings.span();
    const Contraction own = read_contraction(product_, members_.point_of(product_), graph_, span);
    loads_ = {own.left, own.right};
    ranges_ = own.ranges;
    fusion_.block_scales = {own.block_scales};
    fusion_.sums_integers = own.start.type().is_int();
    const Expr value = total(own, 0);

    std::optional<FixedRanges> fixed;
    if (!fusion_.sums_integers) fixed = gather_row_reductions(fusion_, product_, value, graph_, requests_);
    if (!fixed) fixed = gather_scatter(fusion_, product_, value, graph_, requests_);
    if (!fixed) members_.gather_sinks(fusion_, value);
    if (fusion_.statistics.empty())
      fusion_.rewrite_epilogue([&](const Expr& expr) { return join_second_product(expr); });
    check_operands(span);
    name_axes(fusion_, product_, ranges_, fixed.value_or(FixedRanges()));
    check_scales(span);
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
    Expr sum = accumulator_variable(product);
    if (contraction.start.type().is_int()) sum = Halide::reinterpret<int>(sum);
    if (contraction.scale.defined()) sum *= contraction.scale;
    return ir::is_const_zero(contraction.start) ? sum : contraction.start + sum;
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
    if (!may_join_ || !func.schedule().compute_level().is_inlined() || requests_.own_loops.contains(func.name()))
      return false;
    const auto own = requests_.settings.find(func.name());
    if (own != requests_.settings.end() && own->second.is_attention()) return false;
    const bool has_own = own != requests_.settings.end() && !own->second.is_bare();
    if (has_own && !fusion_.settings.is_bare() && !own->second.says_the_same(fusion_.settings)) return false;
    std::optional<Contraction> other;
    try {
      other = read_contraction(func, point, graph_, {});
    } catch (const Error&) {
      return false;
    }
    if (!are_same_ranges(other->ranges, ranges_) || other->start.type().is_int() != fusion_.sums_integers) return false;
    for (const auto& [shared, second] : {std::pair(other->left, other->right), std::pair(other->right, other->left)}) {
      if (shared.is_decoded()) continue;
      if (are_equal(shared, loads_[1])) std::swap(loads_[0], loads_[1]);
      if (!are_equal(shared, loads_[0]) || !lie_alike(second, loads_[1])) continue;
      loads_.push_back(second);
      fusion_.block_scales.push_back(other->block_scales);
      second_value_ = total(*other, 1);
      fusion_.products.push_back(func.name());
      if (has_own) fusion_.settings = own->second;
      return true;
    }
    return false;
  }

  static bool are_equal(const BufferAccess& a, const BufferAccess& b) {
    return ir::graph_equal(a.value(), b.value()) && ir::graph_equal(a.exists(), b.exists());
  }

  static bool lie_alike(const BufferAccess& a, const BufferAccess& b) {
    for (int variable = 0; variable < axis::variables; ++variable) {
      if (a.uses(variable) != b.uses(variable) || a.is_contiguous(variable) != b.is_contiguous(variable)) return false;
    }
    return a.is_decoded() ? b.is_decoded() : !b.is_decoded() && a.call().type == b.call().type;
  }

  void check_operands(const Span& span) const {
    for (const BufferAccess& operand : loads_) {
      if (operand.follows(axis::depth)) continue;
      refuse(span,
             fmt::format("{} is no matrix product: its sum does not move through {}", product_.name(),
                         operand.call().name),
             "both operands must be indexed by the reduction's variable");
    }
  }

  void check_scales(const Span& span) const {
    if (fusion_.scale_span(axis::depth) % 32 != 0) {
      refuse(span, fmt::format("a scale of {} changes within 32 terms, which one instruction sums", product_.name()),
             "index it by k / 32, or by the quotient of another constant multiple of 32");
    }
    for (const std::vector<Expr>& scales : fusion_.block_scales) {
      const auto has_both = [](const Expr& scale) {
        return moves_along(scale, axis::row) && moves_along(scale, axis::column);
      };
      if (std::ranges::none_of(scales, has_both)) continue;
      refuse(span, fmt::format("a scale of {} changes along k, its rows and its columns", product_.name()),
             "write it as a scale for the rows times one for the columns");
    }
  }

  const ir::Function& product_;
  const FuncGraph& graph_;
  const Requests& requests_;
  const EpilogueMembers members_;
  const bool may_join_;
  FusedProduct fusion_;
  std::vector<BufferAccess>& loads_ = fusion_.operands;
  Halide::Region ranges_;
  Expr second_call_, second_value_;
};

/// One loader serves both products' right operands, so they must be decoded, or be matrices that the same index
/// chooses, if any.
bool can_load_together(const BufferAccess& a, const BufferAccess& b, const Region& region) {
  if (a.is_decoded()) return true;
  if (!a.is_matrix(region) || !b.is_matrix(region)) return false;
  const auto first = a.choice(), second = b.choice();
  if (!first || !second) return !first && !second;
  return first->axis == second->axis &&
         ir::graph_equal(a.call().args[first->dimension], b.call().args[second->dimension]);
}

}  // namespace

std::vector<BufferAccess> FusedProduct::outputs_of(const Sink& sink) const {
  std::vector<Expr> point = sink.indices;
  for (const int variable : sink.kind == Sink::Kind::scattered ? std::vector<int>() : sink.variables)
    point.push_back(split && split->inner == variable ? split->whole() : axis_variable(variable));
  std::vector<BufferAccess> accesses;
  for (int i = 0; i < sink.func.outputs(); ++i) accesses.emplace_back(ir::Call::make(sink.func, point, i));
  return accesses;
}

std::vector<BufferAccess> FusedProduct::outputs() const {
  std::vector<BufferAccess> accesses;
  for (const Sink& sink : sinks) {
    if (sink.kind == Sink::Kind::points) std::ranges::copy(outputs_of(sink), std::back_inserter(accesses));
  }
  return accesses;
}

void FusedProduct::rewrite_epilogue(const std::function<Expr(const Expr&)>& rewrite) {
  for (Statistic& statistic : statistics) statistic.term = rewrite(statistic.term);
  for (Sink& sink : sinks) {
    for (std::vector<Expr>* exprs : {&sink.values, &sink.indices})
      std::ranges::transform(*exprs, exprs->begin(), rewrite);
    if (sink.condition.defined()) sink.condition = rewrite(sink.condition);
  }
}

int FusedProduct::row_words() const {
  using enum Statistic::Kind;
  int words = 0;
  for (const Statistic& statistic : statistics)
    words += statistic.kind == moments ? 3 : statistic.kind == exponentials ? 2 : 1;
  return words;
}

int FusedProduct::scale_span(int axis) const {
  int span = 0;
  const auto divide = [&](const Expr& size) {
    span = std::gcd(span, static_cast<int>(ir::as_const_int(ir::simplify(size)).value_or(1)));
  };
  for (const std::vector<Expr>& scales : block_scales) {
    for (const Expr& scale : scales) {
      if (!moves_along(scale, axis)) continue;
      divide(constant_span(scale, axis));
      if (region.levels(axis) > 1) divide(region.extent[axis]);
      if (!region.is_open(axis)) divide(region.min[axis]);
    }
  }
  return span;
}

const FusedProduct::Sink& FusedProduct::sink_named(const std::string& name) const {
  return *std::ranges::find(sinks, name, [](const Sink& sink) { return sink.func.name(); });
}

Region FusedProduct::region_of(std::size_t operand) const {
  Region own = region;
  if (!softmax) return own;
  if (operand < 2) {
    own.min[axis::column] = softmax->first;
    own.extent[axis::column] = softmax->size;
  }
  if (operand > 0) {
    const Expr first = region.min[axis::first_batch], last = first + region.extent[axis::first_batch] - 1;
    own.min[axis::first_batch] = first / softmax->group;
    own.extent[axis::first_batch] = last / softmax->group - first / softmax->group + 1;
  }
  return own;
}

FusedProduct fuse_product(const ir::Function& product, const FuncGraph& graph, const Requests& requests) {
  FusedProduct fusion = ProductMatcher(product, graph, requests, /*may_join=*/true).fuse();
  if (fusion.products.size() == 1 || can_load_together(fusion.operands[1], fusion.operands[2], fusion.region))
    return fusion;
  return ProductMatcher(product, graph, requests, /*may_join=*/false).fuse();
}

}  // namespace weft::tensor_core
