#include <algorithm>

#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/partition/extents.h"
#include "generators/ops/reductions.h"

namespace weft::fusion {
namespace {

using Value = Body::Value;

/// Halide loads at most this many elements in one instruction.
constexpr int vector_width = 4;

/// As `fuse_into`. Halide's full name for the loop is the same however many there are, as `compute_with` needs.
std::string fuse_from_outside(const std::string& name, const std::vector<Loop>& loops) {
  if (loops.size() == 1) return fuse_into(name, vars_of(loops));
  std::string calls;
  for (std::size_t i = loops.size() - 1; i-- > 0;) {
    calls += fmt::format(".fuse({}, {}, {})", loops[i].var, i + 2 == loops.size() ? loops.back().var : name, name);
  }
  return calls;
}

/// The innermost loop of symbolic extent, or the end.
std::size_t first_symbol(const std::vector<Loop>& loops) {
  return std::ranges::find_if(loops, [](const Loop& loop) { return !loop.extent.constant(); }) - loops.begin();
}

/// Whether there are loops from `first` on, and they may fit the second dimension of a grid.
bool rest_fits_grid(const std::vector<Loop>& loops, std::size_t first) {
  Dim blocks = 1;
  for (std::size_t i = first; i < loops.size(); ++i) blocks = blocks * loops[i].extent;
  return first < loops.size() && blocks.constant().value_or(0) <= 65535;
}

/// For a loop in which Funcs are computed. Halide bounds them to one point only if at most one of the fused loops lies
/// outside a symbol, and they are fused from the outside. So the rest go to the grid's spare dimensions.
std::string fuse_around_funcs(const std::string& name, const std::vector<Loop>& loops, int spare_dimensions = 2) {
  const std::size_t count = first_symbol(loops) + 2;
  if (count > loops.size()) return fuse_into(name, vars_of(loops));
  if (spare_dimensions == 0 || !rest_fits_grid(loops, count)) return fuse_from_outside(name, loops);
  const std::string batch = spare_dimensions == 2 ? "batch" : "outer_batch";
  return fmt::format("{}{}.gpu_blocks({})", fuse_from_outside(name, {loops.begin(), loops.begin() + count}),
                     fuse_around_funcs(batch, {loops.begin() + count, loops.end()}, spare_dimensions - 1), batch);
}

/// The same for the loop `block` over a matmul's tiles. Their registers need bounds before Halide has simplified any,
/// and are given those along x and y. So past a symbol, each batch axis must be the outermost of a loop of blocks.
std::string fuse_tiles(const std::vector<Loop>& loops) {
  if (first_symbol(loops) + 1 >= loops.size() || !rest_fits_grid(loops, 3)) return fuse_into("block", vars_of(loops));
  const std::vector<Loop> rest(loops.begin() + 4, loops.end());
  return fuse_into("block", {"x", "y", "z"}) + ".gpu_blocks(w)" +
         (rest.empty() ? "" : fuse_into("batch", vars_of(rest)) + ".gpu_blocks(batch)");
}

class GpuScheduler {
 public:
  GpuScheduler(const Body& body, const Target& target)
      : body_(body), loops_(loops_of(body)), is_cuda_(target.api() == Target::Api::cuda) {}

  std::string write() const {
    if (body_.on_tensor_cores) return fmt::format("{}_sum.tensor_core();\n", matmuls_of(body_)[0]->name);
    if (body_.has_mixed_shapes) return side_by_side() + alignments();
    return (body_.has_matmul ? matmul() : body_.row_axes ? reduction() : pointwise()) + alignments();
  }

 private:
  std::string alignments() const {
    std::string names;
    for (const Value& value : body_.values) {
      if (value.is_aligned()) names += value.name + ", ";
    }
    for (const Body::Output& output : body_.outputs) names += output.name + ", ";
    names.resize(names.size() - 2);
    return is_cuda_ ? fmt::format("for (auto buffer : {{{}}}) buffer.set_host_alignment(16);\n", names) : "";
  }

  /// Vectors only widen loads and stores, so they are for floats that are read in order.
  bool suits_vectors() const {
    const bool updates_state =
        std::ranges::any_of(body_.outputs, [](const auto& output) { return output.position.has_value(); });
    return std::ranges::all_of(body_.values, [&](const Value& value) {
      const bool is_position = value.argument && long_axes(value.type.shape).empty() && value.type.type == DType::i32;
      return (is_float(value.type.type) || (is_position && updates_state)) &&
             (value.node == nullptr || value.node->op != "concat");
    });
  }

