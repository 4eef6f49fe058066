#include "dsl/tools/export/export.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/compile.h>
#include <weft/export.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/generator.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/explain/show.h"
#include "dsl/tools/export/autoscheduler.h"
#include "dsl/tools/export/cpp_source.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/io/file.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/random_schedule.h"
#include "tests/tools/export/fixtures.h"

namespace weft::test {
namespace {

/// The loops, allocations, branches and stores that Halide alone lowers a graph to, without their names.
class Skeleton : public ir::IRVisitor {
 public:
  Skeleton(const FuncGraph& graph, const Target& target) {
    Halide::Pipeline pipeline(std::vector<Halide::Func>(graph.outputs.begin(), graph.outputs.end()));
    const Halide::Target lowered =
        halide_target(target).with_feature(Halide::Target::NoAsserts).with_feature(Halide::Target::NoBoundsQuery);
    pipeline.compile_to_module(pipeline.infer_arguments(), "skeleton", lowered).get_conceptual_stmt().accept(this);
  }

  std::string text;

 private:
  using ir::IRVisitor::visit;

  static std::string if_constant(const Expr& expr) { return ir::is_const(expr) ? text_of(expr) : "?"; }

  void visit(const ir::For* loop) override {
    text += fmt::format("{} {} {} {{\n", text_of(loop->for_type), if_constant(loop->extent),
                        text_of(loop->partition_policy));
    loop->body.accept(this);
    text += "}\n";
  }
  void visit(const ir::Allocate* allocation) override {
    text += fmt::format("allocate {} in {}", text_of(allocation->type), text_of(allocation->memory_type));
    for (const Expr& extent : allocation->extents) text += " " + if_constant(extent);
    text += "\n";
    allocation->body.accept(this);
  }
  void visit(const ir::Store* store) override {
    text += fmt::format("store {} if {}\n", text_of(store->value.type()), if_constant(store->predicate));
  }
  void visit(const ir::IfThenElse* branch) override {
    text += branch->else_case.defined() ? "either\n" : "if\n";
    ir::IRVisitor::visit(branch);
  }
  void visit(const ir::Call* call) override {
    if (call->is_intrinsic(ir::Call::prefetch)) text += "prefetch\n";
    ir::IRVisitor::visit(call);
  }
};

Schedule evaluate(const ScheduleFile& file, const Algorithm& algorithm) {
  return file.evaluate(schedule_context(algorithm, algorithm.state().options.target));
}

/// The skeletons of the original and of its export, replayed.
std::pair<std::string, std::string> skeletons(const Algorithm& algorithm, const FuncGraph& original,
                                              const std::string& exported) {
  const Target& target = algorithm.state().options.target;
  const ScheduledGraph replayed = apply_schedule(algorithm, evaluate(ScheduleFile::parse(exported), algorithm), target);
  const std::string expected = Skeleton(original, target).text;
  CHECK(has(expected, "store"));
  return {expected, Skeleton(replayed.graph, target).text};
}

/// The outermost statements. Inlining changes the order of Funcs that do not depend on each other.
std::multiset<std::string> in_any_order(const std::string& skeleton) {
  std::multiset<std::string> statements;
  std::string statement;
  std::istringstream lines(skeleton);
  for (std::string line; std::getline(lines, line);) {
    statement += line + "\n";
    if (std::ranges::count(statement, '{') == std::ranges::count(statement, '}'))
      statements.insert(std::exchange(statement, ""));
  }
  return statements;
}

void check_own_export(const Algorithm& algorithm) {
  const Algorithm::State& state = algorithm.state();
  const std::string exported = export_own_schedule(algorithm);
  INFO(exported);
  const FuncGraph original = run_generator(state.generator, state.options, /*expect_autoscheduler=*/false).graph;
  const auto [expected, actual] = skeletons(algorithm, original, exported);
  CHECK(actual == expected);
}

void check_answers(const Algorithm& algorithm, const Schedule& schedule, const Size& size) {
  const Kernel kernel = compile(algorithm, schedule);
  const Tensors inputs = random_inputs(algorithm, size);
  CHECK(difference(kernel.run(inputs), compile_reference(algorithm).run(inputs), manifest_of(kernel).epsilon) == "");
}

void check_autoscheduler(const Algorithm& algorithm, const std::string& name) {
  CAPTURE(algorithm.name());
  CAPTURE(name);
  const AutoscheduleOptions options = completed({.name = name, .parallelism = 8}, algorithm);
  const std::string exported = export_autoschedule(algorithm, options);
  INFO(exported);
  const auto [expected, actual] = skeletons(algorithm, run_autoscheduler(algorithm.state(), options), exported);
  CHECK(in_any_order(actual) == in_any_order(expected));
}

const std::string pasted = WEFT_SOURCE_DIR "/tests/tools/export/generators/pasted.cpp";

/// Each line with the loops around it. The order of Funcs that do not depend on each other follows their names.
std::multiset<std::string> lines_in_loops(const std::string& skeleton) {
  std::multiset<std::string> found;
  std::vector<std::string> around = {""};
  std::istringstream lines(skeleton);
  for (std::string line; std::getline(lines, line);) {
    if (line == "}") {
      around.pop_back();
    } else {
      found.insert(around.back() + line);
      if (line.ends_with('{')) around.push_back(around.back() + line);
    }
  }
  return found;
}

struct Paste {
  std::string schedule;
  Target target;
};

/// Builds the generator with the C++ of every schedule in it, and holds plain Halide's loops equal to Weft's.
void check_pasted(const std::vector<Paste>& pastes) {
  const std::string bare = load_generator_file(pasted);
  std::vector<std::string> sources, expected;
  for (const auto& [text, target] : pastes) {
    INFO(text);
    const Algorithm algorithm(bare, {.target = target});
    const Schedule schedule = evaluate(ScheduleFile::parse(text), algorithm);
    sources.push_back(
        fmt::format("if (choice == {})\n{}", sources.size(), cpp_source(algorithm, schedule, target).text));
    expected.push_back(Skeleton(apply_schedule(algorithm, schedule, target).graph, target).text);
  }
  const TempDir folder;
  write_file(folder.path() / "pasted.inc", fmt::to_string(fmt::join(sources, "")));
  const std::string filled = load_generator_file(pasted, {folder.path()});
  for (std::size_t i = 0; i < pastes.size(); ++i) {
    INFO(pastes[i].schedule, "\n", sources[i]);
    const GeneratorOptions options{.target = pastes[i].target, .params = {{"choice", std::to_string(i)}}};
    const FuncGraph graph = run_generator(filled, options, /*expect_autoscheduler=*/false).graph;
    CHECK(lines_in_loops(Skeleton(graph, pastes[i].target).text) == lines_in_loops(expected[i]));
  }
}

TEST_CASE("a schedule as C++ gives plain Halide the same loops") {
  check_pasted({
      {R"(output.tile(x, v0, xo, yo, xi, yi, 16, 4).fuse(xo, yo, t).parallel(t).vectorize(xi, 4).never_partition(xi);)"},
      {R"(output.parallel(v0, 8).never_partition_all();
          Var("default").store_at(output, v0).compute_at(output, v0_task).fold_storage(v0, 4).vectorize(x, 4);
          f0.compute_at(LoopLevel(output, v0_task)).update().unroll(r0).unroll(x, 2, Auto).reorder(x_unroll, r0, x);
          for (Func f : side) f.compute_root().reorder_storage(v0, x).align_storage(x, 8).align_bounds(x, 2);
          side[1].compute_with(side[0], v0, {{v0, AlignStart}});)"},
      {R"(fast_math();
          auto parts = Var("default").update().split(r.x, o, i, 2).rfactor({{o, u}, {r.y, w}});
          parts.compute_at(f0, x).unroll(u).update().unroll(i);
          f0.update().unscheduled();
          Var("default").compute_at(f0, x).update().atomic().vectorize(o);
          output.tile({x, v0}, {i, j}, {4, 2}, {RoundUp, GuardWithIf}).rename(j, row).stream_stores();)"},
      {R"(input.set_host_alignment(16).dim(0).set_stride(Expr());
          output.dim(1).set_min(0);
          output.specialize(abs(gain) > 1 && input.dim(0).stride() == 1).vectorize(x, 8);
          output.specialize(cast<float>(min(output.width(), 9)) > 2.5f).prefetch(input, v0, v0, 2, Clamp);
          output.specialize_fail("a \"narrow\" output");
          output.partition(x, Never);
          input.in().compute_root().store_in(Heap);
          side[0].compute_root();
          padded.in({side[0], side[1]}).compute_root().bound_extent(x, output.width() + 8);)"},
      {R"(output.gpu_tile(x, v0, xi, yi, 8, 4, GuardWithIf, CUDA);
          Var("default").compute_at(output, x).store_in(GPUShared).gpu_threads(x, v0).update().gpu_threads(x, v0);
          side[0].compute_root().gpu_single_thread();
          padded.clone_in(side[0]).compute_at(side[0], outermost_thread).hoist_storage(side[0], outermost_thread);)",
       Target("cuda", "sm_80")},
  });
}

TEST_CASE("random schedules as C++ give plain Halide the same loops" * doctest::test_suite("full")) {
  const Algorithm algorithm(load_generator_file(pasted));
  std::vector<Paste> pastes;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    const std::string text = random_schedule(algorithm, Target(), seed);
    try {
      show_code(algorithm, evaluate(ScheduleFile::parse(text), algorithm), Target(), "stmt");
    } catch (const Error&) {
      continue;  // Weft refuses this one.
    }
    const Schedule schedule = evaluate(ScheduleFile::parse(text), algorithm);
    if (!has(cpp_source(algorithm, schedule, Target()).text, "reduction's range")) pastes.push_back({text});
  }
  REQUIRE(pastes.size() > 10);
  check_pasted(pastes);
}

