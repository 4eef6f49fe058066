#include "dsl/tools/tune/task.h"

#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/device.h>

#include <algorithm>
#include <fstream>

#include "dsl/kernel/schedule/writer.h"

namespace weft::tune {
namespace {

std::string cpu_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "an unnamed processor";
}

}  // namespace

Processor find_processor(Target::Api api) {
  Processor processor{.machine = this_machine()};
  if (api == Target::Api::cuda) {
    processor.name = gpu_info().name;
    processor.machine.multiprocessors = gpu_info().multiprocessors;
  } else if (api == Target::Api::opencl) {
    processor.name = "OpenCL beside " + cpu_name();
  } else {
    processor.name = fmt::format("{}, {} thread{}", cpu_name(), thread_count(), thread_count() == 1 ? "" : "s");
  }
  return processor;
}

Problem Task::problem() const {
  Problem problem{.machine = processor.machine};
  for (const Argument& argument : signature(algorithm)) {
    if (!inputs.contains(argument.name)) continue;
    if (argument.kind == Argument::Kind::scalar) {
      problem.scalars[argument.name] = inputs.at(argument.name);
    } else {
      problem.shapes[argument.name] = inputs.at(argument.name).shape();
    }
  }
  return problem;
}

Schedule Task::evaluate(const std::string& text) const {
  return ScheduleFile::parse(text, "<candidate>").evaluate(context());
}

std::string Task::describe_arguments() const {
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : inputs) {
    parts.push_back(name + " " + (tensor.rank() == 0 ? fmt::to_string(tensor.get({})) : describe(tensor)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string Task::file_of(const std::string& schedule, double seconds, const std::string& size) const {
  const std::string time = seconds == 0     ? "not timed"
                           : seconds < 1e-3 ? fmt::format("{:.4g} us", seconds * 1e6)
                           : seconds < 1    ? fmt::format("{:.4g} ms", seconds * 1e3)
                                            : fmt::format("{:.4g} s", seconds);
  ScheduleWriter out;
  out.comment(fmt::format("Tuned for {}{} ({}) on {}: {}.", algorithm.name(), size.empty() ? "" : " at " + size,
                          describe_arguments(), processor.name, time));
  // A file that is tuned again loses its old figure.
  return out.text() + (schedule.starts_with("// Tuned for ") ? schedule.substr(schedule.find('\n') + 1) : schedule);
}

}  // namespace weft::tune
