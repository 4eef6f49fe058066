#include "dsl/kernel/tensor_core/match/contraction.h"

#include <fmt/format.h>

#include "dsl/kernel/algorithm/inliner.h"
#include "dsl/kernel/algorithm/schedule_lines.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

constexpr std::size_t max_inlined_calls = 2000;

class ContractionReader {
 public:
  ContractionReader(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph, const Span& span)
      : func_(func), point_(point), graph_(graph), span_(span) {}

  Contraction read() const {
    const Reduction reduction = read_reduction(
        func_, [&](const std::string& reason, const std::string& hint) { reject(reason, hint); },
        /*takes_integers=*/true);
    if (!ir::is_const_one(reduction.predicate)) {
      reject("its reduction domain has a where clause", "leave it out, and make an operand zero there, with select");
    }
    const Expr term = reduction.term();
    if (!term.defined()) reject("its update does not add a term to its value");
    const Expr expanded = expand(term);
    const std::vector<Expr> factors = factors_of(expanded);
    if (const auto* cast = expanded.as<ir::Cast>(); cast && cast->value.as<ir::Mul>() && factors.size() == 1) {
      reject(fmt::format("it rounds each product to {}, and tensor cores do not", text_of(cast->value.type())),
             fmt::format("cast each operand to {} before multiplying", cast->type.is_float() ? "float" : "int"));
    }
    if (const auto* choice = expanded.as<ir::Select>();
        choice && (is_zero(choice->true_value) || is_zero(choice->false_value))) {
      reject("it chooses between a term and zero",
             "put the select around one operand, as in select(inside, a(k, m), 0)");
    }
    if (factors.size() == 1) reject("the term that it sums is not a product of two values");
    bool reads_itself =
        !replaced(Reduction::running(term.type()), ir::make_zero(term.type()), expanded).same_as(expanded);
    for_each_node<ir::Call>(expanded,
                            [&](const ir::Call* call) { reads_itself |= as_load(call) && call->name == func_.name(); });
    if (reads_itself) reject("it multiplies by its own values");
    const std::optional<Term> sorted = sort_factors(factors);
    if (!sorted) reject_operands(factors, term);
    return {*sorted, expand(reduction.start), reduction.ranges};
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

  [[noreturn]] void reject_operands(const std::vector<Expr>& factors, const Expr& term) const {
    std::vector<std::optional<BufferAccess>> loads;
    for (const Expr& factor : factors) {
      if (factors.size() == 2 || moves_along(factor, axis::depth)) loads.push_back(as_operand(factor));
    }
    if (loads.size() == 2 && loads[0] && loads[1]) {
      reject(fmt::format("its operands are {} and {}", text_of(loads[0]->call().type), text_of(loads[1]->call().type)),
             term.type().is_float() ? "both must be f16, bf16, f32, 8-bit floats or 8-bit integers, or one must be "
                                      "f16 or bf16 and the other be computed from integers"
                                    : "a sum in i32 takes integers of 8 bits");
    }
    std::string hint = "define the operand as a Func of its own, and place that with compute_root() and gpu_tile(...)";
    for_each_node<ir::Call>(term, [&](const ir::Call* call) {
      if (!call->func.defined() || as_operand(expand(call))) return;
      hint = fmt::format("give the operand storage: add `{}`", gpu_lines(ir::Function(call->func)));
    });
    reject(
        "an operand is computed as it is read, and tensor cores decode one only from integers, and only if the other "
        "is f16 or bf16",
        hint);
  }

  const ir::Function& func_;
  const std::vector<Expr>& point_;
  const FuncGraph& graph_;
  const Span& span_;
};

}  // namespace

Expr Reduction::running(const Halide::Type& type) { return ir::Variable::make(type, "tensor_core.running"); }

Expr Reduction::term() const {
  const auto* add = update.as<ir::Add>();
  const Expr own = running(update.type());
  if (!add || ir::equal(add->a, own) == ir::equal(add->b, own)) return {};
  return ir::equal(add->a, own) ? add->b : add->a;
}

Reduction read_reduction(const ir::Function& func, const Reject& reject, bool takes_integers) {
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
  const Halide::Type type = func.output_types()[0];
  if (type != Halide::Float(32) && (type != Halide::Int(32) || !takes_integers)) {
    reject(fmt::format("it sums in {}", text_of(type)),
           takes_integers ? "tensor cores sum in f32 or in i32" : "tensor cores sum in f32");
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
    return call && call->name == func.name() && are_own_vars(call->args) ? Reduction::running(type) : Expr();
  });
  return {func.values()[0], rename.mutate(ir::substitute_in_all_lets(update.values()[0])),
          rename.mutate(update.predicate()), ranges};
}

bool are_same_ranges(const Halide::Region& a, const Halide::Region& b) {
  return std::ranges::equal(a, b, [](const Halide::Range& x, const Halide::Range& y) {
    return ir::can_prove(x.min == y.min && x.extent == y.extent);
  });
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
