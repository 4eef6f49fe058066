#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/generator_op.h>
#include <weft/trace.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "tests/support/steps/cases.h"

namespace weft::test {
namespace {

/// A 3×3 convolution with no padding, of channels × height × width. Its scalar lies between its buffers, and its Var
/// `c` would make Weft take them for images.
class Convolve : public Halide::Generator<Convolve> {
 public:
  GeneratorParam<int> stride{"stride", 1};
  Input<Buffer<void, 3>> input{"input"};
  Input<float> gain{"gain", 1};
  Input<Buffer<void, 4>> filter{"filter"};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), c("c");
    const Halide::RDom r(0, 3, 0, 3, 0, input.dim(2).extent(), "r");
    filter.dim(0).set_extent(3).dim(1).set_extent(3).dim(2).set_extent(input.dim(2).extent());
    Func total("total");
    total(x, y, c) += input(x * stride + r.x, y * stride + r.y, r.z) * filter(r.x, r.y, r.z, c);
    output(x, y, c) = total(x, y, c) * gain;
  }
};

/// A stable sort of each row, in which each element is stored at its rank.
class SortRows : public Halide::Generator<SortRows> {
 public:
  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 2>> sorted{"sorted"};
  Output<Buffer<int, 2>> order{"order"};

  void generate() {
    const Var x("x"), y("y");
    const Expr length = input.dim(0).extent();
    const Halide::RDom other(0, length, "other"), each(0, length, "each");
    Func rank("rank"), source("source");
    rank(x, y) += cast<int>(input(other, y) < input(x, y) || (input(other, y) == input(x, y) && other < x));
    source(x, y) = 0;
    source(clamp(rank(each, y), 0, length - 1), y) = each;
    order(x, y) = source(x, y);
    sorted(x, y) = input(clamp(source(x, y), 0, length - 1), y);
  }
};

constexpr std::int64_t channels = 2, filters = 3;

}  // namespace

void register_generator_ops() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_op(
        "convolve",
        {.generator = "test_convolve",
         .schedules = {ScheduleFile::parse("requires cpu;\n// Rows in vectors.\nparam lanes = 4;\n"
                                           "output.vectorize(x, lanes).parallel(c);\n"),
                       ScheduleFile::parse("requires gpu;\noutput.gpu_tile(x, y, xi, yi, 8, 4, GuardWithIf);\n")}});
    const auto same_shapes = [](const std::vector<TensorType>& inputs, const Attributes&) {
      return std::vector<TensorType>{inputs[0], {DType::i32, inputs[0].shape}};
    };
    register_op("sort_rows", {.generator = "test_sort_rows",
                              .schedules = {ScheduleFile::parse("requires cpu;\nsource.compute_root();\n"),
                                            ScheduleFile::parse(R"(requires gpu;
for (auto f : {source, order, sorted}) f.compute_root().gpu_tile(x, xi, 32, GuardWithIf);
source.update(0).gpu_tile(y, yi, 32, GuardWithIf);
)")},
                              .infer = same_shapes});
  });
}

Graph generator_graph() {
  register_generator_ops();
  Tracer tracer;
  const Value x = tracer.input("x", {DType::f32, {Dim("height"), Dim("width"), channels}});
  const Value w = tracer.input("w", {DType::f32, {filters, channels, 3, 3}});
  const Value convolved = weft::apply("convolve", {transpose(x, {2, 0, 1}), w}, {{"stride", 2}, {"gain", 0.5}})[0];
  const std::vector<Value> results = weft::apply("sort_rows", {reshape(relu(convolved), {filters, -1})});
  return tracer.finish({{"y", results[0]}, {"order", results[1]}});
}

void check_generator_graph(const GraphCall& call) {
  for (const auto& [height, width] : {std::pair{3, 4}, {8, 21}}) {
    INFO(height, " by ", width);
    // Small whole numbers make every sum exact, and so the order too. x is strided.
    const auto small = [](const Shape& shape) { return Tensor::random(DType::i8, shape, 1).to(DType::f32); };
    const Tensor x = small({width, height, channels}).permute({1, 0, 2}), w = small({filters, channels, 3, 3});
    const Tensors outputs = call({{"x", x}, {"w", w}});
    const Tensor y = outputs.at("y").to(Device::cpu), order = outputs.at("order").to(Device::cpu);
    for (int filter = 0; filter < filters; ++filter) {
      std::vector<double> row;
      for (int top = 0; top + 3 <= height; top += 2) {
        for (int left = 0; left + 3 <= width; left += 2) {
          double total = 0;
          for (int i = 0; i < channels * 9; ++i) {
            total += x.get({top + i / 3 % 3, left + i % 3, i / 9}) * w.get({filter, i / 9, i / 3 % 3, i % 3});
          }
          row.push_back(std::max(total / 2, 0.0));
        }
      }
      std::vector<int> places(row.size());
      std::iota(places.begin(), places.end(), 0);
      std::ranges::stable_sort(places, {}, [&](int place) { return row[place]; });
      REQUIRE(y.shape() == Shape{filters, std::ssize(row)});
      for (int i = 0; i < std::ssize(row); ++i) {
        CHECK(order.get({filter, i}) == places[i]);
        CHECK(y.get({filter, i}) == row[places[i]]);
      }
    }
  }
}

}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Convolve, test_convolve)
HALIDE_REGISTER_GENERATOR(weft::test::SortRows, test_sort_rows)
