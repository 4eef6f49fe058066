#include "dsl/kernel/tensor_core/match/attention.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/match/members.h"
#include "dsl/kernel/tensor_core/match/softmax_weights.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

/// Stands for the key's index inside q·k, where the depth axis is already taken by the sum over a head's elements.
Expr key_variable() { return ir::Variable::make(Halide::Int(32), "tensor_core.key"); }

bool moves_with_key(const Expr& expr) { return ir::expr_uses_var(expr, "tensor_core.key"); }

std::vector<Expr> loads_in(const Expr& expr) {
  std::vector<Expr> loads;
  for_each_node<ir::Call>(expr, [&](const ir::Call* call) {
    if (as_load(call)) loads.emplace_back(call);
  });
  return loads;
}

bool is_reduction(const Expr& load) {
  return as_load(load)->func.defined() && ir::Function(as_load(load)->func).has_update_definition();
}

/// Matches attention backwards from the weighted sum. It splits the summed term into a softmax weight and a load of v,
/// and finds the product q·k inside the weight's score. In the epilogue, it replaces the algorithm's row maximum and
/// row sum with the values that the online softmax keeps. Last, it decides which dimensions are queries, columns and
/// heads.
class AttentionMatcher {
 public:
  AttentionMatcher(const ir::Function& weighted, const FuncGraph& graph, const Requests& requests)
      : weighted_(weighted), graph_(graph), requests_(requests), members_(weighted, graph, requests) {
    fusion_.settings = requests.settings.at(weighted.name());
    fusion_.products = {weighted.name()};
  }

  FusedProduct fuse() {
    if (weighted_.dimensions() > axis::depth) reject_batches();
    const Reduction sum = expanded(weighted_, members_.point_of(weighted_),
                                   [&](const std::string& reason, const std::string& hint) { reject(reason, hint); });
    if (sum.ranges.size() > 1) {
      reject(fmt::format("it sums over {} variables, not one", sum.ranges.size()),
             "sum over one key, and index pages by key / size and key % size");
    }
    keys_ = sum.ranges;
    fusion_.region.min[axis::depth] = keys_[0].min;
    fusion_.region.extent[axis::depth] = keys_[0].extent;
    const Weights weights = read_term(sum);
    scores_ = weights.scores;
    read_dots();
    members_.gather_sinks(fusion_, total_of(sum, weights, Softmax::weighted));
    fusion_.rewrite_epilogue([&](const Expr& value) { return take_in_reductions(value); });
    for (const ir::Function& output : graph_.outputs) add_row_sink(output);
    name_axes();
    const auto is_fast = [&](const std::string& name) { return requests_.fast_math.contains(name); };
    fusion_.fast_math = std::ranges::all_of(fusion_.members, is_fast) && is_fast(weighted_.name());
    return fusion_;
  }

 private:
  [[noreturn]] void reject(const std::string& reason, const std::string& hint = "") const {
    refuse(fusion_.settings.span(), fmt::format("{} is no attention: {}", weighted_.name(), reason),
           hint.empty() ? "flash_attention goes on the sum over keys of exp(score - shift) * cast<float>(v), where the "
                          "score is a function of q·k"
                        : hint);
  }

  [[noreturn]] void reject_batches() const {
    reject("it has more than two dimensions of batches",
           "one dimension should index only the queries, and one only the values");
  }

  Reduction expanded(const ir::Function& func, const std::vector<Expr>& point, const Reject& on_mismatch) const {
    Reduction reduction = read_reduction(func, on_mismatch);
    for (Expr* part : {&reduction.start, &reduction.update, &reduction.predicate}) {
      *part = expand_at(
          *part, func, point, [&](const ir::Function& f) { return is_inlined(f, graph_); }, fusion_.settings.span());
    }
    return reduction;
  }

  /// The hint for a Func that the schedule stores, which keeps the matcher from seeing its definition.
  std::string unstore_hint(const Expr& expr) const {
    for (const Expr& load : loads_in(expr)) {
      if (!as_load(load)->func.defined() || is_reduction(load) || !moves_along(load, axis::depth)) continue;
      if (values_.defined() && ir::graph_equal(load, values_)) continue;
      return fmt::format("if {0} is part of the softmax, leave it inline: the kernel never stores it",
                         as_load(load)->name);
    }
    return "";
  }

