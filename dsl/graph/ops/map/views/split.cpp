#include "dsl/graph/ops/define.h"

namespace weft::graph::builtin {
namespace {

constexpr std::int64_t max_parts = 1 << 16;

/// With no sizes, there are as many parts as the node names outputs.
void count_parts(Node& node) {
  if (node.attrs.contains("sizes") || node.outputs.empty()) return;
  node.attrs.try_emplace("parts", std::int64_t{std::ssize(node.outputs)});
}

Types infer_split(const Types& inputs, Attributes& attrs) {
  const std::size_t axis = normal_axis(attrs, inputs[0], 0);
  const Dim& extent = inputs[0].shape[axis];
  if (attrs.contains("parts")) {
    if (attrs.contains("sizes")) fail("it takes the attribute sizes or parts, but got both");
    const std::int64_t parts = normal_integer(attrs, "parts", 1);
    if (parts < 1 || parts > max_parts) fail("the attribute parts must be from 1 to {}, but is {}", max_parts, parts);
    const std::optional<Dim> size = extent.divided_by(parts);
    if (!size) {
      throw Error(Error::bad_argument,
                  fmt::format("axis {} of {} does not split into {} equal parts", axis, to_string(inputs[0]), parts),
                  "give the attribute sizes");
    }
    attrs["sizes"] = Dims(static_cast<std::size_t>(parts), *size);
    attrs.erase("parts");
  }
  const Dims& sizes = normal_dims(attrs, "sizes");
  Types results;
  Dim total = 0;
  for (const Dim& size : sizes) {
    total = total + size;
    results.emplace_back(inputs[0]).shape[axis] = size;
  }
  if (total != extent) {
    fail("the sizes {} add up to {}, but axis {} of {} has {}", describe_dims(sizes), to_string(total), axis,
         to_string(inputs[0]), to_string(extent));
  }
  return results;
}

void interpret_split(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const int axis = axis_attr(attrs);
  std::int64_t start = 0;
  for (const Tensor& output : outputs) {
    output.copy_from(inputs[0].slice(axis, start, output.shape()[axis]));
    start += output.shape()[axis];
  }
}

std::vector<IndexMap> read_parts(const TypedNode& node) {
  const int axis = axis_attr(node.attrs);
  std::vector<IndexMap> maps;
  Dim start;
  for (const Dim& size : attr<Dims>(node.attrs, "sizes")) {
    const coordinate::Slice part{.axis = axis, .start = start, .stop = start + size, .step = 1};
    maps.push_back({.input = 0, .rule = same_except(node.output.shape.size(), axis, part), .output = maps.size()});
    start = part.stop;
  }
  return maps;
}

}  // namespace

extern constexpr Op split = {
    .name = "split",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis", "sizes", "parts"},
    .check = count_parts,
    .infer = infer_split,
    .reference = interpret_split,
    .op_class = View{.reads = read_parts},
};

}  // namespace weft::graph::builtin

std::vector<weft::Value> weft::split(const Value& x, int axis, const Dims& sizes) {
  return graph::apply_op(graph::builtin::split, {x}, {{"axis", axis}, {"sizes", sizes}});
}
