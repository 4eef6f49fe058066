#pragma once

#include <weft/compile.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/facts.h"
#include "dsl/tools/measure/sizes.h"

namespace weft {

struct CheckOptions {
  Tensors scalars;  ///< For every size. Those left out take their defaults.
  /// Inputs to try after the awkward sizes, if there are any. If they give the size of an output that follows no input,
  /// the awkward sizes are that output's, and all are tried on these inputs.
  Tensors given;
  bool static_only = false;  ///< Stops after compiling both variants.
  int seconds = 60;          ///< For one size, on top of 200 times what the reference took.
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
  std::string size;  ///< As --size takes it, or else "given" or "estimates".
  Verdict verdict = Verdict::agrees;
  std::string detail;   ///< Empty if it agrees.
  std::string instead;  ///< The size that was tried in place of one skipped, if any is allowed.
  bool guarded = false;
  double max_abs_diff = 0;
};

struct CheckResult {
  double epsilon = 0;  ///< Of the rounding bound; 0 if the bits must be the same.
  std::vector<SizeResult> sizes;
  /// The first Func, producers first, that differs at the first size that does.
  std::optional<Difference> difference;
  /// Whether tracing showed the difference. If not, it is the first output's, and some producer may be its cause.
  bool traced = false;
  std::vector<tensor_core::Facts> tensor_cores;  ///< Of a static check.

  int count(SizeResult::Verdict verdict) const;
  /// Whether some size ran, and all that ran agree.
  bool passed() const;
};

/// Compiles both variants of a schedule and runs them against the reference at awkward sizes. Throws if the schedule is
/// refused. Except on CUDA, and on OpenCL once this process has used it, kernels run in child processes with their
/// buffers against guard pages. No kernel may be running on another thread.
CheckResult check_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const CheckOptions& options = {});

}  // namespace weft