  Weights read_term(const Reduction& sum) {
    const Expr term = sum.term();
    if (!term.defined()) reject("its update does not add a term to its value");
    // Dividing the whole term by a row's total divides its weight.
    const auto* div = term.as<ir::Div>();
    const auto* mul = (div ? div->a : term).as<ir::Mul>();
    if (!mul) reject("the term that it sums is not a product of two f32 values");
    for (const auto& [weight, value] : {std::pair(mul->a, mul->b), std::pair(mul->b, mul->a)}) {
      std::optional<Weights> weights = read_weights(div ? weight / div->b : weight);
      if (!weights) continue;
      values_ = value.as<ir::Cast>() ? value.as<ir::Cast>()->value : value;
      if (!as_load(values_)) {
        reject("its values are computed as they are read, and tensor cores load theirs from memory",
               "define them as a Func of their own, and place that with compute_root() and gpu_tile(...)");
      }
      if (!moves_along(values_, axis::depth)) reject("its values do not change with the key");
      weights->scores.require(sum.predicate);
      return *weights;
    }
    reject("neither factor of its term is an exponential, or one scaled alike for every key", unstore_hint(term));
  }

  /// Finds q·k in the score. A product that the schedule stores may be a bias, so inlined ones are preferred.
  void read_dots() {
    std::vector<Expr> products = loads_in(scores_.value);
    std::erase_if(products, [](const Expr& load) { return !is_reduction(load) || !moves_along(load, axis::depth); });
    if (products.empty()) reject("its score has no product of queries and keys", unstore_hint(scores_.value));
    std::ranges::stable_partition(products, [](const Expr& load) {
      return ir::Function(as_load(load)->func).schedule().compute_level().is_inlined();
    });
    dots_ = products.front();
    std::vector<Expr> point;
    for (const Expr& index : as_load(dots_)->args) point.push_back(at_point(index, {{{}, {}, {}, {}, key_variable()}}));
    const Contraction read =
        read_contraction(ir::Function(as_load(dots_)->func), point, graph_, fusion_.settings.span());
    if (read.ranges.size() > 1) reject(fmt::format("{} sums over several variables", as_load(dots_)->name));
    if (!ir::is_const_one(read.left.exists()) || !ir::is_const_one(read.right.exists()))
      reject("its queries or keys are made zero as they are read", "hide keys by the mask, and clamp their indices");
    product_ = {read.start, &read.left.call(), &read.right.call(), read.ranges[0]};
    if (moves_with_key(product_.left)) std::swap(product_.left, product_.right);
    if (moves_with_key(product_.left) || !moves_with_key(product_.right)) {
      reject(fmt::format("the key must index exactly one operand of {}", as_load(dots_)->name));
    }
    if (!ir::is_const_zero(product_.start))
      reject(fmt::format("{} does not start from zero", as_load(dots_)->name), "add its start to the score instead");
    if (!multiplies_exactly(product_.left.type()) || values_.type() != product_.left.type()) {
      refuse(fusion_.settings.span(),
             fmt::format("flash_attention needs q, k and v all f16 or all bf16, and they are {}, {} and {}",
                         text_of(product_.left.type()), text_of(product_.right.type()), text_of(values_.type())),
             "use --type f16 or bf16, or a schedule without tensor cores");
    }
    for (const Expr& condition : scores_.conditions) {
      if (!ir::graph_equal(with_dot(condition), condition)) reject("its mask depends on the product of query and key");
    }
  }

  Expr with_dot(const Expr& expr) const { return replaced(dots_, accumulator_variable(Softmax::dot), expr); }

  /// The kernel subtracts its own base from the scores. This rescales one of its sums to the algorithm's shift.
  static Expr total_of(const Reduction& sum, const Weights& weights, Softmax::Value value) {
    const Expr total =
        weights.outer(accumulator_variable(value) * Halide::exp(accumulator_variable(Softmax::base) - weights.shift));
    return ir::is_const_zero(sum.start) ? total : sum.start + total;
  }

  /// Replaces each sum of the same weights, and each maximum of the same scores, with the kernel's own running value.
  Expr take_in_reductions(const Expr& value) {
    return Rewriter([&](const Expr& expr) {
             if (!as_load(expr) || !is_reduction(expr)) return Expr();
             const Expr own = as_own_reduction(*as_load(expr));
             if (own.defined()) taken_[as_load(expr)->name] = as_load(expr)->args;
             return own.defined() ? take_in_reductions(own) : Expr();
           })
        .mutate(value);
  }

