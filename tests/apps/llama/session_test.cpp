#include "apps/llama/session.h"

#include <doctest/doctest.h>
#include <weft/dispatch.h>

#include <algorithm>
#include <random>

#include "apps/llama/weights.h"
#include "runtime/io/file.h"
#include "tests/apps/llama/tiny_model.h"

namespace weft::test {
namespace {

TEST_CASE("a session that runs ahead gives what single steps give, however it is then fed" *
          doctest::test_suite("command")) {
  const TempDir folder;
  write_tiny_model(folder.path());
  const llama::ModelConfig config = llama::read_config(folder.path());
  const Program program =
      compile(llama::trace_model(config, llama::read_weights(folder.path(), config), {}),
              {.target = Target(has_gpu() ? "cuda" : "cpu"), .fast_math = true, .specializations = {{{"tokens", 1}}}});
  llama::Session plain(program, config, DType::f32, 9), ahead(program, config, DType::f32, 9, /*run=*/4);
  std::mt19937 random(1);
  for (Tokens next = random_tokens(3); plain.position() < 90;) {
    plain.feed(next);
    ahead.feed(next);
    REQUIRE(ahead.position() == plain.position());
    REQUIRE(ahead.best() == plain.best());
    if (random() % 5 == 0) REQUIRE(std::ranges::equal(ahead.logits(), plain.logits()));
    next = random() % 6 == 0 ? random_tokens(1 + static_cast<int>(random() % 2)) : Tokens{plain.best()};
  }
}

}  // namespace
}  // namespace weft::test
