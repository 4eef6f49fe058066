#include "dsl/tools/tune/task.h"

#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/device.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "dsl/kernel/schedule/writer.h"
#include "dsl/tools/measure/sizes.h"
#include "dsl/tools/tune/views.h"
#include "runtime/kernel/binding.h"

namespace weft::tune {
namespace {

std::string cpu_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "an unnamed processor";
}

std::string time_text(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.4g} us", seconds * 1e6)
         : seconds < 1  ? fmt::format("{:.4g} ms", seconds * 1e3)
                        : fmt::format("{:.4g} s", seconds);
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

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return values.size() == 1 ? values[0] : std::exp(sum / static_cast<double>(values.size()));
}

std::vector<Tensors> Task::calls() const {
  std::vector<Tensors> all = other_sizes;
  all.insert(all.begin(), inputs);
  return all;
}

Tensors Task::filled(const Tensors& call) const {
  RandomOptions random{seed};
  for (const auto& [name, tensor] : call) {
    if (!is_shape_only(tensor)) {
      random.given[name] = tensor;
    } else if (std::ranges::any_of(tensor.strides(), [](std::int64_t stride) { return stride != 0; })) {
      const Shape span = {elements_spanned(tensor)};
      random.given[name] = viewed_like(tensor, Tensor::random(tensor.type(), span, seed + random.given.size()));
    }
  }
  return random_tensors(algorithm, problem(call).shapes, random);
}

Task Task::hollow() const {
  Task task = *this;
  const auto empty = [](Tensors& call) {
    for (auto& [name, tensor] : call) {
      if (tensor.rank() > 0 && !is_shape_only(tensor)) tensor = shape_only(tensor.type(), tensor.shape());
    }
  };
  empty(task.inputs);
  std::ranges::for_each(task.other_sizes, empty);
  return task;
}

Problem Task::problem(const Tensors& call) const {
  Problem problem{.machine = processor.machine};
  for (const Argument& argument : signature(algorithm)) {
    if (!call.contains(argument.name)) continue;
    if (argument.kind == Argument::Kind::scalar) {
      problem.scalars[argument.name] = call.at(argument.name);
    } else {
      problem.shapes[argument.name] = call.at(argument.name).shape();
    }
  }
  return problem;
}

Schedule Task::evaluate(const std::string& text) const {
  return ScheduleFile::parse(text, "<candidate>").evaluate(context());
}

std::string Task::hardware() const {
  const std::set<std::string> features = context().features;
  for (const char* set : {"avx512", "avx2"}) {
    if (target.api() == Target::Api::cpu && features.contains(set)) return fmt::format("{}, {}", processor.name, set);
  }
  return processor.name;
}

std::string Task::describe_arguments() const {
  std::vector<std::string> texts;
  for (const Tensors& call : calls()) {
    std::vector<std::string> parts;
    for (const auto& [name, tensor] : call) {
      const bool is_number = tensor.rank() == 0 && !is_shape_only(tensor);
      parts.push_back(name + " " + (is_number ? fmt::to_string(tensor.get({})) : describe(tensor)));
    }
    texts.push_back(fmt::to_string(fmt::join(parts, ", ")));
  }
  return fmt::to_string(fmt::join(texts, "; "));
}

std::string Task::file_of(const TuneResult& result) const {
  const Trial& best = result.best.value();
  std::vector<std::string> times;
  std::ranges::transform(best.times, std::back_inserter(times), time_text);
  const std::string figures =
      best.verdict != Verdict::timed
          ? "not timed"
          : fmt::format("{}{}", fmt::join(times, ", "), result.is_checked ? "" : ", not checked at other sizes");
  ScheduleWriter out;
  out.comment(fmt::format("Tuned for {}{} ({}) on {}: {}.", algorithm.name(), sizes.empty() ? "" : " at " + sizes,
                          describe_arguments(), processor.name, figures));
  // A file that is tuned again loses its old figure.
  const std::string& text = best.schedule;
  return out.text() + (text.starts_with("// Tuned for ") ? text.substr(text.find('\n') + 1) : text);
}

}  // namespace weft::tune
