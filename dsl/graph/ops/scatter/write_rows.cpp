#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ops/define.h"
#include "dsl/graph/ops/updates.h"

namespace weft::graph::builtin {
namespace {

Types infer_write_rows(const Types& inputs, Attributes& /*attrs*/) {
  const TensorType &state = inputs[0], &rows = inputs[1];
  const std::size_t rank = state.shape.size();
  if (rank < 2 || rows.type != state.type || rows.shape.size() != rank || rows.shape.back() != state.shape.back() ||
      leading(rows.shape, 2) != leading(state.shape, 2)) {
    fail("it needs a state [..., capacity, D] and rows [..., count, D] of one type, but got {}",
         describe_types({state, rows}));
  }
  if ((state.shape[rank - 2] - rows.shape[rank - 2]).constant().value_or(0) < 0) {
    fail("{} has more rows than {}", to_string(rows), to_string(state));
  }
  check_position_type(inputs[2]);
  return {state};
}

void interpret_write_rows(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  const int axis = inputs[0].rank() - 2;
  const std::int64_t position = checked_position(inputs[2], inputs[1], inputs[0]), count = inputs[1].shape()[axis];
  outputs[0].copy_from(inputs[0]);
  outputs[0].slice(axis, position, count).copy_from(inputs[1]);
}

}  // namespace

extern constexpr Op write_rows = {
    .name = "write_rows",
    .inputs = {.min = 3, .max = 3, .position = RowPosition{.input = 2, .rows = 1, .among = 0}},
    .infer = infer_write_rows,
    .reference = interpret_write_rows,
    .op_class = Scatter(),
};

}  // namespace weft::graph::builtin

weft::Value weft::write_rows(const Value& state, const Value& rows, const Value& position) {
  return graph::call(graph::builtin::write_rows, {state, rows, position}, {});
}
