// A kernel that hangs or faults on the GPU ends only its worker, in a host that has a context of its own.

#include <doctest/doctest.h>

#include <algorithm>

#include "dsl/tools/check/check.h"
#include "dsl/tools/tune/tune.h"

namespace weft::test {
namespace {

const std::string hangs = "output.gpu_tile(x, xi, 32);";
const std::string works = "for (Func f : level) f.compute_root();\n" + hangs;
const std::string faults = works + "\ncopied.compute_root().gpu_tile(x, xi, 32, RoundUp);";

struct Host {
  Host() { run(); }

  double run() const {
    return compile(task.algorithm, task.evaluate(works), cuda).run(task.inputs).at("output").to(Device::cpu).get({999});
  }

  const Target cuda{"cuda"};
  const Algorithm endless{"endless", {.target = cuda}};
  const tune::Task task{endless, cuda, random_inputs(endless, {1000}), tune::find_processor(cuda.api())};
};

TEST_CASE_FIXTURE(Host, "check reports a hang and a fault on the GPU, and the host's context still works") {
  const double before = run();
  const CheckResult hung = check_schedule(endless, task.evaluate(hangs), cuda, {.seconds = 5});
  CHECK(hung.sizes.at(0).detail.starts_with("the kernel did not finish in "));
  CHECK(check_schedule(endless, task.evaluate(faults), cuda).count(SizeResult::Verdict::fails) > 0);
  CHECK(check_schedule(endless, task.evaluate(works), cuda).passed());
  CHECK(run() == before);
}

TEST_CASE_FIXTURE(Host, "a search goes on after a candidate hangs and another faults on the GPU") {
  const double before = run();
  tune::Brief brief{.searches_structure = false};
  for (const auto& [name, text] : {std::pair{"hangs", hangs}, {"faults", faults}, {"works", works}})
    brief.starts.push_back({name, text});
  const TuneResult result = tune::search(task, brief, {});
  std::map<std::string, tune::Verdict> verdicts;
  for (const tune::Trial& trial : result.trials) verdicts[trial.origin] = trial.verdict;
  CHECK(verdicts["hangs"] == tune::Verdict::out_of_time);
  CHECK(verdicts["faults"] == tune::Verdict::crashed);
  CHECK(verdicts["works"] == tune::Verdict::timed);
  CHECK(run() == before);
}

}  // namespace
}  // namespace weft::test
