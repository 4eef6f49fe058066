#include "dsl/graph/codegen/body_schedule.h"

#include <weft/compile.h>
#include <weft/describe.h>

#include <algorithm>
#include <random>

#include "dsl/graph/codegen/plain_schedule.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/kernel/autoschedule/rules.h"
#include "runtime/tensor/scalar.h"

namespace weft::fusion {

namespace {

/// Values for the symbols at which no buffer is empty, or too large. They are the estimates or else equal if they can
/// be, but extents such as n - m need them to differ.
std::optional<DimValues> sample_dims(const Operands& operands, const std::vector<std::string>& symbols,
                                     const DimValues& estimates) {
  std::set<std::string> names;
  for (const std::string& symbol : symbols) names.merge(Dim(symbol).symbols());
  std::mt19937 random(1);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    DimValues dims;
    for (const std::string& name : names) {
      dims[name] = attempt < 10 && estimates.contains(name) ? estimates.at(name)
                   : attempt < 20 ? 1024 >> attempt % 10
                                  : 2 + random() % (std::int64_t{1} << (2 + random() % (names.size() == 1 ? 23 : 13)));
    }
    const auto suits = [&](const Operand& operand) {
      double size = 1;
      for (const Dim& extent : operand.shape) size *= std::max(0.0, static_cast<double>(extent.evaluate(dims)));
      return size >= 1 && (size <= 0x1p30 || is_static(operand.shape));
    };
    if (std::ranges::all_of(operands.inputs, suits) && std::ranges::all_of(operands.outputs, suits)) return dims;
  }
  return std::nullopt;
}

Problem problem_of(const Operands& operands, const Lowered& lowered, const DimValues& dims) {
  // A plan must not depend on the machine that makes it.
  Problem problem{.machine = Machine()};
  auto input = operands.inputs.begin(), output = operands.outputs.begin();
  auto symbol = lowered.symbols.begin();
  for (const Argument& argument : signature(lowered.algorithm)) {
    if (argument.kind == Argument::Kind::scalar) {
      problem.scalars[argument.name] = make_scalar(DType::i32, static_cast<double>(Dim(*symbol++).evaluate(dims)));
    } else {
      problem.shapes[argument.name] =
          evaluate((argument.kind == Argument::Kind::input ? input++ : output++)->shape, dims);
    }
  }
  return problem;
}

/// See `Node::alignment`.
int alignment_of(const Operand& operand, DType type) {
  int width = is_multiple(operand.offset * size_of(type), 16) ? 8 : 1;
  for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) {
    const Dim& step = is_unit(operand.strides[axis]) ? operand.shape[axis] : operand.strides[axis];
    while (!is_unit(operand.shape[axis]) && !is_multiple(step, width)) width /= 2;
  }
  return width;
}

/// The Funcs that get `fast_math` although the pipeline has none.
std::vector<std::string> rounding_funcs(const Body& body, const PlanOptions& options) {
  std::vector<std::string> names;
  for (const Body::Value& value : body.values) {
    if (options.fast_math) break;
    if (value.attrs.contains("any_order")) names.push_back(body.is_in_output(value) ? "out0" : value.name + "_all");
    if (options.relaxed_math && value.is_matmul()) names.push_back(value.name + "_sum");
    if (options.relaxed_math && value.is_costly && value.is(graph::OpKind::pointwise) && is_float(value.type.type) &&
        value.inputs.size() == 1)
      names.push_back(value.name);
  }
  return names;
}

/// The directive alone suits it best, since each launch then chooses the tile.
bool is_plain_product(const Body& body) { return body.on_tensor_cores && !body.extends_matmul(); }

}  // namespace

rules::Premises premises_of(const Body& body, bool has_symbols, const PlanOptions& options) {
  const std::vector<std::string> rounding = rounding_funcs(body, options);
  const bool on_cpu = options.target.api() == Target::Api::cpu;
  rules::Premises premises{
      .on_tensor_cores = body.on_tensor_cores || (body.extends_matmul() && (options.fast_math || options.relaxed_math)),
      .guards_tails = has_symbols,
      .is_step = true,
      .all_may_round = options.fast_math,
      .may_round = {rounding.begin(), rounding.end()}};

  const Operands operands = operands_of(body);
  std::vector<std::string> aligned;
  auto input = operands.inputs.begin();
  for (const Body::Value& value : body.values) {
    if (value.argument) premises.alignments[value.name] = alignment_of(*input++, value.type.type);
    if (value.is_aligned()) aligned.push_back(value.name);
    const bool is_scan = value.is(graph::OpKind::scan);
    if ((is_scan || !on_cpu) && !options.fast_math)
      premises.asks_to_round.insert(value.name + (is_scan ? "_running" : "_partial"));
  }
  for (std::size_t i = 0; i < body.outputs.size(); ++i) {
    const Body::Output& output = body.outputs[i];
    premises.alignments[output.name] = alignment_of(operands.outputs[i], body.values[output.value].type.type);
    aligned.push_back(output.name);
  }

  ScheduleWriter opening;
  if (options.fast_math) opening.on("").add("fast_math");
  if (!rounding.empty()) opening.on_each("func", rounding).add("fast_math");
  if (options.target.api() == Target::Api::cuda && !is_plain_product(body))
    opening.on_each("buffer", aligned).add("set_host_alignment", 16);
  premises.opening = opening.text();
  return premises;
}

std::string schedule_of(const Body& body, const Lowered& lowered, const PlanOptions& options) {
  const rules::Premises premises = premises_of(body, !lowered.symbols.empty(), options);
  ScheduleWriter plain;
  if (is_plain_product(body)) {
    plain.on(std::ranges::find_if(body.values, &Body::Value::is_matmul)->name + "_sum").add("tensor_core");
    return premises.opening + plain.text();
  }
  const Operands operands = operands_of(body);
  const Target& target = options.target;
  const std::optional<DimValues> dims = sample_dims(operands, lowered.symbols, options.estimates);
  if (!dims) {
    write_plain_schedule(plain, lowered.algorithm, target);
    return premises.opening + plain.text();
  }
  const rules::Outline outline =
      rules::outline_of(lowered.algorithm, target, schedule_context(lowered.algorithm, target),
                        problem_of(operands, lowered, *dims), premises);
  return rules::usual_schedule(lowered.algorithm, target, outline, /*fast_math=*/false, premises.opening);
}

}  // namespace weft::fusion
