#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/tensor_io.h>

#include <algorithm>

#include "tests/cli/command.h"
#include "tests/export/fixtures.h"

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
  CHECK(has(fails({"list", plain("accumulate"), "-D", "inside=true"}), "sums starts from undef"));
}

}  // namespace
}  // namespace weft::test
