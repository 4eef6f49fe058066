#include "dsl/kernel/lower/checks/size_checks.h"

#include <fmt/format.h>

#include <limits>
#include <set>

#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/lower/gpu/split_grids.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/workarounds/block_scratch.h"

namespace weft {
namespace {

constexpr int most = std::numeric_limits<int>::max();

/// Maps the outermost loop made from each fused loop to the number of fused points in one of its iterations.
std::map<std::string, double> fused_steps(const FuncGraph& graph) {
  std::map<std::string, double> steps;
  for (const ir::Function& func : graph.funcs) {
    if (func.has_extern_definition()) continue;
    int index = 0;
    for (const ir::Definition& stage : stages_of(func)) {
      const std::string prefix = fmt::format("{}.s{}.", func.name(), index++);
      for (const ir::Definition& branch : branches_of(stage)) {
        for (const ir::Split& split : branch.schedule().splits()) {
          if (split.split_type == ir::Split::FuseVars) {
            steps[prefix + split.old_var] = 1;
          } else if (const auto whole = steps.find(prefix + split.old_var); whole != steps.end()) {
            steps[prefix + split.outer] = whole->second * ir::as_const_int(split.factor).value_or(1);
          }
        }
      }
    }
  }
  return steps;
}

/// A loop's name without what Halide's later passes have added to it.
std::string scheduled_name(const std::string& loop) {
  return loop.substr(0, std::min(loop.find(".block_id_"), loop.find(".rebased")));
}

bool launches_kernel(const ir::Stmt& stmt) {
  bool found = false;
  for_each_node<ir::For>(stmt, [&](const ir::For* loop) { found |= is_gpu_loop(loop->for_type); });
  return found;
}

/// Whether an expression can be hoisted, because it is pure and loads nothing.
bool is_movable(const Expr& expr) {
  bool loads = false;
  for_each_node<ir::Load>(expr, [&](const ir::Load*) { loads = true; });
  return !loads && ir::is_pure(expr);
}

/// Doubles are exact at the sizes that matter, and a product of several cannot overflow.
Expr real(const Expr& count) { return Halide::cast<double>(count); }

Expr both(const Expr& a, const Expr& b) { return ir::is_const_one(a) ? b : ir::is_const_one(b) ? a : a && b; }

/// Hoists size assertions outwards, and wraps each in the lets and the conditions that it depends on.
class SizeChecker : public ir::IRMutator {
 public:
  SizeChecker(const FuncGraph& graph, bool has_wide_indices, Expr fall_back)
      : steps_(fused_steps(graph)), has_wide_indices_(has_wide_indices), fall_back_(std::move(fall_back)) {}

  ir::Stmt check(const ir::Stmt& stmt) {
    return hoist(stmt, [](const ir::Stmt&) { return ir::Stmt(); });
  }

 private:
  using ir::IRMutator::visit;

  /// Mutates a body. `moved` returns the hoisted form of each of its assertions, or nothing if that must stay inside.
  ir::Stmt hoist(const ir::Stmt& body, const std::function<ir::Stmt(const ir::Stmt&)>& moved) {
    std::vector<ir::Stmt> outside = std::exchange(checks_, {}), staying;
    const ir::Stmt result = mutate(body);
    for (const ir::Stmt& check : checks_) {
      if (const ir::Stmt outer = moved(check); outer.defined()) {
        outside.push_back(outer);
      } else if (!in_inner_loop_) {
        staying.push_back(check);
      }
    }
    checks_ = std::move(outside);
    staying.push_back(result);
    return ir::Block::make(staying);
  }

  void require(const Expr& condition, const std::string& complaint) {
    if (ir::is_const_one(condition)) return;
    const Expr error = reported(complaint, halide_error_code_buffer_extents_too_large);
    checks_.push_back(ir::AssertStmt::make(condition, fall_back_.defined() ? fall_back_ : error));
  }

  /// The condition that no 32-bit product overflows in an expression or in its variables' definitions, and neither does
  /// the sum in a division that rounds up.
  Expr never_overflows(const Expr& expr, std::set<std::string>& seen) const {
    const Expr flat = ir::substitute_in_all_lets(expr);
    Expr holds = ir::const_true();
    for_each_node<ir::Variable>(flat, [&](const ir::Variable* variable) {
      const Expr* value = values_.find(variable->name);
      if (value && seen.insert(variable->name).second) holds = both(holds, never_overflows(*value, seen));
    });
    for_each_node<ir::Mul>(flat, [&](const ir::Mul* mul) {
      if (mul->type == Halide::Int(32)) holds = both(holds, real(mul->a) * real(mul->b) <= real(most));
    });
    for_each_node<ir::Div>(flat, [&](const ir::Div* div) {
      const auto* add = div->a.as<ir::Add>();
      if (add && add->type == Halide::Int(32)) holds = both(holds, real(add->a) + real(add->b) <= real(most));
    });
    return holds;
  }

  /// The condition that `count` is computed without overflow, and that `count` times `scale` is at most 2³¹.
  Expr is_countable(const Expr& count, double scale) const {
    if (const auto known = ir::as_const_int(count))
      return ir::make_bool(static_cast<double>(*known) * scale <= most + 1.0);
    std::set<std::string> seen;
    const Expr exact = never_overflows(count, seen);
    return scale > 1 ? both(exact, real(count) <= Expr((most + 1.0) / scale)) : exact;
  }

