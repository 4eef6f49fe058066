#include <fmt/format.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "runtime/cache/cache.h"
#include "tests/support/golden.h"

namespace weft::test {
namespace {

// Equal Funcs under the same schedule compile to equal code, so this pins the speed of the shipped pipelines.
TEST_CASE("the built-in pipelines keep their Funcs") {
  std::string text;
  for (const std::string& name : generator_names()) {
    const Algorithm algorithm(name, {.target = Target("x86-64-linux-sse41-avx-avx2-fma-f16c")});
    text += fmt::format("{} {:.16}\n", name, content_hash(algorithm.state().fingerprint));
  }
  check_golden("tests/generators/pipelines/fingerprints.txt", text);
}

}  // namespace
}  // namespace weft::test
