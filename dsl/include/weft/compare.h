#pragma once

#include <weft/error.h>
#include <weft/exact_floats.h>
#include <weft/explanation.h>
#include <weft/timing.h>
#include <weft/workload.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// The values to try for each of some names that `WorkloadOptions::defines` may set.
using Sweep = std::map<std::string, std::vector<std::string>>;

/// Reads each value with commas in it as a list, as -D does, and leaves its first entry in `defines`. A comma that is
/// part of a value is written `\,`.
Sweep take_sweep(std::map<std::string, std::string>& defines);

struct CompareOptions {
  /// Whether to explain each schedule too, which adds its diagrams and its counts to the page.
  bool explain = false;
  /// Each schedule gets a result for each combination of the values that bear on it.
  Sweep sweep;
};

struct ComparedSchedule {
  std::string schedule;
  std::map<std::string, std::string> defines;  ///< Its combination of the sweep's values.
  std::optional<Error> refusal;  ///< Why the schedule cannot take those values, in which case nothing was measured.
  Timing timing;
  Timing copy;       ///< Of a plain copy of as many bytes as the inputs and outputs have.
  double flops = 0;  ///< Of one run, if the pipeline is a matrix product.
  /// Whether it beat others that compute the same, with the same values for the generator's parameters and scalars.
  bool is_fastest = false;
  double max_abs_diff = 0;
  std::string mismatch;  ///< The first value that is not the reference's. It is empty if the outputs agree.
  ExactFloats exact_floats = ExactFloats::untried;
  bool exact = true;     ///< Whether the schedule must give the reference's bits, or may round differently.
  bool guarded = false;  ///< Whether this size ran its guarded variant.
  std::optional<Explanation> explanation;

  /// As in "strips, strip=32".
  std::string name() const;
};

struct Comparison {
  std::string pipeline;
  Sweep sweep;
  /// In the order of the schedules and the values given. Those that compute the same are together.
  std::vector<ComparedSchedule> results;

  const ComparedSchedule& fastest() const;
  /// Whether no result has a mismatch.
  bool agrees() const;
};

/// Compiles the schedules in parallel, checks each one's outputs against the reference's, and times them in turn. With
/// no schedules it takes all that apply. A wrong output is reported in its result, and is not an Error. So is
/// a combination that a schedule refuses, unless it refuses them all.
Comparison compare(const Workload& workload, const std::vector<ScheduleChoice>& schedules = {},
                   const CompareOptions& options = {});

std::string to_string(const Comparison& comparison);
std::string to_json(const Comparison& comparison);
std::string to_html(const Comparison& comparison);
/// The refusals and the mismatches in full. It is empty if there are none.
std::string describe_faults(const Comparison& comparison);

}  // namespace weft
