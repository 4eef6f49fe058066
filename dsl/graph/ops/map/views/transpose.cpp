#include "dsl/graph/ops/define.h"

namespace weft::graph::builtin {
namespace {

/// Replaces PyTorch's `dim0` and `dim1`, two axes that change places, by `perm`.
void respell_swap(Attributes& attrs, const TensorType& input) {
  if (attrs.size() != 2 || attrs.contains("perm")) fail("it takes either the attribute perm, or both dim0 and dim1");
  const auto axis = [&](const char* name) {
    Attributes one = {{"axis", normal_integer(attrs, name, 0)}};
    return normal_axis(one, input, 0);
  };
  Dims perm;
  for (std::int64_t i = 0; i < std::ssize(input.shape); ++i) perm.emplace_back(i);
  const std::size_t first = axis("dim0"), second = axis("dim1");
  std::swap(perm[first], perm[second]);
  attrs = {{"perm", std::move(perm)}};
}

Types infer_transpose(const Types& inputs, Attributes& attrs) {
  if (attrs.contains("dim0") || attrs.contains("dim1")) respell_swap(attrs, inputs[0]);
  Dims reversed;
  for (std::int64_t axis = std::ssize(inputs[0].shape) - 1; axis >= 0; --axis) reversed.emplace_back(axis);
  Dims shape;
  for (const std::size_t axis : normal_axes(attrs, "perm", inputs[0], reversed)) shape.push_back(inputs[0].shape[axis]);
  if (shape.size() != reversed.size()) {
    fail("the attribute perm must list all {} axes of {}, but lists {}", reversed.size(), to_string(inputs[0]),
         shape.size());
  }
  return {{inputs[0].type, std::move(shape)}};
}

void interpret_transpose(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Shape perm = evaluate(attr<Dims>(attrs, "perm"), {});
  outputs[0].copy_from(inputs[0].permute({perm.begin(), perm.end()}));
}

std::vector<IndexMap> read_transposed(const TypedNode& node) {
  const std::vector<int> perm = axes_attr(node.attrs, "perm");
  Coordinates coordinates(perm.size());
  for (int axis = 0; axis < std::ssize(perm); ++axis) coordinates[perm[axis]] = coordinate::Same{axis};
  return {{0, coordinates}};
}

}  // namespace

extern constexpr Op transpose = {
    .name = "transpose",
    .aliases = {"permute"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"perm", "dim0", "dim1"},
    .infer = infer_transpose,
    .reference = interpret_transpose,
    .op_class = View{.reads = read_transposed},
};

}  // namespace weft::graph::builtin

weft::Value weft::transpose(const Value& x, const std::vector<int>& perm) {
  return graph::call(graph::builtin::transpose, {x}, graph::listing("perm", perm));
}
