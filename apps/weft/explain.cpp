#include "dsl/tools/explain/explain.h"

#include <fmt/format.h>
#include <weft/error.h>

#include "apps/weft/workload.h"
#include "dsl/tools/explain/show.h"
#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/html_page.h"
#include "dsl/tools/report/tensor_core_report.h"
#include "runtime/io/outputs.h"

namespace weft::cli {
namespace {

/// A whole number, written as an integer where one can hold it.
Json count(double value) { return value < 0x1p63 ? Json(static_cast<std::int64_t>(value)) : Json(value); }

Json to_json(const Region& region) {
  Json ranges = Json::array();
  for (const Range& range : region) ranges.push_back(Json::array({range.min, range.extent}));
  return ranges;
}

Json to_json(const FuncCounts& func) {
  return {{"region", to_json(func.region)},
          {"computed_at", func.computed_at},
          {"stored_at", func.stored_at},
          {"points_computed", count(func.points_computed)},
          {"recompute", func.recompute},
          {"redundancy", func.redundancy},
          {"ops", count(func.ops)},
          {"storage_bytes", count(func.storage.bytes)},
          {"storage_extents", func.storage.extents},
          {"storage_per", func.storage.per},
          {"storage_copies", count(func.storage.copies)},
          {"fits", func.storage.fits},
          {"parallel_tasks", count(func.parallel_tasks)}};
}

Json to_json(const std::string& schedule, const Explanation& explanation) {
  Json json = {{"schedule", schedule},
               {"output_points", count(explanation.output_points)},
               {"ops_per_output", explanation.ops_per_output},
               {"ops_after_cse", explanation.ops_after_cse},
               {"bytes_moved", count(explanation.bytes_moved)},
               {"bytes_accessed", count(explanation.bytes_accessed)},
               {"peak_bytes", count(explanation.peak_bytes)},
               {"argument_bytes", count(explanation.argument_bytes)},
               {"guarded", explanation.guarded},
               {"approximate", explanation.approximate},
               {"inputs", Json::object()},
               {"funcs", Json::object()},
               {"kernels", Json::array()},
               {"tensor_cores", tensor_core_json(explanation.tensor_cores)},
               {"warnings", Json::array()}};
  for (const InputCounts& input : explanation.inputs) json["inputs"][input.name] = {{"region", to_json(input.region)}};
  for (const FuncCounts& func : explanation.funcs) json["funcs"][func.name] = to_json(func);
  for (const GpuLaunch& launch : explanation.launches) {
    json["kernels"].push_back({{"func", launch.func},
                               {"stage", launch.stage},
                               {"grid", launch.grid},
                               {"block", launch.block},
                               {"shared_bytes", count(launch.shared_bytes)},
                               {"launches", count(launch.count)}});
  }
  for (const Warning& warning : explanation.warnings) {
    json["warnings"].push_back({{"kind", warning.kind},
                                {"func", warning.func},
                                {"location", warning.location},
                                {"message", warning.message},
                                {"hint", warning.hint}});
  }
  return json;
}

void print(const std::string& title, const Explanation& explanation) {
  fmt::print("{}\n", title);
  for (const Table& table : tables_of(explanation)) {
    fmt::print("\n");
    print_table(table.rows, table.alignment);
  }
  for (const Warning& warning : explanation.warnings) fmt::print("\n{}\n", warning.text);
}

/// The shipped schedules, for the chart. One that is refused at this size or with these parameters is left off it.
std::vector<Subject> explain_peers(const Workload& workload, const Problem& problem, const std::string& except) {
  std::vector<Subject> peers;
  for (const NamedSchedule& peer : workload.shipped()) {
    try {
      if (peer.name == except || !peer.file.applies(workload.context())) continue;
      const Schedule schedule = peer.file.evaluate(workload.context());
      peers.push_back({peer.name, explain_schedule(workload.algorithm(), schedule, workload.target(), problem)});
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::bad_input) throw;
    }
  }
  return peers;
}

}  // namespace

int explain(const Options& options) {
  if (!options.html.empty()) claim_output(options.html, "the page");
  const Workload workload(options, /*will_run=*/false);
  const NamedSchedule named = workload.schedule();
  const Schedule schedule = named.file.evaluate(workload.context());
  const Algorithm& algorithm = workload.algorithm();
  const std::string code = options.show.empty() ? "" : show_code(algorithm, schedule, workload.target(), options.show);
  if (!code.empty() && !options.json && options.html.empty()) {
    fmt::print("{}", code);
    return 0;
  }

  const Problem problem{workload.shapes(), workload.scalars()};
  const Subject subject{named.name, explain_schedule(algorithm, schedule, workload.target(), problem)};
  const std::string title = fmt::format("{} under {}, for an output of {}", algorithm.name(), named.name,
                                        format_extents(subject.explanation.main_output().region));
  if (!options.html.empty()) {
    write_file(options.html, explain_page(title, subject, explain_peers(workload, problem, named.name)));
  }
  if (options.json) {
    Json json = to_json(named.name, subject.explanation);
    if (!code.empty()) json["code"] = code;
    print_json(json);
  } else if (!code.empty()) {
    fmt::print("{}", code);
  } else {
    print(title, subject.explanation);
  }
  return 0;
}

}  // namespace weft::cli
