#include <fmt/ranges.h>
#include <weft/compile.h>
#include <weft/dispatch.h>
#include <weft/run_program.h>
#include <weft/tensor_io.h>

#include <chrono>
#include <limits>
#include <memory>

#include "bench/harness/harness.h"
#include "bench/harness/subject.h"
#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/dispatch/schedule_folder.h"
#include "runtime/io/file.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft::bench {
namespace {

constexpr double epsilon = 1e-5;

/// A graph of bench/graphs, with seeded random f32 inputs.
struct GraphWork {
  GraphWork(const std::string& name, std::int64_t rows, std::int64_t columns)
      : file(fmt::format("{}/{}.json", WEFT_BENCH_GRAPHS, name)), graph(read_graph(file)) {
    for (const GraphInput& input : graph.parts().inputs) {
      const Shape shape = input.name == "gain" ? Shape{columns} : Shape{rows, columns};
      inputs[input.name] = Tensor::random(DType::f32, shape, inputs.size() + 1);
    }
  }

  std::string file;
  Graph graph;
  Tensors inputs;
};

void check_all(const std::string& peer, const Tensors& ours, const Tensors& theirs) {
  for (const auto& [name, tensor] : theirs) check_against(peer, ours.at(name), tensor, epsilon);
}

Contest fused_against_op_by_op(const std::string& name) {
  const GraphWork work(name, 4096, 4096);
  const Graph typed = work.graph.typed_for(work.inputs);
  const Program fused = compile(typed, {.fast_math = true});
  const Program op_by_op = compile(typed, {.enable_fusion = false, .fast_math = true});
  check_all("op by op", fused.run(work.inputs), op_by_op.run(work.inputs));
  const auto sampler = [&](const Program& program) {
    return host_sampler([program, inputs = work.inputs] { program.run(inputs); });
  };
  return {sampler(fused), {{"op by op", sampler(op_by_op), speed_at_least(1.3)}}};
}

/// The tensors are tiny, so that the kernel's own time does not drown the difference.
std::function<double()> dispatch_overhead() {
  const GraphWork work("silu_mul", 4, 64);
  const GraphOptions options;
  const fusion::Plan plan = plan_rewritten(rewrite_graph(work.graph.typed_for(work.inputs), options), options);
  if (plan.groups.size() != 1) fail("silu_mul is {} kernels, and should be one", plan.groups.size());
  const GroupSchedule group = settle_schedules(plan.groups, options).front();
  const Kernel kernel = compile(group.algorithm, group.schedule, options.target);

  const Signature& signature = manifest_of(kernel).signature;
  Tensors given;
  for (const ProgramPlan::View& view : plan.program.steps[0].inputs) {
    const std::string& argument = signature[given.size()].name;
    given[argument] = work.inputs.at(plan.program.buffers[view.buffer].input).reshape(evaluate(view.shape, {}));
  }
  const Tensors arguments = kernel.prepare(given);
  kernel.launch(arguments);
  const Tensor dispatched = dispatch(work.graph, work.inputs).at("y");
  check_against("the bare kernel", dispatched, arguments.at(signature.back().name).reshape(dispatched.shape()), 0);

  const Sampler whole = host_sampler([work] { dispatch(work.graph, work.inputs); });
  const Sampler bare = kernel_sampler(kernel, arguments);
  return [whole, bare] {
    const std::vector<Timing> timings = time_interleaved({whole, bare}, 0.01);
    return 1e6 * (timings[0].seconds - timings[1].seconds);
  };
}

/// A whole `weft graph run`, from files to a file. The tensors are small, so that the time is that of starting.
std::function<double()> first_result() {
  const GraphWork work("add_rms_norm", 16, 4096);
  const auto folder = std::make_shared<TempDir>();
  const std::string result = folder->path() / "y.npy";
  std::vector<std::string> command = {WEFT_PROGRAM, "graph", "run", work.file, "-o", "y=" + result};
  for (const auto& [name, tensor] : work.inputs) {
    const std::string file = folder->path() / (name + ".npy");
    write_tensor(file, tensor);
    command.insert(command.end(), {"-i", fmt::format("{}={}", name, file)});
  }
  const auto run = [folder, command] {
    const ProgramResult outcome = run_program(command);
    if (!outcome.succeeded) fail("{} failed:\n{}", fmt::join(command, " "), outcome.output);
  };
  run();  // Fills the cache.
  check_against("the interpreter", read_tensor(result), interpret(work.graph, work.inputs).at("y"), epsilon);
  return [sampler = host_sampler(run)] { return 1e3 * sampler(); };
}

/// A chain of blocks of 20 nodes, each with work for every pass.
Graph layered_graph(int nodes) {
  constexpr std::int64_t side = 4;
  GraphParts parts{.inputs = {{"x", DType::f32, Dims{side, side}}}};
  const auto add = [&](const std::string& op, std::vector<std::string> inputs, Attributes attrs = {}) {
    parts.nodes.push_back({op, std::move(inputs), {fmt::format("v{}", parts.nodes.size())}, std::move(attrs)});
    return parts.nodes.back().outputs[0];
  };
  const auto param = [&](const Shape& shape) {
    const std::size_t count = parts.params.size();
    return parts.params.emplace(fmt::format("p{}", count), Tensor::random(DType::f32, shape, count)).first->first;
  };
  const Tensor one(DType::f32, {});
  one.set({}, 1);
  const Tensor mask(DType::f32, {side, side});
  for (std::int64_t i = 0; i < side * side; ++i) {
    mask.set({i / side, i % side}, i % side <= i / side ? 0 : -std::numeric_limits<double>::infinity());
  }
  std::string x = "x";
  while (std::ssize(parts.nodes) < nodes) {
    const std::string normed = add("rms_norm", {x, param({side})});
    const std::string q = add("matmul", {normed, param({side, side})});
    const std::string scores = add("matmul", {q, add("transpose", {x})});
    const std::string scaled = add("mul", {scores, add("rsqrt", {add("exp", {param({})})})});
    const std::string masked = add("add", {scaled, add("constant", {}, {{"value", mask}})});
    const std::string attended = add("matmul", {add("softmax", {masked}), x});
    const std::string twice = add("add", {add("tanh", {attended}), add("tanh", {attended})});
    add("exp", {twice});
    const std::string same = add("mul", {add("neg", {add("neg", {twice})}), add("constant", {}, {{"value", one}})});
    x = add("add", {same, x});
  }
  parts.outputs = {x};
  return Graph(std::move(parts));
}

/// Each sample is on a graph of its own, so that nothing that a graph remembers helps.
Sampler passes_sampler(int nodes) {
  const Graph small = layered_graph(100);
  const Tensors inputs = {{"x", Tensor::random(DType::f32, {4, 4}, 1)}};
  check_against("the graph as written", interpret(run_passes(small), inputs).begin()->second,
                interpret(small, inputs).begin()->second, 1e-3);
  return [nodes] {
    const Graph graph = layered_graph(nodes);
    const auto start = std::chrono::steady_clock::now();
    run_passes(graph);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

/// Linear growth is a ratio of 1, and quadratic growth one of 4.
Contest passes_growth() {
  const Sampler quarter = passes_sampler(2500);
  return {passes_sampler(10000), {{"4 × 2,500 nodes", [quarter] { return 4 * quarter(); }, time_at_most(1.5)}}};
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  add_contest("graph/silu_mul/4096x4096", [] { return fused_against_op_by_op("silu_mul"); });
  add_contest("graph/add_rms_norm/4096x4096", [] { return fused_against_op_by_op("add_rms_norm"); });
  add_budget("graph/dispatch_overhead", {.limit = 5, .unit = "µs", .rounds = 21}, dispatch_overhead);
  add_budget("graph/first_result", {.limit = 100, .unit = "ms", .rounds = 11}, first_result);
  add_budget("graph/passes/10000", {.limit = 1, .unit = "s", .rounds = 5}, [] { return passes_sampler(10000); });
  add_contest("graph/passes_growth/10000", passes_growth);
  return run_benchmarks(argc, argv, describe_processor);
}
