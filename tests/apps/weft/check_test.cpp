#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "tests/support/hints.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

using Json = nlohmann::json;

TEST_CASE_FIXTURE(Workspace, "check passes a shipped schedule, and compiles one for a GPU that is not there") {
  const Json result = Json::parse(succeeds({"check", "blur", "-s", "tiles_64x64", "--size", "100x70", "--json"}));
  CHECK(result["passed"] == true);
  CHECK(result["sizes"].front()["size"] == "1x1x1");
  CHECK(result["sizes"].back()["size"] == "given");
  CHECK(succeeds({"check", "blur", "-s", "gpu_tiled", "--target", "cuda", "--static-only"}) ==
        "gpu_tiled: both variants compile; nothing was run\n");
}

TEST_CASE_FIXTURE(Workspace, "a static check names a stage that is left on the host, and the line that moves it") {
  const std::string text = "output.gpu_tile(n, m, ni, mi, 8, 8); product.compute_root().gpu_tile(n, ni, 8);";
  write_file(*this / "my.sched", text);
  const std::vector<std::string> command = {"check", "gemm", "-s", "my.sched", "--target=cuda", "--static-only"};
  const std::string report = succeeds(command);
  CHECK(report.starts_with("note: product.update(0) is left on the host"));
  write_file(*this / "my.sched", as_mended(text, report));
  CHECK(succeeds(command) == "my.sched: both variants compile; nothing was run\n");
}

TEST_CASE_FIXTURE(Workspace, "a static check reports what each tensor-core kernel takes") {
  const std::vector<std::string> command = {"check",         "gemm_relu",  "-s",           "mma_full_row",
                                            "--target=cuda", "--type=f16", "--static-only"};
  CHECK(succeeds(command).find("registers  spills\nproduct  mma.sync  ") != std::string::npos);
  std::vector<std::string> as_json = command;
  as_json.emplace_back("--json");
  const Json kernel = Json::parse(succeeds(as_json))["tensor_cores"][0];
  CHECK(kernel["warps"] == Json{4, 1});
  CHECK(kernel["shared_bytes"] == 2 * 2 * 64 * 32 * 2);
  CHECK(kernel["registers"] > 32);
  CHECK(kernel["spill_bytes"] == 0);
}

TEST_CASE_FIXTURE(Workspace, "check exits with 1 on a wrong answer or an overread, and says where") {
  const std::string generator = WEFT_SOURCE_DIR "/tests/support/generators/false_promises.cpp";
  write_file(*this / "wrong.sched",
             "next.compute_root().split(x, xo, xi, 8, GuardWithIf);\n"
             "copied.compute_at(next, xo).bound_storage(x, 16).store_in(Heap);\n");
  const Outcome wrong = weft({"check", generator, "-s", "wrong.sched", "--json"});
  CHECK(wrong.status == 1);
  CHECK(wrong.err.find("the first Func that differs: next(x=7, y=0) is -1") != std::string::npos);
  CHECK(Json::parse(wrong.out)["difference"]["coordinate"] == Json{7, 0});

  write_file(*this / "fast.sched", "fast_math();\n" + read_file(*this / "wrong.sched", 1 << 10));
  CHECK(weft({"check", generator, "-s", "fast.sched"}).err.find("exact floats do not remove") != std::string::npos);

  write_file(*this / "over.sched", "copied.compute_root().split(y, yo, yi, 4, RoundUp);\n");
  const Outcome over = weft({"check", generator, "-s", "over.sched"});
  CHECK(over.status == 1);
  CHECK(over.err.find("bytes past the end of input") != std::string::npos);
}

}  // namespace
}  // namespace weft::test
