#include <doctest/doctest.h>
#include <weft/trace.h>

#include "dsl/graph/dispatch/compile.h"
#include "runtime/io/file.h"
#include "tests/graph/dispatch/support.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

TEST_CASE("tuning covers the kernels of each specialization") {
  const TempDir folder;
  const Graph graph = chain_graph(Dims{Dim("n"), 19}).typed_for(chain_inputs());
  // So short a search finds nothing, and warns.
  const GraphOptions options{
      .schedules = folder.path(), .log = [](const std::string&) {}, .specializations = {{{"n", 1}}}};
  tune_groups(graph, {{"n", 5}}, options, 0.01);
  CHECK(schedule_files(folder.path()).size() == 2);
}

TEST_CASE("tuning leaves a kernel that finds its own place in a state") {
  const TempDir folder;
  Tracer tracer;
  const Value state = tracer.input("state", {DType::f32, {64, 8}}), rows = tracer.input("rows", {DType::f32, {1, 8}});
  const Graph graph = tracer.finish({{"y", write_rows(state, -rows, tracer.input("at", {DType::i32, {}}))}});
  tune_groups(graph, {}, {.target = Target("cuda", "sm_90a"), .schedules = folder.path()}, 0.01);
  CHECK(schedule_files(folder.path()).empty());
}

}  // namespace
}  // namespace weft::test
