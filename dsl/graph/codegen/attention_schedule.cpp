#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/partition/extents.h"
#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {
namespace {

using Names = std::vector<std::string>;

/// Calls that make one loop of these and the batch.
std::string fuse_with_batch(const AttentionBody& body, const std::string& name, Names vars) {
  for (const std::string& var : body.batch_vars()) vars.push_back(var);
  return fuse_into(name, vars);
}

std::string thread_for_each(const AttentionBody& body, const Names& vars) {
  return fuse_with_batch(body, "point", vars) + ".gpu_tile(point, block, thread, 64, GuardWithIf)";
}

/// Whether both products have whole tiles of 32 by 32, or are likely to.
bool suits_tiles(const AttentionBody& body) {
  const Dims &output = body.operands.outputs[0].shape, &k = body.operands.inputs[1].shape;
  return !body.has_position() &&
         std::min({typical(output.back()), typical(output.end()[-2]), typical(k.end()[-2])}) >= 32;
}

/// Each stage is a launch. In the two products, a thread keeps 4×4 sums in registers.
std::string in_register_tiles(const AttentionBody& body) {
  const auto tiled = [&](const char* outer, const char* sums, const char* column, const char* terms) {
    return fmt::format(
        "{0}{4}.tile({2}, query, x, y, 32, 32).tile(x, y, xi, yi, 4, 4)\n"
        "    .unroll(xi).unroll(yi).gpu_threads(x, y).gpu_blocks({2}, query, z);\n"
        "{1}.compute_at({0}, x).bound_storage({2}, 4).bound_storage(query, 4).unroll({2}).unroll(query)\n"
        "    .update().reorder({2}, query, "
        "{3}).unroll({2}).unroll(query);\n",
        outer, sums, column, terms, fuse_with_batch(body, "z", {}));
  };
  return fmt::format(
      "auto all_dots = dots.in();\nfor (Func f : {{all_dots, peak, weights, total}}) f.compute_root();\n{}"
      "for (auto stage : {{peak, peak.update(), total, total.update()}}) stage{};\nweights{};\n{}",
      tiled("all_dots", "dots", "key", "rd"), thread_for_each(body, {"query"}), thread_for_each(body, {"key", "query"}),
      tiled("out0", "weighted", "d", "rk"));
}

/// Each stage is a launch, with a thread for each of its points.
std::string stage_by_stage(const AttentionBody& body) {
  const auto over = [&](const Names& vars) { return thread_for_each(body, vars); };
  const std::string rows = over({"query"}), elements = over({"d", "query"});
  return fmt::format(
      "for (Func f : {{dots, peak, total, weighted}}) f.compute_root();\n"
      "for (auto stage : {{dots, dots.update()}}) stage{};\n"
      "for (auto stage : {{peak, peak.update(), total, total.update()}}) stage{};\n"
      "for (auto stage : {{weighted, weighted.update(), out0}}) stage{};\n",
      over({"key", "query"}), rows, elements);
}

class CpuAttention {
 public:
  CpuAttention(const AttentionBody& body, const Target& target, bool fast_math)
      : body_(body),
        fast_math_(fast_math),
        many_registers_(halide_target(target).natural_vector_size<std::uint8_t>() == 64),
        vec_(halide_target(target).natural_vector_size<std::uint8_t>() / (body.type == DType::f64 ? 8 : 4)),
        queries_(body.operands.inputs[0].shape.end()[-2]),
        columns_(body.operands.outputs[0].shape.back().constant().value_or(1)),
        width_(std::min(vec_, power_of_two_within(static_cast<double>(columns_)))) {}

  std::string write() const { return is_unit(queries_) ? one_query() : blocks_of_queries(); }

 private:
  /// How many vectors of a row of the output a tile takes.
  std::int64_t vectors(std::int64_t most) const {
    std::int64_t count = std::min(most, columns_ / width_);
    while (columns_ / width_ % count != 0) --count;
    return count;
  }

  std::string tasks(const Names& vars) const {
    const Dims& keys = body_.operands.inputs[1].shape;
    const double work = typical(body_.operands.outputs[0].shape) * typical(keys.end()[-2]);
    return fuse_with_batch(body_, "task", vars) + (work >= 1 << 16 ? ".parallel(task)" : "");
  }

  std::string along_d() const {
    return width_ == 1 ? ".unroll(d)" : fmt::format(".vectorize(d, {}).unroll(d)", width_);
  }

