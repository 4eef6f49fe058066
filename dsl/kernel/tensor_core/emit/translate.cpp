#include "dsl/kernel/tensor_core/emit/translate.h"

#include <fmt/args.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <set>

#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/algorithm/fix_expansions.h"
#include "dsl/kernel/algorithm/scalar_semantics.h"
#include "dsl/kernel/tensor_core/match/buffer_access.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

using Halide::Type;
using ir::Call;

std::optional<std::string> literal(const Expr& expr) {
  const std::string type = value_type(expr.type());
  if (const auto* number = expr.as<ir::IntImm>()) {
    if (expr.type() == Halide::Int(32) && number->value >= 0) return std::to_string(number->value);
    return fmt::format("{}({:#x}ULL)", type, static_cast<std::uint64_t>(number->value));
  }
  if (const auto* number = expr.as<ir::UIntImm>()) return fmt::format("{}({}ULL)", type, number->value);
  const auto* number = expr.as<ir::FloatImm>();
  if (!number) return std::nullopt;
  if (!std::isfinite(number->value)) {
    return fmt::format("{}(bits_as<double>({:#x}ULL))", type, std::bit_cast<std::uint64_t>(number->value));
  }
  if (expr.type().bits() == 64) return fmt::format("{:.17e}", number->value);
  const std::string digits = fmt::format("{}", static_cast<float>(number->value));
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

/// If a + b is `constant + erf(x)` and the constant is at least 1 in magnitude, returns x. Otherwise returns null.
const Expr* erf_beside_constant(const Expr& a, const Expr& b) {
  const auto* call = b.as<Call>();
  const auto constant = ir::as_const_float(a);
  return call && call->name == erf_call && constant && std::abs(*constant) >= 1 ? call->args.data() : nullptr;
}

}  // namespace

std::string stored_type(const Type& type) { return std::string(element_type(type).cuda); }

std::string value_type(const Type& type) {
  if (is_byte_float(type)) return stored_type(type);
  return type.is_bool() ? "bool" : std::string(element_type(element_type(type).compute).cuda);
}

