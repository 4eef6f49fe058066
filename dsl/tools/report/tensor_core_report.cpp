#include "dsl/tools/report/tensor_core_report.h"

#include <fmt/ranges.h>

namespace weft::tensor_core {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Facts, func, instruction, guarded, fallback, tile, warps, teams, threads, slots,
                                   cluster, shared_bytes, registers, spill_bytes)
}  // namespace weft::tensor_core

namespace weft::report {

Table tensor_core_table(const std::vector<tensor_core::Facts>& kernels) {
  Table table{"Tensor cores",
              "llllrrlrrr",
              {{"product", "instruction", "tile", "warps", "threads", "slots", "cluster", "shared memory"}}};
  const auto crossed = [](const auto& numbers) { return fmt::format("{}", fmt::join(numbers, "×")); };
  for (const tensor_core::Facts& kernel : kernels) {
    table.rows.push_back({kernel.func,
                          kernel.instruction + (kernel.guarded    ? ", guarded"
                                                : kernel.fallback ? ", fallback"
                                                                  : ""),
                          crossed(kernel.tile),
                          crossed(kernel.warps) + (kernel.teams > 1 ? fmt::format(" in {} teams", kernel.teams) : ""),
                          std::to_string(kernel.threads), fmt::format("{}", fmt::join(kernel.slots, "+")),
                          crossed(kernel.cluster), format_bytes(kernel.shared_bytes)});
    if (kernel.registers == 0) continue;
    table.rows.back().insert(table.rows.back().end(),
                             {std::to_string(kernel.registers), format_bytes(kernel.spill_bytes)});
  }
  if (table.rows.back().size() > table.rows[0].size())
    table.rows[0].insert(table.rows[0].end(), {"registers", "spills"});
  return table;
}

Json tensor_core_json(const std::vector<tensor_core::Facts>& kernels) {
  Json list = nlohmann::json(kernels);
  for (Json& kernel : list) {
    if (kernel["registers"] != 0) continue;
    kernel.erase("registers");
    kernel.erase("spill_bytes");
  }
  return list;
}

}  // namespace weft::report
