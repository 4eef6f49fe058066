#include "dsl/kernel/tensor_core/match/contraction.h"

#include <fmt/ranges.h>

#include "dsl/kernel/algorithm/inliner.h"
#include "dsl/kernel/algorithm/schedule_lines.h"
#include "dsl/kernel/tensor_core/match/buffer_access.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

constexpr std::size_t max_inlined_calls = 2000;

class ContractionReader {
 public:
  ContractionReader(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph, const Span& span)
      : func_(func), point_(point), graph_(graph), span_(span) {}

  Contraction read() const {
    const Reduction reduction =
        read_reduction(func_, [&](const std::string& reason, const std::string& hint) { reject(reason, hint); });
    if (!ir::is_const_one(reduction.predicate)) reject("its reduction domain has a where clause");
    const Expr term = reduction.term();
    if (!term.defined()) reject("its update does not add a term to its value");
    const Expr expanded = expand(term);
    if (const auto* cast = expanded.as<ir::Cast>(); cast && cast->value.as<ir::Mul>()) {
      reject(fmt::format("it rounds each product to {}, and tensor cores do not", text_of(cast->value.type())),
             "cast each operand to float before multiplying");
    }
    const auto* mul = expanded.as<ir::Mul>();
    if (!mul) reject("the term that it sums is not a product of two values");
    const Contraction result{expand(reduction.start), operand(mul->a, term), operand(mul->b, term), reduction.first,
                             reduction.count};
    const Halide::Type type = result.left.type();
    if (type != result.right.type() || !(multiplies_exactly(type) || type == Halide::Float(32))) {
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

  Expr expand(const Expr& body) const {
    return expand_at(body, func_, point_, [&](const ir::Function& f) { return is_inlined(f, graph_); }, span_);
  }

  /// Returns the load that a factor of `term` consists of, under any cast. Refuses a factor that is computed.
  Expr operand(const Expr& factor, const Expr& term) const {
    const auto* cast = factor.as<ir::Cast>();
    const Expr& load = cast ? cast->value : factor;
    if (ir::equal(load, Reduction::running()) || (as_load(load) && as_load(load)->name == func_.name()))
      reject("it multiplies by its own values");
    if (as_load(load)) return load;
    std::string hint = "define the operand as a Func of its own, and place that with compute_root() and gpu_tile(...)";
    for_each_node<ir::Call>(term, [&](const ir::Call* call) {
      if (!call->func.defined() || as_load(expand(call))) return;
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

/// Whether an inlined Func's value is an element of this buffer, perhaps cast, and perhaps by way of other such Funcs.
bool is_inlined_load(const ir::Function& view, const std::string& buffer, const FuncGraph& graph) {
  Expr value = ir::substitute_in_all_lets(view.values()[0]);
  if (const auto* cast = value.as<ir::Cast>()) value = cast->value;
  const ir::Call* load = as_load(value);
  if (!load || load->name == buffer) return load != nullptr;
  return load->func.defined() && is_inlined(ir::Function(load->func), graph) &&
         is_inlined_load(ir::Function(load->func), buffer, graph);
}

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
  if (rvars.size() != 1) reject(fmt::format("it sums over {} variables, not one", rvars.size()), "");
  if (!are_own_vars(update.args())) reject("its update does not write each point in place", "");
  if (ir::is_undef(func.values()[0])) reject("its sums start from an undefined value", "");
  Rewriter rename([&](const Expr& expr) {
    if (const auto* variable = expr.as<ir::Variable>()) {
      return variable->name == rvars[0].var ? axis_variable(axis::depth) : Expr();
    }
    const ir::Call* call = as_load(expr);
    return call && call->name == func.name() && are_own_vars(call->args) ? Reduction::running() : Expr();
  });
  return {func.values()[0], rename.mutate(ir::substitute_in_all_lets(update.values()[0])),
          rename.mutate(update.predicate()), rvars[0].min, rvars[0].extent};
}

Contraction read_contraction(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph,
                             const Span& span) {
  return ContractionReader(func, point, graph, span).read();
}

std::string copy_hint(const std::vector<UnevenRead>& reads, const FuncGraph& graph, bool may_divide) {
  const auto is_uneven = [&](const Expr& index) {
    bool uneven = reads_data(index);
    Rewriter([&](const Expr& part) {
      uneven |= part.as<ir::Min>() || part.as<ir::Max>() || part.as<ir::Mod>() || part.as<ir::Select>() ||
                (part.as<ir::Div>() && !may_divide);
      return Expr();
    }).mutate(index);
    return uneven;
  };
  std::vector<std::string> lines;
  for (const UnevenRead& read : reads) {
    std::string line;
    for_each_read(read.reduction.updates()[0], [&](const ir::Call* call) {
      if (!call->func.defined() || std::ranges::any_of(call->args, is_uneven)) return;
      const ir::Function view(call->func);
      if (!is_inlined(view, graph) || input_read_by(view) || !is_inlined_load(view, read.buffer, graph)) return;
      line = gpu_lines(view);
    });
    if (line.empty()) {
      return fmt::format(
          "an index that is clamped, divided or read from data needs a copy: in the generator, read {} "
          "through a Func that does that, and give it compute_root() and gpu_tile(...)",
          read.buffer);
    }
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  return fmt::format("an index that is clamped, divided or read from data needs a copy: add `{}`",
                     fmt::join(lines, " "));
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