  /// Takes in an output that has a value for each query, as a log-sum-exp has, if it reads reductions that the kernel
  /// keeps. Its Vars must be where the epilogue reads those reductions at its own.
  void add_row_sink(const ir::Function& func) {
    const auto is_it = [&](const ir::Function& other) { return other.same_as(func); };
    if (!func.is_pure() || func.dimensions() + 1 != weighted_.dimensions() ||
        requests_.own_loops.contains(func.name()) || std::ranges::any_of(graph_.funcs, [&](const ir::Function& other) {
          return std::ranges::any_of(callees(other), is_it);
        })) {
      return;
    }
    const auto expand = [&](const Expr& value, const std::vector<Expr>& point) {
      return expand_at(
          value, func, point, [&](const ir::Function& f) { return is_inlined(f, graph_); }, fusion_.settings.span());
    };
    FusedProduct::Sink sink{func, DimensionOrder(func.dimensions(), -1), {}, FusedProduct::Sink::Kind::rows};
    for (const Expr& value : func.values()) {
      for (const Expr& load : loads_in(expand(value, {}))) {
        const auto taken = taken_.find(as_load(load)->name);
        if (taken == taken_.end() && as_load(load)->func.defined()) return;
        for (std::size_t i = 0; taken != taken_.end() && i < taken->second.size(); ++i) {
          const auto* var = as_load(load)->args[i].as<ir::Variable>();
          const auto own = std::ranges::find(func.args(), var ? var->name : "");
          const std::optional<int> dimension = as_variable(taken->second[i]);
          if (own == func.args().end() || !dimension) return;
          int& known = sink.variables[own - func.args().begin()];
          if (known >= 0 && known != *dimension) return;
          known = *dimension;
        }
      }
    }
    if (std::ranges::count(sink.variables, -1) > 0 ||
        std::set(sink.variables.begin(), sink.variables.end()).size() < sink.variables.size())
      return;
    std::vector<Expr> point;
    std::ranges::transform(sink.variables, std::back_inserter(point), axis_variable);
    for (const Expr& value : func.values()) sink.values.push_back(take_in_reductions(expand(value, point)));
    fusion_.sinks.push_back(sink);
    fusion_.members.push_back(func.name());
  }

  Expr as_own_reduction(const ir::Call& call) const {
    const ir::Function func(call.func);
    Reduction reduction;
    try {
      reduction = expanded(func, call.args, [](const std::string& reason, const std::string&) { throw Error(reason); });
    } catch (const Error&) {
      return {};
    }
    const auto is_dots = [&](const Expr& load) { return ir::graph_equal(load, dots_); };
    if (std::ranges::none_of(loads_in(reduction.update), is_dots)) return {};

    const Expr largest = maximised_term(reduction);
    const auto weights = reduction.term().defined() ? read_weights(reduction.term()) : std::nullopt;
    std::string difference = "is neither the maximum of the scores nor the sum of their exponentials";
    if (largest.defined() || weights) {
      Scores scores = weights ? weights->scores : read_scores(largest);
      scores.require(reduction.predicate);
      const bool same_keys = are_same_ranges(reduction.ranges, keys_);
      // A maximum may be taken before the score's scale.
      Expr peak = accumulator_variable(Softmax::peak);
      if (const auto [core, factor] = split_factor(scores_.value);
          !weights && factor.defined() && ir::graph_equal(core, scores.value)) {
        scores.value = scores_.value;
        peak /= factor;
      }
      if (same_keys && scores.same_as(scores_)) {
        return weights ? total_of(reduction, *weights, Softmax::total) : Halide::max(reduction.start, peak);
      }
      difference = same_keys ? "has another score or mask than the weights" : "runs over other keys than the weights";
    }
    // Any other reduction must be computed before the kernel. That is likely to be intended for a second weighted sum.
    if (func.schedule().compute_level().is_root() || func.dimensions() >= weighted_.dimensions()) return {};
    reject(fmt::format("{} {}", func.name(), difference),
           "the kernel keeps one maximum and one sum for each query, both of the scores that weigh the values");
  }

  /// The divisor of each index of k or v that is `dimension / divisor`, by dimension.
  std::multimap<int, Expr> divisors() const {
    std::multimap<int, Expr> found;
    for (const Expr& load : {product_.right, values_}) {
      for_each_node<ir::Div>(load, [&](const ir::Div* div) {
        if (as_axis(div->a).value_or(axis::depth) != axis::depth && is_launch_constant(div->b))
          found.emplace(*as_axis(div->a), div->b);
      });
    }
    return found;
  }

