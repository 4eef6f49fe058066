#include "tests/support/operations/operations.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_CASE("every scalar operation has the CPU's result on CUDA") {
  for (const DType type : all_types) {
    for (const int lanes : {1, 4}) check_operations(type, Target("cuda"), lanes);
  }
}

TEST_CASE("so has every pointwise op of a graph") {
  for (const DType type : all_types) check_graph_ops(type, Target("cuda"));
}

}  // namespace
}  // namespace weft::test
