#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

using Json = nlohmann::json;

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// A graph from x, of 4 by 4, to y.
std::string graph_text(const Json& nodes) {
  return Json{{"version", 1}, {"inputs", {"x"}}, {"outputs", {"y"}}, {"shapes", {{"x", {4, 4}}}}, {"nodes", nodes}}
      .dump();
}

Json node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output) {
  return {{"op", op}, {"inputs", inputs}, {"outputs", {output}}};
}

Json constant(double value, const std::string& output) {
  Json result = node("constant", {}, output);
  result["attrs"] = {{"value", value}};
  return result;
}

TEST_CASE_FIXTURE(Workspace, "graph passes reports on the Llama layer, and writes the result and a page") {
  REQUIRE(run("weft-llama-layer", {"layer.json", "f64"}).status == 0);
  const Json report =
      Json::parse(succeeds({"graph", "passes", "layer.json", "--json", "-o", "out.json", "--html", "p.html"}));
  CHECK(report["original"]["ops"]["matmul"] == 9);
  std::map<std::string, int> changes;
  for (const Json& step : report["passes"]) {
    changes[step["pass"]] = step["changes"];
    CHECK(step["max_abs_diff"] < 1e-12);
    CHECK(step["ops"]["flash_attn"] == 1);
  }
  CHECK(changes.size() == 8);
  CHECK(changes["match_attention"] == 1);
  CHECK(changes["fold_norm_weight"] == 2);
  CHECK(report["passes"].back()["max_abs_diff"] > 0);

  CHECK(report["target_passes"][0]["pass"] == "join_projections");
  const Json lowered = Json::parse(
      succeeds({"graph", "passes", "layer.json", "--target", "cuda", "--disable-pass", "join_projections", "--json"}));
  CHECK(lowered["target_passes"].size() == report["target_passes"].size() - 1);

  const Json again = Json::parse(succeeds({"graph", "passes", "out.json", "--json"}));
  CHECK(again["original"]["ops"] == report["passes"].back()["ops"]);
  for (const Json& step : again["passes"]) CHECK(step["changes"] == 0);

  const std::string page = read_file(*this / "p.html", 1 << 20);
  CHECK(has(page.substr(0, page.rfind("<svg")), ">softmax</text>"));
  CHECK(has(page.substr(page.rfind("<svg")), ">flash_attn</text>"));
  CHECK_FALSE(has(page, "http"));

  const Json late =
      Json::parse(succeeds({"graph", "passes", "layer.json", "--passes", "decompose,match_attention", "--json"}));
  CHECK(late["passes"].size() == 2);
  CHECK(late["passes"][1]["changes"] == 0);
  CHECK(run("weft-llama-layer", {"layer.json", "i32"}).status == 2);
}

TEST_CASE_FIXTURE(Workspace, "graph passes says what a pass may change, and divides unless told otherwise") {
  write_file(*this / "g.json", graph_text({constant(3, "c"), node("div", {"x", "c"}, "y")}));
  CHECK(succeeds({"graph", "passes", "g.json", "--passes", "simplify"}) ==
        "pass        changes  nodes  constant  pointwise  max error  may change\n"
        "(original)               2         1          1\n"
        "simplify          0      2         1          1          0  nothing\n"
        "\n"
        "op        (original)  simplify\n"
        "constant           1         1\n"
        "div                1         1\n");
  const Json fast =
      Json::parse(succeeds({"graph", "passes", "g.json", "--passes", "simplify", "--fast-math", "--json"}));
  CHECK(fast["passes"][0]["ops"]["mul"] == 1);
  CHECK(fast["passes"][0]["may_change"] == "rounding");

  CHECK(has(fails({"graph", "passes", "g.json", "--passes", "cse,dec"}), "dec"));
  CHECK(has(fails({"graph", "passes", "g.json", "-o", "a.json", "-o", "b.json"}), "one graph"));
  CHECK(has(fails({"graph", "passes", "g.json", "-o", "a.json", "--html", "missing/p.html"}), "missing"));
}

TEST_CASE_FIXTURE(Workspace, "graph passes exits with 1 when fast math loses the sign of a zero that matters") {
  write_file(*this / "g.json", graph_text({constant(0, "zero"), constant(1, "one"), node("add", {"x", "zero"}, "sum"),
                                           node("div", {"one", "sum"}, "y")}));
  const Tensor x = Tensor::random(DType::f32, {4, 4}, 1);
  x.set({1, 2}, -0.0);
  write_tensor(*this / "x.npy", x);
  succeeds({"graph", "passes", "g.json", "-i", "x.npy"});
  const Outcome outcome = weft({"graph", "passes", "g.json", "-i", "x.npy", "-o", "out.json", "--fast-math"});
  CHECK(outcome.status == 1);
  CHECK(has(outcome.err, "simplify changed a result by more than rounding allows: y[1, 2] was inf, and is now -inf"));
  CHECK_FALSE(std::filesystem::exists(*this / "out.json"));
}

TEST_CASE_FIXTURE(Workspace, "the page of a large graph is bounded, and names stay text") {
  Json nodes = {node("tanh", {"x"}, "<b>0")};
  for (int i = 0; i < 3000; ++i) {
    nodes.push_back(node("max", {"<b>" + std::to_string(i), "x"}, i == 2999 ? "y" : "<b>" + std::to_string(i + 1)));
  }
  write_file(*this / "g.json", graph_text(nodes));
  succeeds({"graph", "passes", "g.json", "--html", "p.html"});
  const std::string page = read_file(*this / "p.html", 1 << 20);
  CHECK(has(page, "3001 nodes, of which the first 299 are drawn"));
  CHECK(has(page, "&lt;b&gt;0"));
  CHECK_FALSE(has(page, "<b>"));
}

}  // namespace
}  // namespace weft::test
