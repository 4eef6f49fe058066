#include "dsl/graph/ops/pointwise.h"

#include <algorithm>
#include <cmath>

#include "dsl/graph/ir/attributes.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {
namespace {

/// The type of the values that the op combines, before it widens halves.
DType common_type(Typing typing, const Types& inputs) {
  // A comparison has no result to keep narrow, so it takes an integer of rank 0 as it is.
  const auto is_exact = [](const TensorType& input) { return is_integer(input.type) && input.type != DType::u64; };
  if (typing == Typing::comparison && std::ranges::all_of(inputs, is_exact)) {
    return promote_pair(inputs[0].type, inputs[1].type);
  }
  const DType type = promote(inputs.begin() + (typing == Typing::select ? 1 : 0), inputs.end());
  return typing == Typing::floating && !is_float(type) ? DType::f32 : type;
}

}  // namespace

DType compute_type(DType type) { return element_type(type).compute; }

std::vector<DType> operand_types(Typing typing, const Types& inputs) {
  const DType type = compute_type(common_type(typing, inputs));
  if (typing == Typing::cast) return {type};
  if (typing == Typing::select) return {DType::boolean, type, type};
  std::vector<DType> types(inputs.size(), type == DType::boolean ? DType::i32 : type);
  return types;
}

Types infer_pointwise(Typing typing, const Types& inputs, Attributes& attrs) {
  Types result(1, {common_type(typing, inputs), inputs[0].shape});
  auto& [type, shape] = result[0];
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    std::optional<Dims> wider = broadcast(shape, inputs[i].shape);
    if (!wider) {
      throw Error(Error::bad_argument, fmt::format("the shapes of {} do not broadcast", describe_types(inputs)),
                  "from the last axis back, the extents must be equal or 1");
    }
    shape = std::move(*wider);
  }
  if (typing == Typing::numeric && type == DType::boolean) {
    throw Error(Error::bad_argument, fmt::format("it needs numbers, but got {}", describe_types(inputs)),
                "cast to i32 first");
  }
  if (typing == Typing::integral && is_float(type))
    throw Error(Error::bad_argument, fmt::format("it needs integers or bools, but got {}", describe_types(inputs)),
                "cast first");
  if (typing == Typing::select && inputs[0].type != DType::boolean) {
    throw Error(Error::bad_argument, fmt::format("the condition must be of type bool, but is {}", to_string(inputs[0])),
                "compare it with 0, or cast it");
  }
  if (typing == Typing::comparison) type = DType::boolean;
  if (typing == Typing::cast) type = normal_type(attrs, "type");
  return result;
}

// A double has over twice the digits of an f32, so rounding a sum, product, quotient or root again to f32 gives the
// bits that f32 arithmetic gives.
void interpret_pointwise(Typing typing, Arithmetic arithmetic, const TensorList& inputs, const Tensor& output) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  const std::vector<DType> operand_type = operand_types(typing, types);
  const auto compute = [&]<class Number>(std::vector<Number> (*load)(const Tensor&), const auto& function) {
    std::vector<std::vector<Number>> operands;
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      operands.push_back(load(broadcast_view(cast_to(inputs[j], operand_type[j]), output.shape())));
    }
    std::vector<Number> x(operands.size());
    for (std::size_t i = 0; i < operands[0].size(); ++i) {
      for (std::size_t j = 0; j < operands.size(); ++j) x[j] = operands[j][i];
      operands[0][i] = function(x.data());
    }
    store_elements(operands[0], output);
  };
  const DType type = operand_type.back();
  if (!is_float(type)) return compute(load_wholes, arithmetic.whole);
  compute(load_elements, [&](const double* x) { return as_computed(arithmetic.real(x), type); });
}

double max_or_nan(double a, double b) { return a > b || std::isnan(a) ? a : b; }

}  // namespace weft::graph
