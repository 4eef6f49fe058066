#include <weft/compile.h>
#include <weft/describe.h>

#include <algorithm>
#include <random>

#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/kernel/autoschedule/rules.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/scalar.h"

namespace weft::fusion {

namespace {

/// Values for the symbols at which no buffer is empty, or too large. Extents such as n - m need them to differ.
DimValues sample_dims(const Operands& operands, const std::vector<std::string>& symbols) {
  std::set<std::string> names;
  for (const std::string& symbol : symbols) names.merge(Dim(symbol).symbols());
  std::mt19937 random(1);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    DimValues dims;
    for (const std::string& name : names)
      dims[name] = attempt == 0 ? 1024 : 2 + random() % (std::int64_t{1} << (2 + random() % 13));
    const auto suits = [&](const Operand& operand) {
      double size = 1;
      for (const Dim& extent : operand.shape) size *= std::max(0.0, static_cast<double>(extent.evaluate(dims)));
      return size >= 1 && (size <= 1 << 28 || is_static(operand.shape));
    };
    if (std::ranges::all_of(operands.inputs, suits) && std::ranges::all_of(operands.outputs, suits)) return dims;
  }
  fail(Error::bad_graph, "no sizes were found at which a sort or a scatter has elements in each of its tensors");
}

}  // namespace

void write_ruled_schedule(ScheduleWriter& out, const Body& body, const Lowered& lowered, const PlanOptions& options) {
  const Operands operands = operands_of(body);
  const DimValues dims = sample_dims(operands, lowered.symbols);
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
  rules::Outline outline = rules::outline_of(lowered.algorithm, options.target,
                                             schedule_context(lowered.algorithm, options.target), problem);
  outline.guards_tails = true;
  std::set<std::string> rounding;
  for (const Body::Value& value : body.values) {
    if (value.is(graph::OpKind::staged) && (options.fast_math || value.attrs.contains("any_order")))
      rounding.insert(value.name + "_all");
  }
  out.include(rules::usual_schedule(lowered.algorithm, options.target, outline, /*fast_math=*/false, rounding));
}

}  // namespace weft::fusion
