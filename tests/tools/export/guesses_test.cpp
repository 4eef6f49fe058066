#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/tensor_io.h>

#include <algorithm>

#include "dsl/kernel/compile/reference.h"
#include "tests/support/programs/command.h"
#include "tests/tools/export/fixtures.h"

namespace weft::test {
namespace {

TEST_CASE_FIXTURE(Workspace, "a picture is x, y and channel whatever its Vars are called, and keeps its metadata") {
  const Tensor photo = Tensor::random(DType::u8, {5, 7, 3}, 1);
  const PictureMetadata metadata{.gamma = 0.5, .exif = "II*"};
  write_tensors({{*this / "in.png", "", photo, metadata}, {*this / "in.npy", "", photo}});
  for (const auto& [from, to] : {std::pair{"in.png", "a.png"}, {"in.png", "b.npy"}, {"in.npy", "c.png"}}) {
    succeeds({"run", plain("shift"), "-i", from, "-o", to});
    const Tensor moved = read_tensor(*this / to);
    REQUIRE(moved.shape() == photo.shape());
    for (int i = 0; i < 5 * 7 * 3; ++i) {
      const int y = i / 21, x = i / 3 % 7, c = i % 3;
      CHECK(moved.get({y, x, c}) == photo.get({y, std::max(x - 1, 0), c}));
    }
  }
  CHECK((read_tensor_file(*this / "a.png").picture == metadata));
}

TEST_CASE_FIXTURE(Workspace, "an estimate sizes an output only for random inputs") {
  write_random("in.npy", DType::u8, {8, 100});
  CHECK(has(fails({"run", plain("levels"), "-i", "in.npy"}), "--output-size output=256"));
  CHECK(has(succeeds({"run", plain("levels"), "-i", "in.npy", "-D", "bounded=true"}), "i32[256]"));
  const Outcome random = weft({"run", plain("levels"), "--size", "100x8"});
  CHECK(has(random.out, "i32[256]"));
  CHECK(has(random.err, "by its estimates it is i32[256]"));
}

TEST_CASE_FIXTURE(Workspace, "an output that starts from undef is that of one launch on zeros") {
  const Tensor input = write_random("in.npy", DType::i16, {37});
  succeeds({"run", plain("accumulate"), "-i", "in.npy", "-o", "out.npy", "--profile"});
  const Kernel kernel = compile(plain_algorithm("accumulate"), ScheduleFile::parse(""));
  kernel.run({{"input", input}});  // Which leaves its output in the pool.
  for (const Tensor& output : {kernel.run({{"input", input}}).at("output"), read_tensor(*this / "out.npy")}) {
    for (int x = 0; x < 37; ++x) CHECK(output.get({x}) == input.get({x}));
  }
  for (const char* command : {"compare", "check"}) succeeds({command, plain("accumulate"), "-i", "in.npy"});
}

TEST_CASE("any other Func that starts from undef starts from zeros, under every schedule") {
  const Algorithm algorithm = plain_algorithm("unwritten");
  const ScheduleFile on_gpu =
      ScheduleFile::parse("sums.compute_root().update().gpu_tile(y, yi, 4); output.gpu_tile(x, xi, 8);");
  const ScheduleFile in_blocks = ScheduleFile::parse(
      "output.gpu_tile(y, yi, 4); sums.compute_at(output, y).store_in(Heap).update().gpu_threads(y);");
  const Tensor input = Tensor::random(DType::i16, {5, 131}, 1);
  for (const Kernel& kernel :
       {compile_reference(algorithm), compile(algorithm, ScheduleFile::parse("sums.compute_at(output, y);")),
        compile(algorithm, on_gpu, Target("opencl")), compile(algorithm, in_blocks, Target("opencl"))}) {
    const Tensor output = kernel.run({{"input", input}}).at("output");
    for (int y = 0; y < 5; ++y) {
      double sum = -input.get({y, 0});
      for (int x = 0; x < 131; ++x) {
        sum += input.get({y, x});
        CHECK(output.get({y, x}) == sum + input.get({y, x}));
      }
    }
  }
  CHECK(compile(algorithm, on_gpu, Target("cuda")).device() == Device::cuda);
  CHECK_THROWS_WITH(plain_algorithm("unwritten", {.params = {{"inlined", "true"}}}),
                    doctest::Contains("sums may be undef"));
}

TEST_CASE_FIXTURE(Workspace, "an estimate moves no coordinate, and a Var's name decides no axis in silence") {
  const Tensor input = write_random("in.npy", DType::u8, {2, 3, 4});
  write_tensor(*this / "in.png", input);
  const auto run_on = [&](const char* file) {
    return weft({"run", plain("origins"), "-i", file, "--output-size", "open=2", "-o", "tied.npy", "-o", "open.npy",
                 "-o", "bounded.npy"});
  };
  CHECK(has(run_on("in.npy").err, "is taken as H×W×C because a Var"));
  CHECK(read_tensor(*this / "tied.npy").get({1, 2, 3}) == input.get({1, 2, 3}) + 2);
  CHECK(read_tensor(*this / "open.npy").get({0}) == 0);
  CHECK(read_tensor(*this / "bounded.npy").get({0}) == -3);
  CHECK(run_on("in.png").err.empty());
}

}  // namespace
}  // namespace weft::test
