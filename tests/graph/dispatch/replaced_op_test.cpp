#include <doctest/doctest.h>
#include <weft/dispatch.h>
#include <weft/trace.h>

#include "dsl/kernel/compile/process.h"

namespace weft::test {
namespace {

TEST_CASE("a program's own op keeps a name that was built in later") {
  // In a child, since the registry lasts as long as the process.
  const auto count_calls = [] {
    const CustomOp next = {
        [](const auto& inputs, const auto&) { return inputs; },
        [](const auto& inputs, const auto& outputs, const auto&) { outputs[0].set({0}, inputs[0].get({0}) + 1); }};
    Tracer tracer;
    Value value = tracer.input("x", {DType::f32, {1}});
    for (const char* name : {"sin", "cos", "write_rows"}) {
      register_op(name, next);
      value = weft::apply(name, {value}).at(0);
    }
    const Tensor x(DType::f32, {1});
    x.set({0}, 4);
    return std::to_string(compile(tracer.finish({{"y", value}}), {}).run({{"x", x}}).at("y").get({0}));
  };
  CHECK(std::stod(run_isolated(count_calls, {})) == 7);
}

}  // namespace
}  // namespace weft::test
