// NaN and infinity that come out of fast arithmetic, where the compilers assume that there are none.

#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/compile.h>

#include <cmath>

namespace weft::test {
namespace {

using Halide::cast;
using Halide::Expr;

constexpr float inf = INFINITY;
constexpr std::array inputs = {NAN, inf, -inf, 1.0F};

/// What an operation gives for each of the inputs.
struct Row {
  const char* name;
  Expr (*operation)(const Expr&);
  std::array<double, inputs.size()> expected;
};

const std::vector<Row> rows = {
    {"x != x", [](const Expr& x) { return Halide::Internal::NE::make(x, x); }, {1, 0, 0, 0}},
    {"x < inf", [](const Expr& x) { return x < inf; }, {0, 0, 1, 1}},
    {"x > -inf", [](const Expr& x) { return x > -inf; }, {0, 1, 0, 1}},
    {"x == inf", [](const Expr& x) { return x == inf; }, {0, 1, 0, 0}},
    {"x <= -inf", [](const Expr& x) { return x <= -inf; }, {0, 0, 1, 0}},
    {"min(x, inf)", [](const Expr& x) { return min(x, inf); }, {inf, inf, -inf, 1}},
    {"max(x, -inf)", [](const Expr& x) { return max(x, -inf); }, {-inf, inf, -inf, 1}},
    {"x / x", [](const Expr& x) { return Halide::Internal::Div::make(x, x); }, {NAN, NAN, NAN, 1}},
    {"log", [](const Expr& x) { return log(x); }, {NAN, inf, NAN, 0}},
    {"to i8", [](const Expr& x) { return cast<std::int8_t>(x); }, {0, 127, -128, 1}},
    {"to i32", [](const Expr& x) { return cast<std::int32_t>(x); }, {0, 0x1p31 - 1, -0x1p31, 1}},
    {"to u32", [](const Expr& x) { return cast<std::uint32_t>(x); }, {0, 0x1p32 - 1, 0, 1}},
    {"to f16", [](const Expr& x) { return cast<Halide::float16_t>(x); }, {NAN, inf, -inf, 1}},
};

/// Each row has a product of its own, since one that is also used exactly would hide the fault.
class AfterProduct : public Halide::Generator<AfterProduct> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Input<float> one{"one", 1};
  Output<Buffer<double, 2>> output{"output"};

  void generate() {
    const Var x("x"), row("row");
    // A kernel gets this value of 16 bits from the host.
    const Expr factor = cast<float>(cast<Halide::float16_t>(one));
    std::vector<Expr> values;
    values.reserve(rows.size());
    for (int i = 0; i < std::ssize(rows); ++i) values.push_back(cast<double>(rows[i].operation(input(x, i) * factor)));
    output(x, row) = mux(row, values);
    output.dim(0).set_bounds(0, input.width()).dim(1).set_bounds(0, static_cast<int>(rows.size()));
  }
};

void check_rows(const char* target, const std::string& directives) {
  const Tensor input(DType::f32, {std::ssize(rows), std::ssize(inputs)});
  for (std::size_t i = 0; i < rows.size(); ++i) std::ranges::copy(inputs, input.data<float>() + i * inputs.size());
  const auto schedule = ScheduleFile::parse("fast_math(); output.reorder(row, x).unroll(row)" + directives + ";");
  const Tensor output =
      compile(Algorithm("after_product"), schedule, Target(target)).run({{"input", input}}).at("output");
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    for (std::int64_t x = 0; x < std::ssize(inputs); ++x) {
      const double actual = output.get({row, x}), right = rows[row].expected[x];
      CHECK_MESSAGE((std::isnan(right) ? std::isnan(actual) : actual == right), std::string(rows[row].name), " of ",
                    inputs[x], " is ", actual, " under ", directives);
    }
  }
}

TEST_CASE("NaN and infinity are still found after fast arithmetic") {
  for (const char* directives : {"", ".vectorize(x, 4)"}) check_rows("cpu", directives);
}

TEST_SUITE("opencl") {
  TEST_CASE("NaN and infinity are still found after fast arithmetic on OpenCL") {
    check_rows("host-opencl-cl_doubles", ".gpu_tile(x, xi, 4)");
  }
}

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::AfterProduct, after_product)
