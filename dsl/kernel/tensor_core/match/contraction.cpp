#include "dsl/kernel/tensor_core/match/contraction.h"

#include <fmt/format.h>

#include "dsl/kernel/algorithm/inliner.h"
#include "dsl/kernel/algorithm/schedule_lines.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

constexpr std::size_t max_inlined_calls = 2000;

bool is_zero(const Expr& value) { return is_launch_constant(value) && ir::is_const_zero(ir::simplify(value)); }

class ContractionReader {
 public:
  ContractionReader(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph, const Span& span)
      : func_(func), point_(point), graph_(graph), span_(span) {}

  Contraction read() const {
    const Reduction reduction =
        read_reduction(func_, [&](const std::string& reason, const std::string& hint) { reject(reason, hint); });
    if (!ir::is_const_one(reduction.predicate)) {
      reject("its reduction domain has a where clause", "leave it out, and make an operand zero there, with select");
    }
    const Expr term = reduction.term();
    if (!term.defined()) reject("its update does not add a term to its value");
    const Expr expanded = expand(term);
    if (const auto* cast = expanded.as<ir::Cast>(); cast && cast->value.as<ir::Mul>()) {
      reject(fmt::format("it rounds each product to {}, and tensor cores do not", text_of(cast->value.type())),
             "cast each operand to float before multiplying");
    }
    const auto* mul = expanded.as<ir::Mul>();
    if (const auto* choice = expanded.as<ir::Select>();
        choice && (is_zero(choice->true_value) || is_zero(choice->false_value))) {
      reject("it chooses between a term and zero",
             "put the select around one operand, as in select(inside, a(k, m), 0)");
    }
    if (!mul) reject("the term that it sums is not a product of two values");
    const Contraction result{expand(reduction.start), operand(mul->a, term), operand(mul->b, term), reduction.ranges};
    const Halide::Type type = result.left.call().type;
    if (type != result.right.call().type || !(multiplies_exactly(type) || type == Halide::Float(32))) {
      reject(fmt::format("its operands are {} and {}", text_of(type), text_of(result.right.call().type)),
             "both must be f16, both bf16 or both f32");
    }
    return result;
  }

 private:
  [[noreturn]] void reject(const std::string& reason, const std::string& hint = "") const {
    refuse(span_, fmt::format("{} is no matrix product: {}", func_.name(), reason),
           hint.empty() ? "tensor cores take f(n, m) += cast<float>(a(k, m)) * cast<float>(b(n, k)), with operands "
                          "in any layout; schedule other Funcs with gpu_tile"
                        : hint);
  }

  Expr expand(const Expr& body) const {
    return expand_at(body, func_, point_, [&](const ir::Function& f) { return is_inlined(f, graph_); }, span_);
  }

  /// Refuses a factor of `term` that is computed.
  BufferAccess operand(const Expr& factor, const Expr& term) const {
    const std::optional<BufferAccess> load = as_operand(factor);
    if (ir::equal(factor, Reduction::running()) || (load && load->call().name == func_.name()))
      reject("it multiplies by its own values");
    if (load) return *load;
    std::string hint = "define the operand as a Func of its own, and place that with compute_root() and gpu_tile(...)";
    for_each_node<ir::Call>(term, [&](const ir::Call* call) {
      if (!call->func.defined() || as_operand(expand(call))) return;
      hint = fmt::format("give the operand storage: add `{}`", gpu_lines(ir::Function(call->func)));
    });
    if (const auto* mul = factor.as<ir::Mul>(); mul && (is_launch_constant(mul->a) || is_launch_constant(mul->b)))
      hint = "scale the sum, not its terms";
    reject("an operand is computed as it is read, and tensor cores load theirs from memory", hint);
  }

  const ir::Function& func_;
  const std::vector<Expr>& point_;
  const FuncGraph& graph_;
  const Span& span_;
};

}  // namespace

Expr Reduction::running() { return ir::Variable::make(Halide::Float(32), "tensor_core.running"); }

Expr Reduction::term() const {
  const auto* add = update.as<ir::Add>();
  if (!add || ir::equal(add->a, running()) == ir::equal(add->b, running())) return {};
  return ir::equal(add->a, running()) ? add->b : add->a;
}

