#include "dsl/kernel/algorithm/signature_of.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace weft {
namespace {

using Op = Formula::Op;

template <class Node>
std::optional<Formula> binary(const Expr& expr, Op op) {
  const auto* node = expr.as<Node>();
  if (!node) return std::nullopt;
  const std::optional<Formula> a = formula_of(node->a);
  const std::optional<Formula> b = formula_of(node->b);
  if (!a || !b) return std::nullopt;
  return Formula{.op = op, .operands = {*a, *b}};
}

std::optional<Formula> field(const ir::Variable* variable) {
  const Halide::Parameter& parameter = variable->param;
  if (!parameter.defined()) return std::nullopt;
  if (!parameter.is_buffer()) return Formula{.op = Op::scalar, .argument = parameter.name()};
  for (int d = 0; d < parameter.dimensions(); ++d) {
    for (const auto& [name, op] : {std::pair{"extent", Op::extent}, {"min", Op::min}, {"stride", Op::stride}}) {
      if (variable->name == fmt::format("{}.{}.{}", parameter.name(), name, d)) return Formula{op, d, parameter.name()};
    }
  }
  return std::nullopt;
}

std::optional<double> constant_of(const Expr& expr) {
  if (!expr.defined()) return std::nullopt;
  return ir::as_const_float(ir::simplify(Halide::cast<double>(expr)));
}

Argument argument_of(const Halide::Parameter& parameter, Argument::Kind kind) {
  const std::optional<DType> type = dtype_of(parameter.type());
  if (!type)
    fail(Error::bad_generator, "the argument {} has the type {}, which Weft cannot pass", parameter.name(),
         text_of(parameter.type()));
  Argument argument{.name = parameter.name(), .kind = kind, .type = *type};
  if (kind == Argument::Kind::scalar) {
    argument.default_value = constant_of(parameter.default_value());
    if (!argument.default_value) argument.default_value = constant_of(parameter.estimate());
    return argument;
  }
  if (parameter.host_alignment() > parameter.type().bytes()) argument.alignment = parameter.host_alignment();
  for (int d = 0; d < parameter.dimensions(); ++d) {
    Dimension dimension{.min = formula_of(parameter.min_constraint(d)),
                        .extent = formula_of(parameter.extent_constraint(d)),
                        .stride = formula_of(parameter.stride_constraint(d))};
    dimension.extent_is_required = dimension.extent.has_value();
    if (const auto estimate = constant_of(parameter.extent_constraint_estimate(d))) dimension.estimate = *estimate;
    argument.dimensions.push_back(dimension);
  }
  return argument;
}

bool is_channel_name(const std::string& var) { return var == "c" || var == "ch" || var.starts_with("chan"); }

/// Whether the last of three dimensions is a colour channel, going by the Var that indexes it or by its extent.
bool is_image(const Argument& argument, const FuncGraph& graph) {
  if (argument.dimensions.size() != 3) return false;
  if (declares_channels(argument)) return true;
  return std::ranges::any_of(
      graph.funcs, [&](const ir::Function& func) { return func.dimensions() == 3 && is_channel_name(func.args()[2]); });
}

}  // namespace

bool declares_channels(const Argument& buffer) {
  const Dimension& last = buffer.dimensions.back();
  const bool is_fixed = last.extent_is_required && last.extent->op == Op::constant;
  const std::int64_t extent = is_fixed ? last.extent->value : last.estimate.value_or(0);
  return extent == 3 || extent == 4;
}

std::optional<Formula> formula_of(const Expr& expr) {
  if (!expr.defined() || !expr.type().is_int_or_uint()) return std::nullopt;
  if (const auto constant = ir::as_const_int(expr)) return Formula{.value = *constant};
  if (const auto* variable = expr.as<ir::Variable>()) return field(variable);
  if (const auto* cast = expr.as<ir::Cast>()) return formula_of(cast->value);
  for (const auto& formula :
       {binary<ir::Add>(expr, Op::add), binary<ir::Sub>(expr, Op::sub), binary<ir::Mul>(expr, Op::mul),
        binary<ir::Div>(expr, Op::div), binary<ir::Mod>(expr, Op::mod), binary<ir::Min>(expr, Op::minimum),
        binary<ir::Max>(expr, Op::maximum)}) {
    if (formula) return formula;
  }
  return std::nullopt;
}

Signature signature_of(const FuncGraph& graph) {
  Signature signature;
  for (const Halide::Parameter& input : graph.inputs) {
    signature.push_back(argument_of(input, input.is_buffer() ? Argument::Kind::input : Argument::Kind::scalar));
  }
  for (const ir::Function& output : graph.outputs) {
    for (const Halide::Parameter& buffer : output.output_buffers()) {
      signature.push_back(argument_of(buffer, Argument::Kind::output));
    }
  }
  for (Argument& argument : signature) argument.is_image = is_image(argument, graph);
  return signature;
}

Signature with_constraints(Signature signature, const FuncGraph& scheduled) {
  const Signature constrained = signature_of(scheduled);
  for (std::size_t i = 0; i < signature.size(); ++i) {
    signature[i].alignment = constrained[i].alignment;
    for (std::size_t d = 0; d < signature[i].dimensions.size(); ++d) {
      Dimension& dimension = signature[i].dimensions[d];
      const Dimension& added = constrained[i].dimensions[d];
      dimension.stride = added.stride;
      if (added.min) dimension.min = added.min;
      // The algorithm decides an output's extent. If the schedule disagrees, the kernel says so when it is called.
      if (!dimension.extent && signature[i].kind == Argument::Kind::output) dimension.extent = added.extent;
    }
  }
  return signature;
}

}  // namespace weft
