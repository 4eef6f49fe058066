#include <doctest/doctest.h>
#include <weft/dispatch.h>
#include <weft/error.h>

#include <algorithm>

#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/tune/log.h"
#include "dsl/tools/tune/tune.h"
#include "tests/support/schedule_files.h"
#include "tests/tools/tune/support.h"

namespace weft::test {
namespace {

using tune::Trial;
using tune::Verdict;

/// A budget that a small space never comes near, however busy the machine.
constexpr double ample = 600;

tune::Brief only(const std::string& text) { return {.starts = {{"mine", text}}, .searches_structure = false}; }

/// Its winner is checked at one other size only, since at small ones even its reference misbehaves.
tune::Task treacherous(std::int64_t other_size = 248) {
  tune::Task task = task_of("treacherous", {240});
  task.cases = {random_inputs(task.algorithm, {other_size})};
  return task;
}

Verdict verdict_with(const TuneResult& result, const std::string& part) {
  const auto trial =
      std::ranges::find_if(result.trials, [&](const Trial& one) { return contains(one.schedule, part); });
  REQUIRE(trial != result.trials.end());
  return trial->verdict;
}

TEST_CASE("a crash, a hang, a leak, a wrong answer and a refusal each cost one candidate") {
  const tune::Task task = treacherous();
  const tune::Brief brief = only(
      "param n = 8 in {2, 3, 4, 5, 8, 16, 9999999};\n"
      "output.split(x, xo, xi, n);\nsquares.compute_at(output, xo);\n");
  const TuneResult result = tune::search(task, brief, {.budget = ample, .max_bytes = 96 << 20});
  CHECK(result.is_exhausted);
  CHECK(result.trials.size() == 7);
  CHECK(verdict_with(result, "n = 9999999") == Verdict::refused);
  CHECK(verdict_with(result, "n = 2") == Verdict::crashed);
  CHECK(verdict_with(result, "n = 3") == Verdict::out_of_time);
  CHECK(verdict_with(result, "n = 4") == Verdict::out_of_memory);
  CHECK(verdict_with(result, "n = 5") == Verdict::wrong);
  CHECK(verdict_with(result, "n = 8") == Verdict::timed);
  CHECK(verdict_with(result, "n = 16") == Verdict::timed);
  CHECK(result.best->verdict == Verdict::timed);
  CHECK(!result.finalists.empty());
}

TEST_CASE("a search in which every candidate is wrong is our bug") {
  const tune::Task task = treacherous();
  try {
    tune::search(task, only("output.split(x, xo, xi, 5);\nsquares.compute_at(output, xo);\n"), {.budget = ample});
    FAIL("it gave a result");
  } catch (const Error& error) {
    CHECK(error.kind() == Error::Kind::internal);
    CHECK(contains(error.what(), "and the reference's is"));
  }
}

TEST_CASE("a candidate that is wrong only at an awkward size does not win") {
  // At 240 every block has 8 elements. At an odd size the last has fewer, and some such counts are wrong.
  const tune::Task task = treacherous(13);
  const tune::Brief brief = only(
      "param cut = true in {true, false};\n"
      "if (cut) {\noutput.split(x, xo, xi, 8, GuardWithIf);\nsquares.compute_at(output, xo);\n}\n"
      "else output.split(x, xo, xi, 1).parallel(xo);\n");
  const TuneResult result = tune::search(task, brief, {.budget = ample});
  CHECK(contains(result.best->schedule, "cut = false"));
  CHECK(result.is_checked);
  CHECK(result.trials.back().verdict == Verdict::wrong);
  CHECK(result.trials.back().detail.starts_with("at the size "));
}

TEST_CASE("a search that ends with only an inexact candidate gives it with exact floats") {
  bool has_seen_it = false;
  TuneOptions options{.budget = ample, .fast_math = true};
  options.is_interrupted = [&] { return has_seen_it; };
  options.progress = [&](const TuneResult& so_far) {
    has_seen_it = !so_far.trials.empty() && so_far.trials[0].verdict == Verdict::inexact;
  };
  const tune::Task task = task_of("cancels", {240});
  const TuneResult result = tune::search(task, only("fast_math();\noutput.vectorize(x, 8);\n"), options);
  CHECK(has_seen_it);
  CHECK(task.evaluate(result.best->schedule) == task.evaluate("output.vectorize(x, 8);"));
}

TEST_CASE("a start that is only quicker to compile does not win before the first has been timed") {
  const tune::Brief brief{
      .starts = {{"first",
                  "blur_y.split(x, x, xi, 8).split(y, y, yi, 24).reorder(xi, yi, x, y).vectorize(xi).unroll(yi);"},
                 {"quick", "blur_y.reorder(y, x);"}},
      .searches_structure = false};
  tune::Task task = task_of("blur", {256, 256});
  task.premises.is_step = true;  // Its winner then needs no guarded variant.
  const TuneResult result = tune::search(task, brief, {.budget = 1});
  CHECK((result.trials.empty() || std::ranges::count(result.trials, "first", &Trial::origin) == 1));
}

TEST_CASE("hopeless counts keep a candidate from being compiled") {
  const tune::Task task = task_of("box_chain", {64, 64});
  const TuneResult result = tune::search(
      task, only("param stored = true in {true, false};\nif (stored) for (Func f : stage) f.compute_root();\n"),
      {.budget = ample});
  CHECK(verdict_with(result, "stored = false") == Verdict::pruned);
  CHECK(contains(result.best->schedule, "stored = true"));
}

TEST_CASE("a file keeps its form, its fixed params and, only if that is allowed, its fast_math") {
  const tune::Task task = task_of("blur", {64, 64});
  const ScheduleFile file = ScheduleFile::parse(
      "\xEF\xBB\xBF// Mine.\r\nparam a = 2 + 1 in {2, 4};\r\nparam b = 8 in 1..9;\r\nfast_math();\r\nblur_y.split(y, "
      "yo, y, a * b);");
  ScheduleContext context = task.context();
  context.params["b"] = "5";
  const tune::Space space = tune::space_of_file(tune::start_of("mine", file, context), context);
  tune::Chooser exact({{"param.a", 1}}, /*may_use_fast_math=*/false), fast({}, /*may_use_fast_math=*/true);
  const std::string text = space.write(exact);
  CHECK(text.starts_with("// Mine."));
  CHECK(contains(text, "param a = 4 in {2, 4};"));
  CHECK(task.evaluate(text) == task.evaluate("blur_y.split(y, yo, y, 20);"));
  CHECK(exact.knobs().size() == 1);
  CHECK(task.evaluate(space.write(fast)) == task.evaluate("fast_math(); blur_y.split(y, yo, y, 15);"));

  const tune::Space own = tune::space_of_file({"mine", "blur_x.fast_math().compute_root();"}, context);
  CHECK(task.evaluate(own.write(exact)) == task.evaluate("blur_x.compute_root();"));
}

TEST_CASE("a file whose defaults give no directive is searched, whatever its first param is") {
  const tune::Task task = task_of("box_chain", {64, 64});
  const ScheduleFile file = ScheduleFile::parse(
      "param n = stages in {4, 8};\nparam cut = false in {false, true};\nif (cut) output.split(y, yo, y, n);\n");
  ScheduleContext context = task.context();
  tune::Chooser chooser({{"param.cut", 1}}, /*may_use_fast_math=*/false);
  const auto written = [&] {
    return task.evaluate(tune::space_of_file(tune::start_of("mine", file, context), context).write(chooser));
  };
  CHECK(written() == task.evaluate("output.split(y, yo, y, 4);"));
  context.params["n"] = "6";
  CHECK(written() == task.evaluate("output.split(y, yo, y, 6);"));
}

TEST_CASE("a name and a comment that are not UTF-8 stay as they are") {
  const tune::Task task = treacherous();
  tune::Brief brief = only("// Caf\xE9.\nparam n = 8 in {8, 16};\noutput.split(x, xo, xi, n);\n");
  brief.starts[0].name = "caf\xE9.sched";
  const TuneResult result = tune::search(task, brief, {.budget = ample});
  CHECK(result.trials.size() == 2);
  CHECK(result.best->schedule.starts_with("// Caf\xE9."));
}

TEST_CASE("a log's best stays the best until it has been tried again") {
  const tune::Task task = treacherous();
  const std::string quick = "output.split(x, xo, xi, 8);\n", slow_to_compile = "output.unroll(x, 16);\n";
  const TempDir folder;
  const tune::Brief brief = only(quick);
  TuneOptions options{.budget = ample, .log = folder.path() / "log"};
  Trial old_best = *tune::search(task, brief, options).best;
  old_best.schedule = slow_to_compile;
  old_best.score /= 2;
  write_file(options.log, read_file(options.log, 1 << 20) + tune::to_json(old_best) + "\n");

  options.progress = [&](const TuneResult& result) {
    const bool is_tried = std::ranges::count(result.trials, slow_to_compile, &Trial::schedule) > 1;
    CHECK((is_tried || result.best->schedule == slow_to_compile));
  };
  CHECK(tune::search(task, brief, options).trials.size() == 4);
}

TEST_CASE("a log of version 1 opens, whatever line it was torn in") {
  const std::string sample = read_file(WEFT_SOURCE_DIR "/tests/tools/tune/version1.jsonl", 1 << 20);
  const tune::Conditions conditions = {{"pipeline", "blur"}};
  const TempDir folder;
  const std::filesystem::path path = folder.path() / "log";
  write_file(path, sample);
  const std::vector<Trial> trials = tune::Log(path, conditions).earlier();
  REQUIRE(trials.size() == 3);
  CHECK(trials[1].genes == tune::Genes{{"rows", 4}});
  CHECK(trials[1].parent == 0);
  CHECK(trials[1].seconds == 2.5e-5);
  CHECK(trials[2].verdict == Verdict::pruned);
  CHECK(task_of("blur", {64, 64}).evaluate(trials[1].schedule).directives.size() == 2);

  for (std::size_t length = sample.find('\n'); length <= sample.size(); length += 7) {
    const std::string kept = sample.substr(0, length);
    write_file(path, kept);
    const std::size_t whole = std::ranges::count(sample.substr(0, length + 1), '\n') - 1;
    tune::Log(path, conditions).add(trials[0]);
    CHECK(tune::Log(path, conditions).earlier().size() == whole + 1);
  }
}

TEST_CASE("a search resumes from a log of version 1, and times its leaders afresh") {
  const std::string sample = read_file(WEFT_SOURCE_DIR "/tests/tools/tune/version1.jsonl", 1 << 20);
  tune::Task task = task_of("blur", {64, 64});
  task.processor.name = "AMD EPYC, 2 threads";
  const TempDir folder;
  bool has_enough = false;
  const TuneOptions options{.budget = ample,
                            .log = folder.path() / "log",
                            .is_interrupted = [&] { return has_enough; },
                            .progress = [&](const TuneResult& result) { has_enough = result.trials.size() >= 7; }};
  write_file(options.log, sample);
  const TuneResult result = tune::search(task, {}, options);
  CHECK(result.resumed == 3);
  CHECK(std::ranges::count(result.trials, result.trials[1].schedule, &Trial::schedule) == 2);
  CHECK(read_file(options.log, 1 << 20).starts_with(sample));
}

TEST_CASE("a log is held to its target and its schedule's params") {
  const TempDir folder;
  tune::Task task = task_of("blur", {64, 64});
  tune::Brief brief = only("blur_y.vectorize(x, 8);");
  TuneOptions options{.budget = ample, .log = folder.path() / "log"};
  options.is_interrupted = [] { return true; };
  brief.params["rows"] = "4";
  tune::search(task, brief, options);
  CHECK_NOTHROW(tune::search(task, brief, options));
  brief.params["rows"] = "8";
  CHECK_THROWS_WITH_AS(tune::search(task, brief, options), doctest::Contains("its schedule_params is \"rows=4\""),
                       Error);
  brief.params["rows"] = "4";
  task.target = Target("x86-64-linux");
  CHECK_THROWS_WITH_AS(tune::search(task, brief, options), doctest::Contains("its target is"), Error);
}

TEST_CASE("a file that is not this search's log is refused and left alone") {
  const TempDir folder;
  const std::filesystem::path path = folder.path() / "log";
  const std::string header = "{\"weft_tune_log\":1,\"pipeline\":\"blur\"}\n";
  for (const auto& [text, reason] :
       std::map<std::string, std::string>{{"my notes", "is not a log"},
                                          {"{\"weft_tune_log\":2}\n", "version 2"},
                                          {"{\"weft_tune_log\":1,\"pipeline\":\"gemm\"}\n", "its pipeline is \"gemm\""},
                                          {header + "{\"verdict\":7}\n", "log:2: this line is no trial"}}) {
    write_file(path, text);
    CHECK_THROWS_WITH_AS(tune::Log(path, {{"pipeline", "blur"}}), doctest::Contains(reason.c_str()), Error);
    CHECK(read_file(path, 1000) == text);
  }
}

TEST_CASE("the dispatcher tunes a group once, and finds the winner in the cache") {
  const TempDir folder;
  write_file(folder.path() / "graph.json",
             R"({"version": 1, "inputs": ["x"], "outputs": ["z"], "shapes": {"x": ["rows", 96]},
      "nodes": [{"op": "transpose", "inputs": ["x"], "outputs": ["t"], "attrs": {"perm": [1, 0]}},
                {"op": "relu", "inputs": ["t"], "outputs": ["r"]}, {"op": "mul", "inputs": ["r", "t"], "outputs": ["z"]}]})");
  const Graph graph = read_graph(folder.path() / "graph.json");
  const auto tuned_file = [&](const std::string& name) {
    DispatchOptions options;
    options.tune_seconds = 5;
    options.schedules = folder.path() / name;
    options.log = [](const std::string& message) { FAIL_CHECK(message); };
    Dispatcher dispatcher(options);
    for (const std::int64_t rows : {200, 1, 37}) {
      const Tensors inputs = {{"x", Tensor::random(DType::f32, {rows, 96}, 1)}};
      CHECK(!compare_tensors(dispatcher.dispatch(graph, inputs).at("z"), interpret(graph, inputs).at("z"), 0).mismatch);
    }
    return read_file(schedule_files(options.schedules).at(0), 1 << 20);
  };
  const std::string first = tuned_file("first");
  CHECK(first.starts_with("// Tuned for "));
  // A second search would give another time in the comment.
  CHECK(tuned_file("second") == first);
}

}  // namespace
}  // namespace weft::test
