#include <doctest/doctest.h>
#include <weft/error.h>
#include <weft/tune_graph.h>

#include <algorithm>

#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/tune/device_lock.h"
#include "runtime/io/file.h"
#include "tests/support/schedule_files.h"
#include "tests/tools/tune/support.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Status = TunedKernel::Status;

TEST_SUITE_BEGIN("jobs");

Graph two_kernels() {
  const TempDir folder;
  write_file(folder.path() / "graph.json",
             R"({"version": 1, "inputs": ["x"], "outputs": ["a", "b"], "shapes": {"x": ["rows", 96]},
      "nodes": [{"op": "transpose", "inputs": ["x"], "outputs": ["t"], "attrs": {"perm": [1, 0]}},
                {"op": "relu", "inputs": ["t"], "outputs": ["a"]}, {"op": "softmax", "inputs": ["x"], "outputs": ["b"]}]})");
  return read_graph(folder.path() / "graph.json");
}

/// That graph, with a folder for its schedules.
class Model {
 public:
  Model() {
    options.schedules = folder_.path() / "schedules";
    options.log = [this](const std::string& message) { messages.push_back(message); };
    options.dims = {{"rows", 200}};
    options.budget = 12;
  }

  static Tensors inputs(std::int64_t rows) { return {{"x", Tensor::random(DType::f32, {rows, 96}, 1)}}; }

  std::map<fs::path, std::string> files() const {
    std::map<fs::path, std::string> texts;
    for (const fs::directory_entry& file : fs::directory_iterator(options.schedules))
      texts[file.path()] = read_file(file.path(), 1 << 20);
    return texts;
  }

  const Graph graph = two_kernels().typed_for(inputs(200));
  GraphTuneOptions options;
  std::vector<std::string> messages;

 private:
  TempDir folder_;
};

std::ptrdiff_t count(const GraphTuning& tuning, Status status) {
  return std::ranges::count(tuning.kernels, status, &TunedKernel::status);
}

TEST_CASE_FIXTURE(Model,
                  "a lost job costs only its kernel, a repeated one does no harm, and nothing is searched twice") {
  // The first round times the kernels. In the last, which searches them, every job is lost.
  int rounds = 0;
  options.runner = [&](const std::vector<std::string>& jobs, const auto& take) {
    if (rounds++ == 0) take(0, run_tuning_job(jobs.at(0)));
  };
  const GraphTuning lost = tune_graph(graph, options);
  REQUIRE(lost.kernels.size() == 2);
  CHECK(count(lost, Status::unfinished) == 2);
  CHECK(lost.kernels[0].before > 0);

  const fs::path edited = schedule_files(options.schedules).at(0);
  const std::string edit = "// Mine.\n" + read_file(edited, 1 << 20);
  write_file(edited, edit);
  options.runner = [&](const std::vector<std::string>& jobs, const auto& take) {
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      const std::string result = run_tuning_job(jobs[job]);
      take(job, result);
      take(job, result);
    }
  };
  const GraphTuning tuned = tune_graph(graph, options);
  CHECK(count(tuned, Status::kept) == 1);
  CHECK(count(tuned, Status::tuned) + count(tuned, Status::planned) == 1);
  CHECK(read_file(edited, 1 << 20) == edit);

  const auto before = files();
  options.runner = [](const auto&, const auto&) { FAIL("it searched again"); };
  CHECK(count(tune_graph(graph, options), Status::kept) == 2);
  CHECK(files() == before);

  const Program program = compile(graph, static_cast<const GraphOptions&>(options));
  for (const std::int64_t rows : {200, 1, 37}) {
    for (const auto& [name, expected] : interpret(graph, inputs(rows)))
      CHECK(!compare_tensors(program.run(inputs(rows)).at(name), expected, 0x1p-23).mismatch);
  }
  CHECK(messages.empty());
}

TEST_CASE_FIXTURE(Model, "tuning a graph needs a folder, a budget and its symbols' values") {
  const auto refuses = [&](const GraphTuneOptions& bad, const char* reason) {
    CHECK_THROWS_WITH_AS(tune_graph(graph, bad), doctest::Contains(reason), Error);
    CHECK(!fs::exists(options.schedules));
  };
  GraphTuneOptions bad = options;
  bad.dims.clear();
  refuses(bad, "the symbol rows has no value");
  bad.schedules.clear();
  refuses(bad, "needs a folder");
  bad.budget = -1;
  refuses(bad, "not a length of time");
}

TEST_CASE("a job from another build is refused") {
  CHECK_THROWS_WITH_AS(run_tuning_job("0123\nanything"), doctest::Contains("another build of Weft"), Error);
}

TEST_CASE("a device serves one search at a time") {
  std::optional<tune::DeviceLock> first;
  first.emplace(Target::Api::cpu, nullptr);
  int polls = 0;
  const auto gives_up = [&] { return ++polls == 3; };
  CHECK_THROWS_WITH_AS(tune::DeviceLock(Target::Api::cpu, gives_up), doctest::Contains("while waiting"), Error);
  polls = 0;
  const tune::DeviceLock second(Target::Api::cpu, [&] {
    if (++polls == 3) first.reset();
    return false;
  });
  CHECK(!first);
}

TEST_SUITE_END();

}  // namespace
}  // namespace weft::test
