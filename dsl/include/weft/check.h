#pragma once

#include <weft/exact_floats.h>
#include <weft/tensor_core_facts.h>
#include <weft/workload.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

struct CheckOptions {
  bool static_only = false;  ///< Stops after compiling both variants, which needs no GPU.
  int seconds = 60;          ///< The limit for one size, on top of 200 times what the reference took.
};

/// A value that is not the reference's.
struct Difference {
  std::string func;
  std::vector<std::string> vars;
  std::vector<std::int64_t> coordinate;  ///< Along `vars`.
  double actual = 0;
  double expected = 0;
};

/// As in "blur_x(x=7, y=0, c=0) is 0.5, and the reference's is 0.25".
std::string to_string(const Difference& difference);

struct SizeResult {
  enum class Verdict {
    agrees,
    skipped,  ///< The algorithm or the schedule rules the size out.
    differs,
    fails,  ///< A crash, a hang, or an error that no directive accounts for.
  };
  std::string size;  ///< As --size or, with a name, --output-size takes it, or else "given" or "estimates".
  Verdict verdict = Verdict::agrees;
  std::string detail;   ///< Empty if it agrees.
  std::string instead;  ///< The size that was tried in place of one skipped, if any is allowed.
  bool guarded = false;
  double max_abs_diff = 0;
};

/// A stage that a GPU's schedule leaves on the host, so that its data crosses the bus in every run.
struct HostStage {
  std::string stage;   ///< As a schedule spells it: `f` or `f.update(0)`.
  std::string remedy;  ///< A line that puts it on the GPU. It is empty for an extern stage.
};

struct CheckResult {
  std::string schedule;
  bool static_only = false;
  double epsilon = 0;  ///< Of the rounding bound; 0 if the bits must be the same.
  std::vector<SizeResult> sizes;
  /// The first Func, producers first, that differs at the first size that does.
  std::optional<Difference> difference;
  /// Whether tracing showed the difference. If not, it is the first output's, and some producer may be its cause.
  bool traced = false;
  ExactFloats exact_floats = ExactFloats::untried;  ///< At the first size that differs.
  std::vector<tensor_core::Facts> tensor_cores;     ///< Of a static check.
  std::vector<HostStage> host_stages;
  /// Whether so many sizes were skipped that the rest prove little. One size is enough if the pipeline has no other.
  bool ran_too_few = false;

  int count(SizeResult::Verdict verdict) const;
  /// Whether enough sizes ran, and all that ran agree. A static check has passed if it has returned.
  bool passed() const;
};

/// Compiles both variants of a schedule, and runs them against the reference at awkward sizes, and then at the
/// workload's if it has one. A schedule that is refused is an Error. One that is wrong, crashes or hangs is reported in
/// the result.
CheckResult check(const Workload& workload, const ScheduleChoice& schedule = {}, const CheckOptions& options = {});

std::string to_string(const CheckResult& result);
std::string to_json(const CheckResult& result);
std::string to_html(const CheckResult& result);
/// The first difference and the first failure, a line or two for each. It is empty if there is neither.
std::string describe_faults(const CheckResult& result);

}  // namespace weft
