#include <algorithm>
#include <tuple>

#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/ir/extents.h"
#include "generators/ops/reductions.h"

namespace weft::fusion {
namespace {

using Value = Body::Value;

/// Halide loads at most this many elements in one instruction.
constexpr int vector_width = 4;

/// Like `fuse_into`, but starts from the outermost loop. Halide's full name for the fused loop then does not depend on
/// the number of loops, which `compute_with` requires.
Chain fuse_from_outside(const std::string& name, const std::vector<Loop>& loops) {
  if (loops.size() == 1) return fuse_into(name, vars_of(loops));
  Chain calls;
  for (std::size_t i = loops.size() - 1; i-- > 0;) {
    calls.add("fuse", loops[i].var, i + 2 == loops.size() ? loops.back().var : name, name);
  }
  return calls;
}

/// The index of the innermost loop of symbolic extent, or the number of loops if there is none.
std::size_t first_symbol(const std::vector<Loop>& loops) {
  return std::ranges::find_if(loops, [](const Loop& loop) { return !loop.extent.constant(); }) - loops.begin();
}

/// Whether there are loops from `first` on, and they may fit the second dimension of a grid.
bool rest_fits_grid(const std::vector<Loop>& loops, std::size_t first) {
  Dim blocks = 1;
  for (std::size_t i = first; i < loops.size(); ++i) blocks = blocks * loops[i].extent;
  return first < loops.size() && blocks.constant().value_or(0) <= 65535;
}

/// Fuses loops inside which other Funcs are computed. Halide can bound such a Func to one point only if the loops are
/// fused from the outside, and at most one of them lies outside a loop of symbolic extent. So the loops further out go
/// to the grid's spare dimensions.
Chain fuse_around_funcs(const std::string& name, const std::vector<Loop>& loops, int spare_dimensions = 2) {
  const std::size_t count = first_symbol(loops) + 2;
  if (count > loops.size()) return fuse_into(name, vars_of(loops));
  if (spare_dimensions == 0 || !rest_fits_grid(loops, count)) return fuse_from_outside(name, loops);
  const std::string batch = spare_dimensions == 2 ? "batch" : "outer_batch";
  return fuse_from_outside(name, {loops.begin(), loops.begin() + count})
      .add(fuse_around_funcs(batch, {loops.begin() + count, loops.end()}, spare_dimensions - 1))
      .add("gpu_blocks", batch);
}

/// Fuses the loops over a matmul's tiles into `block`. The accumulators are in registers, so they need constant bounds
/// before Halide has simplified anything, and the schedule gives those along x and y. Halide cannot bound an axis that
/// is fused outside a symbolic extent, so such batch axes get grid dimensions of their own.
Chain fuse_tiles(const std::vector<Loop>& loops) {
  if (first_symbol(loops) + 1 >= loops.size() || !rest_fits_grid(loops, 3)) return fuse_into("block", vars_of(loops));
  const std::vector<Loop> rest(loops.begin() + 4, loops.end());
  Chain calls = fuse_into("block", {"x", "y", "z"}).add("gpu_blocks", "w");
  return rest.empty() ? calls : calls.add(fuse_into("batch", vars_of(rest))).add("gpu_blocks", "batch");
}

class GpuScheduler {
 public:
  GpuScheduler(ScheduleWriter& out, const Body& body, const Target& target)
      : out_(out), body_(body), loops_(loops_of(body)), is_cuda_(target.api() == Target::Api::cuda) {}

  void write() const {
    if (body_.on_tensor_cores) {
      out_.on(matmuls_of(body_)[0]->name + "_sum").add("tensor_core");
      return;
    }
    for (const Value& value : body_.values) {
      if (value.is(graph::OpKind::scan)) scan(blocked_scan(body_, value));
    }
    body_.has_mixed_shapes ? mixed_shapes() : body_.has_matmul ? matmul() : body_.row_axes ? reduction() : pointwise();
    if (is_cuda_) alignments();
  }

 private:
  void alignments() const {
    std::vector<std::string> names;
    for (const Value& value : body_.values) {
      if (value.is_aligned()) names.push_back(value.name);
    }
    for (const Body::Output& output : body_.outputs) names.push_back(output.name);
    out_.on_each("buffer", names).add("set_host_alignment", 16);
  }

  /// Vectors only widen loads and stores, so they are for floats that are read in order.
  bool suits_vectors() const {
    const bool updates_state =
        std::ranges::any_of(body_.outputs, [](const auto& output) { return output.position.has_value(); });
    return std::ranges::all_of(body_.values, [&](const Value& value) {
      const bool is_position =
          value.argument && non_unit_axes(value.type.shape).empty() && value.type.type == DType::i32;
      return (is_float(value.type.type) || (is_position && updates_state)) && !value.is_clamped;
    });
  }

