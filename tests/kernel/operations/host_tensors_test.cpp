// What a GPU kernel that takes host tensors copies to the device.

#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/compile.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/lower/gpu/output_uploads.h"

namespace weft::test {
namespace {

class KeptAndFresh : public Halide::Generator<KeptAndFresh> {
 public:
  Input<Buffer<int, 1>> input{"input"};
  Output<Buffer<int, 1>> kept{"kept"}, fresh{"fresh"};

  void generate() {
    const Var x("x");
    kept(x) = select(input(x) % 2 == 0, input(x), Halide::undef<int>());
    fresh(x) = input(x) + 1;
  }
};

TEST_CASE("only an output that is overwritten whole is spared its upload") {
  const Algorithm algorithm("kept_and_fresh");
  const std::string code = text_of(skip_output_uploads(ir::Evaluate::make(0), algorithm.state().graph));
  CHECK(code.find("fresh.buffer") != std::string::npos);
  CHECK(code.find("kept.buffer") == std::string::npos);
}

TEST_CASE("the points of an output that undef skips keep their values on OpenCL" * doctest::test_suite("opencl")) {
  constexpr int count = 37;
  const Tensor input(DType::i32, {count}), kept(DType::i32, {count}), fresh(DType::i32, {count});
  for (int x = 0; x < count; ++x) {
    input.set({x}, x);
    kept.set({x}, -x);
    fresh.set({x}, -x);
  }
  const auto schedule = ScheduleFile::parse("kept.gpu_tile(x, xi, 8); fresh.gpu_tile(x, xi, 8);");
  compile(Algorithm("kept_and_fresh"), schedule, Target("opencl"))
      .launch({{"input", input}, {"kept", kept}, {"fresh", fresh}});
  for (int x = 0; x < count; ++x) {
    CHECK(kept.get({x}) == (x % 2 == 0 ? x : -x));
    CHECK(fresh.get({x}) == x + 1);
  }
}

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::KeptAndFresh, kept_and_fresh)
