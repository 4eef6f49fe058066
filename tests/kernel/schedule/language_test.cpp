#include <doctest/doctest.h>

#include <algorithm>

#include "dsl/kernel/schedule/term.h"
#include "runtime/io/file.h"
#include "tests/kernel/schedule/shorthand.h"

namespace weft::test {
namespace {

std::string value_of(const std::string& expression, const ScheduleContext& context = {}) {
  const bool is_condition = refusal("f.specialize(" + expression + ");", context) == "no error";
  const std::string call = is_condition ? "f.specialize(" : "f.dim(0).set_min(";
  return to_string(evaluated(call + expression + ");", context).directives.at(0).arguments.at(0));
}

TEST_CASE("a chain is a flat list of directives with spans") {
  const Schedule schedule =
      evaluated("f.update().split(r.x, xo, xi, 4 * 2, Halide::TailStrategy::RoundUp).serial(xo);");
  const Term stage = method_term("update", {name_term("f"), integer_term(0)});
  const Schedule expected{
      {{stage, "split", {name_term("r.x"), name_term("xo"), name_term("xi"), integer_term(8), name_term("RoundUp")}},
       {stage, "serial", {name_term("xo")}}}};
  REQUIRE(schedule == expected);
  const auto text = [](const Span& span) { return span.source->text.substr(span.begin, span.end - span.begin); };
  CHECK(text(schedule.directives[0].span) == "split");
  CHECK(text(schedule.directives[0].arguments[3].span) == "4 * 2");
  CHECK(text(schedule.directives[1].subject.span) == "f.update()");
  CHECK(text(root_of(schedule.directives[1].subject).span) == "f");
  CHECK(evaluated(" // Nothing.\n;").directives.empty());
}

TEST_CASE("constants fold as the C++ compiler folds them") {
#define CHECK_FOLDS(expression) CHECK(value_of(#expression) == std::to_string(expression))
  CHECK_FOLDS(1 + 2 * 3 - 10 / 4 % 3);
  CHECK_FOLDS(-7 / 2 * 10 + -7 % 2);
  CHECK_FOLDS(100 - 10 - 1);
  CHECK_FOLDS((1 << (2 + 1)) + (-9 >> 1));
  CHECK_FOLDS(0x1F + 010 + 0b11 + 4u + 1'000L);
  CHECK_FOLDS(1 > 2 ? 3 : 2 >= 2 && !0 ? 5 : 6);
  CHECK_FOLDS(std::min(3, std::max(1, 2)) + std::abs(-4) + std::clamp(9, 0, 5));
  CHECK_FOLDS(static_cast<int>(2.5f * 3 + 1e1 - .25) + (int)-1.9);
#undef CHECK_FOLDS
  CHECK(value_of("1 + 1 << 2 == 8 || 1 / 0") == "true");
  CHECK(value_of("select(1.5 < 1, 2, 3) + {4, 5}[1] + {4, 5}.size()") == "10");
  CHECK(value_of("(-9223372036854775807 - 1) % -1") == "0");
  CHECK(value_of("TailStrategy::RoundUp != RoundUp") == "false");
}

TEST_CASE("what depends on an unknown name stays symbolic") {
  CHECK(value_of("input.dim(1 - 1).extent() % (2 * 2) == 0") == "input.dim(0).extent() % 4 == 0");
  CHECK(value_of("-n * (a + b) - (c - d)") == "(0 - n) * (a + b) - (c - d)");
  CHECK(value_of("n > 1 ? a : abs(b)") == "select(n > 1, a, abs(b))");
  CHECK(value_of("true && !(a || b)") == "!(a || b)");
  CHECK(value_of("clamp(n, 1, 8) + (n << 3) + (n >> 1)") == "max(min(n, 8), 1) + n * 8 + n / 2");
  CHECK(value_of("cast<uint8_t>(n) + cast(Float(32), f.output_buffer().width())") ==
        "cast<u8>(n) + cast<f32>(f.output_buffer().width())");
}

TEST_CASE("a file reads its target and the generator's constants") {
  const ScheduleContext context{{"gpu", "cuda"}, 64, {{"stages", "3"}, {"stage.size", "2"}}};
  CHECK(value_of("natural_vector_size<float>() + target.natural_vector_size(UInt(8))", context) == "80");
  CHECK(value_of("get_target().natural_vector_size<Halide::float16_t>()", context) == "32");
  CHECK(value_of("target.has_gpu_feature() && has_feature(Target::CUDA) && !has_feature(avx512)", context) == "true");
  CHECK(value_of("get_target().has_gpu_feature()") == "false");
  CHECK(value_of("stages * stage.size()", context) == "6");
  CHECK(printed("int stages = 5; f.unroll(x, stages);", context) == "f.unroll(x, 5);\n");
  CHECK(printed("for (Func s : stage) s.async();", context) == "stage_0.async();\nstage_1.async();\n");
}

TEST_CASE("a pasted schedule may test the target, and ask about the algorithm") {
  const ScheduleContext context{
      .target = "x86-64-linux-avx512_skylake-no_bounds_query",
      .properties = {{"f.type", "u16"}, {"f.types", "{u16}"}, {"f.args", "{x, y}"}, {"f.num_update_definitions", "2"}}};
  for (const char* holds :
       {"get_target().arch == Target::X86 && this->get_target().arch != Halide::Target::Arch::ARM",
        "target.bits == 64 && target.os == Target::Linux", "!using_autoscheduler()",
        "has_feature(Target::AVX512_Skylake) && has_feature(Target::NoBoundsQuery) && !has_feature(Target::HVX)",
        "target.features_any_of({Target::HVX, Target::AVX512_Skylake})",
        "!target.features_all_of({Target::HVX, Target::AVX512_Skylake})",
        "f.type() == UInt(16) && f.types()[0] != type_of<float>()", "natural_vector_size(f.type()) == 16",
        "f.type().bits() == 16 && f.type().is_uint() && !f.type().is_float()", "int(2.5f) == 2"}) {
    CHECK_MESSAGE(value_of(holds, context) == "true", std::string(holds));
  }
  CHECK(printed("Target t = get_target(); int n; if (t.arch == Target::ARM) n = 4; else n = 8;"
                "Func(f).unroll(f.args().back(), n); ((Func)f).update(f.num_update_definitions() - 1).unscheduled();",
                context) == "f.unroll(y, 8);\nf.update(1).unscheduled();\n");
  CHECK(printed("auto g = f.in(); g.unroll(x, g.type().bytes());", context) == "auto g = f.in();\ng.unroll(x, 2);\n");
  CHECK(first_line(refusal("int n; f.unroll(x, n);")) == "s:1:20: error: n has no value yet");
  CHECK(first_line(refusal("f.unroll(x, g.type().bits());", context)) == "s:1:15: error: g.type() is not known");
}

TEST_CASE("bindings, loops and branches") {
  CHECK(printed(R"(Var xo, xi("inner"), y{"y"}; RVar k; f.split(k, xo, xi, 2).serial(y);)") ==
        "f.split(k, xo, inner, 2).serial(y);\n");
  CHECK(printed("int n = 2.9; { int n = 8; n /= 2; f.unroll(x, n); } n *= 3; n++; f.unroll(y, n);") ==
        "f.unroll(x, 4).unroll(y, 7);\n");
  CHECK(printed("for (int i = 4; i > 0; i -= 3) stage[i].async();") == "stage_4.async();\nstage_1.async();\n");
  CHECK(printed("std::vector<Func> all{a, b}; for (const auto& f : all) { f.async(); }") == "a.async();\nb.async();\n");
  CHECK(printed("for (int i = 0; i < 3; ++i) if (i == 0) a.async(); else if (i == 1) b.async(); else c.async();") ==
        "a.async();\nb.async();\nc.async();\n");
  CHECK(printed("Stage s = f.update(1); constexpr TailStrategy t = GuardWithIf; s.unroll(x, 2, t);") ==
        "f.update(1).unroll(x, 2, GuardWithIf);\n");
}

TEST_CASE("chains pass their subjects on") {
  CHECK(printed("input.set_host_alignment(64).dim(0).set_stride(3).dim(2).set_bounds(0, 3); fast_math();") ==
        "input.set_host_alignment(64);\ninput.dim(0).set_stride(3);\ninput.dim(2).set_bounds(0, 3);\nfast_math();\n");
  CHECK(printed("f.store_at(LoopLevel::root()).compute_at(g, Var::outermost());") ==
        "f.store_at(LoopLevel::root()).compute_at(g, Var::outermost());\n");
}

TEST_CASE("results have names that nothing else has") {
  CHECK(printed("auto packed = b.in().compute_root(); packed.async();") ==
        "auto packed = b.in();\npacked.compute_root().async();\n");
  CHECK(printed("b.in().in(); f.clone_in(g); p.update().rfactor(k, u); f.specialize(n > 1);") ==
        "auto b_in = b.in();\nauto b_in_in = b_in.in();\nauto f_clone = f.clone_in(g);\n"
        "auto p_intm = p.update(0).rfactor(k, u);\nauto f_case = f.specialize(n > 1);\n");
  CHECK(printed("for (auto f : {a, b}) auto w = f.in();") == "auto w = a.in();\nauto w_2 = b.in();\n");
  CHECK(printed("b.in(); int b_in = 0;") == "auto b_in_2 = b.in();\n");
  CHECK(printed("{ auto b = b.in(); b.async(); } b.memoize();") == "auto b_2 = b.in();\nb_2.async();\nb.memoize();\n");
  CHECK(printed("auto s_1 = b.in(); s[1].async();") == "auto s_1_2 = b.in();\ns_1.async();\n");
  CHECK(printed("auto w = b.in(); auto same = w; same.async();") == "auto w = b.in();\nw.async();\n");
}

TEST_CASE("params have defaults, choices and overrides") {
  const ScheduleFile file = ScheduleFile::parse(
      "param n = 8 in {4, 8}; param m = n / 2 in 1..3; param tail = TailStrategy::RoundUp; param on = true;\n"
      "if (on && tail != ShiftInwards) f.unroll(x, n + m, tail);");
  CHECK(file.param_names() == std::vector<std::string>{"n", "m", "tail", "on"});
  const std::vector<ScheduleFile::Param> params = file.params({.params = {{"n", "20"}}});
  CHECK(params.at(0).choices == std::vector{integer_term(4), integer_term(8)});
  CHECK(params.at(1).value == integer_term(10));
  CHECK(params.at(1).choices == std::vector{integer_term(1), integer_term(2), integer_term(3)});
  CHECK(params.at(2).value == name_term("RoundUp"));
  CHECK(to_string(file.evaluate()) == "f.unroll(x, 12, RoundUp);\n");
  CHECK(to_string(file.evaluate({.params = {{"m", "1"}, {"tail", "Predicate"}, {"other", "("}}})) ==
        "f.unroll(x, 9, Predicate);\n");
  CHECK(file.evaluate({.params = {{"on", "false"}}}).directives.empty());
  CHECK(
      error_of([&] { file.evaluate({.params = {{"n", "true"}}}); }) ==
      "<value of n>:1:1: error: param n must be an integer, not true\n  1 | true\n    | ^~~~\nhint: its default is 8");
}

TEST_CASE("requires says where a file applies") {
  const ScheduleFile file = ScheduleFile::parse("requires cuda, f16 || bf16; requires !sm_90a;");
  CHECK(file.requirements() == std::vector<std::string>{"cuda", "f16 || bf16", "!sm_90a"});
  CHECK(file.applies({{"cuda", "bf16"}}));
  CHECK_FALSE(file.applies({{"cuda", "f32"}}));
  CHECK_FALSE(file.applies({{"cpu", "f16"}}));
  CHECK_FALSE(file.applies({{"cuda", "f16", "sm_90a"}}));
}

TEST_CASE("a file may state its version, and `version` is still a name") {
  CHECK(printed("\xEF\xBB\xBF// Strips.\r\nversion 1;\r\nf.async();") == "f.async();\n");
  CHECK(printed("version.async(); int version = 2; f.unroll(x, version);") == "version.async();\nf.unroll(x, 2);\n");
}

TEST_CASE("the summary is the opening comment") {
  CHECK(ScheduleFile::parse("\xEF\xBB\xBF// Strips,\r\n//  sliding. \r\n\r\n// No.").summary() == "Strips, sliding.");
  CHECK(ScheduleFile::parse("\n/* One\n * two. */ // No.").summary() == "One two.");
  CHECK(ScheduleFile::parse("f.async(); // No.").summary().empty());
}

TEST_CASE("encodings and line ends do not matter") {
  const Schedule expected = evaluated("f.async();\ng.async();\n");
  CHECK(evaluated("\xEF\xBB\xBF// c\r\nf.async();\r\n\tg.async();") == expected);
  CHECK(evaluated("// c\rf\u00A0.async();/* \xFF */\rg.async(); // c") == expected);
  const std::u16string wide = u"\uFEFF// \u00E9\U0001F600\r\nf.async(); g.async();";
  for (const int first_shift : {0, 8}) {
    std::string bytes;
    for (const char16_t unit : wide)
      bytes += {static_cast<char>(unit >> first_shift), static_cast<char>(unit >> (8 - first_shift))};
    const TempDir folder;
    write_file(folder.path() / "wide.sched", bytes);
    const ScheduleFile file = ScheduleFile::read(folder.path() / "wide.sched");
    CHECK(file.evaluate() == expected);
    CHECK(file.summary() == "\u00E9\U0001F600");
  }
}

}  // namespace
}  // namespace weft::test
