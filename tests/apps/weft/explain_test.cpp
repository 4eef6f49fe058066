#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

using Json = nlohmann::json;

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

void check_page(const std::string& page, const std::vector<std::string>& pictures) {
  for (const std::string& picture : pictures) CHECK_MESSAGE(has(page, "aria-label=\"" + picture + "\""), picture);
  for (const char* part : {"<script", "<link", "src=", "href=", "url(", "\"nan", "\"-nan", "\"inf"}) {
    CHECK_MESSAGE(!has(page, part), std::string(part));
  }
}

TEST_CASE_FIXTURE(Workspace, "explain gives its counts and warnings as text and as JSON") {
  write_file(*this / "tiles.sched", "blur_x.compute_at(blur_y, xo);\nblur_y.tile(x, y, xo, yo, xi, yi, 64, 64);\n");
  std::vector<std::string> command = {"explain", "blur", "-s", "tiles.sched", "--size", "4096x4096", "--threads", "4"};
  const std::string text = succeeds(command);
  CHECK(has(text, "1.03125"));
  CHECK(has(text, "tiles.sched:2:8: warning: no parallelism"));

  command.emplace_back("--json");
  const Json json = Json::parse(succeeds(command));
  const Json& blur_x = json.at("funcs").at("blur_x");
  CHECK(blur_x.at("region") == Json::parse("[[0, 4096], [-1, 4098], [0, 1]]"));
  CHECK(blur_x.at("points_computed") == 64 * 64 * 64 * 66);
  CHECK(blur_x.at("recompute") == 1.03125);
  CHECK(blur_x.at("storage_bytes") == 64 * 66 * 4);
  CHECK(json.at("ops_per_output") == 3 + 3 * 1.03125);
  CHECK(json.at("warnings").at(0).at("kind") == "serial");
}

TEST_CASE_FIXTURE(Workspace, "explain needs no GPU, and no memory for the size") {
  const Json json = Json::parse(succeeds({"explain", "blur", "-s", "gpu_shared", "--target", "cuda", "--json"}));
  CHECK(json.at("kernels").at(0).at("grid") == Json{2048 / 64, 2048 / 16, 1});
  CHECK(json.at("kernels").at(0).at("shared_bytes") == 64 * 18 * 4);
  CHECK(has(succeeds({"explain", "blur", "-s", "root", "--size", "1048576x1048576"}), "4.00 TiB"));
  CHECK(succeeds({"explain", "blur", "--show", "loops"}).starts_with("produce blur_y:"));
}

TEST_CASE_FIXTURE(Workspace, "pages stand alone, and a user's text stays text in them") {
  const std::string name = "<script>&\".sched";
  write_file(*this / name, "blur_y.reorder(y, x); // <script>\n");
  succeeds({"explain", "blur", "-s", name, "--html", "one.html"});
  const std::string page = read_file(*this / "one.html", 1 << 20);
  check_page(page, {"The pipeline", "A tile with its halos", "Recompute against storage"});
  CHECK(has(page, "&lt;script&gt;&amp;&quot;.sched:1:8: warning: strided"));

  succeeds({"compare", "blur", "root", name, "--size", "64x64", "--html", "both.html"});
  check_page(read_file(*this / "both.html", 1 << 20),
             {"The pipeline", "A tile with its halos", "Recompute against storage", "Time against the copy limit"});
  CHECK(has(fails({"explain", "blur", "--html", "missing/page.html"}), "missing"));
}

TEST_CASE_FIXTURE(Workspace, "a profile has each Func's time and memory, for the guarded variant too") {
  for (const int height : {200, 3}) {
    const std::string size = "256x" + std::to_string(height);
    const Outcome outcome = weft({"run", "blur", "-s", "root", "--size", size, "--profile", "--json"});
    CHECK(outcome.err.empty());
    const Json report = Json::parse(outcome.out);
    const Json& funcs = report.at("profile").at("funcs");
    CHECK(report.at("guarded") == (height == 3));
    CHECK(funcs.at("blur_x").at("heap_bytes") == 256 * (height + 2) * 4);
    CHECK(funcs.at("blur_y").at("seconds").is_number());
    CHECK(report.at("profile").at("merged") == Json{"padded"});
  }
}

}  // namespace
}  // namespace weft::test
