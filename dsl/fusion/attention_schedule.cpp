#include <fmt/ranges.h>

#include "dsl/algorithm/ir.h"
#include "dsl/fusion/attention.h"
#include "dsl/fusion/extents.h"
#include "dsl/fusion/schedule_text.h"

namespace weft::fusion {
namespace {

/// Each stage is a launch, with a thread for each of its points.
std::string stage_by_stage(const AttentionBody& body) {
  const auto over = [&](std::vector<std::string> vars) {
    for (const std::string& var : body.batch_vars()) vars.push_back(var);
    return fuse_into("point", vars) + ".gpu_tile(point, block, thread, 64, GuardWithIf)";
  };
  return fmt::format(
      "scores.compute_root(){};\n"
      "for (Func f : {{peak, total}}) {{\n  f.in().compute_root(){};\n}}\n"
      "out0{};\n",
      over({"key", "query"}), over({"query"}), over({"d", "query"}));
}

std::string by_rows(const AttentionBody& body) {
  std::vector<std::string> rows = body.batch_vars();
  rows.insert(rows.begin(), "query");
  return fmt::format("out0{}.parallel(row);\nfor (Func f : {{dots, peak, weights, total}}) f.compute_at(out0, row);\n",
                     fuse_into("row", rows));
}

}  // namespace

std::string attention_schedule(const AttentionBody& body, const Target& target, bool /*fast_math*/) {
  if (body.on_tensor_cores) return "weighted.flash_attention();\n";
  return target.api() == Target::Api::cpu ? by_rows(body) : stage_by_stage(body);
}

}  // namespace weft::fusion
