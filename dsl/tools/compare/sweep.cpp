#include "dsl/tools/compare/sweep.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "runtime/support/fail.h"

namespace weft {
namespace {

using Defines = std::map<std::string, std::string>;

constexpr double most_combinations = 1024;

/// Returns each name's first value.
Defines check_sweep(const Sweep& sweep) {
  Defines first;
  double combinations = 1;
  for (const auto& [name, values] : sweep) {
    const std::string flag = fmt::format("-D {}={}", name, fmt::join(values, ","));
    if (values.empty() || std::ranges::count(values, "") > 0) fail("{} has an empty value", flag);
    if (std::set(values.begin(), values.end()).size() < values.size()) fail("{} has a value twice", flag);
    combinations *= static_cast<double>(values.size());
    first[name] = values.front();
  }
  if (combinations > most_combinations) {
    throw Error(Error::bad_argument,
                fmt::format("this sweep has {} combinations, and the limit is {}", combinations, most_combinations),
                "give fewer values, or let weft tune search a schedule's params");
  }
  return first;
}

/// Adds to `fixed` each combination of the values of those `names` that it lacks. The last name varies fastest.
std::vector<Defines> combinations(const Sweep& sweep, const std::vector<std::string>& names, const Defines& fixed) {
  std::vector<Defines> all = {fixed};
  for (const auto& [name, values] : sweep) {
    if (fixed.contains(name) || std::ranges::count(names, name) == 0) continue;
    for (const Defines& shorter : std::exchange(all, {})) {
      for (const std::string& value : values) all.emplace_back(shorter).emplace(name, value);
    }
  }
  return all;
}

}  // namespace

Sweep take_sweep(Defines& defines) {
  Sweep sweep;
  for (auto& [name, text] : defines) {
    std::vector<std::string> values = {""};
    for (const char c : text) {
      if (c != ',') {
        values.back() += c;
      } else if (values.back().ends_with('\\')) {
        values.back().back() = c;
      } else {
        values.emplace_back();
      }
    }
    text = values.front();
    if (values.size() > 1) sweep[name] = values;
  }
  check_sweep(sweep);
  return sweep;
}

std::vector<Contest> expand_sweep(const Workload& workload, const std::vector<ScheduleChoice>& schedules,
                                  const Sweep& sweep) {
  const Workload first = workload.with_defines(check_sweep(sweep));
  std::vector<Contest> contests;
  for (const Defines& problem : combinations(sweep, first.parameter_names({}), {})) {
    const Workload built = first.with_defines(problem);
    Contest& contest = contests.emplace_back();
    for (const NamedSchedule& schedule : built.schedules(schedules)) {
      for (const Defines& defines : combinations(sweep, schedule.file.param_names(), problem))
        contest.push_back({built.with_defines(defines), schedule, {schedule.name, defines}});
    }
  }
  return contests;
}

}  // namespace weft
