#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <algorithm>

#include "tests/support/kernels/checked_run.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

/// Every step is exact in f32, so the order of the sums does not matter.
Tensor sharpened(const Tensor& image) {
  const Shape shape = {image.shape()[0], image.shape()[1], image.rank() == 3 ? image.shape()[2] : 1};
  const Tensor input = image.reshape(shape), output(DType::u8, shape);
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const Shape at = {i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]};
    double soft = 0;
    for (const int dy : {-1, 0, 1}) {
      for (const int dx : {-1, 0, 1}) {
        const std::int64_t y = std::clamp<std::int64_t>(at[0] + dy, 0, shape[0] - 1);
        const std::int64_t x = std::clamp<std::int64_t>(at[1] + dx, 0, shape[1] - 1);
        soft += input.get({y, x, at[2]}) * (dx == 0 ? 2 : 1) * (dy == 0 ? 2 : 1) / 16;
      }
    }
    output.set(at, input.get(at) + 1.5 * (input.get(at) - soft));
  }
  return output.reshape(image.shape());
}

TEST_CASE_FIXTURE(Workspace, "weft-sharpen, compiled ahead of time, agrees with a plain loop") {
  write_random("1x1.png", DType::u8, {1, 1});
  write_random("5x3.png", DType::u8, {3, 5, 3});
  for (const std::string name : {WEFT_SOURCE_DIR "/apps/data/camera.png", "1x1.png", "5x3.png"}) {
    const Outcome outcome = run("weft-sharpen", {name, "out.png"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const std::string fault =
        difference({{name, read_tensor(*this / "out.png")}}, {{name, sharpened(read_tensor(*this / name))}});
    CHECK_MESSAGE(fault.empty(), fault);
  }
}

TEST_CASE_FIXTURE(Workspace, "a new schedule changes the object file and not the header, so no C++ is rebuilt") {
  const auto generate = [&](const std::string& schedule) {
    write_file(*this / "my.sched", schedule);
    const Outcome outcome = run(WEFT_SHARPEN_GENERATOR, {"name=sharpen", "folder=.", "schedule=my.sched"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return std::pair(read_file(*this / "sharpen.o", 1 << 24), std::filesystem::last_write_time(*this / "sharpen.h"));
  };
  const auto before = generate("");
  const auto after = generate("across.compute_root();");
  CHECK((before.first != after.first));
  CHECK((before.second == after.second));
}

}  // namespace
}  // namespace weft::test
