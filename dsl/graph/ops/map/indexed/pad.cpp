#include <weft/functional.h>

#include <algorithm>
#include <set>

#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

/// Replaces a list of both amounts by `before` and `after`. PyTorch's `pad` has a pair for each axis, from the last
/// axis back. ONNX's `pads` has all the amounts before, and then all those after.
void respell_list(Attributes& attrs, const std::string& name, bool has_pairs) {
  if (!attrs.contains(name)) return;
  if (attrs.contains("before") || attrs.contains("after") || (has_pairs && attrs.contains("axes"))) {
    fail("the attribute {} gives all of the padding, so it cannot go with another that gives some", name);
  }
  const Dims list = normal_dims(attrs, name);
  if (list.size() % 2 != 0)
    fail("the attribute {} needs two amounts for each axis, but is {}", name, describe_dims(list));
  const std::size_t count = list.size() / 2;
  Dims before, after;
  for (std::size_t i = 0; i < count; ++i) {
    before.push_back(list[has_pairs ? 2 * (count - 1 - i) : i]);
    after.push_back(list[has_pairs ? 2 * (count - 1 - i) + 1 : count + i]);
  }
  attrs.erase(name);
  attrs.insert({{"before", before}, {"after", after}});
}

/// The value is a double for floats, and otherwise an integer that the type has.
void make_value_normal(Attributes& attrs, DType type) {
  if (is_float(type)) {
    normal_double(attrs, "value", 0);
  } else if (type == DType::boolean) {
    attrs["value"] = std::int64_t{normal_bool(attrs, "value", false)};
  } else if (const std::int64_t value = normal_integer(attrs, "value", 0); !holds(type, Whole{value})) {
    fail("the value {} is not of type {}", value, to_string(type));
  }
}

/// Kernels compute coordinates in 32 bits. The output's size does not bound the amounts, since they may cancel.
void check_amount(const Dim& amount) {
  constexpr std::int64_t limit = 1 << 30;
  for (const auto& [symbols, coefficient] : amount.terms()) {
    if (coefficient >= -limit && coefficient <= limit) continue;
    fail("an amount of padding must be from {} to {}, but is {}", -limit, limit, to_string(amount));
  }
}

bool repeats_edge(const Attributes& attrs) { return attrs.contains("mode"); }

Types infer_pad(const Types& inputs, Attributes& attrs) {
  respell_list(attrs, "pad", /*has_pairs=*/true);
  respell_list(attrs, "pads", /*has_pairs=*/false);
  if (const auto mode = attrs.extract("mode"); mode && describe_attribute(mode.mapped()) != R"("constant")") {
    if (!std::set<std::string>{R"("edge")", R"("replicate")"}.contains(describe_attribute(mode.mapped())))
      fail(R"(the attribute mode must be "constant" or "edge", but is {})", describe_attribute(mode.mapped()));
    attrs["mode"] = std::string("edge");
  }
  const std::size_t count = normal_dims(attrs, attrs.contains("after") ? "after" : "before").size();
  const Dims before = normal_dims(attrs, "before", Dims(count)), after = normal_dims(attrs, "after", Dims(count));
  Dims trailing;
  for (auto back = static_cast<std::int64_t>(count); back > 0; --back) trailing.emplace_back(-back);
  const std::vector<std::size_t> axes = normal_axes(attrs, "axes", inputs[0], trailing);
  if (before.size() != axes.size() || after.size() != axes.size()) {
    fail("it needs an amount before and one after for each of the axes {}, but got {} and {}",
         describe_dims(attr<Dims>(attrs, "axes")), describe_dims(before), describe_dims(after));
  }
  for (const Dims* amounts : {&before, &after}) std::ranges::for_each(*amounts, check_amount);
  make_value_normal(attrs, inputs[0].type);
  TensorType result = inputs[0];
  for (std::size_t i = 0; i < count; ++i) {
    if (repeats_edge(attrs) && result.shape[axes[i]] == 0) fail("an empty axis has no edge to repeat");
    result.shape[axes[i]] = before[i] + result.shape[axes[i]] + after[i];
  }
  return {std::move(result)};
}

