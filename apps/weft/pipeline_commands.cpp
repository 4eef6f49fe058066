#include <fmt/format.h>
#include <weft/check.h>
#include <weft/compare.h>
#include <weft/explain.h>
#include <weft/export.h>
#include <weft/files.h>
#include <weft/list.h>
#include <weft/run.h>

#include <algorithm>

#include "apps/weft/workload.h"

namespace weft::cli {

int list(const Options& options) {
  if (options.pipeline.empty()) {
    print(list_pipelines(workload_options(options)), options);
  } else {
    print(describe_pipeline(load_workload(options)), options);
  }
  return 0;
}

int run(const Options& options) {
  if (is_bundle(options.pipeline)) return run_bundle(options);
  WorkloadOptions settings = workload_options(options);
  settings.output_files = options.outputs;
  if (has_input_folder(settings))
    return run_on_folder(options, [&] { return run_folder(options.pipeline, settings, chosen_schedule(options)); });
  const Workload workload = load_workload(options.pipeline, settings);
  print(weft::run(workload, chosen_schedule(options), {.profile = options.profile}), options);
  return 0;
}

int compare(const Options& options) {
  const bool wants_page = !options.html.empty();
  if (wants_page) claim_output(options.html, "the page");
  const Comparison comparison = [&] {
    const DivertedOutput diverted;  // A sweep may run the generator again.
    WorkloadOptions settings = workload_options(options);
    const Sweep sweep = take_sweep(settings.defines);
    return weft::compare(Workload(options.pipeline, settings), {options.schedules.begin(), options.schedules.end()},
                         {.explain = wants_page, .sweep = sweep});
  }();
  if (wants_page) write_file(options.html, to_html(comparison));
  print(comparison, options);
  fmt::print(stderr, "{}", describe_faults(comparison));
  return comparison.agrees() ? 0 : found_difference;
}

int explain(const Options& options) {
  const bool wants_page = !options.html.empty(), prints_code = !options.show.empty() && !options.json;
  if (wants_page) claim_output(options.html, "the page");
  const Workload workload = load_workload(options);
  // The code alone needs no size, which the counts do.
  if (prints_code && !wants_page) {
    fmt::print("{}", show_code(workload, chosen_schedule(options), options.show));
    return 0;
  }
  const ExplainResult result =
      weft::explain(workload, chosen_schedule(options), {.show = options.show, .peers = wants_page});
  if (wants_page) write_file(options.html, to_html(result));
  if (prints_code) {
    fmt::print("{}", result.code);
  } else {
    print(result, options);
  }
  return 0;
}

int check(const Options& options) {
  const CheckResult result =
      weft::check(load_workload(options), chosen_schedule(options), {.static_only = options.static_only});
  print(result, options);
  fmt::print(stderr, "{}", describe_faults(result));
  if (result.ran_too_few && describe_faults(result).empty()) {
    const auto skipped = std::ranges::find(result.sizes, SizeResult::Verdict::skipped, &SizeResult::verdict);
    throw Error(
        Error::bad_argument,
        fmt::format("only {} of {} sizes could be checked; {} was skipped because {}",
                    result.count(SizeResult::Verdict::agrees), result.sizes.size(), skipped->size, skipped->detail),
        fmt::format("give a size that {} allows with --size or -i, and others are sought around it; weft compare "
                    "checks one size alone",
                    result.schedule));
  }
  return result.passed() ? 0 : found_difference;
}

int export_schedule(const Options& options) {
  if (options.outputs.size() > 1) throw Error(Error::bad_argument, "export writes one file", "give -o once");
  const bool has_size = !options.sizes.empty() || !options.inputs.empty() || !options.output_sizes.empty();
  if (has_size && options.autoscheduler.empty() && options.schedules != std::vector<std::string>{"auto"}) {
    throw Error(Error::bad_argument, "only auto and an autoscheduler's schedule depend on a size",
                "leave the size out, or add -s auto or --auto Adams2019");
  }
  if (!options.outputs.empty()) claim_output(options.outputs[0], "the schedule");
  const std::string text = weft::export_schedule(
      load_workload(options), {options.autoscheduler, options.threads, chosen_schedule(options), options.cpp});
  if (options.outputs.empty()) {
    fmt::print("{}", text);
  } else {
    write_file(options.outputs[0], text);
  }
  return 0;
}

}  // namespace weft::cli
