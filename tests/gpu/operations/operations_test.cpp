#include "tests/support/operations/operations.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

void check_each_type(int lanes) {
  for (const DType type : all_types) check_operations(type, Target("cuda"), lanes);
}

TEST_CASE("every scalar operation has the CPU's result on CUDA") { check_each_type(1); }
TEST_CASE("so it has in pairs") { check_each_type(2); }
TEST_CASE("and in vectors of four") { check_each_type(4); }

TEST_CASE("so has every pointwise op of a graph") {
  for (const DType type : all_types) check_graph_ops(type, Target("cuda"));
}

}  // namespace
}  // namespace weft::test