TEST_CASE("the C++ reads as a person would write it, and names what only Weft has") {
  std::string notes;
  const Workload workload(pasted, {.on_note = [&](const std::string& note) { notes += note; }});
  const ScheduleFile file = ScheduleFile::parse(
      "param rows = 8; any_size(); output.split(v0, yo, yi, rows); f0.compute_at(output, yo).update().unroll(x, 2);");
  CHECK(export_schedule(workload, {.schedule = NamedSchedule{"mine", file}, .cpp = true}) ==
        R"(// A schedule for pasted. Paste it at the end of generate(), in place of any other.
{
  using namespace Halide;
  // The indices hold for the algorithm as it is now. Variables of your own can stand in for these.
  Pipeline pipeline = this->get_pipeline();
  Func output = pipeline.get_func(6);
  Var v0 = output.args()[1];
  Func f0 = pipeline.get_func(5);
  Var x = f0.args()[0];
  Var yo("yo"), yi("yi");

  output.split(v0, yo, yi, 8);
  f0.compute_at(output, yo);
  f0.update(0).unroll(x, 2, TailStrategy::GuardWithIf);
  // Only Weft has any_size().
  // Weft keeps these floats exact. Halide needs the target feature strict_float for that.
}
)");
  CHECK(notes == "plain Halide lacks any_size, which the C++ leaves out");
  CHECK(has(export_schedule(workload, {.schedule = NamedSchedule{"mine", file}}), "output.split(v0, yo, yi, 8);"));
}

