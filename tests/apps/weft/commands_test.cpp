#include <doctest/doctest.h>
#include <weft/catalog.h>
#include <weft/tensor_io.h>

#include <nlohmann/json.hpp>

#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/kernels/shipped.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

Names field_of(const Json& entries, const char* field) {
  Names values;
  for (const Json& entry : entries) values.push_back(entry.at(field));
  return values;
}

void check_file(const std::filesystem::path& path, const Tensors& expected, double epsilon = 0) {
  Tensors actual;
  for (const auto& [name, tensor] : expected) actual[name] = read_tensor(path, name);
  const std::string fault = difference(actual, expected, epsilon);
  CHECK_MESSAGE(fault.empty(), fault);
}

TEST_CASE_FIXTURE(Workspace, "list names the pipelines, and one's parts") {
  for (const char* name : {"blur", "box_chain", "gemm", "gemm_relu", "gemm_bias_gelu"}) {
    CHECK(succeeds({"list"}).find(std::string("\n") + name + " ") != std::string::npos);
  }
  CHECK(succeeds({"list", "blur"}).find("blur_x(x, y, c)") != std::string::npos);

  const Json chain = Json::parse(succeeds({"list", "box_chain", "-D", "stages=3", "--json"}));
  CHECK(field_of(chain["inputs"], "name") == Names{"input"});
  CHECK(field_of(chain["funcs"], "name") == Names{"padded", "stage_0", "stage_1", "output"});
  Names shipped;
  for (const NamedSchedule& schedule : shipped_schedules("box_chain")) shipped.push_back(schedule.name);
  shipped.emplace_back("auto");
  CHECK(field_of(chain["schedules"], "name") == shipped);
}

TEST_CASE_FIXTURE(Workspace, "run blurs a photograph, rounding to nearest") {
  const std::string photograph = WEFT_SOURCE_DIR "/apps/data/coffee.png";
  const Tensors expected = reference_outputs("blur", {{"input", read_tensor(photograph)}});
  succeeds({"run", "blur", "-s", "root", "-i", photograph, "-o", "exact.png"});
  check_file(*this / "exact.png", expected);
  succeeds({"run", "blur", "-i", photograph, "-o", "default.png"});
  check_file(*this / "default.png", expected, inexact);
}

TEST_CASE_FIXTURE(Workspace, "run takes tensors by name, and writes two outputs to one file") {
  const Tensors inputs = {{"a", write_random("a.npy", DType::f32, {2, 7, 13})},
                          {"b", Tensor::random(DType::f32, {13, 31}, 1)},
                          {"bias", Tensor::random(DType::f32, {31}, 2)}};
  const std::filesystem::path weights = *this / "w.safetensors";
  write_tensors({{weights, "b", inputs.at("b")}, {weights, "bias", inputs.at("bias")}});
  write_file(*this / "plain.sched", "");
  succeeds({"run", "gemm_bias_gelu", "-s", "plain.sched", "-i", "bias=w.safetensors", "-i", "b=w.safetensors", "-i",
            "a.npy", "-o", "pre=out.safetensors", "-o", "output=out.safetensors"});
  check_file(*this / "out.safetensors", reference_outputs("gemm_bias_gelu", inputs), inexact);
}

TEST_CASE_FIXTURE(Workspace, "-D sets a generator's parameter or a schedule's") {
  const Tensor input = write_random("in.npy", DType::f32, {7, 31});
  write_file(*this / "my.sched", "param rows = 1;\noutput.split(y, yo, yi, rows, RoundUp);\n");
  Names command = {"run", "box_chain", "-s", "my.sched", "-i", "in.npy", "-o", "out.npy", "-D", "stages=2"};
  succeeds(command);
  check_file(*this / "out.npy", reference_outputs("box_chain", {{"input", input}}, /*stages=*/2));

  command.insert(command.end(), {"-D", "rows=4"});  // It does not divide 7.
  CHECK(fails(command).starts_with("my.sched:2:8: error: this split rules out the size given"));
  command.back() = "row=4";
  CHECK(fails(command).starts_with(
      "error: -D row=4: neither the pipeline nor the schedule has a parameter row\nhint: did you mean rows?"));
}

