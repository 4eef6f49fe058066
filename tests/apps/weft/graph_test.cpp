#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using doctest::Contains;

/// Looks up rows of a table, and gives their squares and the sum of each.
struct Lookup : Workspace {
  Lookup() {
    write_file(*this / "g.json", R"({"version": 1, "inputs": ["table", "ids"], "outputs": ["squares", "sums"],
      "shapes": {"table": [7, 5], "ids": ["n"]},
      "nodes": [{"op": "gather", "inputs": ["table", "ids"], "outputs": ["rows"], "attrs": {"axis": 0}},
                {"op": "mul", "inputs": ["rows", "rows"], "outputs": ["squares"]},
                {"op": "sum", "inputs": ["squares"], "outputs": ["sums"], "attrs": {"axes": [1]}}]})");
    write_ids({6, 0, -2});
  }

  void write_ids(std::vector<std::int64_t> ids) const {
    write_tensor(*this / "ids.npy", Tensor::wrap(ids.data(), DType::i64, {std::ssize(ids)}, {1}));
  }

  static std::vector<std::string> graph(const std::string& command, std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"graph", command, "g.json"});
    return flags;
  }
  static std::vector<std::string> on_files(std::vector<std::string> flags) {
    flags.insert(flags.end(), {"-i", "ids=ids.npy", "-i", "table.npy"});
    return graph("run", flags);
  }
  doctest::String error(const std::vector<std::string>& arguments) const { return fails(arguments).c_str(); }

  const Tensor table = write_random("table.npy", DType::f32, {7, 5});
};

TEST_CASE_FIXTURE(Lookup, "graph run reads files and writes files, on every path") {
  for (const char* flag : {"--json", "--no-fusion", "--interpret", "--passes=none"}) {
    CAPTURE(flag);
    std::filesystem::remove(*this / "sums.npy");
    succeeds(on_files({flag, "-o", "sums=sums.npy"}));
    const Tensor sums = read_tensor(*this / "sums.npy");
    REQUIRE(sums.shape() == Shape{3});
    std::int64_t place = 0;
    for (const std::int64_t row : {6, 0, 5}) {
      double expected = 0;
      for (std::int64_t column = 0; column < 5; ++column) expected += std::pow(table.get({row, column}), 2);
      CHECK(sums.get({place++}) == doctest::Approx(expected).epsilon(1e-6));
    }
  }
}

TEST_CASE_FIXTURE(Lookup, "graph run makes random inputs, and says what it did") {
  const Outcome outcome = weft(graph("run", {"-D", "n=40", "--debug"}));
  CHECK(outcome.status == 0);
  CHECK(outcome.out.starts_with("squares f32[40, 5], sums f32[40], in "));
  CHECK(outcome.err.find("fused, since") != std::string::npos);
  const Json report = Json::parse(succeeds(graph("run", {"-D", "n=2", "--type", "f16", "--interpret", "--json"})));
  CHECK(report["outputs"]["squares"] == Json{{"type", "f16"}, {"shape", {2, 5}}});
}

TEST_CASE_FIXTURE(Lookup, "graph plan counts kernels and bytes at any size, and needs no GPU") {
  const Json fused = Json::parse(succeeds(graph("plan", {"-D", "n=400000000", "--json", "--target", "cuda"})));
  const Json apart = Json::parse(succeeds(graph("plan", {"-D", "n=400000000", "--json", "--no-fusion"})));
  CHECK(apart["kernels"] == 3);
  CHECK(fused["kernels"] < 3);
  CHECK(fused["bytes_saved"].get<std::int64_t>() > 0);
  CHECK(fused["bytes_moved"] < apart["bytes_moved"]);
  const std::string text = succeeds(graph("plan", {}));
  for (const char* part : {"squares = mul(rows, rows)", "stores sums: ", "*n"}) {
    CHECK_MESSAGE(text.find(part) != std::string::npos, text);
  }
}