  /// A task takes a block of queries over the keys that they see, with both products in register tiles. Up to the
  /// weights a vector holds queries, so k needs no packing and no sum runs across lanes.
  std::string blocks_of_queries() const {
    const int block = vec_ * static_cast<int>(std::clamp((typical(queries_) + vec_ - 1) / vec_, 1.0, 3.0));
    return fmt::format(
        "const int vec = {0};\nconst int block = {1};\nconst int rows = {2};\n"
        "out0.split(query, task, query, block, GuardWithIf).split(query, query, qi, rows).split(d, outer, d, {3})\n"
        "    .reorder(d, qi, query, outer, task){4}{5};\n"
        "weighted.compute_at(out0, query).bound_extent(query, rows){4}.unroll(query)\n"
        "    .update().reorder(d, query, rk){4}.unroll(query);\n"
        "auto panel = dots.in();\n"
        "q.compute_at(weights, query).reorder_storage(query, d);\n"
        "panel.compute_at(weights, query).reorder_storage(query, key);\n"
        "dots.compute_at(panel, key).reorder_storage(query, key);\n"
        "for (auto stage : {{panel, dots, dots.update()}}) {{\n"
        "  stage.tile(query, key, qi, ki, block, {6}, RoundUp).reorder(qi, ki, key, query).vectorize(qi, "
        "vec).unroll(qi).unroll(ki);\n"
        "}}\n"
        "dots.update().reorder(qi, ki, rd);\n"
        "for (Func f : {{weights, total}}) f.compute_at(out0, task);\n"
        "peak.compute_at(weights, query);\n"
        "weights.reorder_storage(query, key);\n"
        "weights.split(query, query, qi, block, RoundUp).reorder(qi, key).vectorize(qi, vec).unroll(qi);\n"
        "for (Func f : {{peak, total}}) {{\n"
        "  f.update().split(query, query, qi, block, RoundUp).reorder(qi, rk).vectorize(qi, vec).unroll(qi);\n"
        "}}\n"
        "for (Func f : {{panel, weights, out0}}) f.never_partition_all();\n"
        "for (auto stage : {{dots, dots.update(), peak.update(), total.update()}}) stage.never_partition(query);\n",
        vec_, block, block % 6 == 0 ? 6 : std::min(4, block), vectors(many_registers_ ? 4 : 2) * width_, along_d(),
        tasks({"task"}), many_registers_ ? 8 : 4);
  }

  const Dim& head_size() const { return body_.operands.inputs[0].shape.back(); }

  /// A task takes a head. Only fast math lets a sum run across lanes.
  std::string one_query() const {
    std::string text = fmt::format(
        "const int vec = {0};\n"
        "out0.split(d, outer, d, {1}){2}{3};\n"
        "weighted.compute_at(out0, outer){2}\n    .update().reorder(d, rk){2};\n"
        "for (Func f : {{q, peak, weights, total}}) f.compute_at(out0, task);\n"
        "weights.vectorize(key, vec, RoundUp);\n"
        "auto row = dots.in().compute_at(out0, task).vectorize(key, vec, RoundUp).never_partition_all();\n"
        "dots.compute_at(row, key).vectorize(key);\n",
        vec_, vectors(8) * width_, along_d(), tasks({"query"}));
    if (!fast_math_ || !is_multiple(head_size(), vec_))
      return text + "dots.update().reorder(key, rd).vectorize(key);\n";
    return text +
           "auto lanes = dots.update().split(rd, rd, ri, vec).rfactor(ri, lane);\n"
           "dots.update().reorder(key, ri).vectorize(key).unroll(ri);\n"
           "lanes.compute_at(row, key).reorder_storage(lane, key).vectorize(lane).unroll(key)\n"
           "    .update().reorder(lane, key, rd).vectorize(lane).unroll(key);\n"
           "for (Func f : {peak, total}) {\n"
           "  f.update().split(rk, rk, ri, vec).rfactor(ri, lane).compute_at(f, query).vectorize(lane)\n"
           "      .update().reorder(lane, rk).vectorize(lane);\n"
           "}\n";
  }

  const AttentionBody& body_;
  const bool fast_math_;
  const bool many_registers_;
  const int vec_;
  const Dim queries_;
  const std::int64_t columns_;  ///< Of the output, or 1 if that is symbolic.
  const int width_;             ///< Of a vector of those.
};

}  // namespace

std::string attention_schedule(const AttentionBody& body, const Target& target, bool fast_math) {
  if (body.on_tensor_cores) return "weighted.flash_attention();\n";
  if (target.api() == Target::Api::cpu) return CpuAttention(body, target, fast_math).write();
  return suits_tiles(body) ? in_register_tiles(body) : stage_by_stage(body);
}

}  // namespace weft::fusion
