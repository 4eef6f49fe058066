#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

#include "apps/weft/workload.h"
#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/explain/explain.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/blank_output.h"
#include "dsl/tools/measure/timing.h"
#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/html_page.h"
#include "dsl/tools/report/report.h"
#include "runtime/host/parallel.h"
#include "runtime/io/outputs.h"
#include "runtime/kernel/kernel_state.h"

namespace weft::cli {
namespace {

struct Result {
  std::string schedule;
  Timing timing;
  double max_abs_diff = 0;
  std::string mismatch;  ///< Empty if the outputs agree with the reference.
  bool exact = true;
  bool guarded = false;
};

struct Comparison {
  std::vector<Result> results;
  Timing copy;
  double flops = 0;
};

/// The schedules' kernels in their order, then the reference.
std::vector<Kernel> compile_all(const Workload& workload, const std::vector<NamedSchedule>& schedules) {
  return compile_in_parallel(schedules.size() + 1, [&](std::size_t i) {
    return i < schedules.size() ? workload.compile(schedules[i]) : compile_reference(workload.algorithm());
  });
}

/// Lets kernels use the same memory where they can: it saves space, and gives each the same cache misses.
void share_buffers(Tensors& arguments, const Tensors& earlier) {
  for (auto& [name, tensor] : arguments) {
    const auto other = earlier.find(name);
    if (other == earlier.end()) continue;
    if (other->second.device() == tensor.device() && other->second.strides() == tensor.strides())
      tensor = other->second;
  }
}

Result check(const Algorithm& algorithm, const Kernel& kernel, const Tensors& arguments, const Tensors& expected,
             bool by_row) {
  for (const auto& [name, tensor] : expected) blank_output(algorithm, arguments.at(name));
  kernel.launch(arguments);
  Result result{.exact = manifest_of(kernel).epsilon == 0, .guarded = has_run_guarded(kernel)};
  for (const auto& [name, tensor] : expected) {
    const double epsilon = epsilon_of_output(algorithm, name, manifest_of(kernel).epsilon);
    const Agreement agreement = compare_tensors(arguments.at(name), tensor, epsilon, 0, by_row);
    result.max_abs_diff = std::max(result.max_abs_diff, agreement.max_abs_diff);
    if (!agreement.mismatch || !result.mismatch.empty()) continue;
    result.mismatch =
        fmt::format("{}[{}] is {}, and the reference's is {}", name, fmt::join(agreement.mismatch->index, ", "),
                    agreement.mismatch->actual, agreement.mismatch->expected);
  }
  return result;
}

Comparison measure(Workload& workload, const std::vector<NamedSchedule>& schedules) {
  const Tensors inputs = workload.take_inputs();
  if (schedules.size() > 2) fmt::print(stderr, "compiling {} schedules\n", schedules.size());
  const std::vector<Kernel> kernels = compile_all(workload, schedules);

  const Tensors reference = workload.prepare(kernels.back(), inputs);
  kernels.back().launch(reference);
  Tensors expected;
  for (const std::string& name : output_names(workload.algorithm())) expected[name] = reference.at(name);

  Comparison comparison{.flops = product_flops(workload.algorithm(), reference)};
  std::vector<Sampler> samplers;
  Tensors shared;
  for (std::size_t i = 0; i < schedules.size(); ++i) {
    Tensors arguments = workload.prepare(kernels[i], inputs);
    share_buffers(arguments, shared);
    shared = arguments;
    const bool by_row = errs_by_row(schedules[i].file.evaluate(workload.context()));
    comparison.results.push_back(check(workload.algorithm(), kernels[i], arguments, expected, by_row));
    comparison.results.back().schedule = schedules[i].name;
    samplers.push_back(kernel_sampler(kernels[i], arguments));
  }
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : reference) bytes += tensor.bytes();
  samplers.push_back(copy_sampler(bytes, workload.target().api() == Target::Api::cuda ? Device::cuda : Device::cpu));

