#include <algorithm>

#include "dsl/graph/ops/define.h"

namespace weft::graph::builtin {
namespace {

Types infer_reshape(const Types& inputs, Attributes& attrs) {
  Dims& shape = normal_dims(attrs, "shape");
  const auto is_open = [](const Dim& dim) { return dim.constant() == -1; };
  if (std::ranges::count_if(shape, is_open) > 1) fail("the shape {} has more than one -1", describe_dims(shape));
  const auto open = std::ranges::find_if(shape, is_open);
  Dims fixed = shape;
  if (open != shape.end()) fixed.erase(fixed.begin() + (open - shape.begin()));

  const Dim size = product(inputs[0].shape), fixed_size = product(fixed);
  if (open != shape.end()) {
    const std::optional<Dim> extent = size.divided_by(fixed_size);
    if (!extent) {
      fail("cannot reshape {} to {}: {} is not a multiple of {}", to_string(inputs[0]), describe_dims(shape),
           to_string(size), to_string(fixed_size));
    }
    *open = *extent;
  } else if (size != fixed_size) {
    fail("cannot reshape {} to {}: they have {} and {} elements", to_string(inputs[0]), describe_dims(shape),
         to_string(size), to_string(fixed_size));
  }
  return {{inputs[0].type, shape}};
}

void interpret_reshape(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  outputs[0].copy_from(inputs[0].reshape(outputs[0].shape()));
}

std::vector<IndexMap> read_reshaped(const TypedNode& /*node*/) { return {{0, RowMajor()}}; }

}  // namespace

extern constexpr Op reshape = {
    .name = "reshape",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"shape"},
    .infer = infer_reshape,
    .reference = interpret_reshape,
    .op_class = View{.reads = read_reshaped},
};

}  // namespace weft::graph::builtin

weft::Value weft::reshape(const Value& x, const Dims& shape) {
  return graph::call(graph::builtin::reshape, {x}, {{"shape", shape}});
}
