#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/autoschedule/choices.h"
#include "dsl/kernel/autoschedule/outline.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft::rules {

/// The directive that makes a dimension other than the first the innermost in storage, if the node asks for that.
Chain storage_order(const Node& node);

/// A schedule that is being written, with the outline as its directives have changed it.
class Draft {
 public:
  Draft(Outline given, Chooser& given_chooser) : outline(std::move(given)), chooser(given_chooser) {}

  Outline outline;
  Chooser& chooser;
  ScheduleWriter forms;  ///< What makes new Funcs, and so comes first.
  ScheduleWriter loops;

  const Node& operator[](int node) const { return outline.nodes[node]; }

  /// A name for a part of a loop. It is the same each time.
  std::string part_of(const std::string& loop, const char* suffix) const { return outline.new_name(loop + suffix); }
  /// A name that nothing else has or will get.
  std::string fresh(const std::string& wanted);
  /// Declares a `param`, or finds an earlier one with this name and value, and returns its name.
  std::string param(const std::string& wanted, int value, std::vector<int> choices);
  /// Makes the wrapper through which all consumers read a reduction, and returns its name.
  std::string wrap(const Node& node);
  /// The tail strategy for a split of an output's or a root Func's loop.
  const char* tail(const Loop& loop) const { return outline.guards(loop) ? "GuardWithIf" : ""; }

  /// About 1 for a node that takes a good part of the time, and near 0 for one that does not matter.
  double weight(const Node& node) const;
  /// Chooses a size by the knob `<func>.<knob>`. The gene `<knob>` sets the default for all Funcs.
  int size(const Node& node, const std::string& knob, std::vector<int> values, int usual, double importance = 1);

  template <class... Arguments>
  void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    loops.comment(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  std::string text() const;

 private:
  ScheduleWriter params_;
  std::map<std::pair<std::string, int>, std::string> declared_;
};

}  // namespace weft::rules
