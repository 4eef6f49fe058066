// Makes a pointwise op from its typing, its scalar body and its reference.

#pragma once

#include <cmath>
#include <type_traits>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/tracing.h"
#include "dsl/graph/ops/op.h"
#include "generators/ops/pointwise.h"

namespace weft::graph {

Types infer_pointwise(Typing typing, const Types& inputs, Attributes& attrs);

/// What a pointwise op does to one element of each operand. `whole` is for integers and bools, and its result wraps.
struct Arithmetic {
  double (*real)(const double* operands);
  Whole (*whole)(const Whole* operands);
};

void interpret_pointwise(Typing typing, Arithmetic arithmetic, const TensorList& inputs, const Tensor& output);

/// The greater, or a NaN if either is one. Of two zeros it is `b`, as in kernels.
double max_or_nan(double a, double b);

template <class Number, class Reference, std::size_t... input>
Number call_reference(const Number* operands) {
  // The op would otherwise round large integers on their way through a double.
  static_assert(std::is_same_v<Number, double> || !std::is_floating_point_v<decltype(Reference()(operands[input]...))>,
                "an op that takes integers needs a reference that computes in Whole");
  return Reference()(operands[input]...);
}

template <Typing typing, auto body, class Reference, std::size_t... input>
constexpr Op pointwise_op(const char* name, NameList aliases, std::index_sequence<input...> /*inputs*/) {
  return {.name = name,
          .aliases = aliases,
          .inputs = {.min = sizeof...(input), .max = sizeof...(input)},
          .infer = [](const Types& inputs, Attributes& attrs) { return infer_pointwise(typing, inputs, attrs); },
          .reference =
              [](const TensorList& inputs, const TensorList& outputs, const Attributes&) {
                Arithmetic arithmetic = {nullptr, nullptr};
                if constexpr (typing != Typing::integral) arithmetic.real = call_reference<double, Reference, input...>;
                if constexpr (typing != Typing::floating) arithmetic.whole = call_reference<Whole, Reference, input...>;
                interpret_pointwise(typing, arithmetic, inputs, outputs[0]);
              },
          .op_class = Pointwise{.typing = typing, .body = [](const Exprs& x) { return body(x[input]...); }}};
}

template <class... Operands>
constexpr auto inputs_of(Halide::Expr (* /*body*/)(Operands...)) {
  return std::index_sequence_for<Operands...>();
}

/// `body` takes an Expr for each input. `reference` is a function with no captures, which takes as many doubles,
/// unless the typing is `integral`, and as many Wholes, unless it is `floating`.
template <Typing typing, auto body, class Reference>
constexpr Op pointwise(const char* name, NameList aliases, Reference /*reference*/) {
  return pointwise_op<typing, body, Reference>(name, aliases, inputs_of(body));
}

}  // namespace weft::graph
