#include "tests/support/fusion/accuracy.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_CASE("long sums do not drift on CUDA, and a mean that centres its terms is exact") {
  for (const bool fast_math : {false, true}) {
    CAPTURE(fast_math);
    const GraphOptions options{.target = Target("cuda"), .fast_math = fast_math};
    check_long_reductions(options);
    check_long_products(options);
    check_centring(options);
  }
}

}  // namespace
}  // namespace weft::test
