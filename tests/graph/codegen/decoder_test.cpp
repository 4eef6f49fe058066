#include "tests/support/fusion/decoder.h"

#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>

#include <algorithm>
#include <random>

#include "dsl/graph/dispatch/compile.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/fusion/cases.h"

namespace weft::test {
namespace {

using doctest::test_suite;
using Names = std::vector<std::string>;

const DimValues one_token = {{"tokens", 1}};

fusion::Plan plan_of(const Graph& graph, const GraphOptions& options) {
  return plans_of_rewritten(rewrite_graph(graph, options), options).back();
}

Names kinds_of(const fusion::Plan& plan) {
  Names kinds;
  for (const fusion::Group& group : plan.groups) kinds.push_back(group.kind);
  return kinds;
}

TEST_CASE("a decoder keeps its states, whatever their unwritten rows hold" * test_suite("cpu")) {
  const Decoder decoder;
  const Program program = compile(decoder.graph(), {.fast_math = true, .specializations = {one_token}});
  check_decoding(decoder, program);

  const Tensors states = decoder.empty_states(8, Device::cpu);
  CHECK_THROWS_WITH_AS(program.run(decoder.inputs(states, 3, 6)),
                       doctest::Contains("(write_rows): the position 6 puts rows 6:9 outside the 8 that there are"),
                       Error);
  CHECK_THROWS_WITH_AS(program.run(decoder.inputs(states, 1, -1)), doctest::Contains("the position -1"), Error);
  CHECK_THROWS_WITH_AS(program.run(decoder.inputs(states, 9, 0)), doctest::Contains("has more rows than"), Error);

  // A state that the kernels cannot use where it lies is copied there and back.
  Tensors strided = decoder.empty_states(16, Device::cpu);
  for (auto& [name, state] : strided) state = state.slice(1, 4, 8);
  program.run(decoder.inputs(strided, 2, 0));
  program.run(decoder.inputs(states, 2, 0));
  CHECK(strided.at("keys").get({1, 1, 5}) == states.at("keys").get({1, 1, 5}));
}

TEST_CASE("no number of tokens needs a guarded variant, and no weight is copied" * test_suite("cpu")) {
  const Decoder decoder;
  const Graph graph = decoder.graph();
  const GraphOptions options{.fast_math = true};
  fusion::Plan plan = plan_of(graph, options);
  for (const ProgramPlan::Buffer& buffer : plan.program.buffers) {
    if (!buffer.constant || buffer.constant->rank() < 2) continue;
    CHECK(buffer.constant->is_dense());
    CHECK(std::ranges::any_of(graph.parts().params, [&](const auto& param) {
            return param.second.data() == buffer.constant->data();
          }) == (buffer.constant->size() > 1 << 14));
  }
  std::vector<Kernel> kernels;
  for (const fusion::Group& group : plan.groups) {
    kernels.push_back(compile(*group.algorithm, ScheduleFile::parse(group.schedule), options.target));
    plan.program.steps[kernels.size() - 1].kernel = kernels.back();
  }
  plan.program.bind = [](const Tensors& inputs) {
    return DimValues{{"tokens", inputs.at("x").shape()[0]}, {"capacity", inputs.at("keys").shape()[1]}};
  };
  check_decoding(decoder, make_program(plan.program));
  CHECK(std::ranges::none_of(kernels, has_run_guarded));
}

TEST_CASE("a decoder is right on OpenCL" * test_suite("opencl")) {
  const Decoder decoder{.causal = false};
  check_decoding(decoder, compile(decoder.graph(), {.target = Target("opencl"), .specializations = {one_token}}));
}

TEST_CASE("on CUDA one token takes a launch for q, k and v with their norm, and one to turn and store them" *
          test_suite("cuda")) {
  const GraphOptions options{.target = Target("cuda", "sm_90a"), .fast_math = true, .specializations = {one_token}};
  const fusion::Plan plan = plan_of(Decoder{.type = DType::bf16}.graph(), options);
  CHECK(kinds_of(plan) == Names{"reduction", "pointwise", "pointwise", "attention", "reduction"});
  for (const fusion::Group& group : plan.groups) {
    INFO(group.schedule);
    CHECK(compile(*group.algorithm, ScheduleFile::parse(group.schedule), options.target).device() == Device::cuda);
  }
}

TEST_CASE("decoders of other kinds are right" * test_suite("full")) {
  for (const Decoder& decoder :
       {Decoder{.type = DType::bf16, .heads = 3, .shared_heads = 1, .head_size = 24},
        Decoder{.type = DType::f64, .heads = 1, .shared_heads = 1, .head_size = 2, .causal = false}}) {
    check_decoding(decoder, compile(decoder.graph(), {.specializations = {one_token}}));
    check_decoding(decoder, compile(decoder.graph(), {.enable_fusion = false, .passes = {}}));
  }
}

TEST_CASE("projections whose weights lie end to end are one matmul, with no copy") {
  const Tensor all = Tensor::random(DType::f32, {48, 20}, 1);
  const auto graph_with = [&](std::int64_t second) {
    return graph_of([&](Inputs& in) -> std::vector<Value> {
      const Value x = in({5, 20});
      const auto project = [&](const char* name, const Tensor& rows) {
        return reshape(matmul(x, transpose(in.tracer.param(name, rows))), {5, -1, 8});
      };
      return {project("q", all.slice(0, 0, 24)) * project("k", all.slice(0, second, 8))};
    });
  };
  CHECK(kinds_of(plan_of(graph_with(32), {})) == Names{"matmul", "matmul", "pointwise"});
  const fusion::Plan plan = plan_of(graph_with(24), {});
  CHECK(kinds_of(plan) == Names{"matmul", "pointwise"});
  CHECK(plan.program.buffers[plan.program.steps[0].inputs[1].buffer].constant->data() == all.data());
  check_graphs({{"joined", graph_with(24)}}, {});
}

TEST_CASE("a state takes any rows at a computed position, which is checked first" * test_suite("cpu")) {
  Tracer tracer;
  const Value at = tracer.input("at", {DType::i32, {1}}) * 2, x = tracer.input("x", {DType::f32, {3, 4}});
  const Value product =
      write_rows(tracer.input("a", {DType::f32, {9, 4}}), matmul(x, tracer.input("w", {DType::f32, {4, 4}})), at);
  const Value one = write_rows(tracer.input("b", {DType::f32, {9, 1}}), reshape(scalar(7, DType::f32), {1, 1}), at);
  const Graph graph = tracer.finish({{"y", product}, {"z", one * 2}});
  const Program program = compile(graph);
  const auto inputs_at = [](int half) {
    Tensors inputs = {{"x", Tensor::random(DType::f32, {3, 4}, 1)},
                      {"w", Tensor::random(DType::f32, {4, 4}, 2)},
                      {"a", Tensor::random(DType::f32, {9, 4}, 3)},
                      {"b", Tensor::random(DType::f32, {9, 1}, 4)},
                      {"at", Tensor(DType::i32, {1})}};
    inputs["at"].set({0}, half);
    return inputs;
  };
  check_results(graph, inputs_at(2), program.run(inputs_at(2)));
  const Tensors outside = inputs_at(4);
  CHECK_THROWS_WITH_AS(program.run(outside), doctest::Contains("the position 8 puts rows 8:11 outside"), Error);
  CHECK(outside.at("a").get({8, 0}) == inputs_at(4).at("a").get({8, 0}));
  Tensors shared = inputs_at(2);
  shared["x"] = shared.at("a").slice(0, 0, 3);
  CHECK_THROWS_WITH_AS(program.run(shared), doctest::Contains("a is written, and overlaps x"), Error);
}

TEST_CASE("progress counts the kernels that the cache lacks, and a Program follows the thread count") {
  const double unseen = std::random_device()();
  const Graph graph = graph_of([&](Inputs& in) -> std::vector<Value> { return {in({300, 700}) + unseen}; }, DType::f64);
  std::vector<std::pair<int, int>> calls;
  const GraphOptions options{.progress = [&](int done, int total) { calls.emplace_back(done, total); }};
  compile(graph, options);
  const Program program = compile(graph, options);
  CHECK(calls == std::vector<std::pair<int, int>>{{0, 1}, {1, 1}});
  const Tensors inputs = {{"x0", Tensor::random(DType::f64, {300, 700}, 1)}};
  for (const int threads : {5, 1, 3, 0}) {
    set_thread_count(threads);
    check_results(graph, inputs, program.run(inputs));
  }
}

TEST_CASE("a specialization must name a symbol, and a size") {
  const Graph graph = Decoder().graph();
  CHECK_THROWS_WITH_AS(compile(graph, {.specializations = {{{"token", 1}}}}),
                       doctest::Contains("cannot specialize for token = 1: the graph has no such symbol"), Error);
  CHECK_THROWS_WITH_AS(compile(graph, {.specializations = {{{"tokens", -1}}}}),
                       "cannot specialize for tokens = -1: a dimension must be 0 or more", Error);
}

}  // namespace
}  // namespace weft::test