  /// Fuses these loops into one called `point`, after splitting off a vector loop `lane` if vectors suit. Returns the
  /// vectors' width.
  int into_points(const std::vector<Loop>& loops, Chain& calls) const {
    const bool vectors = loops[0].var == "x" && is_multiple(loops[0].extent, vector_width) && suits_vectors();
    if (vectors) calls.add("split", "x", "x", "lane", vector_width, "GuardWithIf").add("vectorize", "lane");
    calls.add(body_.has_matmul ? fuse_around_funcs("point", loops) : fuse_into("point", vars_of(loops)));
    return vectors ? vector_width : 1;
  }

  void pointwise() const {
    const std::vector<Loop> loops = loops_.all();
    Chain calls;
    const int width = into_points(loops, calls);
    out_.param("threads", 128, {128, 256, 512});
    // A large kernel needs several loads in flight in each thread to fill the memory's queues.
    out_.param("steps", size_of(loops) / width >= 1 << 20 && !body_.has_matmul ? 2 : 1, {1, 2, 4});
    calls.add("split", "point", "block", "point", "threads * steps", "GuardWithIf");
    calls.add("split", "point", "step", "thread", "threads").add("reorder", "step", "thread").add("unroll", "step");
    for_outputs(out_, body_, calls.add("gpu_threads", "thread").add("gpu_blocks", "block"),
                width > 1 ? "lane" : "step");
  }

  /// Each level is computed whole: a thread writes each term, and then a thread scans each chunk.
  void scan(const BlockedScan& blocked) const {
    const auto among_blocks = [](const std::vector<Loop>& loops) {
      if (loops.empty()) return Chain().add("gpu_single_thread");
      return fuse_into("point", vars_of(loops)).add("gpu_tile", "point", "block", "thread", 64, "GuardWithIf");
    };
    for (const BlockedScan::Level& level : blocked.levels) {
      std::vector<Loop> loops = loops_of(blocked, level);
      out_.on(level.name).add("compute_root").add(among_blocks(loops));
      loops.erase(loops.begin() + blocked.dimension);
      out_.on(update_of(level.name)).add(among_blocks(loops));
    }
  }

  /// For outputs of different shapes: thread i computes element i of each output that has so many.
  void mixed_shapes() const {
    out_.param("threads", 128, {32, 64, 128, 256});
    for (const Body::Output& output : body_.outputs) {
      Chain& calls =
          out_.on(output.name).add(fuse_from_outside("point", loops_of(body_.values[output.value].type.shape)));
      calls.add("gpu_tile", "point", "block", "thread", "threads", "GuardWithIf");
      if (output.name != "out0") calls.add("compute_with", "out0", "thread");
    }
  }

  /// A block takes a row. If rows are short, or neighbouring rows are adjacent in memory, a thread takes one instead.
  void reduction() const {
    const int lanes = std::ranges::max(body_.values, {}, &Value::lanes).lanes;
    if (lanes > ops::widest_fold && has_many_short_rows()) return rows_per_block(lanes);
    const bool by_blocks = lanes > 1 || (loops_.rows[0].var != "x" && size_of(loops_.within) > 32);
    Chain calls = reorder(vars_of(loops_.all())).add(fuse_around_funcs("row", loops_.rows));
    std::string innermost = loops_.within.empty() ? "row" : loops_.within[0].var;
    if (!by_blocks) {
      calls.add("split", "row", "block", "row", 64, "GuardWithIf").add("gpu_threads", "row").add("gpu_blocks", "block");
    } else {
      const int threads = lanes > 1 ? std::max(32, lanes / vector_width) : 128;
      out_.param("threads", threads, {32, 64, 128, 256});
      calls.add("gpu_blocks", "row");
      if (!loops_.within.empty()) {
        const int width = into_points(loops_.within, calls);
        calls.add("split", "point", "step", "thread", "threads", "GuardWithIf");
        calls.add("reorder", "step", "thread").add("gpu_threads", "thread");
        if (is_short(loops_.within, width * threads)) calls.add("unroll", "step");
        innermost = width > 1 ? "lane" : "step";
      }
    }
    for_outputs(out_, body_, calls, innermost);
    for (const Value* value : row_values(body_)) out_.on(value->name).add("compute_at", "out0", "row");
    for (const Value& value : body_.values) {
      if (value.lanes == 1) out_.on(value.name + "_partial").add("compute_at", "out0", "row");
      if (value.lanes > 1) reduce_in_block(value, value.lanes == lanes, "row");
    }
  }

  /// Whether each row gives one result, as in a product with a vector, and blocks of one row would be slow to start.
  bool has_many_short_rows() const {
    return std::ranges::count(body_.values, 1, &Value::lanes) == 0 && loops_.within.empty() &&
           loops_.rows.size() == 1 && loops_.rows[0].extent.constant().value_or(0) >= 512 &&
           is_multiple(loops_.rows[0].extent, 8);
  }

