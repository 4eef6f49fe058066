#include "dsl/kernel/tensor_core/plan/pipeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

constexpr int multiply = 2;

/// Gives each operand the fewest slots that avoid a write-after-read hazard. A slot may be refilled once the multiply
/// has read it, since the kernel puts a barrier between the two.
void count_slots(MatrixPlan& plan) {
  const MatrixPlan::Statement& reader = plan.statements[multiply];
  for (int operand = 0; operand < 2; ++operand) {
    const MatrixPlan::Statement& writer = plan.statements[operand];
    plan.operands[operand].slots = reader.stage - writer.stage + (reader.rank < writer.rank ? 0 : 1);
  }
}

void check_list(const Setting<std::vector<int>>& list, const char* name, const char* example) {
  if (list->size() != 3) {
    refuse(list.span, fmt::format("{} has {} entries, and the loop has 3 statements", name, list->size()),
           fmt::format("give one each for copy a, copy b and multiply, as in {}", example));
  }
  if (const int least = std::ranges::min(*list); least < 0) {
    refuse(list.span, fmt::format("{} has the negative entry {}", name, least),
           fmt::format("count from 0, as in {}", example));
  }
}

}  // namespace

void plan_stages(MatrixPlan& plan, int stages) {
  plan.statements = {{{0, 0}, {0, 1}, {stages - 1, 2}}};
  count_slots(plan);
}

void plan_statements(MatrixPlan& plan, const Setting<std::vector<int>>& stage, const Setting<std::vector<int>>& order) {
  if (!order)
    refuse(stage.span, "a list of stages needs a list for their order", "write pipeline({0, 0, 1}, {0, 1, 2})");
  check_list(stage, "stage", "{0, 0, 1}");
  check_list(order, "order", "{0, 1, 2}");
  for (int i = 0; i < 3; ++i) {
    const int rank = (*order)[i];
    if (std::ranges::count(*order, rank) > 1) {
      refuse(order.span, fmt::format("two statements have the rank {}", rank), "give each its own, as in {0, 1, 2}");
    }
    if ((*stage)[i] >= max_stages) {
      refuse(stage.span, fmt::format("stage {} is past the last, {}", (*stage)[i], max_stages - 1),
             "use earlier stages");
    }
    plan.statements[i] = {(*stage)[i],
                          static_cast<int>(std::ranges::count_if(*order, [&](int r) { return r < rank; }))};
  }
  const MatrixPlan::Statement& reader = plan.statements[multiply];
  for (int operand = 0; operand < 2; ++operand) {
    const MatrixPlan::Statement& writer = plan.statements[operand];
    const char name = operand == 0 ? 'a' : 'b';
    if (writer.stage > reader.stage) {
      refuse(stage.span,
             fmt::format("{} is read in stage {}, before it is written in stage {}", name, reader.stage, writer.stage),
             fmt::format("put the multiply in stage {} or later", writer.stage));
    }
    if (writer.stage == reader.stage && writer.rank > reader.rank) {
      refuse(order.span, fmt::format("within a step, {} is read before it is written", name),
             fmt::format("rank the copy of {} before the multiply, or put the multiply in a later stage", name));
    }
  }
  count_slots(plan);
}

}  // namespace weft::tensor_core
