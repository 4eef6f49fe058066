#include <weft/compile.h>
#include <weft/describe.h>

#include <cmath>

#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/kernel/autoschedule/rules.h"
#include "runtime/tensor/scalar.h"

namespace weft::fusion {

void write_ruled_schedule(ScheduleWriter& out, const Body& body, const Lowered& lowered, const PlanOptions& options) {
  // A plan must not depend on the machine that makes it.
  Problem problem{.machine = Machine()};
  const Operands operands = operands_of(body);
  auto input = operands.inputs.begin(), output = operands.outputs.begin();
  auto symbol = lowered.symbols.begin();
  for (const Argument& argument : signature(lowered.algorithm)) {
    if (argument.kind == Argument::Kind::scalar) {
      problem.scalars[argument.name] = make_scalar(DType::i32, std::max(1.0, std::floor(typical(Dim(*symbol++)))));
    } else {
      for (const Dim& extent : (argument.kind == Argument::Kind::input ? input++ : output++)->shape)
        problem.shapes[argument.name].push_back(static_cast<std::int64_t>(std::max(1.0, typical(extent))));
    }
  }
  rules::Outline outline =
      rules::outline_of(lowered.algorithm, options.target, schedule_context(lowered.algorithm, options.target), problem);
  outline.guards_tails = true;
  std::set<std::string> rounding;
  for (const Body::Value& value : body.values) {
    if (value.is(graph::OpKind::staged) && (options.fast_math || value.attrs.contains("any_order")))
      rounding.insert(value.name + "_all");
  }
  out.include(rules::usual_schedule(lowered.algorithm, options.target, outline, /*fast_math=*/false, rounding));
}

}  // namespace weft::fusion
