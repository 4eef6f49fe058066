#include "dsl/graph/codegen/generator_shapes.h"

#include <algorithm>
#include <map>
#include <optional>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

using Kind = Argument::Kind;
using Operation = Formula::Op;

/// Nothing, if no Dim gives the result for all values of the symbols.
std::optional<Dim> combine(Operation operation, const Dim& a, const Dim& b) {
  if (a.constant() && b.constant()) return apply_operator(operation, *a.constant(), *b.constant());
  const bool can_divide = b.constant().value_or(0) > 0;
  switch (operation) {
    case Operation::add: return a + b;
    case Operation::sub: return a - b;
    case Operation::mul: return a * b;
    case Operation::div: return can_divide ? floor_div(a, b) : a.divided_by(b);
    case Operation::mod: return can_divide ? std::optional(a - floor_div(a, b) * b) : std::nullopt;
    case Operation::minimum:
    case Operation::maximum:
      if (is_never_negative(b - a)) return operation == Operation::minimum ? a : b;
      if (is_never_negative(a - b)) return operation == Operation::minimum ? b : a;
      return std::nullopt;
    default: fail_internal("formula operation {} is not binary", static_cast<int>(operation));
  }
}

/// Evaluates a signature's formulas as a CallBinding does, but for symbolic inputs.
class SymbolicBinding {
 public:
  SymbolicBinding(const GeneratorCall& call, const Types& inputs) : call_(call) {
    for (const Argument& argument : signature_) {
      if (argument.kind == Kind::input) shapes_.emplace(argument.name, inputs.at(shapes_.size()).shape);
    }
  }

  std::optional<Dim> value_of(const Formula& formula) {
    if (formula.op == Operation::constant) return formula.value;
    if (reads_argument(formula.op)) return field_of(formula);
    const std::optional<Dim> a = value_of(formula.operands[0]), b = value_of(formula.operands[1]);
    return a && b ? combine(formula.op, *a, *b) : std::nullopt;
  }

 private:
  std::optional<Dim> field_of(const Formula& field) {
    if (field.op == Operation::stride) return std::nullopt;
    if (field.op == Operation::scalar) return static_cast<std::int64_t>(call_.scalars.at(field.argument).get({}));
    const bool is_min = field.op == Operation::min;
    if (const auto shape = shapes_.find(field.argument); !is_min && shape != shapes_.end()) {
      return shape->second.rbegin()[field.value];
    }
    const Dimension& dimension =
        std::ranges::find(signature_, field.argument, &Argument::name)->dimensions[field.value];
    const std::optional<Formula>& rule = is_min ? dimension.min : dimension.extent;
    // A min that has no rule, or whose rule leads back to itself, starts from 0.
    if (!rule || std::ranges::count(pending_, field) > 0) return is_min ? std::optional<Dim>(0) : std::nullopt;
    pending_.push_back(field);
    std::optional<Dim> value = value_of(*rule);
    pending_.pop_back();
    return value;
  }

  const GeneratorCall& call_;
  const Signature& signature_ = call_.algorithm.state().signature;
  std::map<std::string, Dims> shapes_;
  std::vector<Formula> pending_;
};

}  // namespace

Types implied_outputs(const GeneratorCall& call, const Types& inputs) {
  SymbolicBinding binding(call, inputs);
  Types outputs;
  for (const Argument& argument : call.algorithm.state().signature) {
    Dims shape;
    for (std::int64_t d = std::ssize(argument.dimensions) - 1; d >= 0; --d) {
      const std::optional<Dim> extent = binding.value_of({Operation::extent, d, argument.name});
      if (!extent) {
        throw Error(
            Error::bad_graph,
            fmt::format("axis {} of the output {} does not follow from the inputs", shape.size(), argument.name),
            "give the op a shape rule, in GeneratorOp::infer");
      }
      const Dimension& dimension = argument.dimensions[d];
      const std::optional<Dim> required = dimension.extent_is_required ? binding.value_of(*dimension.extent) : extent;
      if (required && (*required - *extent).constant().value_or(0) != 0) {
        fail("axis {} of the input {} is {}, but must be {}", shape.size(), argument.name, to_string(*extent),
             to_string(*required));
      }
      shape.push_back(*extent);
    }
    if (argument.kind == Kind::output) outputs.push_back({argument.type, std::move(shape)});
  }
  return outputs;
}

}  // namespace weft::graph
