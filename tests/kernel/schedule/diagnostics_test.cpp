#include <doctest/doctest.h>

#include "runtime/support/diagnostic.h"
#include "tests/kernel/schedule/shorthand.h"
#include "tests/support/golden.h"

namespace weft::test {
namespace {

constexpr const char* mistakes[] = {
    // Text
    "f.async()\ng.async();",
    "f.async(); /* open",
    "f.specialize_fail(\"open);",
    R"(f.specialize_fail("\q");)",
    "f.unroll(x, 4x);",
    "f.unroll(x, 99999999999999999999);",
    "f.unroll(x, \u201C4\u201D);",
    "f.unroll(x,",
    "#include \"Halide.h\"",
    // Statements
    "while (true) {}",
    "void tile(Func f) {}",
    "int twice(int n) { return 2 * n; }",
    "auto g = [](Func f) {};",
    "{ f.async();",
    "blur_x;",
    "f.update();",
    "f.async().compute_root;",
    "Fnuc g = f;",
    "Func g;",
    "Func g = 3;",
    "int n = 1; int n = 2;",
    "const int n = 1; n += 1;",
    "n = 1;",
    "if (input.width() > 64) f.async();",
    "for (Func s : stage) s.async();",
    "{ param n = 1; }",
    "param n = 1.5;",
    "param n = 1 in {1, true};",
    "param n = 1 in 8..1;",
    "param t = RoundUp in {GuardWithif};",
    "requires cdua;",
    "requires cpu + 1;",
    "requires cpu, f16 || bf16;",
    "// Later, with new syntax.\nversion 2; f @ g;",
    "version 0;",
    "version 1.0;",
    "f.async(); version 1;",
    // Expressions
    "int n = 4 / (2 - 2);",
    "auto n = input.width() % 0;",
    "int n = 9223372036854775807 + 1;",
    "int n = (-9223372036854775807 - 1) / -1;",
    "int n = 1 << 64;",
    "int n = {1} + 1;",
    "int n = {1, 2}[2];",
    "stage[-1].async();",
    "int n = natural_vector_size<flaot>();",
    "bool b = has_feature(avx521);",
    "fast_maht();",
    "int n = input.extent();",
    // Directives
    "f.vectorise(x, 8);",
    "f.allow_race_conditions();",
    "f.set_estimate(x, 0, 1024);",
    "f.split(x, xo, 8);",
    "f.split(x, xo, 8, xi);",
    "f.tile(x, y);",
    "f.tile({x, y}, {xi, yi}, {8, 0});",
    "f.tile({x, y}, {xi}, {8, 8});",
    "f.gpu(x, y, c);",
    "f.gpu_tile(x, xi, 8, GuardWithif);",
    "f.vectorize(x, GuardWithIf);",
    "f.vectorize(x, 8, MemoryType::Auto);",
    "f.vectorize(x, 8, MemoryType::GuardWithIf);",
    "f.vectorize(x, 8, TailStratgy::Auto);",
    "int n = 0;\nf.vectorize(x, n);",
    "f.unroll(x, 1 << 31);",
    "f.bound(x, -3000000000, 4);",
    "f.compute_at(g);",
    "f.update().rfactor({r.x, u});",
    "input.set_stride(1);",
    "f.update().compute_at(g, x);",
    "compute_root();",
};

TEST_CASE("each mistake has its own message") {
  std::string all;
  for (const char* text : mistakes) {
    CAPTURE(text);
    const std::string message = refusal(text);
    CHECK(message.find("\nhint: ") != std::string::npos);
    all += (all.empty() ? "" : "\n") + message + "\n";
  }
  check_golden("tests/kernel/schedule/diagnostics.txt", all);
}

TEST_CASE("the caret counts characters, and lines up under tabs") {
  CHECK(refusal("//\r\n//\r\t/* \u00E9\x1B */ f.unroll(x, -1);\r\n") ==
        "s:3:23: error: unroll's factor must be positive, not -1\n"
        "  3 | \t/* \u00E9? */ f.unroll(x, -1);\n"
        "    | \t                     ^~\n"
        "hint: use a value from 1 to 2147483647");
  CHECK(first_line(refusal(std::string("f\0", 2))) == "s:1:2: error: unexpected byte 0x00");
}

TEST_CASE("a long line is elided around the caret") {
  CHECK(refusal(repeat(" ", 1000) + "@" + repeat("x", 1000)) ==
        "s:1:1001: error: unexpected character '@'\n  1 | ..." + repeat(" ", 70) + "@" + repeat("x", 69) +
            "...\n    | " + repeat(" ", 73) + "^\nhint: remove it, or put it in a comment");
}

TEST_CASE("a span may have no source") {
  CHECK(to_string(Span()).empty());
  CHECK(render_diagnostic({}, "warning", "slow", "") == "warning: slow");
}

TEST_CASE("only a near name is suggested") {
  CHECK(suggest("blru_x", {"blur_y", "blur_x"}, "Funcs") == "did you mean blur_x? the Funcs are blur_y, blur_x");
  CHECK(suggest("z", {"x", "y"}, "Vars") == "the Vars are x, y");
  CHECK(suggest("z", {}, "Vars") == "there are no Vars");
}

TEST_CASE("limits are refused with a location") {
  const auto cause = [](const std::string& text) {
    const std::string line = first_line(refusal(text));
    CHECK(line.starts_with("s:1:"));
    return line.substr(line.find("error: ") + 7);
  };
  CHECK(cause(repeat(" ", (4 << 20) + 1)) == "this schedule has 4194305 bytes, and the limit is 4194304");
  for (const char* opener : {"(", "{", "!", "if (1) ", "f(", "a[", "1 ? 1 : ", "1 || 1 && 1 == 1 < 1 + 1 * ("}) {
    CHECK(cause(repeat(opener, 5000)) == "this is nested more than 200 deep");
  }
  CHECK(cause("for (int i = 0; i < 1; i += 0) {}") == "this schedule's loops run more than 100000 times");
  CHECK(cause("for (int i = 0; i < 60000; ++i) f.async().async();") == "this schedule has more than 100000 directives");
  CHECK(cause("auto e = n" + repeat(" + 1", 5000) + ";") == "this value is nested more than 64 deep");
  CHECK(cause("auto e = n; for (int i = 0; i < 60; ++i) e = e + e;") == "this value has more than 10000 parts");
  CHECK(cause("auto e = \"" + repeat("x", 500'000) + "\"; for (int i = 0; i < 9999; ++i) e = e;") ==
        "this schedule takes more than 5000000 steps to evaluate");
}

TEST_CASE("length alone is not nesting") {
  CHECK(printed("f.unroll(x, 1" + repeat(" + 1", 49'999) + ");") == "f.unroll(x, 50000);\n");
  CHECK(evaluated("f" + repeat(".in()", 20'000) + ";").directives.size() == 20'000);
  CHECK(printed(repeat("if (false) {} else ", 5000) + "f.async();") == "f.async();\n");
}

}  // namespace
}  // namespace weft::test
