#pragma once

#include <weft/explanation.h>
#include <weft/timing.h>
#include <weft/workload.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace weft {

struct CompareOptions {
  /// Whether to explain each schedule too, which adds its diagrams and its counts to the page.
  bool explain = false;
  /// Receives a line before a step that may take long, such as "compiling 6 schedules".
  std::function<void(const std::string&)> progress;
};

struct ComparedSchedule {
  std::string schedule;
  Timing timing;
  double max_abs_diff = 0;
  std::string mismatch;  ///< The first value that is not the reference's. It is empty if the outputs agree.
  bool exact = true;     ///< Whether the schedule must give the reference's bits, or may round differently.
  bool guarded = false;  ///< Whether this size ran its guarded variant.
  std::optional<Explanation> explanation;
};

struct Comparison {
  std::string pipeline;
  std::vector<ComparedSchedule> results;  ///< In the order given.
  Timing copy;                            ///< Of a plain copy of as many bytes as the inputs and outputs have.
  double flops = 0;                       ///< Of one run, if the pipeline is a matrix product.

  const ComparedSchedule& fastest() const;
};

/// Compiles the schedules in parallel, checks each one's outputs against the reference's, and times them in turn. With
/// no schedules it takes all that apply. A wrong output is reported in its result, and is not an Error.
Comparison compare(const Workload& workload, const std::vector<ScheduleChoice>& schedules = {},
                   const CompareOptions& options = {});

std::string to_string(const Comparison& comparison);
std::string to_json(const Comparison& comparison);
std::string to_html(const Comparison& comparison);

}  // namespace weft