TEST_CASE_FIXTURE(Lookup, "graph run takes the schedules that graph plan wrote") {
  const Json plan = Json::parse(succeeds(graph("plan", {"--schedules", "edited", "--json"})));
  const Outcome unchanged = weft(on_files({"--schedules", "edited"}));
  CHECK(unchanged.status == 0);
  CHECK(unchanged.err.empty());
  const std::string file = "edited/" + plan["groups"][0]["name"].get<std::string>() + ".sched";
  write_file(*this / file, "\nno_such_func.compute_root();\n");
  CHECK(fails(on_files({"--schedules", "edited", "-o", "y.npy"})).starts_with(file + ":2:1: error"));
}

TEST_CASE_FIXTURE(Lookup, "an i64 file for an input of i32 is noted, unless it holds only indices, and must fit") {
  const auto notes = [&](const std::string& outputs, const std::string& more_nodes) {
    write_file(*this / "g.json", R"({"inputs": ["table", "ids"], "types": {"ids": "i32"}, "outputs": [)" + outputs +
                                     R"(], "nodes": [
        {"op": "slice", "inputs": ["ids"], "outputs": ["some"], "attrs": {"stop": 2}},
        {"op": "gather", "inputs": ["table", "some"], "outputs": ["rows"]})" +
                                     more_nodes + "]}");
    const Outcome outcome = weft(on_files({"--interpret"}));
    CHECK(outcome.status == 0);
    return outcome.err;
  };
  const std::string note =
      "note: the input ids (ids.npy) is i64, but the graph declares it i32, in which arithmetic wraps\n";
  CHECK(notes(R"("rows")", "").empty());
  CHECK(notes(R"("rows", "some")", "") == note);
  CHECK(notes(R"("rows", "total")", R"(, {"op": "sum", "inputs": ["some"], "outputs": ["total"]})") == note);
  write_ids({std::int64_t{1} << 31});
  CHECK(error(on_files({})) == Contains("ids.npy: the value 2147483648 is not of type i32"));
}

TEST_CASE("a graph past the limit of size is refused before its inputs are made") {
  const Workspace space;
  write_file(space / "g.json", R"({"inputs": ["x"], "outputs": ["y"], "shapes": {"x": ["n", 1000000000]},
    "nodes": [{"op": "neg", "inputs": ["x"], "outputs": ["y"]}]})");
  CHECK(space.fails({"graph", "run", "g.json", "-D", "n=3000"}).find("fewer than 2^31") != std::string::npos);
}

TEST_CASE_FIXTURE(Lookup, "the graph commands refuse bad input") {
  CHECK(error({"graph"}) == Contains("passes, plan, run"));
  CHECK(error({"graph", "plna", "g.json"}) == Contains("did you mean plan?"));
  CHECK(error(graph("run", {})) == Contains("-D n=VALUE"));
  CHECK(error(graph("run", {"-D", "n=-1"})) == Contains("from 0 to"));
  CHECK(error(graph("plan", {"-D", "m=3"})) == Contains("has no symbol m"));
  CHECK(error(graph("plan", {"--passes", "cse,dec"})) == Contains("there is no pass 'dec'"));
  CHECK(error(graph("run", {"-i", "table.npy"})) == Contains("is missing"));
  CHECK(error(graph("run", {"-i", "ids.npy", "-i", "table.npy"})) == Contains("table (ids.npy)"));
  CHECK(error(on_files({"-D", "n=3"})) == Contains("cannot go with -i"));
  CHECK(error(on_files({"--type", "f64"})) == Contains("--type says f64"));
  CHECK(error(on_files({"--interpret", "--fast-math"})) == Contains("excludes"));
  CHECK(error(on_files({"-o", "sum=y.npy"})) == Contains("did you mean sums?"));
  CHECK(error(on_files({"-o", "missing/y.npy"})) == Contains("missing/y.npy"));
  write_ids({7});
  CHECK(error(on_files({"-o", "y.npy"})) == Contains("rows"));
  write_ids({std::int64_t{1} << 31});
  CHECK(error(on_files({})) == Contains("the index 2147483648 is outside"));
}

}  // namespace
}  // namespace weft::test
