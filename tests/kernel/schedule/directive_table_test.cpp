#include "dsl/kernel/schedule/directive_table.h"

#include <doctest/doctest.h>

#include "dsl/kernel/schedule/reference.h"
#include "tests/kernel/schedule/shorthand.h"
#include "tests/support/golden.h"

namespace weft::test {
namespace {

std::string matched(const std::string& call) {
  std::string text;
  for (const auto& [name, term] : match_arguments(evaluated("f." + call + ";").directives.at(0))) {
    text += (text.empty() ? "" : " ") + name + "=" + to_string(term);
  }
  return text;
}

TEST_CASE("arguments take the names of the overload that they fit") {
  CHECK(matched("parallel(y)") == "var=y");
  CHECK(matched("parallel(y, n, TailStrategy::RoundUp)") == "factor=n tail=RoundUp var=y");
  CHECK(matched("gpu_tile(a, b, c, n)") == "x=a x_factor=n xi=c xo=b");
  CHECK(matched("gpu_tile(a, b, n, Auto)") == "tail=Auto x=a x_factor=n xi=b");
  CHECK(matched("gpu_tile(a, b, c, d, 8, 4)") == "x=a x_factor=8 xi=c y=b y_factor=4 yi=d");
  CHECK(matched("tile({x}, {o}, {i}, {n})") == "factors={n} inners={i} outers={o} vars={x}");
  CHECK(matched("tile({x}, {i}, {n}, {RoundUp})") == "factors={n} inners={i} tail={RoundUp} vars={x}");
  CHECK(matched("compute_with(g.update(), x, {{x, NoAlign}})") == "aligns={{x, NoAlign}} stage=g.update(0) var=x");
}

TEST_CASE("each kind of argument has one form") {
  CHECK(matched("reorder(x, y)") == "vars={x, y}");
  CHECK(matched("reorder({x, y})") == "vars={x, y}");
  CHECK(matched("gpu_blocks(x, y, DeviceAPI::CUDA)") == "api=CUDA vars={x, y}");
  CHECK(matched("in(g)") == "funcs={g}");
  CHECK(matched("compute_at({g, x})") == "level=LoopLevel(g, x)");
  CHECK(matched("tile({x, y}, {u, v}, {2, 4}, Auto)") == "factors={2, 4} inners={u, v} tail={Auto, Auto} vars={x, y}");
}

TEST_CASE("the reference page is current") { check_golden("docs/directives.md", directive_reference()); }

}  // namespace
}  // namespace weft::test
