#include "tests/support/fusion/edge_values.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace weft::test {
namespace {

using doctest::test_suite;
using enum DType;

TEST_CASE("integers are exact in kernels" * test_suite("cpu")) {
  check_integers(i64, {bf16, f32, i8}, {});
  check_integers(u8, {f64, u64}, {});
}

TEST_CASE("kernels pick the interpreter's elements" * test_suite("cpu")) {
  for (const DType type : {f32, i64}) check_picks(type, {});
}

TEST_CASE("kernels pick the interpreter's elements on OpenCL" * test_suite("opencl")) {
  check_picks(f32, {.target = Target("opencl")});
}

TEST_CASE("kernels pick the interpreter's elements in every type" * test_suite("full")) {
  for (const DType type : integer_types) check_picks(type, {});
  for (const DType type : {boolean, f16, bf16, f64}) check_picks(type, {});
}

TEST_CASE("long scans are right" * test_suite("cpu")) { check_long_scans({}); }

TEST_CASE("long scans are right on OpenCL" * test_suite("opencl")) { check_long_scans({.target = Target("opencl")}); }

TEST_CASE("integers are exact on OpenCL" * test_suite("opencl")) {
  check_integers(u64, {f32, i16}, {.target = Target("opencl")});
}

TEST_CASE("integers of every type are exact, with a cast to and from every other" * test_suite("full")) {
  std::vector<DType> others = integer_types;
  others.insert(others.end(), {boolean, f16, bf16, f32, f64});
  for (const DType type : integer_types) {
    check_integers(type, others, {});
    check_integers(type, {f32, i64, u8}, {.target = Target("opencl"), .fast_math = true, .passes = {}});
    check_index_faults(type, {});
  }
}

TEST_CASE("a NaN or an infinity under a mask goes where the interpreter takes it" * test_suite("cpu")) {
  check_masked_specials(f32, {});
  check_finite_masks(f32, {});
}

TEST_CASE("and so it does on OpenCL" * test_suite("opencl")) {
  check_masked_specials(f32, {.target = Target("opencl")});
  check_finite_masks(f32, {.target = Target("opencl")});
}

TEST_CASE("a query whose scores are all -inf gives zeros, as two matmuls too" * test_suite("opencl")) {
  check_empty_rows(f32, {.target = Target("opencl")});
  check_empty_rows(f32, {.target = Target("opencl"), .fast_math = true});
}

TEST_CASE("the greatest of zeros is +0 if any is" * test_suite("cpu")) {
  check_greatest_zeros(f32, {});
  check_greatest_zeros(f64, {.fast_math = true});
}

TEST_CASE("the greatest of zeros is the same on OpenCL" * test_suite("opencl")) {
  check_greatest_zeros(f32, {.target = Target("opencl")});
}

TEST_CASE("a reduction counts its initial term once, however long it is" * test_suite("cpu")) {
  for (const std::int64_t length : {1, 1 << 20}) {
    const Graph graph({.inputs = {{"x", f32, Dims{length}}},
                       .nodes = {{"sum", {"x"}, {"total"}, {{"initial", 3.0}}},
                                 {"reduce_max", {"x"}, {"greatest"}, {{"initial", 2.0}}}},
                       .outputs = {"total", "greatest"}});
    const Tensor x(f32, {length});
    std::fill_n(x.data<float>(), length, 1);
    for (const Tensors& results : {interpret(graph, {{"x", x}}), compile(graph).run({{"x", x}})}) {
      CHECK(results.at("total").get({}) == static_cast<double>(length + 3));
      CHECK(results.at("greatest").get({}) == 2);
    }
  }
}

TEST_CASE("an index or a position out of range is an error" * test_suite("cpu")) { check_index_faults(i64, {}); }

TEST_CASE("and so it is on OpenCL" * test_suite("opencl")) { check_index_faults(u8, {.target = Target("opencl")}); }

}  // namespace
}  // namespace weft::test