  /// Makes one loop called `point` of these, over vectors `lane` if they suit. Returns the vectors' width.
  int into_points(const std::vector<Loop>& loops, std::string& calls) const {
    const bool vectors = loops[0].var == "x" && is_multiple(loops[0].extent, vector_width) && suits_vectors();
    if (vectors) calls += fmt::format(".split(x, x, lane, {}, GuardWithIf).vectorize(lane)", vector_width);
    calls += body_.has_matmul ? fuse_around_funcs("point", loops) : fuse_into("point", vars_of(loops));
    return vectors ? vector_width : 1;
  }

  std::string pointwise() const {
    const std::vector<Loop> loops = loops_.all();
    std::string calls;
    const int width = into_points(loops, calls);
    // A large kernel needs several loads in flight in each thread to fill the memory's queues.
    const int steps = size_of(loops) / width >= 1 << 20 && !body_.has_matmul ? 2 : 1;
    calls +=
        "\n    .split(point, block, point, threads * steps, GuardWithIf).split(point, step, thread, threads)"
        "\n    .reorder(step, thread).unroll(step).gpu_threads(thread).gpu_blocks(block)";
    return fmt::format("param threads = 128 in {{128, 256, 512}};\nparam steps = {} in {{1, 2, 4}};\n{}", steps,
                       for_outputs(body_, calls, width > 1 ? "lane" : "step"));
  }

  /// A thread takes a point of each output that has as many.
  std::string side_by_side() const {
    std::string text = "param threads = 128 in {32, 64, 128, 256};\n";
    for (const Body::Output& output : body_.outputs) {
      text += fmt::format("{}{}.gpu_tile(point, block, thread, threads, GuardWithIf){};\n", output.name,
                          fuse_from_outside("point", loops_of(body_.values[output.value].type.shape)),
                          output.name == "out0" ? "" : ".compute_with(out0, thread)");
    }
    return text;
  }

  /// A block takes a row, or a thread does if rows are short or their neighbours adjacent.
  std::string reduction() const {
    const int lanes = std::ranges::max(body_.values, {}, &Value::lanes).lanes;
    if (lanes > ops::widest_fold && has_many_short_rows()) return several_rows(lanes);
    const bool by_blocks = lanes > 1 || (loops_.rows[0].var != "x" && size_of(loops_.within) > 32);
    std::string calls = reorder(vars_of(loops_.all())) + fuse_around_funcs("row", loops_.rows);
    std::string innermost = loops_.within.empty() ? "row" : loops_.within[0].var;
    std::string text;
    if (!by_blocks) {
      calls += ".split(row, block, row, 64, GuardWithIf).gpu_threads(row).gpu_blocks(block)";
    } else {
      const int threads = lanes > 1 ? std::max(32, lanes / vector_width) : 128;
      text = fmt::format("param threads = {} in {{32, 64, 128, 256}};\n", threads);
      calls += ".gpu_blocks(row)";
      if (!loops_.within.empty()) {
        calls += "\n    ";
        const int width = into_points(loops_.within, calls);
        calls += ".split(point, step, thread, threads, GuardWithIf)\n    .reorder(step, thread).gpu_threads(thread)";
        if (is_short(loops_.within, width * threads)) calls += ".unroll(step)";
        innermost = width > 1 ? "lane" : "step";
      }
    }
    text += for_outputs(body_, calls, innermost);
    for (const Value* value : row_values(body_)) text += fmt::format("{}.compute_at(out0, row);\n", value->name);
    for (const Value& value : body_.values) {
      if (value.lanes == 1) text += fmt::format("{}_partial.compute_at(out0, row);\n", value.name);
      if (value.lanes > 1) text += among_threads(value, value.lanes == lanes, "row");
    }
    return text;
  }

  /// Whether each row gives one result, as in a product with a vector, and blocks of one row would be slow to start.
  bool has_many_short_rows() const {
    return std::ranges::count(body_.values, 1, &Value::lanes) == 0 && loops_.within.empty() &&
           loops_.rows.size() == 1 && loops_.rows[0].extent.constant().value_or(0) >= 512 &&
           is_multiple(loops_.rows[0].extent, 8);
  }

  std::string several_rows(int lanes) const {
    const int threads = lanes / vector_width;
    std::string text = fmt::format("const int threads = {};\nparam rows = {} in {{1, 2, 4, 8}};\n", threads,
                                   std::clamp(256 / threads, 1, 4));
    text += for_outputs(body_, ".gpu_tile(x, block, row, rows)", "row");
    for (const Value& value : body_.values) {
      if (value.lanes > 1) text += among_threads(value, value.lanes == lanes, "block");
    }
    // Then a thread's loads of both matrices are in flight together.
    if (const std::vector<const Value*> twins = twin_reductions(body_); !twins.empty() && twins[0]->lanes == lanes) {
      text += fmt::format("{1}_shared.compute_with({0}_shared, thread);\n{1}_folded.compute_with({0}_folded, lane);\n",
                          twins[0]->name, twins[1]->name);
    }
    return text;
  }

