#include <algorithm>
#include <bit>
#include <cmath>

#include "dsl/kernel/algorithm/ir.h"
#include "tests/support/operations/operations.h"

namespace weft::test {
namespace {

using Halide::cast;
using Halide::Type;
using Integer = __int128;
using List = std::vector<Operation>;

// The same spelling serves for Exprs and for numbers.
#define BOTH(name, formula)                                                                                          \
  Operation {                                                                                                        \
    name, [](const Expr& a, const Expr& b) { return formula; }, [](Number a, Number b) -> Number { return formula; } \
  }
#define FUNCTION(name, ulps)                                                                                          \
  Operation {                                                                                                         \
    #name, [](const Expr& a, const Expr&) { return Halide::name(a); }, [](Number a, Number) { return std::name(a); }, \
        ulps                                                                                                          \
  }

Integer lowest(const Type& type) { return type.is_int() ? -(Integer{1} << (type.bits() - 1)) : 0; }
Integer highest(const Type& type) { return lowest(type) + (Integer{1} << type.bits()) - 1; }

Integer wrapped(Integer value, const Type& type) {
  const auto offset = static_cast<unsigned __int128>(value) - static_cast<unsigned __int128>(lowest(type));
  return static_cast<Integer>(offset & ((Integer{1} << type.bits()) - 1)) + lowest(type);
}

Integer saturated(Integer value, const Type& type) { return std::clamp(value, lowest(type), highest(type)); }

Number converted(Number value, DType from, DType to) {
  const Type type = halide_type(to);
  if (is_float(to)) return rounded(value, to);
  if (to == DType::boolean) return value != 0;
  if (!is_float(from)) return wrapped(static_cast<Integer>(value), type);
  return std::isnan(value) ? 0 : static_cast<Integer>(std::clamp<Number>(value, lowest(type), highest(type)));
}

void add_casts(List& list, DType from) {
  const auto add = [&](const std::vector<DType>& steps) {
    std::string name = "cast";
    for (const DType step : steps) name += " to " + to_string(step);
    list.push_back({name,
                    [=](Expr a, const Expr&) {
                      for (const DType step : steps) a = cast(halide_type(step), a);
                      return a;
                    },
                    [=](Number a, Number) {
                      DType type = from;
                      for (const DType step : steps) a = converted(a, std::exchange(type, step), step);
                      return a;
                    }});
  };
  for (const DType to : all_types) add({to});
  if (!is_float(from)) return;
  add({DType::i32, DType::u8});
  add({DType::i64, DType::u32});
  add({DType::f32, DType::f16});
  add({DType::f16, DType::f64});
  list.push_back({"saturating_cast",
                  [](const Expr& a, const Expr&) { return Halide::saturating_cast<std::int16_t>(a); },
                  [=](Number a, Number) { return converted(a, from, DType::i16); }});
  list.push_back({"is_nan of an f16",
                  [](const Expr& a, const Expr&) { return Halide::is_nan(cast<Halide::float16_t>(a)); },
                  [](Number a, Number) -> Number { return std::isnan(a); }});
}

void add_choices(List& list) {
  list.insert(list.end(), {BOTH("<", a < b), BOTH("<=", a <= b), BOTH(">", a > b), BOTH(">=", a >= b),
                           BOTH("==", a == b), BOTH("!=", a != b)});
  list.push_back({"min", [](const Expr& a, const Expr& b) { return Halide::min(a, b); },
                  [](Number a, Number b) { return a < b ? a : b; }});
  list.push_back({"max", [](const Expr& a, const Expr& b) { return Halide::max(a, b); },
                  [](Number a, Number b) { return a > b ? a : b; }});
  list.push_back({"abs", [](const Expr& a, const Expr&) { return a.type().is_uint() ? a : Halide::abs(a); },
                  [](Number a, Number) { return std::abs(a); }});
}

void add_float_arithmetic(List& list, DType type) {
  // A double has enough digits to round a narrower type's result only once.
  const auto add = [&](const char* name, auto define, const std::function<double(double, double)>& reference) {
    list.push_back({name, define, [=](Number a, Number b) -> Number {
                      return reference(static_cast<double>(a), static_cast<double>(b));
                    }});
  };
  const auto to_type = [=](double x) { return static_cast<double>(rounded(x, type)); };
  const auto to_wide = [=](double x) {
    return static_cast<double>(rounded(x, type == DType::f64 ? type : DType::f32));
  };
  add("+", std::plus<Expr>(), std::plus());
  add("-", std::minus<Expr>(), std::minus());
  add("*", std::multiplies<Expr>(), std::multiplies());
  add("/", std::divides<Expr>(), std::divides());
  add("%", std::modulus<Expr>(),
      [=](double a, double b) { return to_wide(a - to_wide(b * std::floor(to_wide(a / b)))); });
  add(
      "a * b + a", [](const Expr& a, const Expr& b) { return a * b + a; },
      [=](double a, double b) { return to_type(a * b) + a; });
  add(
      "a / 4 - b", [](const Expr& a, const Expr& b) { return a / 4 - b; },
      [=](double a, double b) { return to_type(a / 4) - b; });
  add("a / 3", [](const Expr& a, const Expr&) { return a / 3; }, [](double a, double) { return a / 3; });
  add(
      "a * 0.1", [](const Expr& a, const Expr&) { return a * ir::make_const(a.type(), 0.1); },
      [=](double a, double) { return a * to_type(0.1); });
  add("a + 0", [](const Expr& a, const Expr&) { return a + 0; }, [](double a, double) { return a + 0.0; });
  add(
      "a * -0", [](const Expr& a, const Expr&) { return a * ir::make_const(a.type(), -0.0); },
      [](double a, double) { return a * -0.0; });
  add("-a", [](const Expr& a, const Expr&) { return -a; }, [](double a, double) { return 0.0 - a; });
  add(
      "sqrt", [](const Expr& a, const Expr&) { return Halide::sqrt(a); },
      [](double a, double) { return std::sqrt(a); });
  add(
      "round", [](const Expr& a, const Expr&) { return Halide::round(a); },
      [](double a, double) { return std::nearbyint(a); });
  add(
      "is_nan", [](const Expr& a, const Expr&) { return Halide::is_nan(a); },
      [](double a, double) { return std::isnan(a); });
  add(
      "is_inf", [](const Expr& a, const Expr&) { return Halide::is_inf(a); },
      [](double a, double) { return std::isinf(a); });
  add(
      "is_finite", [](const Expr& a, const Expr&) { return Halide::is_finite(a); },
      [](double a, double) { return std::isfinite(a); });
  add(
      "lerp", [](const Expr& a, const Expr& b) { return Halide::lerp(a, b, ir::make_const(a.type(), 0.375)); },
      [=](double a, double b) { return to_type(a * 0.625) + to_type(b * 0.375); });
  list.insert(list.end(), {FUNCTION(floor, 0), FUNCTION(ceil, 0), FUNCTION(trunc, 0)});
}

void add_math_functions(List& list, DType type) {
  list.insert(list.end(), {FUNCTION(exp, 2), FUNCTION(log, 4), FUNCTION(sin, 1)});
  if (size_of(type) == 2) return;  // They go through f32.
  list.insert(list.end(), {FUNCTION(cos, 1), FUNCTION(tan, 3), FUNCTION(asin, 4), FUNCTION(acos, 4), FUNCTION(atan, 3),
                           FUNCTION(sinh, 2), FUNCTION(cosh, 2), FUNCTION(tanh, 4), FUNCTION(asinh, 3),
                           FUNCTION(acosh, 3), FUNCTION(atanh, 3)});
  list.push_back({"atan2", [](const Expr& a, const Expr& b) { return Halide::atan2(a, b); },
                  [](Number a, Number b) { return std::atan2(a, b); }, 3});
  // In f32, exp magnifies the error of b·log(a).
  list.push_back({"pow", [](const Expr& a, const Expr& b) { return Halide::pow(a, b); },
                  [](Number a, Number b) -> Number {
                    return std::isinf(a) ? std::pow(static_cast<double>(a), static_cast<double>(b)) : std::pow(a, b);
                  },
                  type == DType::f64 ? 2.0 : 256.0});
  list.push_back({"erf",
                  [=](const Expr& a, const Expr&) {
                    return type == DType::f32 ? Halide::erf(a)
                                              : ir::Call::make(a.type(), "erf_f64", {a}, ir::Call::PureExtern);
                  },
                  [](Number a, Number) { return std::erf(a); }, 4});
}

/// The quotient that leaves a remainder from 0 up to the divisor's size.
Integer euclidean(Integer a, Integer b) {
  if (b == 0) return 0;
  return a % b >= 0 ? a / b : a / b - (b < 0 ? -1 : 1);
}

Integer shifted_left(Integer a, Integer distance) {
  if (distance < 0) return a >> std::min<Integer>(-distance, 100);
  return distance >= 64 ? 0 : static_cast<Integer>(static_cast<unsigned __int128>(a) << distance);
}

void add_integer_arithmetic(List& list, DType dtype) {
  const Type type = halide_type(dtype);
  using Binary = std::function<Expr(const Expr&, const Expr&)>;
  const auto add = [&](const char* name, const Binary& define,
                       const std::function<Integer(Integer, Integer)>& reference) {
    const Expr operand = ir::Variable::make(type, "operand");
    const Type result = define(operand, operand).type();
    list.push_back({name, define, [=](Number a, Number b) -> Number {
                      return wrapped(reference(static_cast<Integer>(a), static_cast<Integer>(b)), result);
                    }});
  };
#define BINARY(name) #name, [](const Expr& a, const Expr& b) { return Halide::name(a, b); }
#define UNARY(name) #name, [](const Expr& a, const Expr&) { return Halide::name(a); }
  const auto product = [](Integer a, Integer b) { return static_cast<Integer>(static_cast<unsigned __int128>(a) * b); };
  add("+", std::plus<Expr>(), std::plus());
  add("-", std::minus<Expr>(), std::minus());
  add("*", std::multiplies<Expr>(), product);
  add("/", std::divides<Expr>(), euclidean);
  add("%", std::modulus<Expr>(), [](Integer a, Integer b) { return b == 0 ? 0 : a - euclidean(a, b) * b; });
  add("/ 7", [](const Expr& a, const Expr&) { return a / 7; }, [](Integer a, Integer) { return euclidean(a, 7); });
  add(
      "% 7", [](const Expr& a, const Expr&) { return a % 7; },
      [](Integer a, Integer) { return a - euclidean(a, 7) * 7; });
  add(
      "a * 4 / 4", [](const Expr& a, const Expr&) { return a * 4 / 4; },
      [=](Integer a, Integer) { return wrapped(a * 4, type) / 4; });
  add(
      "a + 1 > a", [](const Expr& a, const Expr&) { return a + 1 > a; },
      [=](Integer a, Integer) { return a != highest(type); });
  add(
      "a < b when widened", [](const Expr& a, const Expr& b) { return cast(a.type().with_bits(64), a) < b; },
      std::less());
  add(
      "a choice by a < b", [](const Expr& a, const Expr& b) { return Halide::select(a < b, a ^ b, a); },
      [](Integer a, Integer b) { return a < b ? a ^ b : a; });
  add("&", std::bit_and<Expr>(), std::bit_and());
  add("|", std::bit_or<Expr>(), std::bit_or());
  add("^", std::bit_xor<Expr>(), std::bit_xor());
  add("<<", [](const Expr& a, const Expr& b) { return a << b; }, shifted_left);
  add(
      ">>", [](const Expr& a, const Expr& b) { return a >> b; },
      [](Integer a, Integer b) { return shifted_left(a, -b); });
  add(BINARY(div_round_to_zero), [](Integer a, Integer b) { return b == 0 ? 0 : a / b; });
  add(BINARY(mod_round_to_zero), [](Integer a, Integer b) { return b == 0 ? 0 : a % b; });
  add(BINARY(absd), [](Integer a, Integer b) { return a < b ? b - a : a - b; });
  add(BINARY(saturating_add), [=](Integer a, Integer b) { return saturated(a + b, type); });
  add(BINARY(saturating_sub), [=](Integer a, Integer b) { return saturated(a - b, type); });
  add(BINARY(halving_add), [](Integer a, Integer b) { return (a + b) >> 1; });
  add(BINARY(halving_sub), [](Integer a, Integer b) { return (a - b) >> 1; });
  add(BINARY(rounding_halving_add), [](Integer a, Integer b) { return (a + b + 1) >> 1; });
  add(UNARY(saturating_cast<std::int8_t>), [](Integer a, Integer) { return saturated(a, Halide::Int(8)); });
  add(UNARY(saturating_cast<std::uint16_t>), [](Integer a, Integer) { return saturated(a, Halide::UInt(16)); });
  const auto bits = [=](Integer a) { return static_cast<std::uint64_t>(wrapped(a, type.with_code(Type::UInt))); };
  add(UNARY(popcount), [=](Integer a, Integer) { return std::popcount(bits(a)); });
  add(UNARY(count_leading_zeros), [=](Integer a, Integer) { return std::countl_zero(bits(a)) - 64 + type.bits(); });
  add(UNARY(count_trailing_zeros),
      [=](Integer a, Integer) { return std::min(std::countr_zero(bits(a)), type.bits()); });
  add(
      "rounding_shift_right by 3", [](const Expr& a, const Expr&) { return Halide::rounding_shift_right(a, 3); },
      [](Integer a, Integer) { return (a + 4) >> 3; });
  if (type.bits() == 64) return;
  add(BINARY(widening_mul), product);
  add(
      "mul_shift_right", [=](const Expr& a, const Expr& b) { return Halide::mul_shift_right(a, b, type.bits() - 1); },
      [=](Integer a, Integer b) { return saturated(a * b >> (type.bits() - 1), type); });
  add(
      "rounding_mul_shift_right",
      [=](const Expr& a, const Expr& b) { return Halide::rounding_mul_shift_right(a, b, type.bits() - 1); },
      [=](Integer a, Integer b) {
        return saturated((a * b + (Integer{1} << (type.bits() - 2))) >> (type.bits() - 1), type);
      });
  // These take a u8, in which 0 stands for 256.
  const auto divisor = [](Integer b) { return (b & 255) == 0 ? 256 : b & 255; };
#define BY_BYTE(name) #name, [](const Expr& a, const Expr& b) { return Halide::name(a, cast<std::uint8_t>(b)); }
  add(BY_BYTE(fast_integer_divide), [=](Integer a, Integer b) { return euclidean(a, divisor(b)); });
  add(BY_BYTE(fast_integer_divide_round_to_zero), [=](Integer a, Integer b) { return a / divisor(b); });
  add(BY_BYTE(fast_integer_modulo), [=](Integer a, Integer b) { return a - euclidean(a, divisor(b)) * (b & 255); });
}

/// One output for each operation.
class Operations : public Halide::Generator<Operations> {
 public:
  Input<Buffer<void, 1>> a{"a"}, b{"b"};
  Output<Buffer<void, 1>> out{"out"};

  void generate() {
    const Var x("x");
    std::vector<Expr> results;
    for (const Operation& operation : operations_on(*dtype_of(a.type())))
      results.push_back(operation.define(a(x), b(x)));
    out(x) = Halide::Tuple(results);
  }
};

}  // namespace

std::vector<Operation> operations_on(DType type) {
  List list;
  add_casts(list, type);
  if (type == DType::boolean) {
    list.insert(list.end(), {BOTH("&&", a && b), BOTH("||", a || !b), BOTH("==", a == b)});
    return list;
  }
  add_choices(list);
  if (is_float(type)) {
    add_float_arithmetic(list, type);
    add_math_functions(list, type);
  } else {
    add_integer_arithmetic(list, type);
  }
  return list;
}

}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Operations, operations)
