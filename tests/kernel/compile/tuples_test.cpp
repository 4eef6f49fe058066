#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/compile.h>

#include <complex>

namespace weft::test {
namespace {

/// Reductions in which each element of a Tuple needs another's old value.
class CrossReads : public Halide::Generator<CrossReads> {
 public:
  Input<Halide::Buffer<float, 2>> input{"input"};
  Output<Halide::Buffer<int, 1>> peak{"peak"};
  Output<Halide::Buffer<int, 1>> own_peak{"own_peak"};
  Output<Halide::Buffer<float, 1>> angle{"angle"};

  void generate() {
    const Halide::Var x("x");
    const Halide::RDom r(0, input.height(), "r");
    peak(x) = Halide::argmax(r, input(x, r))[0];
    Halide::Func turn("turn");
    turn(x) = Halide::Tuple(1.0F, 0.0F);
    turn(x) = Halide::Tuple(turn(x)[0] - turn(x)[1] * input(x, r), turn(x)[1] + turn(x)[0] * input(x, r));
    angle(x) = turn(x)[1];
    Halide::Func best("best");
    best(x) = Halide::Tuple(-1e30F, -1);
    best(x) = Halide::Tuple(max(best(x)[0], input(x, r)), select(best(x)[0] < input(x, r), r, best(x)[1]));
    own_peak(x) = best(x)[1];
    for (auto* output : {&peak, &own_peak}) output->dim(0).set_bounds(0, input.width());
    angle.dim(0).set_bounds(0, input.width());
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::CrossReads, cross_reads)

namespace weft::test {
namespace {

TEST_CASE("a float Tuple's update reads the old value of every element") {
  const Tensor input = Tensor::random(DType::f32, {7, 19}, 1);
  for (const char* text :
       {"", "fast_math();", "for (Func f : {turn, best}) f.compute_root().update().vectorize(x, 8);"}) {
    INFO(std::string(text));
    const Tensors outputs = compile(Algorithm("cross_reads"), ScheduleFile::parse(text)).run({{"input", input}});
    for (int x = 0; x < 19; ++x) {
      int peak = 0;
      std::complex<double> turn = 1;
      for (int y = 0; y < 7; ++y) {
        if (input.get({y, x}) > input.get({peak, x})) peak = y;
        turn *= std::complex(1.0, input.get({y, x}));
      }
      CHECK(outputs.at("peak").get({x}) == peak);
      CHECK(outputs.at("own_peak").get({x}) == peak);
      CHECK(std::abs(outputs.at("angle").get({x}) - turn.imag()) < 1e-5 * std::abs(turn));
    }
  }
}

}  // namespace
}  // namespace weft::test
