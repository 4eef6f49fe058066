// The planner must assume nothing of an op that its definition does not say. These ops use the classes in ways that no
// built-in op does. They have no references, so their kernels are checked against values worked out here.

#include <weft/dispatch.h>
#include <weft/functional.h>

#include "dsl/graph/ops/pooling.h"
#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

using graph::Op;
using graph::Types;
using Halide::Expr;

constexpr Op op_without_reference(const char* name, graph::NameList attributes,
                                  Types (*infer)(const Types&, Attributes&), const graph::OpClass& op_class) {
  return {.name = name,
          .aliases = graph::none,
          .inputs = {.min = 1, .max = 1},
          .attributes = attributes,
          .check = graph::has_one_output,
          .infer = infer,
          .reference = nullptr,
          .op_class = op_class};
}

std::vector<graph::IndexMap> read_rows_backwards(const graph::TypedNode& node) {
  const Dims& shape = node.output.shape;
  return {{0, graph::same_except(shape.size(), 0, graph::coordinate::Slice{0, shape[0] - 1, -1, -1})}};
}

constexpr Op backwards = op_without_reference(
    "backwards", graph::none, [](const Types& inputs, Attributes&) { return inputs; },
    graph::View{.reads = read_rows_backwards});

constexpr Op multiply_all = op_without_reference(
    "multiply_all", {"axes", "keepdims"},
    [](const Types& inputs, Attributes& attrs) { return graph::infer_reduction(inputs[0], inputs[0].type, attrs); },
    graph::Reduce{
        .reads = graph::read_reduced_axes,
        .term = graph::element_as_term,
        .combiner = [](const Halide::Type& type, bool) { return ops::Reducer{ops::constant(type, 1), ops::mul}; },
        .finish = graph::total_as_result,
        .can_split = false,
        .decompose = graph::never_decomposed});

constexpr Op window_mean = op_without_reference(
    "window_mean", graph::pooling_attributes,
    [](const Types& inputs, Attributes& attrs) { return graph::infer_pooling(inputs[0], inputs[0].type, attrs); },
    graph::Reduce{.reads = graph::read_windows,
                  .term = graph::element_as_term,
                  .combiner = graph::combine_by_sum,
                  .finish = [](const Expr& total, const Expr& count) { return total / count; },
                  .can_split = false,
                  .decompose = graph::never_decomposed});

/// Compiles a function of a vector of symbolic length.
auto compiled(const std::function<Value(const Value&)>& model) {
  Tracer tracer;
  const Value y = model(tracer.input("x", f32({Dim("n")})));
  return [program = compile(tracer.finish({{"y", y}}))](const Values& x) {
    return values_of(program.run({{"x", make_tensor(DType::f32, {std::ssize(x)}, x)}}).at("y"));
  };
}

TEST_CASE("a view may run backwards") {
  const auto run = compiled([](const Value& x) { return graph::call(backwards, x) - x; });
  CHECK(run({1, 2, 4, 8}) == Values{7, 2, -2, -7});
  CHECK(run({}).empty());
}

TEST_CASE("a reduction of no terms gives its identity, whatever finite number that is") {
  const auto run = compiled([](const Value& x) { return graph::call(multiply_all, x); });
  CHECK(run({2, -3, 5}) == Values{-30});
  CHECK(run({}) == Values{1});
}

TEST_CASE("the count of a window's terms leaves out the padding and what lies beyond it") {
  const auto run = compiled([](const Value& x) {
    return graph::call_pooling(window_mean, x,
                               {.kernel = {3}, .stride = {3}, .padding = {1}, .dilation = {2}, .ceil_mode = true});
  });
  // The windows are at -1, 1 and 3, at 2, 4 and 6, and at 5, 7 and 9.
  CHECK(run({0, 2, 4, 8, 16, 32, 64, 128}) == Values{5, 28, 80});
  CHECK(run({0, 2, 4, 8, 16}) == Values{5, 10});
}

TEST_CASE("a pool with no window is refused, whether its extent is a number or a symbol") {
  const auto pool = [](const Value& x) { return functional::max_pool(x, {.kernel = {3}}); };
  CHECK_ERROR(pool(Tensor(DType::f32, {2})), "a window spans");
  CHECK_ERROR(compiled(pool)({1, 2}), "a window spans");
}

}  // namespace
}  // namespace weft::test
