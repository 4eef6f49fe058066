// The readers of JSON fields and of numbers, through their public headers.

#include <doctest/doctest.h>
#include <weft/error.h>
#include <weft/json.h>
#include <weft/number.h>

#include <array>
#include <cmath>
#include <optional>

namespace weft::test {
namespace {

using doctest::Contains;

TEST_CASE("a number is the whole text, in decimal, and fits its type") {
  CHECK(parse_number<int>("010") == 10);
  CHECK(parse_number<std::int8_t>("-128") == -128);
  CHECK(parse_number<double>("2.5e-1") == 0.25);
  CHECK(std::isinf(*parse_number<float>("-inf")));
  for (const char* text : {"", " 1", "1 ", "+1", "1x", "0x10", "1.0", "-1", "256"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_number<std::uint8_t>(text));
  }
  CHECK_FALSE(parse_number<double>("1e999"));
}

TEST_CASE("JSON fields give their values exactly, and null counts as absent") {
  const JsonField json = JsonField::parse(
      R"({"n": 9007199254740993, "two": 2.0, "none": null, "list": [[1], {"kind": "b"}], "low": -Infinity, "s": "NaN"})");
  CHECK(json["n"].integer() == 9007199254740993);
  CHECK((json["two"].integer(1, 2) == 2 && !json["two"].is_integer()));
  CHECK((!json["none"] && json["none"].is_null() && !json["other"].is_null() && !json["other"]["deeper"]));
  CHECK(json["none"].otherwise(json["two"]).number() == 2);
  CHECK(json["none"].flag(true));
  CHECK(json["list"].items()[1]["kind"].choice(std::array<std::string_view, 2>{"a", "b"}) == 1);
  CHECK(json["list"].dump() == R"([[1],{"kind":"b"}])");
  CHECK((json["low"].text() == "-inf" && json["s"].text() == "NaN"));
}

TEST_CASE("a JSON field of the wrong kind is named with its value") {
  const JsonField json = JsonField::parse(R"({"a": {"b\n": [1, 2.5, 18446744073709551615]}, "version": 3})");
  const std::vector<JsonField> items = json["a"]["b\n"].items();
  CHECK_THROWS_WITH_AS(items[1].integer(0, 9), R"(a.b\n[1] is 2.5, but it must be a whole number from 0 to 9)", Error);
  CHECK_THROWS_WITH(items[2].integer(), Contains("18446744073709551615, but it must be a whole number"));
  CHECK_THROWS_WITH(json["a"]["c"]["d"].text(), "a.c.d is missing, but it must be a string");
  CHECK_THROWS_WITH(json["a"].as_root()["c"].number(), "c is missing, but it must be a number");
  CHECK_THROWS_WITH(json.allow_only_keys({"a", "versions"}), Contains("did you mean versions?"));
  json["version"].check_version(3);
  std::optional<Error::Code> code;
  try {
    json["version"].check_version(2);
  } catch (const Error& error) {
    code = error.code();
  }
  CHECK(code == Error::newer_version);
}

TEST_CASE("bad JSON is refused at its place") {
  CHECK_THROWS_WITH(JsonField::parse("{\"a\": NaN,\n\"é\": }"), Contains("at line 2, column 6"));
  CHECK_THROWS_WITH(JsonField::parse("[]"), Contains("must hold a JSON object"));
  CHECK_THROWS_WITH(JsonField::parse(R"({"a": [[]]})", {.max_depth = 2}), Contains("deeper than 2"));
  const char* repeated = R"({"a": {"b": 1}, "a": 2})";
  CHECK_THROWS_WITH(JsonField::parse(repeated), Contains("\"a\" twice"));
  CHECK(JsonField::parse(repeated, {.allow_repeated_keys = true})["a"].integer() == 2);
}

}  // namespace
}  // namespace weft::test
