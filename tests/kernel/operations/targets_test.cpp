#include <doctest/doctest.h>

#include "dsl/tools/explain/show.h"
#include "tests/support/operations/operations.h"

namespace weft::test {
namespace {

const char* const opencl = "host-opencl-cl_doubles";

void check_each_type(const char* target, std::initializer_list<int> widths) {
  for (const DType type : all_types) {
    for (const int lanes : widths) check_operations(type, Target(target), lanes);
  }
}

TEST_CASE("every operation on every type, in the host's vectors") { check_each_type("cpu", {16}); }

TEST_CASE("every graph op on every type, in the interpreter") {
  for (const DType type : all_types) check_graph_ops(type, std::nullopt);
}

TEST_CASE("graph ops as kernels") {
  for (const DType type : {DType::i64, DType::f16}) check_graph_ops(type, Target());
}

TEST_CASE("exact CUDA code fuses, flushes and approximates nothing") {
  const Schedule schedule = ScheduleFile::parse("out.vectorize(x, 2).gpu_tile(x, block, thread, 32);").evaluate();
  for (const DType type : {DType::f16, DType::f32, DType::f64}) {
    const std::string ptx = show_code(Algorithm("operations", {.type = type}), schedule, Target("cuda"), "ptx");
    CHECK(ptx.find(".entry") != std::string::npos);
    for (const char* word : {"fma.", ".ftz", ".approx", "div.full", "mul.f16", "mul.f32", "mul.f64"}) {
      const std::size_t found = std::min(ptx.find(word), ptx.size());
      CHECK_MESSAGE(found == ptx.size(), to_string(type), " has ", ptx.substr(found - 200, 300));
    }
  }
}

TEST_SUITE("opencl") {
  TEST_CASE("operations of each kind on OpenCL") {
    for (const DType type : {DType::u16, DType::f16, DType::f64}) check_operations(type, Target(opencl), 1);
  }
}

TEST_SUITE("full") {
  TEST_CASE("every operation in scalars and in odd vectors") { check_each_type("cpu", {1, 3}); }
#ifdef __x86_64__
  TEST_CASE("every operation with SSE4.1") { check_each_type("x86-64-linux-sse41", {1, 8}); }
  TEST_CASE("every operation with AVX2") { check_each_type("x86-64-linux-avx-avx2-f16c-fma-sse41", {1, 32}); }
#endif
  TEST_CASE("every graph op on every type, as kernels") {
    for (const DType type : all_types) check_graph_ops(type, Target());
  }
  TEST_CASE("every operation on OpenCL") { check_each_type(opencl, {1, 4}); }
}

}  // namespace
}  // namespace weft::test
