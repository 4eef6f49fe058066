#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Types infer_rot_pairs(const Types& inputs, Attributes& /*attrs*/) {
  const TensorType& x = inputs[0];
  if (x.type == DType::boolean)
    throw Error(Error::bad_argument, fmt::format("it needs numbers, but got {}", to_string(x)), "cast to i32 first");
  if (x.shape.empty() || !x.shape.back().divided_by(2)) fail("{} needs a last axis of even extent", to_string(x));
  return {x};
}

void interpret_rot_pairs(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  const auto rotate = [&](auto values) {
    for (std::size_t i = 0; i < values.size(); i += 2) {
      std::swap(values[i], values[i + 1]);
      values[i] = -values[i];
    }
    store_elements(values, outputs[0]);
  };
  is_float(inputs[0].type()) ? rotate(load_elements(inputs[0])) : rotate(load_wholes(inputs[0]));
}

std::vector<IndexMap> read_pair(const TypedNode& node) {
  const int last = static_cast<int>(node.output.shape.size()) - 1;
  const auto member = [&](int which) {
    return IndexMap{0, same_except(last + 1, last, coordinate::InGroup{.axis = last, .size = 2, .member = which})};
  };
  return {member(0), member(1)};
}

Halide::Expr rotate_pair(const Exprs& pair, const OutputElement& at) {
  return ops::select(at.point.back() % 2 == 0, ops::neg(pair[1]), pair[0]);
}

}  // namespace

extern constexpr Op rot_pairs = {
    .name = "rot_pairs",
    .inputs = {.min = 1, .max = 1},
    .infer = infer_rot_pairs,
    .reference = interpret_rot_pairs,
    .op_class = Indexed{.reads = read_pair, .body = rotate_pair},
};

}  // namespace weft::graph::builtin

weft::Value weft::rot_pairs(const Value& x) { return graph::call(graph::builtin::rot_pairs, x); }
