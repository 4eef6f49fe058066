// Calls the tools for graphs, bundles and the cache, as a program that has only the public headers would.

#include <doctest/doctest.h>
#include <weft/ahead_of_time.h>
#include <weft/bundle_tools.h>
#include <weft/cache.h>
#include <weft/files.h>
#include <weft/graph_tools.h>
#include <weft/json.h>
#include <weft/run_program.h>

#include <cmath>
#include <cstdlib>

#include "tests/support/scratch_folder.h"

namespace weft {
namespace {

using doctest::Contains;

/// y = tanh(table[ids])², with no types and a symbolic number of ids. One name is hostile to a page.
Graph lookup_graph() {
  return Graph({.inputs = {{"table", {}, Dims{5, 3}}, {"ids", {}, Dims{Dim("n")}}},
                .nodes = {{"gather", {"table", "ids"}, {"<rows>"}},
                          {"tanh", {"<rows>"}, {"a"}},
                          {"tanh", {"<rows>"}, {"b"}},
                          {"mul", {"a", "b"}, {"y"}}},
                .outputs = {"y"}});
}

void check_lookup(const Tensors& inputs, const Tensor& y) {
  REQUIRE(y.shape() == Shape{inputs.at("ids").size(), 3});
  for (std::int64_t i = 0; i < y.size(); ++i) {
    const auto row = static_cast<std::int64_t>(inputs.at("ids").get({i / 3}));
    CHECK(std::abs(y.get({i / 3, i % 3}) - std::pow(std::tanh(inputs.at("table").get({row, i % 3})), 2)) < 1e-6);
  }
}

TEST_CASE("a graph's workload types its open inputs, and its random indices are in range") {
  const GraphWorkload workload(lookup_graph(), {.type = DType::f16, .dims = {{"n", 200}}});
  const Tensors inputs = workload.inputs();
  CHECK(describe(inputs.at("table")) == "f16[5, 3]");
  REQUIRE(describe(inputs.at("ids")) == "i32[200]");
  const std::int32_t* ids = inputs.at("ids").data<std::int32_t>();
  CHECK(std::set(ids, ids + 200) == std::set{0, 1, 2, 3, 4});
  const Tensors other = GraphWorkload(lookup_graph(), {.dims = {{"n", 200}}, .seed = 2}).inputs();
  CHECK_FALSE(std::equal(ids, ids + 200, other.at("ids").data<std::int32_t>()));

  CHECK(GraphWorkload(lookup_graph(), {.inputs = inputs}).dims() == DimValues{{"n", 200}});
  CHECK_THROWS_WITH_AS(GraphWorkload(lookup_graph()).inputs(), Contains("the symbol n has no value"), Error);
  CHECK_THROWS_WITH_AS(GraphWorkload(lookup_graph(), {.dims = {{"m", 1}}}), Contains("has no symbol m"), Error);
}

TEST_CASE("every pass that compile runs is checked against the interpreter") {
  const GraphWorkload workload(lookup_graph(), {.dims = {{"n", 7}}});
  const PassReport report = check_passes(workload);
  std::vector<std::string> names;
  for (const PassStep& step : report.steps) names.push_back(step.pass);
  CHECK(names == passes_for({}));
  CHECK(report.agrees());
  CHECK((report.original.ops.at("tanh") == 2 && report.after.parts().nodes.size() == 3));
  const JsonField json = JsonField::parse(to_json(report));
  CHECK(json["passes"].size() == default_passes().size());
  CHECK(json["target_passes"].size() == names.size() - default_passes().size());
  CHECK(to_html(report).c_str() == Contains("&lt;rows&gt;"));

  CheckPassesOptions fewer{{.disabled_passes = {"cse"}}, /*target_passes=*/false};
  CHECK(check_passes(workload, fewer).steps.back().ops.at("tanh") == 2);
}

TEST_CASE("a graph is planned into a folder of schedules, and runs from it") {
  const test::ScratchFolder folder;
  const GraphWorkload workload(lookup_graph(), {.dims = {{"n", 7}}});
  const GraphOptions options{.schedules = folder / "schedules"};
  const GraphPlan plan = plan_kernels(workload, options);
  REQUIRE((plan.kernels == 1 && plan.groups.size() == 1));
  CHECK(plan.groups[0].boundaries.at(0).value == "y");
  CHECK(read_file(plan.groups[0].file, 1 << 16).c_str() == Contains(plan.groups[0].schedule.c_str()));
  CHECK(JsonField::parse(to_json(plan))["bytes_moved"].integer() == plan.bytes_moved.constant());
  CHECK_FALSE(plan_kernels(GraphWorkload(lookup_graph())).bytes_saved.constant());
  CHECK(to_html(plan).c_str() == Contains("tanh(&lt;rows&gt;)"));

  const GraphRunResult result = run(workload, {{options}, false, {folder / "y.npy"}});
  CHECK((result.kernels == 1 && result.seconds > 0));
  check_lookup(workload.inputs(), result.outputs.at("y"));
  check_lookup(workload.inputs(), read_tensor(folder / "y.npy"));
}

TEST_CASE("timing a graph leaves the caller's state as it was") {
  const Graph graph({.inputs = {{"state"}, {"row"}, {"at"}},
                     .nodes = {{"write_rows", {"state", "row", "at"}, {"after"}}, {"neg", {"after"}, {"y"}}},
                     .outputs = {"y"}});
  const Tensor state = Tensor::random(DType::f32, {2, 3}, 1), row = Tensor::random(DType::f32, {1, 3}, 2);
  const Tensor at(DType::i32, {});
  at.set({}, 1);
  const double before = state.get({1, 2});
  const GraphRunResult result = run(GraphWorkload(graph, {.inputs = {{"state", state}, {"row", row}, {"at", at}}}));
  CHECK(state.get({1, 2}) == before);
  CHECK(result.outputs.at("y").get({1, 2}) == -row.get({0, 2}));
}

TEST_CASE("a graph's bundle is written, loaded and run") {
  const test::ScratchFolder folder;
  const GraphWorkload workload(lookup_graph(), {.dims = {{"n", 7}}});
  const WrittenBundle written = write_bundle(workload.graph(), {GraphOptions()}, bundle_name("look-up"), folder / "b");
  for (const std::string& file : written.files) CHECK(std::filesystem::exists(folder / "b" / file));
  const Bundle bundle = load_bundle(folder / "b");
  CHECK((bundle.name == "look_up" && bundle.is_graph && bundle.target == written.targets.at(0)));
  const Tensors inputs = workload.inputs();
  check_lookup(inputs, bundle.kernel.run(inputs).at("y"));
  check_lookup(inputs, run(bundle, {.inputs = inputs}).outputs.at("y"));

  CHECK_THROWS_WITH_AS(write_bundle({}, "none", folder / "c"), Contains("at least one target"), Error);
  CHECK_THROWS_WITH_AS(write_bundle(workload.graph(), {GraphOptions(), GraphOptions()}, "twice", folder / "c"),
                       Contains("would never run"), Error);
}

TEST_CASE("a pipeline becomes a bundle, or objects for the caller's own build") {
  const test::ScratchFolder folder;
  const Workload workload("blur", {.size = {37, 21}});
  const BundleJob job = bundle_job(workload, "root");
  write_bundle({job}, "blur", folder / "b");
  const Bundle bundle = load_bundle(folder / "b");
  CHECK_FALSE(bundle.is_graph);
  const Tensor expected = compile(job.algorithm, job.schedule).run(workload.inputs()).at("blur_y");
  CHECK(run(bundle, {.size = {37, 21}}).outputs.at("blur_y").get({20, 36}) == expected.get({20, 36}));

  compile_ahead_of_time(job.algorithm, job.schedule, job.target, "soften", folder / "objects");
  CHECK(read_file(folder / "objects/soften.h", 1 << 20).c_str() == Contains("int soften("));
  CHECK(run_program({"nm", folder / "objects/soften.o"}).output.c_str() == Contains("T soften\n"));
}

TEST_CASE("the cache on disk is counted and cleared") {
  const test::ScratchFolder folder;
  const std::string usual = disk_cache_stats().folder;
  setenv("WEFT_CACHE_DIR", folder.path().c_str(), 1);
  run(GraphWorkload(lookup_graph(), {.dims = {{"n", 100}}}));
  const DiskCacheStats stats = disk_cache_stats();
  const ClearedDiskCache cleared = clear_disk_cache();
  CHECK(JsonField::parse(to_json(disk_cache_stats()))["entries"].integer() == 0);
  setenv("WEFT_CACHE_DIR", usual.c_str(), 1);
  CHECK((stats.folder == folder.path() && stats.contents.bytes > 0));
  CHECK(cleared.removed.keys == stats.contents.keys);
}

TEST_CASE("a program reads the input that it is given") {
  const std::string input = std::string(1 << 20, 'x') + '\0' + "end";
  CHECK(run_program({"cat"}, input).output == input);
}

}  // namespace
}  // namespace weft
