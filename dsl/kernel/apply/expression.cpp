#include <fmt/format.h>

#include <limits>

#include "dsl/kernel/apply/apply_state.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

Expr scalar_input(const Term& term, const FuncGraph& graph) {
  std::vector<std::string> scalars;
  for (const Halide::Parameter& input : graph.inputs) {
    if (input.is_buffer()) continue;
    if (input.name() == term.text) return ir::Variable::make(input.type(), input.name(), input);
    scalars.push_back(input.name());
  }
  refuse(term.span, fmt::format("{} is not a param, a binding or a scalar input", term.text),
         scalars.empty() ? fmt::format("give it a value first, as in: param {} = 8;", term.text)
                         : suggest(term.text, scalars, "scalar inputs"));
}

Expr buffer_field(const Term& term, const ApplyState& state) {
  const auto field = [](const std::pair<Halide::Parameter, int>& dimension, const std::string& name) {
    const auto& [buffer, d] = dimension;
    return ir::Variable::make(Halide::Int(32), fmt::format("{}.{}.{}", buffer.name(), name, d), buffer);
  };
  static const std::map<std::string, int> shorthands = {{"width", 0}, {"height", 1}, {"channels", 2}};
  if (const auto found = shorthands.find(term.text); found != shorthands.end()) {
    const Halide::Parameter buffer = state.buffer(term.operands[0]);
    if (found->second >= buffer.dimensions()) {
      refuse(term.span, fmt::format("{} has no {}", buffer.name(), term.text),
             fmt::format("it has {} dimensions; write {}.dim(0).extent()", buffer.dimensions(), buffer.name()));
    }
    return field({buffer, found->second}, "extent");
  }
  if (term.text != "min" && term.text != "max" && term.text != "extent" && term.text != "stride") {
    refuse(term.span, fmt::format("{} is not a number", to_string(term)), "write input.dim(0).extent() or the like");
  }
  const auto dimension = state.dimension(term.operands[0]);
  return term.text == "max" ? field(dimension, "min") + field(dimension, "extent") - 1 : field(dimension, term.text);
}

Expr operation(const Term& term, const ApplyState& state) {
  const auto operand = [&](std::size_t i) { return state.expr(term.operands.at(i)); };
  if (term.text == "cast") return Halide::cast(halide_type(*parse_dtype(term.operands[0].text)), operand(1));
  if (term.text == "!") return !operand(0);
  if (term.text == "abs") return Halide::cast(operand(0).type(), Halide::abs(operand(0)));
  if (term.text == "select") return Halide::select(operand(0), operand(1), operand(2));

  using Binary = Expr (*)(Expr, Expr);
  static const std::map<std::string, Binary> binary = {
      {"+", Halide::operator+ },
       {"-", Halide::operator- },
        {"*", Halide::operator* },
         {"/", Halide::operator/ },
          {"%", Halide::operator% },
           {"<", Halide::operator<},
            {"<=", Halide::operator<= },
             {">", Halide::operator> },
              {">=", Halide::operator>= },
               {"==", Halide::operator== },
                {"!=", Halide::operator!= },
                 {"&&", Halide::operator&& },
                  {"||", Halide::operator|| },
                   {"<<", Halide::operator<< },
                    {">>", Halide::operator>> }, {"min", Halide::min}, {"max", Halide::max}};
  const auto found = binary.find(term.text);
  if (found == binary.end() || term.operands.size() != 2) {
    refuse(term.span, fmt::format("{} is not a number", to_string(term)), "use a constant, or a buffer's extent");
  }
  Expr a = operand(0);
  Expr b = operand(1);
  // As in C++, a literal takes the type of the other side.
  if (term.operands[0].kind == Term::Kind::integer && b.type().is_int_or_uint()) a = Halide::cast(b.type(), a);
  if (term.operands[1].kind == Term::Kind::integer && a.type().is_int_or_uint()) b = Halide::cast(a.type(), b);
  return found->second(a, b);
}

}  // namespace

Expr ApplyState::expr(const Term& term) const {
  switch (term.kind) {
    case Term::Kind::integer: {
      const bool narrow = std::abs(term.integer) <= std::numeric_limits<std::int32_t>::max();
      return ir::make_const(Halide::Int(narrow ? 32 : 64), term.integer);
    }
    case Term::Kind::real: return ir::make_const(Halide::Float(32), term.real);
    case Term::Kind::boolean: return ir::make_bool(term.integer != 0);
    case Term::Kind::name: return scalar_input(term, scheduled.graph);
    case Term::Kind::method: return buffer_field(term, *this);
    case Term::Kind::call: return operation(term, *this);
    default: refuse(term.span, fmt::format("{} is not a number", to_string(term)), "use a constant");
  }
}

Expr ApplyState::int32(const Term& term) const {
  const Expr value = expr(term);
  if (!value.type().is_int_or_uint() || value.type().is_bool()) {
    refuse(term.span, fmt::format("{} is not an integer", to_string(term)), "convert it with cast<int>(...)");
  }
  return Halide::cast<int>(value);
}

}  // namespace weft