  /// The columns are a dimension that indexes v but not the scores. The rows are one that indexes neither k nor v. The
  /// heads are a dimension that k or v divides by a group size, or else one that both ignore.
  DimensionOrder choose_axes() const {
    const DimensionOrder stored = stored_order(fusion_, weighted_);
    DimensionOrder axes(stored.size(), -1);
    const auto give = [&](int axis, const std::function<bool(int)>& suits) {
      if (std::ranges::count(axes, axis) > 0) return;
      const auto found = std::ranges::find_if(stored, [&](int d) { return axes[d] < 0 && suits(d); });
      if (found != stored.end()) axes[*found] = axis;
    };
    const auto in_scores = [&](int d) {
      return moves_along(scores_.value, d) ||
             std::ranges::any_of(scores_.conditions, [&](const Expr& c) { return moves_along(c, d); });
    };
    const auto is_shared = [&](int d) { return !moves_along(product_.right, d) && !moves_along(values_, d); };
    give(axis::column, [&](int d) { return moves_along(values_, d) && !in_scores(d); });
    give(axis::first_batch, [&](int d) { return divisors().contains(d); });
    // If several dimensions index only q, the first in the Func's Vars is taken as the query, and the next as a head.
    for (int d = 0; d < std::ssize(axes); ++d)
      give(axis::row, [&](int other) { return other == d && is_shared(d) && moves_along(product_.left, d); });
    give(axis::first_batch, is_shared);
    for (const int axis : {axis::first_batch, axis::first_batch + 1}) give(axis, [](int) { return true; });
    if (std::ranges::count(axes, -1) > 0) reject_batches();
    return axes;
  }

  void name_axes() {
    Point renamed = name_dimensions(fusion_, choose_axes());
    const Expr head = axis_variable(axis::first_batch);
    Expr keys = at_point(product_.right, renamed), values = at_point(values_, renamed);
    Softmax& softmax = fusion_.softmax.emplace();
    softmax.group = 1;
    for (const Expr& load : {keys, values}) {
      for_each_node<ir::Div>(load, [&](const ir::Div* div) {
        if (ir::equal(div->a, head) && is_launch_constant(div->b)) softmax.group = div->b;
      });
    }
    if (!moves_along(keys + values, axis::first_batch)) softmax.group = Halide::Int(32).max();
    // If k or v uses the head outside `head / group`, the heads of a group do not share it.
    const Expr quotient = ir::Div::make(head, softmax.group);
    if (!ir::is_const_one(softmax.group) && moves_along(replaced(quotient, 0, keys + values), axis::first_batch)) {
      reject("its keys and its values are not grouped alike", "index both by the same head / group");
    }
    keys = replaced(quotient, head, keys);
    // In the kernel's axes, the sum in q·k runs along k's columns, and the key's index becomes the depth.
    keys = at_point(keys, {{{}, axis_variable(axis::column), {}, {}, axis_variable(axis::column)}});
    keys = replaced(key_variable(), axis_variable(axis::depth), keys);
    Point of_queries = renamed;
    of_queries[axis::depth] = axis_variable(axis::column);
    fusion_.operands = {BufferAccess(at_point(product_.left, of_queries)), BufferAccess(keys),
                        BufferAccess(replaced(quotient, head, values))};
    if (!fusion_.operands[0].is_affine()) {
      reject(fmt::format("it does not step evenly through its queries, {}", fusion_.operands[0].call().name),
             "read them through a Func of their own, and place that with compute_root() and gpu_tile(...)");
    }

    softmax.first = product_.range.min;
    softmax.size = product_.range.extent;
    std::tie(softmax.score, softmax.factor) = split_factor(at_point(with_dot(scores_.value), renamed));
    softmax.visible = ir::const_true();
    for (const Expr& condition : scores_.conditions) softmax.visible = softmax.visible && at_point(condition, renamed);
  }

  const ir::Function& weighted_;
  const FuncGraph& graph_;
  const Requests& requests_;
  const EpilogueMembers members_;
  FusedProduct fusion_;
  Scores scores_;
  Expr values_, dots_;                              ///< The loads of v and of q·k.
  std::map<std::string, std::vector<Expr>> taken_;  ///< The reductions that the kernel keeps, and where they are read.
  Halide::Region keys_;
  struct {
    Expr start, left, right;
    Halide::Range range;
  } product_;  ///< q·k, with q on the left.
};

}  // namespace

FusedProduct fuse_attention(const ir::Function& weighted, const FuncGraph& graph, const Requests& requests) {
  return AttentionMatcher(weighted, graph, requests).fuse();
}

}  // namespace weft::tensor_core