  /// Whether the loops are known to end within a few steps of this size.
  static bool is_short(const std::vector<Loop>& loops, int step) {
    return std::ranges::all_of(loops, [](const Loop& loop) { return loop.extent.constant().has_value(); }) &&
           size_of(loops) <= 8 * step;
  }

  /// Each thread keeps its lanes in registers, and puts them in shared memory to be folded.
  std::string among_threads(const Value& value, bool is_widest, const std::string& level) const {
    const std::string& name = value.name;
    const std::string rows = level == "block" && !long_axes(value.type.shape).empty() ? ", x" : "";
    if (value.lanes == ops::widest_fold) {
      return fmt::format(
          "auto {0}_shared = {0}_partial.in().compute_at(out0, {1}).gpu_threads(lane{2});\n"
          "{0}_partial.compute_at({0}_shared, lane);\n",
          name, level, rows);
    }
    const std::string each = is_widest ? fmt::format("{} / threads", value.lanes) : std::to_string(vector_width);
    const std::string together = suits_vectors() ? ".vectorize(lane)" : ".unroll(lane)";
    std::string update;
    if (std::vector<std::string> vars = reduction_vars(body_, value); !vars.empty()) {
      const Dims& from = body_.values[value.inputs[0]].type.shape;
      vars.insert(vars.begin(), "lane");
      update = ".update()" + reorder(vars) + together;
      if (is_short({{"", from[long_axes(from)[0]], -1}}, value.lanes)) {
        update += ".unroll(r.x)";
      } else if (is_multiple(from[long_axes(from)[0]], 8 * value.lanes)) {
        update += ".unroll(r.x, 8)";
      }
    }
    return fmt::format(
        "auto {0}_shared = {0}_partial.in().compute_at(out0, {4});\n"
        "{0}_shared.split(lane, thread, lane, {1}){2}.gpu_threads(thread{5});\n"
        "{0}_partial.compute_at({0}_shared, thread){2}{3};\n"
        "{0}_folded.compute_at(out0, {4}).gpu_threads(lane{5});\n",
        name, each, together, update, level, rows);
  }

  /// A block stages tiles of the operands in shared memory, and each thread keeps 4×4 sums in registers. A narrow
  /// product has a thread for each vector of sums instead.
  std::string matmul() const {
    constexpr int tile = 64;
    const std::vector<const Value*> matmuls = matmuls_of(body_);
    if (typical(loops_.within[0].extent) < tile || typical(loops_.rows[0].extent) < tile) return pointwise();
    const std::string tiles =
        fmt::format(".tile(x, y, xi, yi, {0}, {0}).tile(xi, yi, xv, yv, 4, 4).{1}(xv).unroll(yv).gpu_threads(xi, yi)",
                    tile, suits_vectors() ? "vectorize" : "unroll");
    std::string text = for_outputs(body_, tiles + "\n    " + fuse_tiles(loops_.all()) + ".gpu_blocks(block)", "xv");
    const auto stage = [&](const std::string& operand, const Value& matmul, int width, int height) {
      return fmt::format(
          "{0}.compute_at({1}_sum, k).bound_storage(x, {2}).bound_storage(y, {3})\n"
          "    .tile(x, y, xi, yi, {2}, {3}, GuardWithIf).tile(xi, yi, xs, ys, xi, yi, 16, 16).reorder(xs, ys, xi, "
          "yi)\n"
          "    .unroll(xs).unroll(ys).gpu_threads(xi, yi);\n",
          operand, matmul.name, width, height);
    };
    for (const Value* matmul : matmuls) {
      text += fmt::format(
          "{0}_sum.compute_at(out0, block).store_in(Register).bound_storage(x, {1}).bound_storage(y, {1});\n"
          "for (auto stage : {{{0}_sum, {0}_sum.update()}}) {{\n  stage{2};\n}}\n"
          "{0}_sum.update().split(k, k, ki, 16).reorder(xv, yv, ki, xi, yi, k);\n",
          matmul->name, tile, tiles);
      text += stage(matmul->name + "_a", *matmul, 16, tile) + stage(matmul->name + "_b", *matmul, tile, 16);
    }
    return text;
  }

  const Body& body_;
  const Loops loops_;
  const bool is_cuda_;
};

}  // namespace

std::string gpu_schedule(const Body& body, const Target& target) { return GpuScheduler(body, target).write(); }

}  // namespace weft::fusion