std::string comment(const std::string& name) {
  std::string text = name;
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

std::string Translator::translate(const Expr& expr) {
  if (expr.type().is_handle() || expr.type().is_vector()) reject("a pointer or a vector");
  if (auto text = literal(expr)) return *text;
  if (const auto known = names_.find(expr); known != names_.end()) return known->second;
  std::string value = compute(expr);
  const bool may_need_rounding =
      !as_load(expr) && !expr.as<ir::Select>() && !expr.as<ir::Reinterpret>() && !expr.as<ir::Variable>();
  if (is_widened(expr.type()) && may_need_rounding) {
    value = fmt::format("widen(narrow<{}>({}))", stored_type(expr.type()), value);
  }
  const std::string name = fmt::format("t{}", lines_.size());
  lines_.push_back(fmt::format("const {} {} = {};", value_type(expr.type()), name, value));
  return names_[expr] = name;
}

std::string Translator::compute(const Expr& expr) {
  if (expr.as<ir::Variable>() || as_load(expr)) return read_(expr);
  if (const auto* let = expr.as<ir::Let>()) return translate(ir::substitute_in_all_lets(let));
  if (const Expr steps = define_byte_float_operation(expr); steps.defined()) return translate(steps);
  if (const auto function = as_kernel_call(expr)) {
    std::vector<std::string> operands;
    for (const Expr& operand : expr.as<Call>()->args) operands.push_back(translate(operand));
    return fmt::format("{}({})", *function, fmt::join(operands, ", "));
  }
  if (const Expr steps = in_definition_ ? Expr() : define_operation(expr); steps.defined()) return defined(expr, steps);
  if (const auto* cast = expr.as<ir::Cast>())
    return fill("static_cast<" + value_type(cast->type) + ">({0})", {cast->value});
  if (const auto* view = expr.as<ir::Reinterpret>()) {
    const Type from = view->value.type();
    const std::string bits = is_widened(from) ? "narrow<" + stored_type(from) + ">({0})" : "{0}";
    return fill("widen(bits_as<" + stored_type(view->type) + ">(" + bits + "))", {view->value});
  }
  if (const auto* call = expr.as<Call>()) return call->is_intrinsic() ? intrinsic(*call) : math_function(*call);
  if (const auto* node = expr.as<ir::Select>()) {
    return fill("{0} ? {1} : {2}", {node->condition, node->true_value, node->false_value});
  }
  if (const auto* node = expr.as<ir::Not>()) return fill("!{0}", {node->a});
  if (const auto* node = expr.as<ir::And>()) return fill("{0} && {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::Or>()) return fill("{0} || {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::EQ>()) return fill("{0} == {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::NE>()) return fill("{0} != {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::LT>()) return fill("{0} < {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::LE>()) return fill("{0} <= {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::GT>()) return fill("{0} > {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::GE>()) return fill("{0} >= {1}", {node->a, node->b});
  // As on the CPU, a NaN on either side gives the second operand.
  if (const auto* node = expr.as<ir::Min>()) return fill("{0} < {1} ? {0} : {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::Max>()) return fill("{0} > {1} ? {0} : {1}", {node->a, node->b});
  return arithmetic(expr);
}

std::string Translator::arithmetic(const Expr& expr) {
  const bool real = expr.type().is_float();
  // C++ promotes narrow unsigned operands to int, whose overflow is undefined, so multiply them as u32.
  const std::string left = expr.type().is_uint() && expr.type().bits() < 32 ? "u32{{{0}}}" : "{0}";
  if (const auto* node = expr.as<ir::Add>()) {
    if (const Expr* x = erf_beside_constant(node->a, node->b))
      return fill("{0} + erf_beside_constant({1})", {node->a, *x});
    if (const Expr* x = erf_beside_constant(node->b, node->a))
      return fill("erf_beside_constant({1}) + {0}", {node->b, *x});
    return fill("{0} + {1}", {node->a, node->b});
  }
  if (const auto* node = expr.as<ir::Sub>()) return fill("{0} - {1}", {node->a, node->b});
  if (const auto* node = expr.as<ir::Mul>()) return fill(left + " * {1}", {node->a, node->b});
  // Halide's division rounds down, as a shift does.
  if (const auto* node = expr.as<ir::Div>(); node && !real && ir::is_const_power_of_two_integer(node->b))
    return fill("{0} >> {1}", {node->a, *ir::is_const_power_of_two_integer(node->b)});
  if (const auto* node = expr.as<ir::Mod>(); node && ir::is_const_power_of_two_integer(node->b))
    return fill("{0} & ({1} - 1)", {node->a, node->b});
  if (const auto* node = expr.as<ir::Div>())
    return fill(real ? "{0} / {1}" : "quotient_of({0}, {1})", {node->a, node->b});
  if (const auto* node = expr.as<ir::Mod>()) return fill("remainder_of({0}, {1})", {node->a, node->b});
  reject(text_of(expr));
}

std::string Translator::defined(const Expr& operation, const Expr& steps) {
  struct Operands : ir::IRMutator {
    Translator* translator = nullptr;
    using ir::IRMutator::mutate;
    Expr mutate(const Expr& operand) override {
      translator->translate(operand);
      return operand;
    }
  } operands;
  operands.translator = this;
  operation.get()->mutate_expr(&operands);
  // The steps may contain the same operation without its guards, so the names that they define must not be reused.
  const auto names = names_;
  const ir::ScopedValue<bool> inside(in_definition_, true);
  std::string value = translate(steps);
  names_ = names;
  return value;
}

std::string Translator::intrinsic(const Call& call) {
  const std::string suffix = call.type.bits() == 64 ? "" : "f";
  if (call.is_tag() || call.is_intrinsic({Call::promise_clamped, Call::unsafe_promise_clamped})) {
    return translate(call.args[0]);
  }
  if (call.is_strict_float_intrinsic()) return translate(ir::unstrictify_float(&call));
  if (call.is_intrinsic(Call::abs)) {
    return fill(call.type.is_float() ? "fabs" + suffix + "({0})" : "{0} < 0 ? 0 - u64({0}) : u64({0})", call.args);
  }
  if (call.is_intrinsic(Call::round)) return fill("rint" + suffix + "({0})", call.args);
  if (call.is_intrinsic(Call::lerp)) {
    return translate(ir::lower_lerp(call.type, call.args[0], call.args[1], call.args[2], Halide::Target()));
  }
  if (call.is_intrinsic(Call::mux)) return translate(ir::lower_mux(&call));
  if (call.is_intrinsic(Call::bitwise_not)) return fill(call.type.is_bool() ? "!{0}" : "~{0}", call.args);
  if (call.is_intrinsic({Call::shift_left, Call::shift_right})) {
    // A negative distance goes the other way.
    const bool turns = ir::is_negative_const(call.args[1]), to_left = call.is_intrinsic(Call::shift_left) != turns;
    return fill(std::string(to_left ? "{0} << " : "{0} >> ") + (turns ? "-({1})" : "{1}"), call.args);
  }
  if (call.is_intrinsic(Call::saturating_cast) && call.args[0].type().is_float() && !call.type.is_float()) {
    return translate(ir::Cast::make(call.type, call.args[0]));
  }
  constexpr std::pair<Call::IntrinsicOp, const char*> simple[] = {{Call::absd, "{0} < {1} ? {1} - {0} : {0} - {1}"},
                                                                  {Call::div_round_to_zero, "{0} / {1}"},
                                                                  {Call::mod_round_to_zero, "{0} % {1}"},
                                                                  {Call::bitwise_and, "{0} & {1}"},
                                                                  {Call::bitwise_or, "{0} | {1}"},
                                                                  {Call::bitwise_xor, "{0} ^ {1}"}};
  for (const auto& [op, format] : simple) {
    if (call.is_intrinsic(op)) return fill(format, call.args);
  }
  if (const Expr lowered = ir::lower_intrinsic(&call); lowered.defined()) return translate(lowered);
  reject(call.name);
}

/// Halide's names for math functions end with the type, as in `tanh_f32`.
std::string Translator::math_function(const Call& call) {
  const std::size_t split = call.name.rfind("_f");
  if (call.call_type != Call::PureExtern || split == std::string::npos) reject(call.name);
  const std::string name = call.name.substr(0, split);
  const bool wide = call.name.ends_with("64");
  if (name == "exp" && fast_math_ && !wide) return fill("fast_exp({0})", call.args);
  static const std::map<std::string, std::string> special = {{"is_nan", "{0} != {0}"},
                                                             {"is_inf", "{0} == {0} && {0} - {0} != 0"},
                                                             {"is_finite", "{0} - {0} == 0"},
                                                             {"fast_inverse", "1 / {0}"},
                                                             {"fast_inverse_sqrt", "1 / sqrtf({0})"}};
  if (const auto found = special.find(name); found != special.end()) return fill(found->second, call.args);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  static const std::map<std::string, double> constants = {{"inf", infinity}, {"neg_inf", -infinity}, {"nan", NAN}};
  if (const auto found = constants.find(name); found != constants.end()) {
    return translate(ir::FloatImm::make(call.type, found->second));
  }
  static const std::set<std::string> library = {"acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh",
                                                "ceil", "cos",   "cosh", "erf",   "exp",  "floor", "log",
                                                "pow",  "sin",   "sinh", "sqrt",  "tan",  "tanh",  "trunc"};
  if (!library.contains(name)) reject(call.name);
  return fill(name + (wide ? "" : "f") + (call.args.size() == 1 ? "({0})" : "({0}, {1})"), call.args);
}

std::string Translator::fill(const std::string& format, const std::vector<Expr>& operands) {
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (const Expr& operand : operands) values.push_back(translate(operand));
  return fmt::vformat(format, values);
}

void Translator::reject(const std::string& what) const {
  refuse(span_, fmt::format("a tensor-core epilogue cannot compute {}", what),
         "end the epilogue before the Func that does, by giving that Func loops of its own with gpu_tile(...)");
}

}  // namespace weft::tensor_core