TEST_CASE_FIXTURE(Workspace, "a schedule may come from Windows, and paths may hold spaces and quotes") {
  const std::string schedule = "my \"best\" $HOME.sched", from = "it's a=b.npy", to = "`out` put;.npy";
  const Tensor input = write_random(from, DType::u16, {3, 5, 2});
  write_file(*this / schedule, "\xEF\xBB\xBF// Root.\r\nblur_x.compute_root();\r\n");
  CHECK(Json::parse(succeeds({"run", "blur", "-s", schedule, "-i", from, "-o", to, "--json"}))["schedule"] == schedule);
  check_file(*this / to, reference_outputs("blur", {{"input", input}}));

  write_file(*this / "bad.sched", "\xEF\xBB\xBF// Root.\r\nblur_z.compute_root();\r\n");
  CHECK(
      fails({"run", "blur", "-s", "bad.sched", "-i", from, "-o", "out.npy"})
          .starts_with("bad.sched:2:1: error: there is no Func blur_z\n  2 | blur_z.compute_root();\n    | ^~~~~~\n"));
}

TEST_CASE_FIXTURE(Workspace, "compare reports each schedule under the name that it was given") {
  write_file(*this / "fast.sched", "fast_math();");
  const Json report = Json::parse(succeeds({"compare", "blur", "root", "./fast.sched", "--size", "200x100", "--json"}));
  const Json& results = report["results"];
  REQUIRE(field_of(results, "schedule") == Names{"root", "./fast.sched"});
  const double copy_seconds = report["copy_seconds"];
  CHECK(copy_seconds > 0);
  for (const Json& result : results) {
    CHECK(result["seconds"] > 0);
    CHECK(result["spread"] >= 0);
    CHECK(result["agrees"] == true);
    CHECK(result["copy_ratio"].get<double>() == doctest::Approx(result["seconds"].get<double>() / copy_seconds));
  }
  CHECK(results[0]["max_abs_diff"] == 0);
  CHECK(results[1]["max_abs_diff"] > 0);
  CHECK(results[1]["max_abs_diff"] < 1e-6);
}

TEST_CASE_FIXTURE(Workspace, "a name in brackets is not a list") {
  for (const char* name : {"[a,b]", "[c,d]", "-e"}) write_file(*this / name, "");
  const Json report =
      Json::parse(succeeds({"compare", "blur", "[c,d]", "-s", "[a,b]", "--size", "9x9", "--json", "--", "-e"}));
  CHECK(field_of(report["results"], "schedule") == Names{"[a,b]", "[c,d]", "-e"});
  CHECK(fails({"compare", "blur", "root", "--szie", "9x9"}).find("--szie") != std::string::npos);
}

TEST_CASE_FIXTURE(Workspace, "compare exits with 1 when reordering a sum changes it by more than rounding") {
  // In order, the first 1 is lost beside 2³⁰. With even and odd terms summed apart, it is kept.
  const Tensor a(DType::f32, {1, 4}), b(DType::f32, {4, 1});
  std::ranges::copy(std::vector{0x1p30f, 1.0f, -0x1p30f, 1.0f}, a.data<float>());
  std::fill_n(b.data<float>(), 4, 1.0f);
  write_tensors({{*this / "a.npy", "", a}, {*this / "b.npy", "", b}});
  write_file(*this / "ordered.sched", "");
  write_file(*this / "pairs.sched",
             "fast_math(); product.update().split(k, ko, ki, 2).rfactor(ki, lane).compute_root();");
  const Outcome outcome =
      weft({"compare", "gemm", "ordered.sched", "pairs.sched", "-i", "a.npy", "-i", "b.npy", "--json"});
  CHECK(outcome.status == 1);
  CHECK(outcome.err ==
        "pairs.sched is outside the rounding bound: output[0, 0] is 2, and the reference's is 1\n"
        "exact floats could not be tried, since a directive needs fast_math: remove fast_math to see which\n");
  const Json results = Json::parse(outcome.out)["results"];
  CHECK(results[0]["agrees"] == true);
  CHECK(results[1]["agrees"] == false);
  CHECK(results[1]["max_abs_diff"] == 1);
  CHECK(results[1]["gflops"].get<double>() == doctest::Approx(8e-9 / results[1]["seconds"].get<double>()));
}

}  // namespace
}  // namespace weft::test
