#include <weft/functional.h>

#include <algorithm>

#include "dsl/graph/ops/scans.h"

namespace weft::graph::builtin {
namespace {

using Halide::Expr;

enum class Combining { sum, prod, max };

Combining combining_of(const Attributes& attrs) {
  const auto* name = std::get_if<std::string>(&attrs.at("combiner"));
  if (name != nullptr && *name == "sum") return Combining::sum;
  if (name != nullptr && *name == "prod") return Combining::prod;
  if (name != nullptr && *name == "max") return Combining::max;
  fail(R"(the attribute combiner must be "sum", "prod" or "max", but is {})", describe_attribute(attrs.at("combiner")));
}

Types infer_scatter(const Types& inputs, Attributes& attrs) {
  const auto& [x, indices, updates] = std::tie(inputs[0], inputs[1], inputs[2]);
  const std::size_t axis = normal_axis(attrs, x, 0);
  attrs.try_emplace("combiner", std::string("sum"));
  combining_of(attrs);
  if (!normal_bool(attrs, "any_order", false)) attrs.erase("any_order");
  if (x.type == DType::boolean) fail("it cannot combine bools");
  if (!is_integer(indices.type) || indices.shape.size() != 1)
    fail("the indices must be a vector of integers, but are {}", to_string(indices));
  TensorType slices = x;
  slices.shape[axis] = indices.shape[0];
  if (updates != slices) fail("the updates must be {}, but are {}", to_string(slices), to_string(updates));
  return {x};
}

void interpret_scatter(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const AroundAxis around = around_axis(inputs[0].shape(), axis_attr(attrs));
  const std::vector<Whole> places = load_wholes(inputs[1]);
  const Combining combining = combining_of(attrs);
  const auto scatter = [&](auto values, const auto& updates, const auto& combine) {
    for (std::int64_t i = 0; i < std::ssize(updates); ++i) {
      const Whole place = places[i / around.inner % std::ssize(places)];
      if (place < 0 || place >= around.extent) continue;
      const std::int64_t outer = i / around.inner / std::ssize(places);
      auto& value =
          values[(outer * around.extent + static_cast<std::int64_t>(place)) * around.inner + i % around.inner];
      value = combine(value, updates[i]);
    }
    store_elements(values, outputs[0]);
  };
  if (is_float(inputs[0].type())) {
    return scatter(load_elements(inputs[0]), load_elements(inputs[2]), [&](double a, double b) {
      return combining == Combining::sum ? a + b : combining == Combining::prod ? a * b : greatest_of({&b, 1}, a);
    });
  }
  scatter(load_wholes(inputs[0]), load_wholes(inputs[2]), [&](Whole a, Whole b) {
    return combining == Combining::sum ? a + b : combining == Combining::prod ? wrapping_product(a, b) : std::max(a, b);
  });
}

std::vector<IndexMap> read_scattered(const TypedNode& node) {
  const Coordinates line = same_except(node.output.shape.size(), axis_attr(node.attrs), coordinate::All());
  return {{0, line}, {1, Coordinates{coordinate::All()}}, {2, line}};
}

Expr define_scatter(const Line& line) {
  // A GPU has no atomics on narrow integers.
  const auto widened = [](const Expr& x) { return x.type().bits() < 32 ? ops::convert(Halide::Int(32), x) : x; };
  const Expr extent = line.expr_of(line.node.output.shape[axis_attr(line.node.attrs)]);
  Halide::Func all(line.name + "_all");
  all(line.at(line.place)) = widened(line.inputs[0](line.place));
  const Combining combining = combining_of(line.node.attrs);
  Combiner& combiner = combining == Combining::sum    ? combine_by_sum
                       : combining == Combining::prod ? combine_by_product
                                                      : combine_by_max;
  const ops::Reducer reducer = combiner(all.type(), /*orders_zeros=*/all.type().is_float());

  const Dim& count = line.node.inputs[1].shape[0];
  Halide::RDom r(0, line.expr_of(count), "r");
  const Expr step = count == 1 ? Expr(0) : Expr(r), index = line.inputs[1](step);
  const Expr is_inside = ops::convert(Halide::UInt(64), index) < Halide::cast(Halide::UInt(64), extent);
  if (count != 1) r.where(is_inside);
  const Exprs target = line.at(Halide::clamp(ops::opaque(index), 0, extent - 1));
  const Expr combined = reducer.combine(all(target), widened(line.inputs[2](step)));
  // A lone index has no loop, and Halide would test a predicate on it outside a GPU's kernel.
  all(target) = count == 1 ? Halide::select(is_inside, combined, all(target)) : combined;
  return all(line.at(line.position));
}

}  // namespace

extern constexpr Op scatter = {
    .name = "scatter",
    .inputs = {.min = 3, .max = 3},
    .attributes = {"axis", "combiner", "any_order"},
    .infer = infer_scatter,
    .reference = interpret_scatter,
    .op_class = Staged{.reads = read_scattered, .define = define_scatter, .ends_in_update = true},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::scatter(const Value& x, const Value& indices, const Value& updates, int axis,
                                      const std::string& combiner) {
  return graph::call(graph::builtin::scatter, {x, indices, updates}, {{"axis", axis}, {"combiner", combiner}});
}