Reduction read_reduction(const ir::Function& func, const Reject& reject) {
  const auto are_own_vars = [&](const std::vector<Expr>& args) {
    return std::ranges::equal(args, func.args(), [](const Expr& arg, const std::string& var) {
      return arg.as<ir::Variable>() && arg.as<ir::Variable>()->name == var;
    });
  };
  if (const ir::Call* call = as_load(func.values()[0]);
      call && func.is_pure() && call->func.defined() && ir::Function(call->func).has_update_definition()) {
    reject("it only copies " + call->name,
           fmt::format("put the directive on {}, or write the sum with +=", call->name));
  }
  if (func.updates().size() != 1) reject(func.updates().empty() ? "it has no reduction" : "it has several updates", "");
  if (func.outputs() != 1) reject("it has several values", "");
  if (func.output_types()[0] != Halide::Float(32)) {
    reject(fmt::format("it sums in {}", text_of(func.output_types()[0])), "tensor cores sum in f32");
  }
  const ir::Definition& update = func.updates()[0];
  const std::vector<ir::ReductionVariable>& rvars = update.schedule().rvars();
  if (rvars.empty()) reject("its update has no reduction domain", "");
  Halide::Region ranges;
  std::map<std::string, Expr> levels;
  for (const ir::ReductionVariable& rvar : rvars) {
    const bool is_idle = ir::is_const_one(ir::simplify(rvar.extent)) && (&rvar != &rvars.back() || !ranges.empty());
    levels[rvar.var] = is_idle ? rvar.min : axis_variable(axis::variable(axis::depth, static_cast<int>(ranges.size())));
    if (!is_idle) ranges.emplace_back(rvar.min, rvar.extent);
  }
  if (ranges.size() > axis::levels)
    reject(fmt::format("it sums over {} variables, and the limit is {}", ranges.size(), axis::levels), "");
  if (!are_own_vars(update.args())) reject("its update does not write each point in place", "");
  if (ir::is_undef(func.values()[0])) reject("its sums start from an undefined value", "");
  Rewriter rename([&](const Expr& expr) {
    if (const auto* variable = expr.as<ir::Variable>()) {
      return levels.contains(variable->name) ? levels.at(variable->name) : Expr();
    }
    const ir::Call* call = as_load(expr);
    return call && call->name == func.name() && are_own_vars(call->args) ? Reduction::running() : Expr();
  });
  return {func.values()[0], rename.mutate(ir::substitute_in_all_lets(update.values()[0])),
          rename.mutate(update.predicate()), ranges};
}

bool are_same_ranges(const Halide::Region& a, const Halide::Region& b) {
  return std::ranges::equal(a, b, [](const Halide::Range& x, const Halide::Range& y) {
    return ir::can_prove(x.min == y.min && x.extent == y.extent);
  });
}

std::optional<BufferAccess> as_operand(const Expr& factor) {
  Expr value = Rewriter([](const Expr& expr) {
                 const ir::Call* tag = ir::Call::as_intrinsic(expr, {ir::Call::likely, ir::Call::likely_if_innermost});
                 return tag ? tag->args[0] : Expr();
               }).mutate(factor);
  Expr exists = ir::const_true();
  while (!as_load(value)) {
    const auto* cast = value.as<ir::Cast>();
    const auto* choice = value.as<ir::Select>();
    if (cast && cast->type == Halide::Float(32)) {
      value = cast->value;
    } else if (choice && (is_zero(choice->true_value) || is_zero(choice->false_value))) {
      const bool is_first = is_zero(choice->false_value);
      const Expr chosen = is_first ? choice->condition : !choice->condition;
      exists = ir::is_const_one(exists) ? chosen : exists && chosen;
      value = is_first ? choice->true_value : choice->false_value;
    } else {
      return std::nullopt;
    }
  }
  return BufferAccess(value, exists);
}

Contraction read_contraction(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph,
                             const Span& span) {
  return ContractionReader(func, point, graph, span).read();
}

Expr expand_at(const Expr& body, const ir::Function& func, const std::vector<Expr>& point,
               const std::function<bool(const ir::Function&)>& is_expanded, const Span& span) {
  std::map<std::string, Expr> vars;
  for (std::size_t d = 0; d < point.size(); ++d) vars[func.args()[d]] = point[d];
  try {
    return Inliner(is_expanded, max_inlined_calls).expand(body, vars);
  } catch (const Inliner::TooLarge&) {
    refuse(span, fmt::format("each point of {} inlines more than {} calls", func.name(), max_inlined_calls),
           "give some of the Funcs that it calls storage, with compute_root()");
  }
}

}  // namespace weft::tensor_core
