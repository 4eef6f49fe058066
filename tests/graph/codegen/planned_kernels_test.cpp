// Pins the Funcs and the schedule of every kernel that the planner makes for a fixed set of graphs. Equal Funcs and
// schedules compile to equal code, so a change that leaves the stored file alone cannot have changed a graph's speed.

#include <fmt/format.h>

#include "apps/examples/llama_layer/llama_layer.h"
#include "dsl/graph/dispatch/compile.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "runtime/cache/cache.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/fusion/decoder.h"
#include "tests/support/golden.h"

namespace weft::test {
namespace {

/// The number of kernels, a hash of their Funcs and a hash of their evaluated schedules.
std::string summary_of(const Graph& graph, const GraphOptions& options) {
  std::string funcs, schedules;
  int kernels = 0;
  for (const fusion::Plan& plan : plans_of_rewritten(rewrite_graph(graph, options), options)) {
    for (const GroupSchedule& kernel : settle_schedules(plan.groups, options)) {
      funcs += kernel.algorithm.state().fingerprint;
      schedules += to_string(kernel.schedule);
      ++kernels;
    }
  }
  return fmt::format("{} {:.8} {:.8}", kernels, content_hash(funcs), content_hash(schedules));
}

/// One line, with a column for each way of planning. `graph_in` gives the graph in a type.
std::string line_of(const std::string& name, const std::function<Graph(DType)>& graph_in,
                    const std::vector<DimValues>& specializations = {}) {
  const auto column = [&](DType type, GraphOptions options) {
    options.specializations = specializations;
    return " | " + summary_of(graph_in(type), options);
  };
  const Target cpu("x86-64-linux-sse41-avx-avx2-fma-f16c"), cuda("x86-64-linux-cuda", "sm_90a");
  return name + column(DType::f32, {.target = cpu}) + column(DType::bf16, {.target = cpu, .fast_math = true}) +
         column(DType::f32, {.target = cpu, .enable_fusion = false}) + column(DType::f32, {.target = cuda}) +
         column(DType::f16, {.target = cuda, .fast_math = true}) + "\n";
}

TEST_CASE("planned kernels keep their Funcs and their schedules") {
  std::string text = "graph | CPU f32 | CPU bf16, fast math | CPU f32, no fusion | CUDA f32 | CUDA f16, fast math\n";
  for (const FusionCase& one : fusion_cases()) {
    text += line_of(one.name, [&](DType type) { return graph_of(one.model, type); });
  }
  for (const std::int64_t tokens : {1, 16, 512}) {
    text += line_of(fmt::format("llama_layer_{}", tokens), [&](DType type) {
      const llama::Config config{.width = 512, .head_size = 64, .ffn = 1376, .tokens = tokens, .type = type};
      return llama::trace_layer(config, llama::random_weights(config, 1));
    });
  }
  text += line_of("decoder", [](DType type) { return Decoder{.type = type}.graph(); }, {{{"tokens", 1}}});
  check_golden("tests/graph/codegen/planned_kernels.txt", text);
}

}  // namespace
}  // namespace weft::test
