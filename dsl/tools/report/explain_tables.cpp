#include "dsl/tools/report/explain_tables.h"

#include <fmt/format.h>

#include <cmath>

#include "dsl/tools/report/tensor_core_report.h"

namespace weft::report {
namespace {

std::string format_extents(std::vector<std::int64_t> extents) {
  while (extents.size() > 2 && extents.back() == 1) extents.pop_back();
  std::vector<std::string> parts;
  parts.reserve(extents.size());
  for (const std::int64_t extent : extents)
    parts.push_back(extent >= unbounded_extent ? "any" : std::to_string(extent));
  return parts.empty() ? "scalar" : fmt::format("{}", fmt::join(parts, "×"));
}

std::string format_region(const Region& region) {
  std::vector<std::int64_t> mins;
  for (const Range& range : region) mins.push_back(range.extent >= unbounded_extent ? 0 : range.min);
  while (!mins.empty() && mins.back() == 0) mins.pop_back();
  if (!mins.empty()) mins.resize(std::max(mins.size(), std::min<std::size_t>(region.size(), 2)));
  return report::format_extents(region) + (mins.empty() ? "" : fmt::format(" from ({})", fmt::join(mins, ", ")));
}

/// Multiples of 1/32, such as a tile's 1.03125, are written in full. Other ratios below 1,000 get three decimals.
std::string format_ratio(double ratio) {
  const bool is_short = std::floor(ratio * 32) == ratio * 32;
  return is_short ? fmt::format("{:.12g}", ratio) : fmt::format("{:.{}f}", ratio, ratio >= 1000 ? 0 : 3);
}

Table funcs_table(const Explanation& explanation) {
  Table table{"Funcs",
              "llllrrrll",
              {{"Func", "region", "computed", "stored", "points", "recompute", "tasks", "storage", "fits"}}};
  for (const FuncCounts& func : explanation.funcs) {
    const Storage& storage = func.storage;
    std::string held = func.is_output ? "" : "none";
    if (!storage.per.empty()) {
      held = fmt::format("{} ({}){}", format_bytes(storage.bytes), format_extents(storage.extents),
                         storage.per == "run" ? "" : " per " + storage.per);
    }
    table.rows.push_back({func.name, format_region(func.region), func.computed_at, func.stored_at,
                          format_count(func.points_computed), format_ratio(func.recompute),
                          func.parallel_tasks > 1 ? format_count(func.parallel_tasks) : "serial", held, storage.fits});
  }
  return table;
}

Table totals_table(const Explanation& explanation) {
  Table table{"Totals", "lrl", {}, /*has_header=*/false};
  table.rows = {
      {"operations per output point", format_operations(explanation.ops_per_output), "as written"},
      {"", format_operations(explanation.ops_after_cse), "as lowered, with equal expressions shared"},
      {"bytes moved", format_bytes(explanation.bytes_moved), "at least, beyond a core's caches"},
      {"", format_bytes(explanation.bytes_accessed), "by all loads and stores"},
      {"peak memory", format_bytes(explanation.peak_bytes),
       fmt::format("beside {} of inputs and outputs", format_bytes(explanation.argument_bytes))},
  };
  if (!explanation.launches.empty()) table.rows[2][2] = "at least, to and from global memory";
  if (explanation.approximate) {
    table.rows.push_back({"accuracy", "estimates", "some loops depend on the data, blend their tails or were sampled"});
  }
  return table;
}

Table launches_table(const Explanation& explanation) {
  Table table{"GPU kernels", "lllrrr", {{"kernel", "grid", "block", "threads", "shared memory", "launches"}}};
  for (const GpuLaunch& launch : explanation.launches) {
    table.rows.push_back({launch.func + (launch.stage > 0 ? fmt::format(".update({})", launch.stage - 1) : ""),
                          fmt::format("{}", fmt::join(launch.grid, "×")),
                          fmt::format("{}", fmt::join(launch.block, "×")),
                          std::to_string(launch.block[0] * launch.block[1] * launch.block[2]),
                          format_bytes(launch.shared_bytes), format_count(launch.count)});
  }
  return table;
}

}  // namespace

std::string format_extents(const Region& region) {
  std::vector<std::int64_t> extents;
  for (const Range& range : region) extents.push_back(range.extent);
  return format_extents(extents);
}

std::string format_operations(double operations) {
  if (operations >= 1e9) return fmt::format("{:.2e}", operations);
  return fmt::format("{:.{}f}", operations, operations >= 100 ? 0 : operations >= 10 ? 1 : 2);
}

std::vector<Table> tables_of(const Explanation& explanation) {
  std::vector<Table> tables = {funcs_table(explanation), totals_table(explanation)};
  if (!explanation.launches.empty()) tables.push_back(launches_table(explanation));
  if (!explanation.tensor_cores.empty()) tables.push_back(tensor_core_table(explanation.tensor_cores));
  return tables;
}

}  // namespace weft::report
