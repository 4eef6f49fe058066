#include "dsl/tensor_core/contraction.h"

#include <fmt/format.h>

#include "dsl/algorithm/inliner.h"
#include "dsl/schedule/diagnostic.h"
#include "dsl/tensor_core/access.h"

namespace weft::tensor_core {
namespace {

constexpr std::size_t max_inlined_calls = 2000;

class Reader {
 public:
  Reader(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph, const Span& span)
      : func_(func), point_(point), graph_(graph), span_(span) {}

  Contraction read() const {
    check_shape();
    const ir::Definition& update = func_.updates()[0];
    const ir::ReductionVariable& k = update.schedule().rvars()[0];
    const Expr value = ir::substitute_in_all_lets(update.values()[0]);
    const auto* add = value.as<ir::Add>();
    if (!add || is_own_point(add->a) == is_own_point(add->b)) reject("its update does not add a term to its value");
    const Expr term = is_own_point(add->a) ? add->b : add->a;
    const Expr expanded = expand(ir::substitute(k.var, axis_variable(axis::depth), term));
    if (const auto* cast = expanded.as<ir::Cast>(); cast && cast->value.as<ir::Mul>()) {
      reject(fmt::format("it rounds each product to {}, and tensor cores do not", text_of(cast->value.type())),
             "cast each operand to float before multiplying");
    }
    const auto* mul = expanded.as<ir::Mul>();
    if (!mul) reject("the term that it sums is not a product of two values");
    const Contraction result{expand(func_.values()[0]), operand(mul->a, term), operand(mul->b, term), k.min, k.extent};
    const Halide::Type type = result.left.type();
    if (type != result.right.type() || !type.is_float() || type.bits() > 32) {
      reject(fmt::format("its operands are {} and {}", text_of(type), text_of(result.right.type())),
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

  void check_shape() const {
    if (func_.updates().size() != 1) reject(func_.updates().empty() ? "it has no reduction" : "it has several updates");
    if (func_.outputs() != 1) reject("it has several values");
    if (func_.output_types()[0] != Halide::Float(32)) {
      reject(fmt::format("it sums in {}", text_of(func_.output_types()[0])), "tensor cores sum in f32");
    }
    const ir::Definition& update = func_.updates()[0];
    const std::size_t rvars = update.schedule().rvars().size();
    if (rvars != 1) reject(fmt::format("it sums over {} variables, not one", rvars));
    if (!ir::is_const_one(update.predicate())) reject("its reduction domain has a where clause");
    if (!are_own_vars(update.args())) reject("its update does not write each point in place");
    if (ir::is_undef(func_.values()[0])) reject("its sums start from an undefined value");
  }

  bool are_own_vars(const std::vector<Expr>& args) const {
    return std::ranges::equal(args, func_.args(), [](const Expr& arg, const std::string& var) {
      return arg.as<ir::Variable>() && arg.as<ir::Variable>()->name == var;
    });
  }

  bool is_own_point(const Expr& expr) const {
    const ir::Call* call = as_load(expr);
    return call && call->name == func_.name() && are_own_vars(call->args);
  }

  Expr expand(const Expr& body) const {
    return expand_at(body, func_, point_, [&](const ir::Function& f) { return is_inlined(f, graph_); }, span_);
  }

  /// The load under a factor of `term`.
  Expr operand(const Expr& factor, const Expr& term) const {
    const auto* cast = factor.as<ir::Cast>();
    const Expr& load = cast ? cast->value : factor;
    if (as_load(load) && as_load(load)->name == func_.name()) reject("it multiplies by its own values");
    if (as_load(load)) return load;
    std::string hint = "define the operand as a Func of its own, and place that with compute_root() and gpu_tile(...)";
    for_each_node<ir::Call>(term, [&](const ir::Call* call) {
      if (!call->func.defined() ||
          as_load(expand(ir::substitute(func_.updates()[0].schedule().rvars()[0].var, 0, call))))
        return;
      hint = fmt::format("give the operand storage, as in {}.compute_root().gpu_tile(...)", call->name);
    });
    reject("an operand is computed as it is read, and tensor cores load theirs from memory", hint);
  }

  const ir::Function& func_;
  const std::vector<Expr>& point_;
  const FuncGraph& graph_;
  const Span& span_;
};

}  // namespace

Contraction read_contraction(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph,
                             const Span& span) {
  return Reader(func, point, graph, span).read();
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
