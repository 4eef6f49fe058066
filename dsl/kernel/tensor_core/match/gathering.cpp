#include "dsl/kernel/tensor_core/match/gathering.h"

#include <algorithm>

namespace weft::tensor_core {
namespace {

/// Like Rewriter, but it leaves the loads inside an index as they are. Those are made whether or not the element
/// exists, so they need all their clamps.
class IndexRewriter : public Rewriter {
 public:
  using Rewriter::mutate;
  using Rewriter::Rewriter;
  Expr mutate(const Expr& expr) override { return as_load(expr) ? expr : Rewriter::mutate(expr); }
};

Expr with_indices(const ir::Call& load, const std::function<Expr(const Expr&)>& rule) {
  std::vector<Expr> indices;
  for (const Expr& index : load.args) indices.push_back(IndexRewriter(rule).mutate(index));
  return ir::Call::make(load.type, load.name, indices, load.call_type, load.func, load.value_index, load.image,
                        load.param);
}

/// One of the tests that must all hold.
struct Test {
  Expr condition;
  Expr slack;  ///< If it compares indices, an Expr that is not negative exactly where it holds.
};

void collect_tests(const Expr& condition, bool holds, std::vector<Test>& tests) {
  const auto both = [&](const auto* node) {
    collect_tests(node->a, holds, tests);
    collect_tests(node->b, holds, tests);
  };
  if (const auto* node = condition.as<ir::Not>()) return collect_tests(node->a, !holds, tests);
  if (const auto* node = condition.as<ir::And>(); node && holds) return both(node);
  if (const auto* node = condition.as<ir::Or>(); node && !holds) return both(node);
  if (ir::is_const(condition, holds ? 1 : 0)) return;
  Expr slack;
  const auto compare = [&](const Expr& low, const Expr& high, int gap) {
    if (low.type() == Halide::Int(32)) slack = holds ? high - low - gap : low - high - (1 - gap);
  };
  if (const auto* node = condition.as<ir::LT>()) compare(node->a, node->b, 1);
  if (const auto* node = condition.as<ir::LE>()) compare(node->a, node->b, 0);
  if (const auto* node = condition.as<ir::GT>()) compare(node->b, node->a, 1);
  if (const auto* node = condition.as<ir::GE>()) compare(node->b, node->a, 0);
  tests.push_back({holds ? condition : !condition, slack});
}

std::vector<Test> tests_of(const Expr& condition) {
  std::vector<Test> tests;
  collect_tests(condition, true, tests);
  return tests;
}

/// Replaces a min or a max by the operand for which `wins` holds, given how far that operand is from losing.
Expr resolve_clamp(const Expr& expr, const std::function<bool(const Expr& operand, const Expr& slack)>& wins) {
  if (expr.type() != Halide::Int(32)) return {};
  const auto choose = [&](const Expr& a, const Expr& b, const Expr& lead) {
    return wins(a, lead) ? a : wins(b, -lead) ? b : Expr();
  };
  if (const auto* min = expr.as<ir::Min>()) return choose(min->a, min->b, min->b - min->a);
  const auto* max = expr.as<ir::Max>();
  return max ? choose(max->a, max->b, max->a - max->b) : Expr();
}

/// Works out what must hold at a launch for a read to run along one variable in aligned chunks.
class ChunkFinder {
 public:
  ChunkFinder(const BufferAccess& access, const Region& region, int axis)
      : access_(access), region_(region), axis_(axis), width_(16 / access.call().type.bytes()) {}

  std::optional<Chunks> find() {
    const Expr load = with_indices(access_.call(), [&](const Expr& expr) {
      if (!varies(expr)) return Expr();
      return resolve_clamp(expr,
                           [&](const Expr& operand, const Expr& slack) { return varies(operand) && assume(slack); });
    });
    Expr exists = ir::const_true();
    for (const Test& test : tests_of(access_.exists())) {
      if (!varies(test.condition)) {
        exists = exists && test.condition;
      } else if (!test.slack.defined() || !assume(test.slack)) {
        return std::nullopt;
      }
    }
    const BufferAccess chunk(load, exists);
    if (!is_aligned_run(chunk)) return std::nullopt;
    require_multiple(region_.extent[axis_]);
    return Chunks{chunk, axis_, condition_};
  }

 private:
  void require_multiple(const Expr& elements) { condition_ = condition_ && elements % width_ == 0; }

