#pragma once

#include <weft/explanation.h>
#include <weft/workload.h>

#include <string>
#include <utility>
#include <vector>

namespace weft {

struct ExplainOptions {
  std::string show;    ///< A view of `show_code` to add to the result.
  bool peers = false;  ///< Whether to explain the shipped schedules too, among which the page then places this one.
};

struct ExplainResult {
  std::string pipeline;
  std::string schedule;
  Explanation explanation;
  std::string code;                                        ///< The view that `show` named.
  std::vector<std::pair<std::string, Explanation>> peers;  ///< By name. Those that refuse this size are left out.
};

/// Counts a schedule's work and memory at the workload's size, and warns of slow choices. It runs nothing, allocates no
/// input and needs no GPU.
ExplainResult explain(const Workload& workload, const ScheduleChoice& schedule = {},
                      const ExplainOptions& options = {});

/// The code that a schedule gives. `view` is "loops", "c", "stmt", "cuda", "ptx", "passes" or "after:PASS". None
/// needs a GPU or a size.
std::string show_code(const Workload& workload, const ScheduleChoice& schedule, const std::string& view);

std::string to_string(const ExplainResult& result);
std::string to_json(const ExplainResult& result);
std::string to_html(const ExplainResult& result);

}  // namespace weft
