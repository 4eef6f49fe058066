#include "dsl/kernel/schedule/fold.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <optional>

#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Term::Kind;

double as_real(const Term& constant) {
  return constant.kind == Kind::real ? constant.real : static_cast<double>(constant.integer);
}

template <class T>
std::optional<bool> compare(std::string_view op, T a, T b) {
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == "<=") return a <= b;
  if (op == ">") return a > b;
  if (op == ">=") return a >= b;
  if (op == "&&") return a != 0 && b != 0;
  if (op == "||") return a != 0 || b != 0;
  return {};
}

/// Returns nothing on overflow. Expects a divisor that is not zero, and a shift count in range.
std::optional<Term> fold_integers(std::string_view op, std::int64_t a, std::int64_t b) {
  if (const std::optional<bool> truth = compare(op, a, b)) return boolean_term(*truth);
  if (op == "min") return integer_term(std::min(a, b));
  if (op == "max") return integer_term(std::max(a, b));
  if (op == ">>") return integer_term(a >> b);
  if (op == "%") return integer_term(b == -1 ? 0 : a % b);
  if (op == "/" && b != -1) return integer_term(a / b);
  std::int64_t result = 0;
  // Dividing by -1 is multiplying by it.
  const bool overflows = op == "+"   ? __builtin_add_overflow(a, b, &result)
                         : op == "-" ? __builtin_sub_overflow(a, b, &result)
                                     : __builtin_mul_overflow(a, op == "<<" ? std::int64_t{1} << b : b, &result);
  return overflows ? std::optional<Term>() : integer_term(result);
}

std::optional<Term> fold_reals(std::string_view op, double a, double b) {
  if (const std::optional<bool> truth = compare(op, a, b)) return boolean_term(*truth);
  if (op == "min") return real_term(std::min(a, b));
  if (op == "max") return real_term(std::max(a, b));
  const double result = op == "+" ? a + b : op == "-" ? a - b : op == "*" ? a * b : a / b;
  return std::isfinite(result) ? real_term(result) : std::optional<Term>();
}

/// Compares strings, element types, or an enumerator with another of its enumeration.
std::optional<bool> same_word(const Term& left, const Term& right) {
  if (left.kind == Kind::string && right.kind == Kind::string) return left.text == right.text;
  if (left.kind == Kind::string && right.kind == Kind::name) {
    refuse(right.span, fmt::format("{} cannot be compared with the text {}", excerpt(right), excerpt(left)),
           "for a generator's own enumeration, write the name that -D takes, in quotes");
  }
  if (left.kind == Kind::name && right.kind == Kind::name && parse_dtype(left.text) && parse_dtype(right.text))
    return left.text == right.text;
  const Enumeration* partial = nullptr;
  for (const Enumeration& enumeration : enumerations()) {
    if (enumeration.holds(left) && enumeration.holds(right)) return without_prefixes(left) == without_prefixes(right);
    if (!partial && (enumeration.holds(left) || enumeration.holds(right))) partial = &enumeration;
  }
  if (!partial) return {};
  const Term& other = partial->holds(left) ? right : left;
  refuse(other.span, fmt::format("{} is not a {}", excerpt(other), partial->name),
         suggest(other.text, partial->enumerators, "choices"));
}

void check_operands(const std::string& op, const Term& left, const Term& right, const Span& at) {
  check_number(left);
  check_number(right);
  const bool is_shift = op == "<<" || op == ">>";
  if ((is_shift || op == "%") && (left.kind == Kind::real || right.kind == Kind::real)) {
    refuse(at, op + " takes only integers", "convert with cast<int>(...)");
  }
  if ((op == "/" || op == "%") && is_constant(right) && !is_true(right)) {
    refuse(at, fmt::format("{} {} 0 divides by zero", excerpt(left), op), "use a divisor other than zero");
  }
  if (is_shift && (!is_constant(right) || right.integer < 0 || right.integer > 62)) {
    refuse(at, "cannot shift by " + excerpt(right), "shift by a constant from 0 to 62");
  }
}

Term make_call(std::string text, Term first, Term second) {
  Term call = call_term(std::move(text), {});
  call.operands.push_back(std::move(first));
  call.operands.push_back(std::move(second));
  return call;
}

