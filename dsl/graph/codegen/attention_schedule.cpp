// Chooses one of the files in schedules/, and the values of its params.

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/autoschedule/choices.h"
#include "runtime/support/embedded_file.h"

namespace weft::fusion {

extern const std::span<const EmbeddedFile> fixed_schedules;

namespace {

using rules::power_of_two_within;
using Values = std::map<std::string, std::string>;

/// Whether both products have whole tiles of 32 by 32, or are likely to.
bool suits_tiles(const AttentionBody& body) {
  const Dims &output = body.operands.outputs[0].shape, &k = body.operands.inputs[1].shape;
  return !body.has_position() &&
         std::min({typical(output.back()), typical(output.end()[-2]), typical(k.end()[-2])}) >= 32;
}

/// Returns the name of a schedule file, and puts the values of its params in `values`.
std::string_view choose_for_cpu(const AttentionBody& body, const Target& target, bool fast_math, Values& values) {
  const auto set = [&](const char* name, auto value) { values[name] = fmt::to_string(value); };
  const Dims &q = body.operands.inputs[0].shape, &k = body.operands.inputs[1].shape;
  const Dims& output = body.operands.outputs[0].shape;
  const int vector_bytes = halide_target(target).natural_vector_size<std::uint8_t>();
  const bool many_registers = vector_bytes == 64, has_one_query = is_unit(q.end()[-2]);
  const int vec = vector_bytes / (body.type == DType::f64 ? 8 : 4);
  // A tile takes whole vectors of a row of the output, and divides it. A symbolic row goes an element at a time.
  const std::int64_t columns = output.back().constant().value_or(1);
  const int width = std::min(vec, power_of_two_within(static_cast<double>(columns)));
  std::int64_t vectors = std::min<std::int64_t>(has_one_query ? 8 : many_registers ? 4 : 2, columns / width);
  while (columns / width % vectors != 0) --vectors;
  set("vec", vec);
  set("width", width);
  set("columns", vectors * width);
  set("is_parallel", typical(output) * typical(k.end()[-2]) >= 1 << 16);
  // A causal mask over one key pins the query, and Halide then counts the last query into every tile of queries.
  if (has_one_query || is_unit(k.end()[-2])) {
    set("sums_in_lanes", fast_math && is_multiple(q.back(), vec));
    return "attention_cpu_one_query.sched";
  }
  const int block = vec * static_cast<int>(std::clamp((typical(q.end()[-2]) + vec - 1) / vec, 1.0, 3.0));
  set("block", block);
  set("rows", block % 6 == 0 ? 6 : std::min(4, block));
  set("keys", many_registers ? 8 : 4);
  return "attention_cpu_blocks.sched";
}

}  // namespace

void write_attention_schedule(ScheduleWriter& out, const AttentionBody& body, const PlanOptions& options) {
  const Target& target = options.target;
  if (options.fast_math) out.on("").add("fast_math");
  if (body.on_tensor_cores) {
    out.on("weighted").add("flash_attention");
    return;
  }
  if (options.relaxed_math && !options.fast_math) out.on_each("func", {"dots", "weights", "weighted"}).add("fast_math");
  Values values = {{"batch_vars", fmt::format("{{{}}}", fmt::join(body.batch_vars(), ", "))}};
  const std::string_view name = target.api() == Target::Api::cpu
                                    ? choose_for_cpu(body, target, options.fast_math, values)
                                : suits_tiles(body) ? "attention_gpu_tiles.sched"
                                                    : "attention_gpu_stages.sched";
  out.include(with_values(std::ranges::find(fixed_schedules, name, &EmbeddedFile::name)->text, values));
}

}  // namespace weft::fusion