TEST_CASE("a pasted schedule sees the real target and the algorithm's types") {
  const Target target("x86-64-linux-avx512_skylake");
  const Algorithm algorithm = plain_algorithm("blur", {.target = target});
  const ScheduleFile file = ScheduleFile::parse(
      "if (get_target().arch == Target::X86 && get_target().has_feature(Target::AVX512_Skylake))"
      "  output.vectorize(output.args()[input.dimensions() - 1], natural_vector_size(input.type()));");
  CHECK(to_string(evaluate(file, algorithm)) == "output.vectorize(y, 32);\n");

  const ScheduleFile by_mode = ScheduleFile::parse(R"(if (mode == "squared") rows.unroll(x, 2);)");
  CHECK(evaluate(by_mode, plain_algorithm("survey", {.params = {{"mode", "squared"}}})).directives.size() == 1);
  CHECK(evaluate(by_mode, plain_algorithm("survey")).directives.empty());
  const ScheduleFile by_index = ScheduleFile::parse("auto window = r; energy.update().reorder(window[1], r[0]);");
  CHECK(to_string(evaluate(by_index, plain_algorithm("busy"))) == "energy.update(0).reorder(r.y, r.x);\n");
}

TEST_CASE("an export lowers to what plain Halide makes of the generator") {
  for (const char* name : {"blur", "survey", "histogram", "halve", "product", "two_faced", "total", "busy"}) {
    CAPTURE(name);
    check_own_export(plain_algorithm(name));
  }
  check_own_export(plain_algorithm("busy", {.target = Target("cuda", "sm_80")}));
}

TEST_CASE("names do not depend on what else the process has made") {
  for (const char* name : {"halve", "total"}) {
    const Algorithm first = plain_algorithm(name);
    const Algorithm second = plain_algorithm(name);
    CHECK(first.state().fingerprint == second.state().fingerprint);
    CHECK(export_own_schedule(first) == export_own_schedule(second));
  }
}

TEST_CASE("under fast_math a clamp stays exact only where it can meet a NaN") {
  const auto stmt = [](const char* name) {
    const Algorithm algorithm = plain_algorithm("tone", {.type = *parse_dtype(name)});
    return show_code(algorithm, evaluate(own_schedule(algorithm), algorithm), Target(), "stmt");
  };
  CHECK_FALSE(has(stmt("u8"), "strict_min"));
  CHECK(has(stmt("f32"), "strict_min"));
}