  /// Whether the chunk's variable is the left operand of this division or remainder, and a launch constant the right.
  /// If so, no chunk may then span a multiple of that constant.
  template <class Node>
  bool is_cut(const Expr& expr) {
    const auto* node = expr.as<Node>();
    if (!node || as_variable(node->a) != axis_ || !is_launch_constant(node->b)) return false;
    condition_ = condition_ && node->b > 0;
    require_multiple(node->b);
    require_multiple(region_.min[axis_]);
    return true;
  }

  /// Whether an expression may change within a chunk.
  bool varies(const Expr& expr) {
    return uses_variable(
        Rewriter([&](const Expr& part) { return is_cut<ir::Div>(part) ? Expr(0) : Expr(); }).mutate(expr), axis_);
  }

  /// Requires that `slack` is nowhere negative. Returns false if the host cannot tell.
  bool assume(const Expr& slack) {
    ir::Scope<ir::Interval> ranges;
    for (int variable = 0; variable < axis::variables; ++variable) {
      ranges.push(axis_variable(variable).as<ir::Variable>()->name,
                  {region_.min[variable], region_.min[variable] + region_.extent[variable] - 1});
    }
    const ir::Interval bounds = ir::bounds_of_expr_in_scope(slack, ranges);
    if (!bounds.has_lower_bound() || !is_launch_constant(bounds.min)) return false;
    condition_ = condition_ && bounds.min >= 0;
    return true;
  }

  /// Whether a term that is the same all over a chunk is a multiple of a launch constant, which must then be aligned.
  bool is_aligned_term(const Expr& term) {
    const auto* mul = term.as<ir::Mul>();
    if (!mul || varies(term)) return false;
    const auto is_sign = [](const Expr& factor) { return ir::is_const(factor, -1); };
    for (const auto& [factor, rest] : {std::pair(mul->a, mul->b), std::pair(mul->b, mul->a)}) {
      if (is_sign(factor)) return is_aligned_term(rest);
      if (!is_launch_constant(factor)) continue;
      require_multiple(factor);
      return true;
    }
    return false;
  }

  bool is_aligned_run(const BufferAccess& chunk) {
    const std::vector<Expr>& indices = chunk.call().args;
    if (indices.empty()) return false;
    const int innermost = chunk.storage_order()[0];
    std::vector<Expr> start(indices.size(), 0);
    int runs = 0;
    for (int d = 0; d < std::ssize(indices); ++d) {
      if (is_launch_constant(indices[d])) {
        start[d] = indices[d];
      } else if (d != innermost) {
        if (varies(indices[d])) return false;
        require_multiple(chunk.stride(d));
      }
    }
    for (const Expr& term : terms_of(indices[innermost])) {
      if (is_launch_constant(term)) {
        start[innermost] += term;
      } else if (as_variable(term) == axis_) {
        start[innermost] += region_.min[axis_];
        ++runs;
      } else if (is_cut<ir::Mod>(term)) {
        ++runs;
      } else if (!is_aligned_term(term)) {
        return false;
      }
    }
    condition_ = condition_ && chunk.stride(innermost) == 1 && chunk.address_of(start) % 16 == 0;
    return runs == 1;
  }

  const BufferAccess& access_;
  const Region& region_;
  const int axis_, width_;
  Expr condition_ = ir::const_true();
};

}  // namespace

std::vector<Expr> terms_of(const Expr& index) {
  const auto* add = index.as<ir::Add>();
  const auto* sub = index.as<ir::Sub>();
  if ((!add && !sub) || is_launch_constant(index)) return {index};
  std::vector<Expr> terms = terms_of(add ? add->a : sub->a);
  for (const Expr& term : terms_of(add ? add->b : sub->b)) terms.push_back(add ? term : term * -1);
  return terms;
}

BufferAccess without_idle_clamps(const BufferAccess& access) {
  const std::vector<Test> tests = tests_of(access.exists());
  const auto is_implied = [&](const Expr& /*operand*/, const Expr& slack) {
    return std::ranges::any_of(tests, [&](const Test& test) {
      return test.slack.defined() && ir::as_const_int(ir::simplify(slack - test.slack)).value_or(-1) >= 0;
    });
  };
  return BufferAccess(with_indices(access.call(), [&](const Expr& expr) { return resolve_clamp(expr, is_implied); }),
                      access.exists());
}

std::optional<Chunks> find_chunks(const BufferAccess& access, const Region& region, int side) {
  const BufferAccess unclamped = without_idle_clamps(access);
  std::optional<Chunks> chunks = ChunkFinder(unclamped, region, axis::depth).find();
  return chunks ? chunks : ChunkFinder(unclamped, region, side).find();
}

}  // namespace weft::tensor_core
