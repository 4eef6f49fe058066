#include <limits>

#include "dsl/graph/ops/attention.h"
#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Types infer_causal_mask(const Types& inputs, Attributes& attrs) {
  const TensorType& x = inputs[0];
  if (!is_float(x.type) || x.shape.size() < 2) fail("it needs floats with two axes or more, but got {}", to_string(x));
  normal_double(attrs, "fill", -std::numeric_limits<double>::infinity());
  if (attrs.contains("hidden") && hiding_of(attrs) == Hiding::skip) {
    fail(R"(the attribute hidden must be "replace" or "add", since a mask cannot skip)");
  }
  return {x};
}

void interpret_causal_mask(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const double fill = as_computed(attr<double>(attrs, "fill"), inputs[0].type());
  const bool adds = hiding_of(attrs) == Hiding::add;
  const auto [batches, queries, keys] = around_axis(inputs[0].shape(), inputs[0].rank() - 2);
  std::vector<double> values = load_elements(inputs[0]);
  for (std::int64_t row = 0; row < batches * queries; ++row) {
    for (std::int64_t key = 0; key < keys; ++key) {
      double& value = values[row * keys + key];
      if (key > row % queries + keys - queries) value = adds ? as_computed(value + fill, inputs[0].type()) : fill;
    }
  }
  store_elements(values, outputs[0]);
}

std::vector<IndexMap> read_scores(const TypedNode& /*node*/) { return {{0, Broadcast()}}; }

/// Hides the keys that come after a query, where the last query is level with the last key.
Halide::Expr mask_score(const Exprs& scores, const OutputElement& at) {
  const Halide::Expr queries = at.expr_of(at.node.output.shape.end()[-2]),
                     keys = at.expr_of(at.node.output.shape.back());
  const Halide::Expr is_visible = at.point.back() <= at.point.end()[-2] + (keys - queries);
  const Halide::Expr &score = scores[0], fill = ops::constant(score.type(), fill_of(at.node.attrs));
  if (hiding_of(at.node.attrs) != Hiding::add) return ops::select(is_visible, score, fill);
  // Adding -0 leaves every number as it is.
  return Halide::strict_float(score + ops::select(is_visible, ops::constant(score.type(), -0.0), fill));
}

}  // namespace

extern constexpr Op causal_mask = {
    .name = "causal_mask",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"fill", "hidden"},
    .infer = infer_causal_mask,
    .reference = interpret_causal_mask,
    .op_class = Indexed{.reads = read_scores, .body = mask_score},
};

}  // namespace weft::graph::builtin

weft::Value weft::causal_mask(const Value& x, double fill) {
  return graph::call(graph::builtin::causal_mask, {x}, {{"fill", fill}});
}