  void check_loop(const ir::For* loop) {
    const auto fused = steps_.find(scheduled_name(loop->name));
    if ((fused == steps_.end() && loop->for_type != ir::ForType::GPUBlock) || !is_movable(loop->extent)) return;
    const LoopName name = parse_loop_name(scheduled_name(loop->name)).value_or(LoopName{loop->name, 0, loop->name});
    require(is_countable(loop->extent, fused == steps_.end() ? 1 : fused->second),
            fmt::format("the loop {} of {} would count past {} at this size", name.var, name.func, most));
    if (fall_back_.defined() && may_overfill_grid(loop)) require(loop->extent <= limits::gpu_blocks_y_and_z, "");
  }

  /// `extents` are in the order of storage.
  void check_storage(const std::string& name, const std::vector<Expr>& extents, int unit) {
    if (std::ranges::all_of(extents, [](const Expr& extent) { return ir::is_const(extent); })) return;
    if (!std::ranges::all_of(extents, is_movable)) return;
    Expr size = real(extents[0]), strides_fit = ir::const_true();
    for (std::size_t d = 1; d < extents.size(); ++d) {
      if (d > 1) strides_fit = both(strides_fit, extents[d] <= 1 || size <= real(most));
      size *= real(extents[d]);
    }
    const std::string func = name.substr(0, name.find('.'));
    if (has_wide_indices_) {
      require(strides_fit,
              fmt::format("the storage of {} would have a stride of more than {} elements at this size", func, most));
    } else {
      require(size <= real(most / unit), fmt::format("the storage of {} would have more than {} elements at this size, "
                                                     "and this schedule's indices have 32 bits",
                                                     func, most / unit));
    }
  }

  ir::Stmt visit(const ir::Allocate* allocate) override {
    if (const std::vector<Expr> scratch = block_scratch_extents(allocate); !scratch.empty()) {
      check_storage(allocate->name, {scratch[0], scratch[1]}, 1);
      require(both(is_countable(scratch[0], 1), is_countable(scratch[1], 1)),
              fmt::format(
                  "a kernel that keeps a Func in the heap would have more than {} blocks, or as many elements in each",
                  most));
    } else if (allocate->memory_type == Halide::MemoryType::GPUShared) {
      require(is_countable(allocate->extents[0], 1), "the size of a block's shared memory would overflow");
    } else if (!in_inner_loop_) {
      // With narrow indices, Halide also limits the bytes of what it allocates on the host.
      check_storage(allocate->name, allocate->extents,
                    ir::is_const_zero(allocate->condition) ? 1 : allocate->type.bytes());
    }
    return ir::IRMutator::visit(allocate);
  }

  ir::Stmt visit(const ir::For* loop) override {
    check_loop(loop);
    const ir::ScopedValue<bool> inner(in_inner_loop_,
                                      in_inner_loop_ || is_gpu_loop(loop->for_type) || !launches_kernel(loop->body));
    const ir::Stmt body = hoist(
        loop->body, [&](const ir::Stmt& check) { return ir::stmt_uses_var(check, loop->name) ? ir::Stmt() : check; });
    return ir::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api,
                         body);
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    const bool is_integer = let->value.type() == Halide::Int(32) && is_movable(let->value);
    const ir::ScopedBinding<Expr> binding(is_integer, values_, let->name, let->value);
    return ir::LetStmt::make(let->name, let->value, hoist(let->body, [&](const ir::Stmt& check) {
                               if (!ir::stmt_uses_var(check, let->name)) return check;
                               return is_movable(let->value) ? ir::LetStmt::make(let->name, let->value, check)
                                                             : ir::Stmt();
                             }));
  }

  ir::Stmt visit(const ir::IfThenElse* branch) override {
    const auto under = [&](const ir::Stmt& body, const Expr& condition) {
      if (!body.defined()) return body;
      return hoist(body, [&](const ir::Stmt& check) {
        if (in_inner_loop_) return check;
        return is_movable(condition) ? ir::IfThenElse::make(condition, check) : ir::Stmt();
      });
    };
    const ir::Stmt taken = under(branch->then_case, branch->condition);
    return ir::IfThenElse::make(branch->condition, taken, under(branch->else_case, !branch->condition));
  }

  Expr mutate(const Expr& expr) override { return expr; }
  using ir::IRMutator::mutate;

  const std::map<std::string, double> steps_;
  const bool has_wide_indices_;
  const Expr fall_back_;
  ir::Scope<Expr> values_;
  std::vector<ir::Stmt> checks_;
  /// Whether this is inside a GPU kernel, or a host loop that launches none. Sizes that vary there are tile sizes.
  bool in_inner_loop_ = false;
};

}  // namespace

Expr reported(const Expr& message, int code) {
  const Expr report = ir::Call::make(Halide::Int(32), "halide_error", {message}, ir::Call::Extern);
  return ir::Call::make(Halide::Int(32), ir::Call::return_second, {report, code}, ir::Call::Intrinsic);
}

ir::Stmt assert_sizes_fit(const ir::Stmt& stmt, const FuncGraph& graph, bool has_wide_indices, const Expr& fall_back) {
  return SizeChecker(graph, has_wide_indices, fall_back).check(stmt);
}

ir::Stmt fall_back_on_sizes(const ir::Stmt& stmt, const Expr& fall_back) {
  static const std::set<std::string> errors = {
      "halide_error_access_out_of_bounds", "halide_error_explicit_bounds_too_small",
      "halide_error_buffer_allocation_too_large", "halide_error_buffer_extents_too_large"};
  return Rewriter([&](const Expr& expr) {
           const auto* call = expr.as<ir::Call>();
           return call && errors.contains(call->name) ? fall_back : Expr();
         })
      .mutate(stmt);
}

}  // namespace weft
