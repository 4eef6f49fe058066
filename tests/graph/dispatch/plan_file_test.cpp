#include <doctest/doctest.h>

#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/ir/builder.h"
#include "runtime/io/file.h"
#include "tests/graph/dispatch/support.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

/// A folder of schedules for one graph.
struct Folder {
  explicit Folder(Graph given, const Target& target = {}) : graph(std::move(given)) {
    options.target = target;
    kernels();
    for (const fs::path& path : fs::directory_iterator(options.schedules))
      file = path.extension() == ".plan" ? path : file;
  }

  std::vector<std::string> kernels() const {
    std::vector<std::string> names;
    for (const fusion::Group& group : plan_rewritten(rewrite_graph(graph, options), options).groups)
      names.push_back(group.name);
    return names;
  }

  std::size_t count_with(const std::string& text) const {
    write_file(file, text);
    check_graphs({{text, graph}}, options);
    CHECK(read_file(file, 1 << 20) == text);
    return kernels().size();
  }

  std::string error_with(const std::string& text) const {
    write_file(file, text);
    return error_of([&] { kernels(); });
  }

  const Graph graph;
  const TempDir folder;
  std::string warnings;
  GraphOptions options{.schedules = folder.path(), .log = [this](const std::string& line) { warnings += line; }};
  fs::path file;
};

/// The planner stores e, which each row would compute again, and a, which a matmul reads.
Graph example() {
  graph::Builder builder;
  builder.add_input("x0", {DType::f32, {700}});
  builder.add_input("x1", {DType::f32, {200, 700}});
  builder.add_input("x2", {DType::f32, {700, 9}});
  builder.add({"exp", {"x0"}, {"e"}});
  builder.add({"mul", {"e", "x1"}, {"a b"}});
  builder.add({"matmul", {"a b", "x2"}, {"h"}});
  builder.add({"neg", {"h"}, {"y0"}});
  return std::move(builder).finish({"y0"});
}

TEST_CASE("a plan file joins and cuts kernels") {
  const Folder folder(example());
  CHECK(read_file(folder.file, 1 << 20).ends_with("\ne\n\"a b\"\nh y0\n"));
  CHECK(folder.count_with("e \"a b\"\nh y0\n") == 2);
  CHECK(folder.count_with("\xEF\xBB\xBF// In any order.\r\ny0\r\n\r\nh // Alone.\r\n\t\"a b\"\r\ne") == 4);
}

TEST_CASE("a plan that is impossible is refused at its line") {
  const Folder folder(example());
  const auto refusal = [&](const std::string& text, const std::string& message) {
    const std::string error = folder.error_with(text);
    CHECK_MESSAGE(contains(error, folder.file.string() + message), error);
  };
  refusal("e\n\"a b\" h y0", ":2:1: error: a b cannot be in one kernel with y0: a matmul reads it many times");
  refusal("\"a b\"\ne h y0", ":2:1: error: e cannot be in one kernel with y0");
  refusal("e \"a b\"\nh y1", ":2:3: error: no kernel of this graph computes y1");
  refusal("e \"a b\"\nh", ":2:1: error: no line has the node y0");
  refusal("e \"a b\"\nh y0\ny0", ":3:1: error: these nodes cannot be one kernel");
  refusal("", ":1:1: error: no line has the node");
}

TEST_CASE("a plan file for another graph is left untouched, and named in a warning") {
  Folder folder(example());
  fs::rename(folder.file, folder.folder.path() / "other.plan");
  folder.kernels();
  CHECK(contains(folder.warnings, "other.plan is not used"));
  CHECK(fs::exists(folder.file));
}

TEST_CASE("a plan file that has only gained a comment gives the same kernels") {
  std::vector<Graph> graphs;
  for (const FusionCase& one : fusion_cases()) graphs.push_back(graph_of(one.model, DType::f16));
  for (int seed = 0; seed < 30; ++seed) graphs.push_back(random_graph(seed, {.nodes = 25}));
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    const Folder folder(graphs[i], i % 2 == 0 ? Target() : Target("cuda", "sm_90a"));
    const std::vector<std::string> planned = folder.kernels();
    write_file(folder.file, read_file(folder.file, 1 << 20) + "// Mine.\n");
    CHECK_MESSAGE(folder.kernels() == planned, i);
  }
}

}  // namespace
}  // namespace weft::test
