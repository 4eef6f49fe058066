// Sends an Algorithm. Halide's serialize_pipeline carries the Funcs, and this file carries what that loses:
// - the constraints, ranges, defaults and estimates of Parameters;
// - the sign of the constant -0.0, which FlatBuffers takes for the field's default;
// - the C++ types of pointers;
// - the order of the elements in a Buffer that is not planar.

#include <cmath>
#include <regex>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/names.h"
#include "dsl/worker/wire.h"

namespace weft {

WEFT_WIRE_FIELDS(Formula, op, value, argument, operands)
WEFT_WIRE_FIELDS(Dimension, min, extent, stride, estimate, extent_is_required)
WEFT_WIRE_FIELDS(Argument, name, kind, type, dimensions, is_image, alignment, default_value, is_updated)
WEFT_WIRE_FIELDS(Algorithm::State, name, generator, options, graph, aliases, params, stems, indices, signature,
                 fingerprint, extern_archive, libraries)

namespace wire {
namespace {

using Halide::Parameter;

constexpr const char* negative_zero = "weft.negative_zero";

/// A call of nothing whose arguments are a Parameter and its fields. An empty string stands for an unset field.
ir::Stmt describe_parameter(const Parameter& parameter) {
  std::vector<Expr> fields = {ir::Variable::make(Halide::Int(32), parameter.name(), parameter)};
  if (parameter.is_buffer()) {
    fields.emplace_back(parameter.host_alignment());
  } else {
    fields.insert(fields.end(),
                  {parameter.min_value(), parameter.max_value(), parameter.estimate(), parameter.default_value()});
  }
  for (int d = 0; d < parameter.dimensions(); ++d) {
    fields.insert(fields.end(),
                  {parameter.min_constraint(d), parameter.extent_constraint(d), parameter.stride_constraint(d),
                   parameter.min_constraint_estimate(d), parameter.extent_constraint_estimate(d)});
  }
  std::ranges::replace_if(fields, std::not_fn(&Expr::defined), ir::StringImm::make(""));
  return ir::Evaluate::make(ir::Call::make(Halide::Int(32), "weft.parameter", fields, ir::Call::Extern));
}

Parameter restore_parameter(const ir::Stmt& description) {
  const std::vector<Expr>& fields = description.as<ir::Evaluate>()->value.as<ir::Call>()->args;
  Parameter parameter = fields[0].as<ir::Variable>()->param;
  auto next = [field = fields.begin()]() mutable { return (++field)->as<ir::StringImm>() ? Expr() : *field; };
  if (parameter.is_buffer()) {
    parameter.set_host_alignment(static_cast<int>(*ir::as_const_int(next())));
  } else {
    parameter.set_min_value(next());
    parameter.set_max_value(next());
    parameter.set_estimate(next());
    parameter.set_default_value(next());
  }
  for (int d = 0; d < parameter.dimensions(); ++d) {
    parameter.set_min_constraint(d, next());
    parameter.set_extent_constraint(d, next());
    parameter.set_stride_constraint(d, next());
    parameter.set_min_constraint_estimate(d, next());
    parameter.set_extent_constraint_estimate(d, next());
  }
  return parameter;
}

Expr escape(const Expr& expr) {
  const auto* constant = expr.as<ir::FloatImm>();
  const bool is_negative_zero = constant && constant->value == 0 && std::signbit(constant->value);
  return is_negative_zero ? ir::Call::make(expr.type(), negative_zero, {}, ir::Call::PureExtern) : Expr();
}

Expr unescape(const Expr& expr) {
  const auto* call = expr.as<ir::Call>();
  if (call && call->name == negative_zero) return ir::FloatImm::make(expr.type(), -0.0);
  if (call && call->is_intrinsic(ir::Call::stringify))
    return ir::Call::make(Halide::type_of<const char*>(), call->name, call->args, call->call_type);
  const auto* variable = expr.as<ir::Variable>();
  if (!variable || !expr.type().is_handle() || !variable->name.ends_with(".buffer")) return {};
  return ir::Variable::make(Halide::type_of<halide_buffer_t*>(), variable->name, variable->image, variable->param, {});
}

struct Contents {
  std::map<std::string, Halide::Buffer<>> buffers;
  std::set<std::string> temporaries;
};

/// Applies a rule to every Expr of the graph, in place, and lists what it meets on the way.
Contents rewrite(FuncGraph& graph, Expr (*rule)(const Expr&)) {
  Contents contents;
  const auto add = [&](const Halide::Buffer<>& buffer) {
    if (buffer.defined()) contents.buffers.emplace(buffer.name(), buffer);
  };
  Rewriter rewriter([&](const Expr& expr) {
    if (const auto* call = expr.as<ir::Call>()) add(call->image);
    if (const auto* variable = expr.as<ir::Variable>()) add(variable->image);
    if (const auto* let = expr.as<ir::Let>()) contents.temporaries.insert(let->name);
    return rule(expr);
  });
  for (ir::Function& func : graph.funcs) {
    func.mutate(&rewriter);
    for (const Halide::ExternFuncArgument& argument : func.extern_arguments()) add(argument.buffer);
  }
  for (ir::Stmt& requirement : graph.requirements) requirement = rewriter.mutate(requirement);
  return contents;
}

/// Keeps Halide from making up a name that came from another process. Names such as t12 come from one counter for
/// each letter.
void reserve_name(const std::string& name) {
  static const std::regex numbered("[bft][0-9]{1,7}");
  if (!std::regex_match(name, numbered)) return static_cast<void>(ir::unique_name(name));
  while (std::stoi(ir::unique_name(name[0]).substr(1)) < std::stoi(name.substr(1))) {
  }
}

}  // namespace

template <>
void Codec<FuncGraph>::write(Writer& out, const FuncGraph& value) {
  FuncGraph graph = copy_unscheduled(value);
  for (const Parameter& input : graph.inputs) graph.requirements.push_back(describe_parameter(input));
  for (const ir::Function& func : graph.funcs) {
    for (const Parameter& buffer : func.output_buffers()) graph.requirements.push_back(describe_parameter(buffer));
  }
  const Contents contents = rewrite(graph, escape);
  // Every Func goes as an output, which keeps their order.
  std::vector<std::uint8_t> bytes;
  Halide::serialize_pipeline({std::vector<Halide::Func>(graph.funcs.begin(), graph.funcs.end()), graph.requirements},
                             bytes);
  std::vector<std::string> outputs;
  for (const ir::Function& output : graph.outputs) outputs.push_back(output.name());
  out.write(outputs, value.requirements.size(), graph.inputs.size(), bytes.size());
  out.put_bytes(bytes.data(), bytes.size());
  for (const auto& [name, buffer] : contents.buffers) {
    const Halide::Buffer<> dense = buffer.copy();
    out.put_bytes(dense.data(), dense.size_in_bytes());
  }
}

template <>
FuncGraph Codec<FuncGraph>::read(Reader& in) {
  const auto outputs = in.read<std::vector<std::string>>();
  const auto [requirements, inputs, length] = in.read<std::array<std::size_t, 3>>();
  std::vector<std::uint8_t> bytes(length);
  in.take_bytes(bytes.data(), length);
  const Halide::Pipeline pipeline = Halide::deserialize_pipeline(bytes, {});
  FuncGraph graph{.requirements = pipeline.requirements()};
  for (const Halide::Func& func : pipeline.outputs()) graph.funcs.push_back(func.function());
  for (const std::string& name : outputs) graph.outputs.push_back(*graph.find(name));

  Contents contents = rewrite(graph, unescape);
  for (auto& [name, buffer] : contents.buffers) in.take_bytes(buffer.data(), buffer.size_in_bytes());
  for (std::size_t i = requirements; i < graph.requirements.size(); ++i)
    graph.inputs.push_back(restore_parameter(graph.requirements[i]));
  graph.inputs.resize(inputs);
  graph.requirements.resize(requirements);

  reserve_low_names();
  for (const ir::Function& func : graph.funcs) reserve_name(func.name());
  for (const auto& [name, buffer] : contents.buffers) reserve_name(name);
  std::ranges::for_each(contents.temporaries, reserve_name);
  // Each use of an RVar has arrived with a reduction domain of its own. A copy gives each stage one again.
  return copy_unscheduled(graph);
}

template <>
void Codec<Algorithm>::write(Writer& out, const Algorithm& value) {
  out.write(value.state());
}

template <>
Algorithm Codec<Algorithm>::read(Reader& in) {
  return Algorithm(std::make_shared<Algorithm::State>(in.read<Algorithm::State>()));
}

}  // namespace wire
}  // namespace weft
