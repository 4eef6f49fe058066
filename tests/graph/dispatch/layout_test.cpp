#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "runtime/program/program_layout.h"
#include "tests/graph/dispatch/support.h"

namespace weft::test {
namespace {

ProgramPlan::View add_buffer(ProgramPlan& plan, const Dim& size, const std::string& input = "") {
  plan.buffers.push_back({.type = {DType::f32, {size}}, .input = input});
  return {.buffer = static_cast<int>(plan.buffers.size()) - 1, .shape = {size}, .strides = {1}};
}

TEST_CASE("a chain of any length needs room for two values") {
  const Dim n("n");
  ProgramPlan plan;
  ProgramPlan::View last = add_buffer(plan, n, "x");
  for (int i = 0; i < 50; ++i) {
    const ProgramPlan::View next = add_buffer(plan, n);
    plan.steps.push_back({.inputs = {last}, .outputs = {next}});
    last = next;
  }
  plan.outputs["y"] = last;
  const ProgramLayout layout = lay_out_program(plan, {{"n", 1024}});
  CHECK(layout.scratch_bytes == 2 * 1024 * sizeof(float));
  CHECK(layout.scratch.size() == 49);
  CHECK(layout.outputs[0].is_in_place);
}

TEST_CASE("no value is overwritten before its last use") {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    // Each step checks that its inputs still hold their own buffers' numbers, and fills its outputs with theirs.
    ProgramPlan plan{.bind = [](const Tensors&) { return DimValues(); }};
    std::vector<ProgramPlan::View> values;
    int spoilt = 0;
    const auto holds = [](const Tensor& tensor, int number) {
      return std::count(tensor.data<float>(), tensor.data<float>() + tensor.size(), number) == tensor.size();
    };
    for (int i = 0; i < 30; ++i) {
      ProgramPlan::Step step;
      for (int k = 0; k < 2 && i > 0; ++k) step.inputs.push_back(values[random() % values.size()]);
      for (int k = 0; k <= i % 2; ++k)
        step.outputs.push_back(values.emplace_back(add_buffer(plan, 1 + random() % 500)));
      step.call = [&, step](const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, Stream) {
        for (std::size_t k = 0; k < outputs.size(); ++k) {
          std::fill_n(outputs[k].data<float>(), outputs[k].size(), step.outputs[k].buffer);
        }
        for (std::size_t k = 0; k < inputs.size(); ++k) spoilt += holds(inputs[k], step.inputs[k].buffer) ? 0 : 1;
      };
      plan.steps.push_back(step);
    }
    plan.outputs = {{"whole", values[3]}, {"part", values[5]}};
    plan.outputs["part"].shape = {1};
    const Tensors outputs = make_program(plan).run({});
    CHECK(spoilt == 0);
    CHECK(holds(outputs.at("whole"), 3));
    CHECK(holds(outputs.at("part"), 5));
  }
}

}  // namespace
}  // namespace weft::test
