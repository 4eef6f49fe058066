// Users' schedule files are found by the kernels' names, so these must last.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/compile.h>

#include <map>
#include <set>

#include "dsl/graph/dispatch/compile.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/fusion/decoder.h"
#include "tests/support/golden.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

using Values = std::vector<Value>;

const Target cuda("x86-64-linux-cuda", "sm_90a");

std::vector<fusion::Group> groups_of(const Graph& graph, const GraphOptions& options = {}) {
  return plan_rewritten(rewrite_graph(graph, options), options).groups;
}

std::string name_of(const Model& model, const GraphOptions& options = {}, DType type = DType::f32) {
  return groups_of(graph_of(model, type), options).back().name;
}

TEST_CASE("kernels keep their names") {
  std::string text;
  for (const FusionCase& one : fusion_cases()) {
    for (const fusion::Group& group : groups_of(graph_of(one.model))) text += one.name + " " + group.name + "\n";
  }
  for (const fusion::Group& group : groups_of(Decoder{.type = DType::f16}.graph(), {.target = cuda})) {
    text += "decoder " + group.name + "\n";
  }
  check_golden("tests/graph/codegen/kernel_names.txt", text);
}

TEST_CASE("a name ignores the rest of the graph, and what its values and symbols are called") {
  const std::string alone = name_of([](Inputs& in) -> Values { return {relu(in({Dim("n"), 8}) * 2)}; });
  CHECK(alone.starts_with("pointwise_mul_relu_"));
  CHECK(alone == name_of([](Inputs& in) -> Values {
          const Value x = in({Dim("tokens"), 8});
          return {relu(reshape(exp(in({3})), {3})), relu(x * 2)};
        }));
}

TEST_CASE("a name follows the ops, their attributes and wiring, the types, the shapes, the layouts and the target") {
  const Model sum_of_rows = [](Inputs& in) -> Values { return {sum(in({8, 8}), {1})}; };
  const Model aligned = [](Inputs& in) -> Values { return {-slice(in({16}), 0, 4, 12)}; };
  const Model unaligned = [](Inputs& in) -> Values { return {-slice(in({16}), 0, 1, 9)}; };
  const std::vector<std::string> names = {
      name_of(sum_of_rows),
      name_of(sum_of_rows, {}, DType::f16),
      name_of(sum_of_rows, {.fast_math = true}),
      name_of(sum_of_rows, {.target = cuda}),
      name_of(sum_of_rows, {.target = Target("opencl")}),
      name_of([](Inputs& in) -> Values { return {sum(in({8, 8}), {0})}; }),
      name_of([](Inputs& in) -> Values { return {sum(in({8, 9}), {1})}; }),
      name_of([](Inputs& in) -> Values { return {sum(transpose(in({8, 8}), {1, 0}), {1})}; }),
      name_of([](Inputs& in) -> Values { return {sum(slice(in({8, 9}), 1, 0, 8), {1})}; }),
      name_of([](Inputs& in) -> Values { return {in({8}) - 2}; }),
      name_of([](Inputs& in) -> Values { return {in({8}) - 3}; }),
      name_of([](Inputs& in) -> Values { return {2 - in({8})}; }),
      name_of(aligned, {.target = cuda}),
      name_of(unaligned, {.target = cuda})};
  CHECK(std::set(names.begin(), names.end()).size() == names.size());
  CHECK(name_of(aligned) == name_of(unaligned));  // The CPU's schedules assume no alignment.
}

TEST_CASE("a file that is written for one of two kernels with one name serves both") {
  for (const Target& target : {Target(), cuda}) {
    std::map<std::string, Schedule> schedules;
    int repeats = 0;
    for (int seed = 0; seed < 12; ++seed) {
      const GraphOptions options{.target = target, .enable_fusion = seed % 2 == 0};
      for (const fusion::Group& group : groups_of(random_graph(seed / 2, {.nodes = 30}), options)) {
        const Schedule schedule =
            ScheduleFile::parse(group.schedule).evaluate(schedule_context(*group.algorithm, target));
        const auto [first, is_new] = schedules.emplace(group.name, schedule);
        repeats += is_new ? 0 : 1;
        if (first->second != schedule)
          CHECK_NOTHROW_MESSAGE(compile(*group.algorithm, first->second, target), group.name);
      }
    }
    CHECK(repeats > 0);
  }
}

}  // namespace
}  // namespace weft::test
