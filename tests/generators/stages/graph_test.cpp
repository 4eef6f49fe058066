// A stage and the graph of the same ops give the same bits, where both sum in the same order: in rows of 256 to 32,768.

#include <doctest/doctest.h>
#include <weft/catalog.h>
#include <weft/compile.h>
#include <weft/dispatch.h>
#include <weft/error.h>
#include <weft/trace.h>

#include "tests/support/kernels/checked_run.h"

namespace weft::test {
namespace {

using Values = std::map<std::string, Value>;
using Outputs = std::vector<std::pair<std::string, Value>>;

Kernel stage(const std::string& pipeline, const GeneratorOptions& options, const std::string& schedule = "default") {
  const Algorithm algorithm(pipeline, options);
  return compile(algorithm, find_schedule(pipeline, schedule, schedule_context(algorithm, Target())).file);
}

void check_same_bits(const Kernel& kernel, const Tensors& inputs, const std::function<Outputs(const Values&)>& model) {
  Tracer tracer;
  Values values;
  for (const auto& [name, tensor] : inputs) values.emplace(name, tracer.input(name, type_of(tensor)));
  check_run(kernel, inputs, compile(tracer.finish(model(values))).run(inputs));
}

TEST_CASE("softmax has the graph's bits") {
  check_same_bits(stage("softmax", {}, "recompute"), {{"x", Tensor::random(DType::f32, {5, 1091}, 1)}},
                  [](const Values& in) { return Outputs{{"output", softmax(in.at("x"))}}; });
}

TEST_CASE("rms_norm with a residual has the graph's bits") {
  for (const DType type : {DType::f32, DType::bf16}) {
    const Tensors inputs = {{"x", Tensor::random(type, {5, 1091}, 1)},
                            {"residual", Tensor::random(type, {5, 1091}, 2)},
                            {"gain", Tensor::random(type, {1091}, 3)}};
    check_same_bits(stage("rms_norm", {.type = type, .params = {{"add_residual", "true"}}}), inputs,
                    [](const Values& in) {
                      const Value sum = in.at("x") + in.at("residual");
                      return Outputs{{"sum", sum}, {"output", rms_norm(sum, in.at("gain"))}};
                    });
  }
}

TEST_CASE("rope has the graph's bits") {
  const Tensors inputs = {{"x", Tensor::random(DType::f32, {2, 3, 5, 24}, 1)},
                          {"cos", Tensor::random(DType::f32, {5, 12}, 2)},
                          {"sin", Tensor::random(DType::f32, {5, 12}, 3)}};
  check_same_bits(stage("rope", {}), inputs, [](const Values& in) {
    const auto doubled = [&](const char* name) {
      const Value column = reshape(in.at(name), {5, 12, 1});
      return reshape(concat({column, column}, 2), {5, 24});
    };
    return Outputs{{"output", in.at("x") * doubled("cos") + rot_pairs(in.at("x")) * doubled("sin")}};
  });
}

TEST_CASE("swiglu has the graph's bits") {
  const Tensors inputs = {{"x", Tensor::random(DType::f32, {7, 33}, 1)},
                          {"w_gate", Tensor::random(DType::f32, {33, 29}, 2)},
                          {"w_up", Tensor::random(DType::f32, {33, 29}, 3)}};
  check_same_bits(stage("swiglu", {}, "naive"), inputs, [](const Values& in) {
    return Outputs{{"output", silu(matmul(in.at("x"), in.at("w_gate"))) * matmul(in.at("x"), in.at("w_up"))}};
  });
}

TEST_CASE("a stage refuses what it has no meaning for") {
  for (const char* pipeline : {"softmax", "rms_norm", "rope", "swiglu"}) {
    CHECK_THROWS_WITH_AS(Algorithm(pipeline, {.type = DType::i32}), doctest::Contains("must be f32, f16 or bf16"),
                         Error);
  }
  const Tensor table = Tensor::random(DType::f32, {5, 3}, 1);
  const Tensors odd = {{"x", Tensor::random(DType::f32, {1, 1, 5, 7}, 1)}, {"cos", table}, {"sin", table}};
  CHECK_THROWS_WITH_AS(stage("rope", {}).run(odd), doctest::Contains("a multiple of 2"), Error);
}

}  // namespace
}  // namespace weft::test