  void rows_per_block(int lanes) const {
    const int threads = lanes / vector_width;
    out_.assign("const int threads", std::to_string(threads));
    out_.param("rows", std::clamp(256 / threads, 1, 4), {1, 2, 4, 8});
    for_outputs(out_, body_, Chain().add("gpu_tile", "x", "block", "row", "rows"), "row");
    for (const Value& value : body_.values) {
      if (value.lanes > 1) reduce_in_block(value, value.lanes == lanes, "block");
    }
    // Sibling reductions share their loops, so that a thread's loads from both matrices are in flight together.
    if (const std::vector<const Value*> pair = sibling_reductions(body_); !pair.empty() && pair[0]->lanes == lanes) {
      out_.on(pair[1]->name + "_shared").add("compute_with", pair[0]->name + "_shared", "thread");
      out_.on(pair[1]->name + "_folded").add("compute_with", pair[0]->name + "_folded", "lane");
    }
  }

  /// Whether the loops are known to end within a few steps of this size.
  static bool is_short(const std::vector<Loop>& loops, int step) {
    return std::ranges::all_of(loops, [](const Loop& loop) { return loop.extent.constant().has_value(); }) &&
           size_of(loops) <= 8 * step;
  }

  /// Each thread keeps its lanes in registers, and puts them in shared memory to be folded.
  void reduce_in_block(const Value& value, bool is_widest, const std::string& level) const {
    const std::string partial = value.name + "_partial", shared = value.name + "_shared";
    const char* rows = level == "block" && !non_unit_axes(value.type.shape).empty() ? "x" : "";
    Chain& sharing = out_.bind(shared, partial).add("in").add("compute_at", "out0", level);
    if (value.lanes == ops::widest_fold) {
      sharing.add("gpu_threads", "lane", rows);
      out_.on(partial).add("compute_at", shared, "lane");
      return;
    }
    const std::string each = is_widest ? std::to_string(value.lanes) + " / threads" : std::to_string(vector_width);
    const Chain together = Chain().add(suits_vectors() ? "vectorize" : "unroll", "lane");
    out_.on(shared).add("split", "lane", "thread", "lane", each).add(together).add("gpu_threads", "thread", rows);
    Chain& own = out_.on(partial).add("compute_at", shared, "thread").add(together);
    if (const std::vector<std::string> vars = reduction_vars(value); !vars.empty()) {
      const Dims& from = body_.values[value.inputs[0]].type.shape;
      own.add("update").add("reorder", "lane", vars).add(together);
      if (is_short({{"", from[non_unit_axes(from)[0]], -1}}, value.lanes)) {
        own.add("unroll", "r.x");
      } else if (is_multiple(from[non_unit_axes(from)[0]], 8 * value.lanes)) {
        own.add("unroll", "r.x", 8);
      }
    }
    out_.on(value.name + "_folded").add("compute_at", "out0", level).add("gpu_threads", "lane", rows);
  }

  /// A block stages tiles of the operands in shared memory, and each thread keeps 4×4 accumulators in registers. A
  /// product that is narrower than a tile is scheduled as a pointwise kernel instead.
  void matmul() const {
    constexpr int tile = 64, depth = 16;
    if (typical(loops_.within[0].extent) < tile || typical(loops_.rows[0].extent) < tile) return pointwise();
    Chain tiles = Chain().add("tile", "x", "y", "xi", "yi", tile, tile).add("tile", "xi", "yi", "xv", "yv", 4, 4);
    tiles.add(suits_vectors() ? "vectorize" : "unroll", "xv").add("unroll", "yv").add("gpu_threads", "xi", "yi");
    for_outputs(out_, body_, Chain(tiles).add(fuse_tiles(loops_.all())).add("gpu_blocks", "block"), "xv");
    const auto storage = [](int width, int height) {
      return Chain().add("bound_storage", "x", width).add("bound_storage", "y", height);
    };
    for (const Value* matmul : matmuls_of(body_)) {
      const std::string sum = matmul->name + "_sum";
      out_.on(sum).add("compute_at", "out0", "block").add("store_in", "Register").add(storage(tile, tile));
      out_.on_each("stage", {sum, update_of(sum)}).add(tiles);
      out_.on(update_of(sum)).add("split", "k", "k", "ki", depth).add("reorder", "xv", "yv", "ki", "xi", "yi", "k");
      for (const auto& [operand, width, height] : {std::tuple("_a", depth, tile), std::tuple("_b", tile, depth)}) {
        Chain& calls = out_.on(matmul->name + operand).add("compute_at", sum, "k").add(storage(width, height));
        calls.add("tile", "x", "y", "xi", "yi", width, height, "GuardWithIf");
        calls.add("tile", "xi", "yi", "xs", "ys", "xi", "yi", 16, 16).add("reorder", "xs", "ys", "xi", "yi");
        calls.add("unroll", "xs").add("unroll", "ys").add("gpu_threads", "xi", "yi");
      }
    }
  }

  ScheduleWriter& out_;
  const Body& body_;
  const Loops loops_;
  const bool is_cuda_;
};

}  // namespace

void write_gpu_schedule(ScheduleWriter& out, const Body& body, const Target& target) {
  GpuScheduler(out, body, target).write();
}

}  // namespace weft::fusion