  // One schedule is someone's edit, who wants an answer at once. Several are a contest, which wants more care.
  const std::vector<Timing> timings = time_interleaved(samplers, schedules.size() == 1 ? 0.05 : 0.2);
  for (std::size_t i = 0; i < schedules.size(); ++i) comparison.results[i].timing = timings[i];
  comparison.copy = timings.back();
  return comparison;
}

Json to_json(const Comparison& comparison) {
  Json results = Json::array();
  for (const Result& result : comparison.results) {
    Json& entry = results.emplace_back(Json{{"schedule", result.schedule},
                                            {"seconds", result.timing.seconds},
                                            {"max_abs_diff", std::min(result.max_abs_diff, DBL_MAX)},
                                            {"spread", result.timing.spread},
                                            {"samples", result.timing.samples},
                                            {"copy_ratio", result.timing.seconds / comparison.copy.seconds},
                                            {"exact", result.exact},
                                            {"agrees", result.mismatch.empty()},
                                            {"guarded", result.guarded}});
    if (comparison.flops > 0) entry["gflops"] = comparison.flops / result.timing.seconds / 1e9;
  }
  return {{"results", results}, {"copy_seconds", comparison.copy.seconds}};
}

const Result& fastest_of(const Comparison& comparison) {
  return *std::ranges::min_element(comparison.results, {}, [](const Result& r) { return r.timing.seconds; });
}

Table table_of(const Comparison& comparison) {
  const bool product = comparison.flops > 0;
  const auto spread = [](const Timing& timing) { return fmt::format("±{:.1f}%", 50 * timing.spread); };
  std::vector<std::vector<std::string>> rows = {
      {"schedule", "time", "spread", product ? "GFLOP/s" : "× copy", "max diff"}};
  for (const Result& result : comparison.results) {
    std::vector<std::string> notes;
    if (!result.mismatch.empty()) notes.emplace_back("WRONG");
    if (&result == &fastest_of(comparison) && comparison.results.size() > 1) notes.emplace_back("fastest");
    if (result.guarded) notes.emplace_back("guarded at this size");
    rows.push_back({result.schedule, format_seconds(result.timing.seconds), spread(result.timing),
                    product ? fmt::format("{:.1f}", comparison.flops / result.timing.seconds / 1e9)
                            : fmt::format("{:.2f}", result.timing.seconds / comparison.copy.seconds),
                    fmt::format("{:.2g}", result.max_abs_diff), fmt::format("{}", fmt::join(notes, ", "))});
  }
  if (!product)
    rows.push_back({"(a plain copy)", format_seconds(comparison.copy.seconds), spread(comparison.copy), "1.00"});
  return {"Results", "lrrrrl", rows};
}

std::vector<Subject> explain_all(const Workload& workload, const std::vector<NamedSchedule>& schedules) {
  const Problem problem{workload.shapes(), workload.scalars()};
  std::vector<Subject> subjects;
  for (const NamedSchedule& named : schedules) {
    const Schedule schedule = named.file.evaluate(workload.context());
    subjects.push_back({named.name, explain_schedule(workload.algorithm(), schedule, workload.target(), problem)});
  }
  return subjects;
}

std::string page_of(const std::string& pipeline, const Comparison& comparison, std::vector<Subject> subjects) {
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    const Result& result = comparison.results[i];
    subjects[i].seconds = result.timing.seconds;
    subjects[i].marked = &result == &fastest_of(comparison);
    subjects[i].is_wrong = !result.mismatch.empty();
  }
  const std::string size = format_extents(subjects.front().explanation.main_output().region);
  return compare_page(fmt::format("Schedules of {}, for an output of {}", pipeline, size), subjects,
                      comparison.copy.seconds, table_of(comparison));
}

}  // namespace

int compare(const Options& options) {
  const bool wants_page = !options.html.empty();
  if (wants_page) claim_output(options.html, "the page");
  Workload workload(options, /*will_run=*/true);
  const std::vector<NamedSchedule> schedules = workload.schedules(/*all_by_default=*/true);
  const std::vector<Subject> subjects = wants_page ? explain_all(workload, schedules) : std::vector<Subject>();
  const Comparison comparison = measure(workload, schedules);
  if (wants_page) write_file(options.html, page_of(workload.algorithm().name(), comparison, subjects));
  if (options.json) {
    print_json(to_json(comparison));
  } else {
    const Table table = table_of(comparison);
    print_table(table.rows, table.alignment);
  }
  int status = 0;
  for (const Result& result : comparison.results) {
    if (result.mismatch.empty()) continue;
    fmt::print(stderr, "{} {}: {}\n", result.schedule,
               result.exact ? "must give the reference's bits" : "is outside the rounding bound", result.mismatch);
    status = found_difference;
  }
  return status;
}

}  // namespace weft::cli
