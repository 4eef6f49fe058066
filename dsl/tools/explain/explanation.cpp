#include "dsl/tools/explain/explanation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dsl/kernel/tensor_core/facts_json.h"
#include "runtime/support/fail.h"

namespace weft {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, min, extent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Storage, bytes, extents, per, fits, copies)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FuncCounts, name, vars, reads, is_output, is_inlined, region, tile_region,
                                   computed_at, stored_at, points_computed, recompute, redundancy, ops, storage,
                                   parallel_tasks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InputCounts, name, region, tile_region, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuLaunch, func, stage, grid, block, shared_bytes, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoopLine, depth, keyword, text, func)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Warning, kind, func, message, hint, location, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation, inputs, funcs, output_points, ops_per_output, ops_after_cse,
                                   bytes_moved, bytes_accessed, peak_bytes, argument_bytes, tile_loop, launches,
                                   tensor_cores, loops, warnings, guarded, has_long_sums, approximate)

double volume_of(const Region& region) {
  double volume = 1;
  for (const Range& range : region) volume *= static_cast<double>(range.extent);
  return volume;
}

const FuncCounts& Explanation::func(const std::string& name) const {
  const auto found = std::ranges::find(funcs, name, &FuncCounts::name);
  if (found == funcs.end()) fail("the explanation has no Func called '{}'", name);
  return *found;
}

const FuncCounts& Explanation::main_output() const {
  return *std::ranges::max_element(funcs, {},
                                   [](const FuncCounts& f) { return f.is_output ? volume_of(f.region) : -1; });
}

std::string serialize(const Explanation& explanation) {
  return nlohmann::json(explanation).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Explanation deserialize_explanation(const std::string& bytes) { return nlohmann::json::parse(bytes); }

}  // namespace weft
