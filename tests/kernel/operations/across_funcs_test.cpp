// What Halide or LLVM would fold if one Func were inlined into another, and not otherwise.

#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/compile.h>

#include <cmath>

namespace weft::test {
namespace {

class Foldable : public Halide::Generator<Foldable> {
 public:
  Input<Buffer<double, 1>> input{"input"};
  Output<Buffer<double, 2>> output{"output"};

  void generate() {
    using Halide::float16_t;
    const Var x("x"), row("row");
    Func whole("whole"), single("single"), large("large"), scaled("scaled"), table("table");
    whole(x) = cast<int>(input(x));
    single(x) = cast<float>(input(x));
    large(x) = 200.0F;
    scaled(x) = whole(x) * 1'000'000'000;
    table(x) = x * x;
    const Expr half = cast<float16_t>(single(x)), quarter = single(x) / 4;
    std::vector<Expr> rows = {cast<std::uint8_t>(whole(x)),
                              half,
                              cast<std::int8_t>(large(x)),
                              scaled(x) / 1'000'000'000,
                              table(clamp(cast<int>(input(x) * 1e9F), 0, 9)),
                              is_nan(cast<float>(half)),
                              is_inf(cast<double>(half)),
                              cast<std::uint8_t>(min(quarter * quarter, 1) * 255),
                              cast<std::uint8_t>(min(quarter * (quarter + 1), 1) * 255)};
    for (Expr& value : rows) value = cast<double>(value);
    output(x, row) = mux(row, rows);
    output.dim(0).set_bounds(0, input.width()).dim(1).set_bounds(0, static_cast<int>(rows.size()));
  }
};

/// Has 2 to the power of `stages` paths from its last cast to its input.
class Choices : public Halide::Generator<Choices> {
 public:
  static constexpr int stages = 40;
  Input<Buffer<int, 1>> input{"input"};
  Output<Buffer<std::uint8_t, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Func last = input;
    for (int i = 0; i < stages; ++i) {
      Func next("stage_" + std::to_string(i));
      next(x) = select(last(x) > last(x + 1), last(x), last(x + 1));
      last = next;
    }
    output(x) = cast<std::uint8_t>(last(x));
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Foldable, foldable)
HALIDE_REGISTER_GENERATOR(weft::test::Choices, choices)

namespace weft::test {
namespace {

TEST_CASE("casts, overflow and NaN mean the same whatever is inlined, under fast_math too") {
  const std::vector<double> inputs = {-1.5, 300, 1 + 0x1p-11 + 0x1p-40, NAN};
  const std::vector<std::vector<double>> expected = {{255, 44, 1, 0}, {-1.5, 300, 1, NAN}, {127, 127, 127, 127},
                                                     {-1, -1, 1, 0},  {0, 81, 81, 0},      {0, 0, 0, 1},
                                                     {0, 0, 0, 0},    {35, 255, 15, 255},  {0, 255, 79, 255}};
  const Tensor input(DType::f64, {4});
  std::ranges::copy(inputs, input.data<double>());
  const std::string stored = "for (Func f : {whole, single, large, scaled}) f.compute_root();";
  for (const std::string& text : {std::string(), stored, std::string("output.vectorize(x, 4);"),
                                  "fast_math();" + stored, std::string("fast_math(); output.vectorize(x, 4);")}) {
    const Tensor output =
        compile(Algorithm("foldable"), ScheduleFile::parse(text)).run({{"input", input}}).at("output");
    for (std::int64_t row = 0; row < std::ssize(expected); ++row) {
      for (std::int64_t x = 0; x < input.size(); ++x) {
        const double actual = output.get({row, x}), right = expected[row][x];
        // fast_math may round once where the algorithm rounds twice.
        const double tolerance = text.starts_with("fast_math") && row == 1 ? 0x1p-10 : 0;
        CHECK_MESSAGE((std::isnan(right) ? std::isnan(actual) : std::abs(actual - right) <= tolerance), text, " row ",
                      row, " of ", inputs[x], " is ", actual);
      }
    }
  }
}

TEST_CASE("a long chain of selects before a cast compiles in time") {
  std::string text;
  for (int i = 0; i < Choices::stages; ++i) text += "stage_" + std::to_string(i) + ".compute_root();";
  const Tensor input(DType::i32, {Choices::stages + 1});
  for (std::int64_t x = 0; x < input.size(); ++x) input.set({x}, x == 17 ? 300 : static_cast<double>(x));
  const Tensors outputs = compile(Algorithm("choices"), ScheduleFile::parse(text)).run({{"input", input}});
  CHECK(outputs.at("output").get({0}) == 300 - 256);
}

}  // namespace
}  // namespace weft::test
