// Whatever the schedule, the answer has the bits of a plain loop.

#include <doctest/doctest.h>
#include <weft/compile.h>

#include <algorithm>
#include <cstdint>

#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/shipped.h"

namespace weft::test {
namespace {

Tensor diamond(const Tensor& input) {
  const Shape& shape = input.shape();
  Tensor output(DType::f32, shape);
  for (int c = 0; c < shape[2]; ++c) {
    const auto base = [&](std::int64_t x, std::int64_t y) {
      const Shape index = {std::clamp<std::int64_t>(y, 0, shape[0] - 1), std::clamp<std::int64_t>(x, 0, shape[1] - 1),
                           c};
      return 0.7f * static_cast<float>(input.get(index));
    };
    const auto left = [&](int x, int y) { return (base(x - 1, y) + base(x + 1, y)) / 3; };
    for (int y = 0; y < shape[0]; ++y) {
      for (int x = 0; x < shape[1]; ++x) {
        const float right = base(x, y - 1) * base(x, y + 1) + 0.1f;
        output.set({y, x, c}, left(x, y - 1) + left(x, y + 1) - right);
      }
    }
  }
  return output;
}

template <class T>
Tensor sums(const Tensor& input) {
  Tensor output(input.type(), {input.shape()[1]});
  for (int x = 0; x < output.size(); ++x) {
    T total = 0;
    for (int i = 0; i < input.size(); ++i) total += input.data<T>()[i] * static_cast<T>(x + 1);
    output.data<T>()[x] = total;
  }
  return output;
}

Tensor histogram(const Tensor& input) {
  Tensor output(DType::u32, {256});
  const std::uint8_t* values = input.data<std::uint8_t>();
  for (int x = 0; x < 256; ++x) {
    std::uint32_t chain = x;
    for (int i = 0; i < input.size(); ++i) chain = chain * 3 + values[i];
    output.data<std::uint32_t>()[x] = std::count(values, values + input.size(), x) + chain;
  }
  return output;
}

struct Subject {
  const char* generator;
  DType type;
  Tensor (*reference)(const Tensor&);
  std::vector<Shape> shapes = {{37, 45}, {1, 1}, {3, 5}, {7, 31}};
};

const Subject diamonds = {"diamond", DType::f32, diamond, {{37, 45, 3}, {1, 1, 1}, {3, 5, 2}, {7, 31, 1}}};
const Subject integer_sums = {"sums", DType::u32, sums<std::uint32_t>};
const Subject float_sums = {"sums", DType::f32, sums<float>};
const Subject histograms = {"histogram", DType::u8, histogram};

void check_schedules(const Subject& subject, const std::vector<std::string>& schedules, double epsilon = 0,
                     const Target& target = Target()) {
  const Algorithm algorithm(subject.generator, {.type = subject.type});
  for (const std::string& text : schedules) {
    for (const Shape& shape : subject.shapes) {
      const Tensor input = Tensor::random(subject.type, shape, 1);
      INFO(text, " on ", describe(input));
      CHECK_NOTHROW(check_run(compile(algorithm, ScheduleFile::parse(text), target), {{"input", input}},
                              {{"output", subject.reference(input)}}, epsilon));
    }
  }
}

// clang-format off
TEST_SUITE("answers") {
  TEST_CASE("loops and placement") {
    check_schedules(diamonds, {
        "",
        "output.tile(x, y, xi, yi, 16, 4).fuse(x, y, t).parallel(t).vectorize(xi, 8); base.compute_at(output, t);",
        "left.compute_root().vectorize(x, 4); right.compute_root().compute_with(left, y);",
        "left.store_at(output, c).compute_at(output, y).fold_storage(y, 3);",
        "left.store_at(output, c).compute_at(output, y).fold_storage(y, 8).async();",
        "left.hoist_storage(output, c).compute_at(output, y).async().ring_buffer(2);",
        "left.compute_root(); output.prefetch(left, y, y, 2).prefetch(input, y, y, 3);",
        "output.specialize(input.width() >= 16 && gain < 1).vectorize(x, 16); output.specialize(input.height() == 1);",
    });
  }

  TEST_CASE("wrappers and clones") {
    check_schedules(diamonds, {
        "base.in(left).compute_at(output, y); input.in().compute_root();",
        "base.compute_root(); base.in().compute_at(output, y); base.in().in().compute_at(output, x).unroll(x);",
        "base.clone_in(left).compute_root(); base.clone_in(right).compute_at(output, y).vectorize(x, 4);",
    });
  }

  TEST_CASE("constraints on buffers, which prepare meets by copying") {
    check_schedules(diamonds, {
        "input.set_host_alignment(64); input.dim(1).set_stride(input.dim(1).stride() / 16 * 16); output.vectorize(x, 4);",
        "input.dim(0).set_stride(Expr()); output.dim(0).set_stride(Expr());",
    });
  }

  TEST_CASE("reductions") {
    check_schedules(integer_sums, {
        "total.update().rfactor(r.y, v).compute_root().update().parallel(v);",
        "total.update().split(r.x, ro, ri, 8).rfactor(ri, lane).compute_at(total, x).vectorize(lane).update().vectorize(lane);",
        "total.compute_root().update().reorder(r.y, r.x).atomic().vectorize(r.y, 4);",
    });
    check_schedules(histograms, {"counts.compute_root().update().atomic().parallel(r.y);"});
    check_schedules(float_sums, {"total.compute_root().update().reorder(x, r.x, r.y).vectorize(x, 8).unroll(r.x, 2);"});
    check_schedules(float_sums, {
        "total.fast_math().update().rfactor(r.y, v).compute_root().update().parallel(v);",
        "total.compute_root().update().reorder(r.y, r.x).atomic().parallel(r.x); fast_math();",
    }, inexact);
  }
}

TEST_SUITE("full") {
  TEST_CASE("odd but legal schedules") {
    check_schedules(diamonds, {
        "output.split(x, x, xi, 1).vectorize(xi);",
        "output.split(x, x, xi, 7).split(xi, xa, xb, 3).vectorize(xb).reorder(xb, y, xa);",
        "output.split(x, xo, x, 4).split(x, a, x, 8).unroll(a);",
        "output.fuse(y, x, t).fuse(t, c, all).vectorize(all, 8).parallel(all, 3);",
        "output.vectorize(x, 4).vectorize(y, 2).reorder(x_vector, y_vector, x, y);",
        "output.vectorize(y, 4); left.compute_at(output, x);",
        "output.split(x, xo, xi, 4).vectorize(xi); left.compute_at(output, xi);",
        "output.split(y, yo, yi, input.height() / 2 + 1).parallel(yo); left.store_at(output, yo).compute_at(output, yi);",
        "output.split(Var::outermost(), Var::outermost(), top, 1); left.compute_at(output, top);",
        "left.compute_at(output, Var::outermost());",
        "output.vectorize(x, 8, Predicate); left.compute_root().vectorize(x, 8, PredicateStores);",
        "left.compute_root().vectorize(x, 8, PredicateLoads); base.compute_root();",
        "left.compute_root().vectorize(x, 8, RoundUpAndBlend); right.compute_root().vectorize(x, 8, ShiftInwardsAndBlend);",
        "left.compute_root().vectorize(c, 4);",
        "left.compute_root().reorder_storage(c, y, x).align_storage(c, 4).align_bounds(x, 8, 3);",
        "left.store_root().compute_at(output, x); base.store_root().compute_at(output, y);",
        "output.unroll(y, 3); left.store_root().compute_at(output, y).vectorize(x, 8); base.store_root().compute_at(output, y);",
        "left.store_at(output, c).compute_at(output, y).fold_storage(y, 4, false);",
        "output.tile(x, y, xi, yi, 8, 4); left.compute_at(output, x).hoist_storage_root().async().ring_buffer(2);",
        "left.compute_at(output, x).store_in(Register).unroll(y);",
        "left.compute_root().store_in(Stack);",
        "base.compute_root().async(); left.compute_root().async().parallel(y); right.compute_at(output, y).async();",
        "left.compute_root().split(y, yo, yi, 4); right.compute_root().split(y, yo, yi, 3).compute_with(left, yo, AlignEnd);",
        "left.compute_root().parallel(y); right.compute_root().parallel(y).compute_with(left, y); base.compute_at(left, y);",
        "left.compute_root().vectorize(x, 4); right.compute_root().vectorize(x, 4).compute_with(left, x);",
        "left.in(output).in(output).compute_root(); base.in({left, right}).compute_root(); left.compute_root();",
        "left.clone_in(output).compute_root(); base.in().compute_root();",
        "output.specialize(gain > 0).specialize(input.width() > 8).vectorize(x, 8); left.compute_at(output, y);",
        "output.compute_root().store_root().always_partition(x).vectorize(x, 4, GuardWithIf);",
    });
    check_schedules(integer_sums, {
        "total.update().fuse(r.x, r.y, rxy).split(rxy, ro, ri, 5).rfactor(ro, v).compute_root().update().parallel(v);",
        "auto p = total.update().rfactor({{r.x, u}, {r.y, v}}); p.compute_root().vectorize(u, 4);",
        "auto p = total.update().rfactor(r.y, v); p.update().split(r.x, ro, ri, 4).rfactor(ri, u).compute_at(p, v);",
        "total.compute_root().update().specialize(input.width() > 8).rfactor(r.y, v).compute_root();",
        "input.in().compute_at(total, r.y); total.compute_root().update().tile(x, r.y, xi, ri, 4, 2).parallel(x);",
        "total.in().compute_root().vectorize(x, 4); total.clone_in(total.in()).compute_root();",
    });
    check_schedules(histograms, {
        "counts.compute_root().update().atomic().vectorize(r.x, 8);",
        "counts.compute_root().update().rfactor(r.y, v).compute_root().update().parallel(v);",
        "chain.compute_root().update().fuse(r.x, r.y, t).unroll(t, 3).reorder(x, t).vectorize(x, 8);",
    });
  }

  TEST_CASE("odd but legal GPU schedules") {
    check_schedules(diamonds, {
        "output.gpu_single_thread();",
        "output.gpu_tile(x, y, c, xi, yi, ci, 4, 4, 2); left.compute_at(output, xi);",
        "output.gpu_tile(x, y, xi, yi, 8, 4); left.compute_at(output, x); right.compute_at(output, x).gpu_threads(x);",
        "output.gpu_tile(x, xi, 16).parallel(y); left.compute_at(output, y);",
        "left.compute_root().gpu_tile(x, xi, 8);",
    }, inexact, Target("opencl"));
  }
}
// clang-format on

TEST_CASE("an interleaved image is used where it lies") {
  const Kernel kernel = compile(Algorithm("diamond"), ScheduleFile::parse(R"(
    input.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3);
    output.dim(0).set_stride(3).dim(2).set_stride(1);
    output.reorder(c, x, y).bound(c, 0, 3).unroll(c).vectorize(x, 8);)"));
  const Tensor input = Tensor::random(DType::f32, {7, 31, 3}, 1);
  const Tensors arguments = kernel.prepare({{"input", input}});
  CHECK(arguments.at("input").data() == input.data());
  CHECK(arguments.at("output").is_dense());
  check_run(kernel, {{"input", input}}, {{"output", diamond(input)}});
}

TEST_CASE("a memoized Func follows the scalar that it depends on") {
  const Kernel kernel = compile(Algorithm("lookup"), ScheduleFile::parse("curve.compute_root().memoize();"));
  const Tensor input = Tensor::random(DType::u8, {31}, 1), gain(DType::f32, {}), expected(DType::f32, {31});
  for (const double value : {2, 3, 2}) {
    gain.set({}, value);
    for (int x = 0; x < 31; ++x) expected.set({x}, value * input.get({x}));
    check_run(kernel, {{"input", input}, {"gain", gain}}, {{"output", expected}});
  }
}

}  // namespace
}  // namespace weft::test