TEST_CASE("an export reads as a person would write it, and says what Halide implied") {
  CHECK(export_own_schedule(plain_algorithm("blur")) ==
        "// The schedule that the generator blur gives itself.\n"
        "requires cpu;\n\n"
        "fast_math();\n"
        "output.split(y, strip, y, 16).vectorize(x, 8).parallel(strip);\n"
        "across.compute_at(output, y).store_at(output, strip).vectorize(x, 8);\n");
  const std::string histogram = export_own_schedule(plain_algorithm("histogram"));
  CHECK(has(histogram, "auto counts_intm = counts.update(0).rfactor(r0_y_outer, u);"));
  CHECK(has(histogram, "counts.update(0).vectorize(bin, 8, RoundUp)"));
  CHECK_FALSE(has(export_own_schedule(plain_algorithm("halve", {.target = Target("host-strict_float")})), "fast_math"));
}

TEST_CASE("a generator with no schedule is exact") {
  const Algorithm algorithm("blur");
  CHECK(evaluate(own_schedule(algorithm), algorithm).directives.empty());
}

TEST_CASE("an export keeps constraints, and leaves out directives that have no effect") {
  const std::string text = export_own_schedule(plain_algorithm("busy"));
  INFO(text);
  for (const char* kept : {"input.dim(0).set_stride(Expr());", "output.dim(2).set_min(0);", "fold_storage(y, 3)",
                           "reorder_storage(c, x, y)", "// Left out: gain.fold_storage"}) {
    CHECK(has(text, kept));
  }
  for (const char* dropped : {"idle", "Stack", "fold_storage(c"}) CHECK_FALSE(has(text, dropped));
}

TEST_CASE("a generator's own schedule gives the reference's answers, at sizes smaller than its tiles too") {
  for (const char* name : {"halve", "busy"}) {
    CAPTURE(name);
    const Algorithm algorithm = plain_algorithm(name);
    check_answers(algorithm, evaluate(own_schedule(algorithm), algorithm),
                  name == std::string("busy") ? Size{37, 19} : Size{5, 3});
  }
}

TEST_CASE("an export works at sizes that its tail strategies would rule out") {
  const auto exported = [](const Algorithm& algorithm, const std::string& text) {
    return evaluate(ScheduleFile::parse(text), algorithm);
  };
  const Algorithm blur("blur"), rounded = plain_algorithm("rounded");
  check_answers(blur, exported(blur, export_autoschedule(blur, {.name = "Mullapudi2016", .parallelism = 8})), {5, 3});
  Schedule schedule = exported(rounded, export_own_schedule(rounded));
  for (const std::int64_t size : {1, 13, 16}) check_answers(rounded, schedule, {size});
  CHECK(std::erase_if(schedule.directives, [](const Directive& d) { return d.name == "any_size"; }) == 1);
  CHECK_THROWS_WITH(compile(rounded, schedule).run(random_inputs(rounded, {13})),
                    doctest::Contains("rules out the size"));
}

TEST_CASE("an autoscheduler's export lowers to what it made") {
  check_autoscheduler(plain_algorithm("halve"), "Mullapudi2016");
  check_autoscheduler(plain_algorithm("survey"), "Li2018");
  check_autoscheduler(plain_algorithm("halve"), "Adams2019");
}

TEST_CASE("an autoscheduler takes the shapes given, and its schedule suits any size") {
  const Algorithm blur = plain_algorithm("blur");
  const Schedule schedule = autoschedule(blur, {.name = "mullapudi2016", .shapes = {{"input", {600, 800}}}});
  CHECK(has(to_string(schedule), "parallel"));
  check_answers(blur, schedule, {7, 5});
}

TEST_CASE("an autoscheduler must exist and suit the target") {
  const Algorithm halve = plain_algorithm("halve");
  CHECK_THROWS_WITH(autoschedule(halve, {.name = "Adams2018"}), doctest::Contains("did you mean Adams2019?"));
  CHECK_THROWS_WITH(autoschedule(halve, {.name = "Anderson2021"}), doctest::Contains("only for a GPU"));
  CHECK_THROWS_WITH(autoschedule(plain_algorithm("halve", {.target = Target("cuda")}), {.name = "Adams2019"}),
                    doctest::Contains("only for the CPU"));
}

TEST_CASE("every autoscheduler's export replays" * doctest::test_suite("full")) {
  const GeneratorOptions on_gpu{.target = Target("cuda", "sm_80")};
  for (const char* name : {"Adams2019", "Mullapudi2016", "Li2018"}) {
    check_autoscheduler(plain_algorithm("busy"), name);
    for (const char* pipeline : {"blur", "gemm_relu"}) {
      const Algorithm algorithm(pipeline);
      check_autoscheduler(algorithm, name);
      check_answers(algorithm, autoschedule(algorithm, {.name = name}),
                    is_matrix_product(algorithm) ? Size{64, 128, 33} : Size{131, 67});
    }
  }
  for (const char* name : {"Anderson2021", "Li2018"}) check_autoscheduler(Algorithm("blur", on_gpu), name);
}

}  // namespace
}  // namespace weft::test
