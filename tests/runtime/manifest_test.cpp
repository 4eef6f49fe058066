#include <doctest/doctest.h>

#include <limits>

#include "runtime/kernel/formula.h"
#include "tests/runtime/fixtures.h"

namespace weft::test {
namespace {

using doctest::Contains;

Manifest rich_manifest() {
  Manifest manifest{"blur", "x86-64-linux-cuda", "blur_0", image_signature(), Device::cuda, 0x1p-23};
  manifest.signature[0].alignment = 16;
  manifest.signature[0].dimensions[1] = {
      .min = binary(Op::maximum, constant(-3), {.op = Op::scalar, .argument = "gain"}),
      .stride = multiple(stride("input", 1), 4),
      .estimate = 2048};
  manifest.signature[1].default_value = -std::numeric_limits<double>::infinity();
  manifest.signature[2].dimensions[2].extent_is_required = true;
  return manifest;
}

Manifest parse_edited(const std::string& from, const std::string& to) {
  std::string text = to_json(rich_manifest());
  return parse_manifest(text.replace(text.find(from), from.size(), to));
}

TEST_CASE("a manifest survives JSON") { CHECK(parse_manifest(to_json(rich_manifest())) == rich_manifest()); }

TEST_CASE("a damaged manifest is refused") {
  CHECK_THROWS_WITH_AS(parse_manifest(to_json(rich_manifest()).substr(0, 200)), Contains("not a kernel's"), Error);
  CHECK_THROWS_WITH(parse_edited("\"version\": 1", "\"version\": 2"), Contains("has version 2"));
  CHECK_THROWS_WITH(parse_edited("\"f32\"", "\"f8\""), Contains("arguments[0].type is \"f8\", but there is no such"));
  CHECK_THROWS_WITH(parse_edited("\"maximum\"", "\"pow\""), Contains("is \"pow\", but it must be one of"));
  CHECK_THROWS_WITH(parse_edited("\"gain\"", "\"loss\""),
                    Contains("a formula of input reads what the signature lacks"));
  CHECK_THROWS_WITH(parse_edited(": 16", ": 12"), Contains("alignment is 12"));
  CHECK_THROWS_WITH(parse_manifest(std::string(100000, '[')), Contains("nests deeper than 256 levels"));
}

TEST_CASE("formulas divide as Halide does, and saturate") {
  for (std::int64_t a = -7; a <= 7; ++a) {
    for (const std::int64_t b : {-3, -1, 2, 4}) {
      const std::int64_t remainder = apply_operator(Op::mod, a, b);
      CHECK((remainder >= 0 && remainder < std::abs(b)));
      CHECK(apply_operator(Op::div, a, b) * b + remainder == a);
    }
  }
  CHECK(apply_operator(Op::div, 5, 0) == 0);
  CHECK(apply_operator(Op::mod, 5, 0) == 0);
  CHECK(apply_operator(Op::mul, 1LL << 40, 1LL << 40) == std::numeric_limits<std::int64_t>::max());
}

}  // namespace
}  // namespace weft::test
