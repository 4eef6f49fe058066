#pragma once

#include <optional>

#include "dsl/kernel/analysis/source_definitions.h"
#include "dsl/tools/explain/warnings.h"

namespace weft {

/// The counts of the sliding windows, which take the place of those of their stand-in loops. They include the lanes
/// that supply the halo, and every stage in each step of the warm-up.
class WindowCounts {
 public:
  /// The explanation must have its Funcs' regions.
  WindowCounts(const ScheduledGraph& scheduled, const Explanation& explanation, const ArgumentValues& arguments);

  /// Why the guarded variant runs in place of a window, if it does.
  const std::optional<FailedCheck>& misfit() const { return misfit_; }

  bool computes(const std::string& func) const { return funcs_.contains(func); }
  void count_points(StagePoints& points) const;
  /// Corrects the Funcs' places and storage, the launches and the totals.
  void explain(Explanation& explanation, std::vector<Finding>& findings) const;

 private:
  struct Member {
    std::string result;  ///< The Func that has the window.
    double points = 0;
    double threads = 0;
    Storage storage;
  };

  std::map<std::string, Member> funcs_;
  std::vector<GpuLaunch> launches_;
  double operations_ = 0;
  double bytes_accessed_ = 0;
  std::optional<FailedCheck> misfit_;
};

}  // namespace weft