Tensor with_edges(Tensor x, const Shape& shape, const std::vector<int>& axes, const Shape& before) {
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Shape wider = x.shape();
    wider[axes[i]] = shape[axes[i]];
    const Tensor padded(x.type(), wider);
    for (std::int64_t at = 0, last = x.shape()[axes[i]] - 1; at < shape[axes[i]]; ++at) {
      if (last < 0) fail("an empty axis has no edge to repeat");
      padded.slice(axes[i], at, 1).copy_from(x.slice(axes[i], std::clamp<std::int64_t>(at - before[i], 0, last), 1));
    }
    x = padded;
  }
  return x;
}

void interpret_pad(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const std::vector<int> axes = axes_attr(attrs, "axes");
  const Shape before = evaluate(attr<Dims>(attrs, "before"), {});
  if (repeats_edge(attrs)) return outputs[0].copy_from(with_edges(inputs[0], outputs[0].shape(), axes, before));
  Tensor from = inputs[0], to = outputs[0];
  if (is_float(to.type())) {
    store_elements(std::vector(to.size(), as_computed(attr<double>(attrs, "value"), to.type())), to);
  } else {
    store_elements(std::vector(to.size(), Whole{attr<std::int64_t>(attrs, "value")}), to);
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t first = std::max<std::int64_t>(before[i], 0);
    const std::int64_t end = std::min(before[i] + from.shape()[axes[i]], to.shape()[axes[i]]);
    if (end <= first) return;
    from = from.slice(axes[i], first - before[i], end - first);
    to = to.slice(axes[i], first, end - first);
  }
  to.copy_from(from);
}

std::vector<IndexMap> read_inside(const TypedNode& node) {
  Coordinates coordinates = same_coordinates(node.output.shape.size());
  const std::vector<int> axes = axes_attr(node.attrs, "axes");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim &before = attr<Dims>(node.attrs, "before")[i], &after = attr<Dims>(node.attrs, "after")[i];
    if (before != 0 || after != 0) coordinates[axes[i]] = coordinate::Shifted{axes[i], {before}};
  }
  return {{0, coordinates}};
}

Halide::Expr fill_outside(const Exprs& elements, const OutputElement& at) {
  const Attributes& attrs = at.node.attrs;
  if (repeats_edge(attrs)) return elements[0];
  const Halide::Type type = elements[0].type();
  Halide::Expr is_inside = Halide::Internal::const_true();
  const std::vector<int> axes = axes_attr(attrs, "axes");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Halide::Expr source = at.point[axes[i]] - at.expr_of(attr<Dims>(attrs, "before")[i]);
    is_inside = is_inside && source >= 0 && source < at.expr_of(at.node.inputs[0].shape[axes[i]]);
  }
  return ops::select(is_inside, elements[0],
                     type.is_float() ? ops::constant(type, attr<double>(attrs, "value"))
                                     : Halide::Internal::make_const(type, attr<std::int64_t>(attrs, "value")));
}

}  // namespace

extern constexpr Op pad = {
    .name = "pad",
    .aliases = {"constant_pad_nd"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"before", "after", "axes", "value", "pad", "pads", "mode"},
    .infer = infer_pad,
    .reference = interpret_pad,
    .op_class = Indexed{.reads = read_inside, .body = fill_outside},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::pad(const Value& x, const Dims& before, const Dims& after, double value,
                                  const std::vector<int>& axes) {
  Attributes attrs = graph::listing("axes", axes);
  attrs.insert({{"before", before}, {"after", after}, {"value", value}});
  if (x.type() == DType::boolean) attrs["value"] = value != 0;
  return graph::call(graph::builtin::pad, {x}, attrs);
}

weft::Value weft::functional::repeat_edges(const Value& x, const Dims& before, const Dims& after,
                                           const std::vector<int>& axes) {
  Attributes attrs = graph::listing("axes", axes);
  attrs.insert({{"before", before}, {"after", after}, {"mode", std::string("edge")}});
  return graph::call(graph::builtin::pad, {x}, attrs);
}
