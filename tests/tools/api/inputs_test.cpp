// The sizes and values of a workload's inputs.

#include <doctest/doctest.h>
#include <weft/check.h>
#include <weft/run.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/io/file.h"

namespace weft {
namespace {

using doctest::Contains;
using Shapes = std::map<std::string, Shape>;
using Verdict = SizeResult::Verdict;

std::string generator(const std::string& name) {
  return WEFT_SOURCE_DIR "/tests/tools/api/generators/inputs.cpp:" + name;
}

std::set<double> values_of(const Tensor& vector) {
  std::set<double> values;
  for (std::int64_t i = 0; i < vector.size(); ++i) values.insert(vector.get({i}));
  return values;
}

TEST_CASE("random indices, offsets and lengths take every value of their range, and no other") {
  const Tensors inputs = Workload(generator("selectors"), {.input_sizes = {{"table", {60}}, {"ids", {8000}}}}).inputs();
  const std::map<std::string, std::pair<int, int>> ranges = {
      {"ids", {1, 60}},   {"padded", {0, 59}},   {"starts", {0, 50}}, {"lengths", {1, 60}},
      {"pages", {0, 14}}, {"promised", {0, 59}}, {"choices", {0, 2}}};
  for (const auto& [name, range] : ranges) {
    INFO(name);
    const std::set<double> values = values_of(inputs.at(name));
    CHECK(*values.begin() == range.first);
    CHECK(*values.rbegin() == range.second);
    CHECK(std::ssize(values) == range.second - range.first + 1);
  }
  CHECK(values_of(inputs.at("plain")).size() > 7900);
}

TEST_CASE("each input takes a size of its own, and the others follow it") {
  CHECK(Workload(generator("lookup"), {.input_sizes = {{"ids", {33}}}}).shapes() ==
        Shapes{{"table", {5000}}, {"ids", {33}}, {"output", {33}}});
  CHECK(Workload(generator("lookup"), {.size = {70}, .input_sizes = {{"ids", {33}}}}).shapes().at("table") ==
        Shape{70});
  CHECK(Workload(generator("filter"), {.input_sizes = {{"mask", {7, 4}}}}).shapes().at("image") == Shape{8, 14});
  CHECK(Workload("gemm", {.input_sizes = {{"b", {5, 7, 2}}}}).shapes().at("a") == Shape{2, 1024, 7});
  CHECK_THROWS_WITH(Workload(generator("lookup"), {.input_sizes = {{"idz", {3}}}}), Contains("did you mean ids?"));
  CHECK_THROWS_WITH(Workload(generator("lookup"), {.input_sizes = {{"output", {3}}}}), Contains("--output-size"));
  CHECK_THROWS_WITH(Workload(generator("lookup"), {.input_sizes = {{"ids", {3, 3}}}}), Contains("write one number"));
}

TEST_CASE("a size that fits in several ways shows them, but is not taken for a small filter's") {
  CHECK_THROWS_WITH(Workload(generator("lookup"), {.size = {70}}).shapes(),
                    Contains("2 ways:\n  --size table=70 --size ids=400\n  --size table=5000 --size ids=70\n"));
  CHECK(Workload(generator("filter"), {.size = {9, 6}}).shapes() ==
        Shapes{{"image", {6, 9}}, {"taps", {5, 3}}, {"mask", {3, 5}}, {"output", {6, 9}}});
}

TEST_CASE("with no size and no estimate the data gets a usual size, with a note, and a filter gets none") {
  std::string notes;
  const Workload workload(generator("filter"), {.on_note = [&](const std::string& note) { notes += note; }});
  CHECK(notes.empty());
  CHECK(workload.shapes().at("output") == Shape{1024, 1024});
  workload.shapes();
  CHECK(notes == "image has no estimate of its size, so it is f32[1024, 1024]; --size image=SIZE sets another size");
  CHECK_THROWS_WITH(Workload(generator("filter"), {.defines = {{"estimated", "false"}}}).shapes(),
                    Contains("--size taps=SIZE"));
}

TEST_CASE("a bound that rounds an output down at the estimates does so at every size") {
  CHECK(run(Workload(generator("tiles"))).outputs.at("output").shape() == Shape{24, 32});
  CHECK(Workload(generator("tiles"), {.size = {13, 21}}).shapes().at("output") == Shape{16, 13});
}

TEST_CASE("given inputs mix with random ones, which follow their extents and their type") {
  const Tensor table = Tensor::random(DType::i32, {11}, 5);
  const Workload lookup(generator("lookup"), {.inputs = {{"table", table}}});
  CHECK(values_of(run(lookup).outputs.at("output")) == values_of(table));
  const Tensors operands = Workload("gemm", {.inputs = {{"b", Tensor::random(DType::f16, {7, 5}, 1)}}}).inputs();
  CHECK(describe(operands.at("a")) == "f16[1024, 7]");
  CHECK_THROWS_WITH(Workload(generator("lookup"), {.inputs = {{"table", table}}, .input_sizes = {{"table", {3}}}}),
                    Contains("cannot go with -i"));
}

TEST_CASE("a picture's samples are scaled to floats from 0 to 1 and back, at its own depth") {
  const TempDir folder;
  const std::string in = folder.path() / "in.png", out = folder.path() / "out.png";
  for (const auto& [type, white] : {std::pair{DType::u8, 255.0f}, {DType::u16, 65535.0f}}) {
    const Tensor picture = Tensor::random(type, {5, 7, 3}, 1);
    write_tensor(in, picture);
    std::string notes;
    const Workload workload(generator("gain"), {.type = DType::f32,
                                                .input_files = {in},
                                                .output_files = {out},
                                                .defines = {{"gain", "1.5"}},
                                                .on_note = [&](const std::string& note) { notes += note; }});
    const Tensor floats = run(workload).outputs.at("output"), written = read_tensor(out);
    REQUIRE(describe(written) == describe(picture));
    for (int i = 0; i < 5 * 7 * 3; ++i) {
      const Shape at = {i / 21, i / 3 % 7, i % 3};
      const float expected = static_cast<float>(picture.get(at)) / white * 1.5f;
      CHECK(floats.get(at) == expected);
      CHECK(written.get(at) == std::lround(std::min(expected, 1.0f) * white));
    }
    CHECK(notes.find("has them clamped") != std::string::npos);
  }
  const Tensor deep = read_tensor(in);
  const Tensor bytes = Workload("blur", {.type = DType::u8, .input_files = {in}}).inputs().at("input");
  CHECK(bytes.get({4, 6, 2}) == std::lround(deep.get({4, 6, 2}) / 257));
}

TEST_CASE("check finds the sizes that a pipeline accepts, and passes on few only if there are no others") {
  const auto checked = [](const std::string& widths) {
    return check(Workload(
        generator("picky"),
        {.size = widths == "obscure" ? Size{50, 20} : Size(),
         .output_sizes = widths == "obscure" ? std::vector<OutputSize>{{"", {50, 20, 2}}} : std::vector<OutputSize>(),
         .defines = {{"widths", widths}}}));
  };
  const auto input_sizes_run = [](const CheckResult& result) {
    return std::ranges::count_if(result.sizes, [](const SizeResult& size) {
      return size.verdict == Verdict::agrees && size.size.find('=') == std::string::npos;
    });
  };
  CHECK(checked("any").count(Verdict::skipped) == 0);
  CHECK(input_sizes_run(checked("multiples")) >= 5);
  const CheckResult fixed = checked("fixed"), obscure = checked("obscure");
  CHECK(input_sizes_run(fixed) == 1);
  CHECK(fixed.passed());
  CHECK(obscure.count(Verdict::agrees) > 0);
  CHECK(!obscure.passed());
}

TEST_CASE("check gives its sizes to the input that decides the output's, whichever comes first") {
  const NamedSchedule vectors{"vectors", ScheduleFile::parse("output.vectorize(i, 8);")};
  const CheckResult result = check(Workload(generator("lookup")), vectors);
  CHECK(result.passed());
  CHECK(result.sizes.front().guarded);
}

}  // namespace
}  // namespace weft