Term truncate(const Term& constant) {
  if (constant.kind != Kind::real) return integer_term(constant.integer);
  if (std::abs(constant.real) >= 0x1p63) {
    refuse(constant.span, excerpt(constant) + " does not fit in a 64-bit integer", "use a smaller number");
  }
  return integer_term(static_cast<std::int64_t>(constant.real));
}

}  // namespace

void check_number(const Term& term) {
  if (is_constant(term) || is_symbolic(term)) return;
  refuse(term.span, "expected a number or a condition, not " + excerpt(term),
         "use a constant, or an expression such as input.dim(0).extent()");
}

bool is_true(const Term& constant) { return as_real(constant) != 0; }

Term fold_unary(const std::string& op, Term operand, const Span& at) {
  check_number(operand);
  if (op == "-") return fold_binary(op, integer_term(0), std::move(operand), at);
  if (op == "+") return operand;
  return is_constant(operand) ? boolean_term(!is_true(operand)) : call_term(op, {std::move(operand)});
}

Term fold_binary(const std::string& op, Term left, Term right, const Span& at) {
  if ((op == "==" || op == "!=") && !(is_constant(left) && is_constant(right))) {
    if (const std::optional<bool> same = same_word(left, right)) return boolean_term(*same == (op == "=="));
  }
  check_operands(op, left, right, at);
  if (is_constant(left) && is_constant(right)) {
    std::optional<Term> result = left.kind == Kind::real || right.kind == Kind::real
                                     ? fold_reals(op, as_real(left), as_real(right))
                                     : fold_integers(op, left.integer, right.integer);
    if (result) return std::move(*result);
    refuse(at, fmt::format("{} {} {} overflows 64 bits", excerpt(left), op, excerpt(right)), "use smaller numbers");
  }
  if ((op == "&&" || op == "||") && is_constant(left)) {
    return is_true(left) == (op == "&&") ? std::move(right) : boolean_term(is_true(left));
  }
  if (op == "<<" || op == ">>") {  // Halide's division rounds down, as a shift does.
    right.integer = std::int64_t{1} << right.integer;
    right.kind = Kind::integer;
    return make_call(op == "<<" ? "*" : "/", std::move(left), std::move(right));
  }
  return make_call(op, std::move(left), std::move(right));
}

Term fold_select(Term condition, Term if_true, Term if_false) {
  check_number(condition);
  if (is_constant(condition)) return is_true(condition) ? std::move(if_true) : std::move(if_false);
  check_number(if_true);
  check_number(if_false);
  return call_term("select", {std::move(condition), std::move(if_true), std::move(if_false)});
}

Term fold_abs(Term operand, const Span& at) {
  check_number(operand);
  if (!is_constant(operand)) return call_term("abs", {std::move(operand)});
  return as_real(operand) < 0 ? fold_unary("-", operand, at) : operand;
}

Term fold_cast(DType type, Term operand) {
  check_number(operand);
  if (is_constant(operand)) {
    if (type == DType::boolean) return boolean_term(is_true(operand));
    const double value = as_real(operand);
    if (type == DType::f32 && std::abs(value) <= std::numeric_limits<float>::max()) {
      return real_term(static_cast<float>(value));
    }
    if (type == DType::f64) return real_term(value);
    if (type == DType::i64 || (type == DType::i32 && std::abs(value) < 0x1p31)) return truncate(operand);
  }
  // A Term has no other types, so any other cast is left to Halide.
  Term name = with_span(name_term(to_string(type)), operand.span);
  return make_call("cast", std::move(name), std::move(operand));
}

Term convert(Term value, BindingType type) {
  if (type == BindingType::any) return value;
  if (type == BindingType::name || type == BindingType::stage) {
    if (type == BindingType::name ? is_plain_name(value) : is_stage(value)) return value;
    refuse(
        value.span,
        fmt::format("expected {}, not {}", type == BindingType::name ? "a Func or a Var" : "a stage", excerpt(value)),
        "declare it with auto");
  }
  check_number(value);
  if (!is_constant(value)) return value;
  const DType wide = type == BindingType::integer ? DType::i64
                     : type == BindingType::real  ? DType::f64
                                                  : DType::boolean;
  return with_span(fold_cast(wide, value), value.span);
}

}  // namespace weft
