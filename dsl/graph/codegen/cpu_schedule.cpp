#include <algorithm>

#include "dsl/graph/codegen/patterns.h"
#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {
namespace {

using Value = Body::Value;

/// A parallel task of this many elements repays the cost of waking a thread.
constexpr int task_size = 1 << 15;
/// A row of this many elements stays in the second-level cache.
constexpr double cached_row = 1 << 16;

constexpr int cache_line = 64;

std::int64_t typical_pieces(const Dim& extent, int piece) {
  return static_cast<std::int64_t>(std::clamp(typical(extent) - 1, -0x1p62, 0x1p62)) / piece + 1;
}

class CpuScheduler {
 public:
  CpuScheduler(ScheduleWriter& out, const Body& body, const Target& target)
      : out_(out), body_(body), loops_(loops_of(body)) {
    const bool wide = std::ranges::any_of(
        body.values, [](const Value& value) { return !value.immediate && value.type.type == DType::f64; });
    vector_bytes_ = halide_target(target).natural_vector_size<std::uint8_t>();
    width_ = vector_bytes_ / (wide ? 8 : 4);
  }

  void write() const {
    for (const Value& value : body_.values) {
      if (value.is(graph::OpKind::scan)) scan(blocked_scan(body_, value));
    }
    if (body_.interleaved_rows > 1) return interleaved_rows();
    if (body_.has_mixed_shapes) return mixed_shapes();
    return body_.has_matmul ? matmul() : body_.row_axes ? reduction() : pointwise();
  }

 private:
  int width_for(const Dim& extent) const { return std::min(width_, power_of_two_within(typical(extent))); }

  Chain vectorize(const std::string& var, const Dim& extent) const {
    return width_for(extent) == 1 ? Chain() : Chain().add("vectorize", var, width_for(extent), "GuardWithIf");
  }

  /// Schedules the outputs' loops. The vector loop is split off by name, since `compute_with` has to refer to it.
  void output_loops(Chain calls, const std::vector<Loop>& within) const {
    if (within.empty()) return for_outputs(out_, body_, calls, "row");
    const Loop& first = within[0];
    if (width_for(first.extent) == 1 || first.var != "x") return for_outputs(out_, body_, calls, first.var);
    calls.add("split", "x", "x", "lane", width_for(first.extent), "GuardWithIf").add("vectorize", "lane");
    for_outputs(out_, body_, calls, "lane");
  }

  /// Fuses these loops into one called `row`, and makes it parallel if there is enough work.
  static Chain parallelize(const std::vector<Loop>& rows, double row_size) {
    Chain calls = fuse_into("row", vars_of(rows));
    if (size_of(rows) < 2 || size_of(rows) * row_size < 2 * task_size) return calls;
    const int count = power_of_two_within(task_size / row_size);
    if (count == 1) return calls.add("parallel", "row");
    return calls.add("split", "row", "task", "row", count, "GuardWithIf").add("parallel", "task");
  }

  /// Splits `x` into pieces, and counts the loop over the pieces among the loops over rows.
  static Chain cut_x(Loops& loops, const Loop& x, int piece) {
    loops.within.insert(loops.within.begin(), {"x", piece, x.axis});
    loops.rows.insert(loops.rows.begin(), {"piece", typical_pieces(x.extent, piece), x.axis});
    return Chain().add("split", "x", "piece", "x", piece, "GuardWithIf");
  }

  Chain& compute_at(const std::string& func, const char* loop) const {
    return out_.on(func).add("compute_at", "out0", loop);
  }

  void pointwise() const {
    Loops loops = loops_;
    Chain calls;
    if (const Loop x = loops.within[0]; typical(x.extent) > task_size || (loops.rows.empty() && !x.extent.constant())) {
      loops.within.clear();
      calls = cut_x(loops, x, task_size);
      if (!x.extent.constant()) loops.rows[0].extent = x.extent;
    }
    if (!loops.rows.empty()) calls.add(parallelize(loops.rows, size_of(loops.within)));
    output_loops(calls, loops.within);
  }

  /// Runs these loops in parallel, and vectorizes the first. The loops `inner`, which have `steps` iterations in all,
  /// go just outside each piece of the first.
  Chain across_pieces(const std::vector<Loop>& all, const std::vector<std::string>& inner, double steps) const {
    const Loop& x = all[0];
    Loops loops{.rows = {all.begin() + 1, all.end()}};
    const double wanted = typical(x.extent) / (loops.rows.empty() ? 8 : 1);
    const int piece = std::clamp(power_of_two_within(wanted), width_for(x.extent), 512);
    Chain calls = cut_x(loops, x, piece);
    if (!inner.empty()) calls.add("reorder", "x", inner);
    return calls.add(parallelize(loops.rows, piece * steps)).add(vectorize("x", x.extent));
  }

  /// Each level is computed whole. Its update is serial along a chunk, and parallel over the chunks and the other axes.
  void scan(const BlockedScan& blocked) const {
    for (const BlockedScan::Level& level : blocked.levels) {
      std::vector<Loop> loops = loops_of(blocked, level);
      out_.on(level.name).add("compute_root").add(across_pieces(loops, {}, 1));
      loops.erase(loops.begin() + blocked.dimension);
      const double run = typical(level.run);
      out_.on(update_of(level.name))
          .add(loops.empty()            ? Chain().add("unscheduled")
               : blocked.dimension == 0 ? parallelize(loops, run)
                                        : across_pieces(loops, {"r.x"}, run));
    }
  }

  void mixed_shapes() const {
    for (const Body::Output& output : body_.outputs) {
      out_.on(output.name).add(vectorize("x", loops_of(body_.values[output.value].type.shape)[0].extent));
    }
  }

  /// The Var of a value that is indexed by this axis of the outputs.
  static std::string var_along(const Value& value, int axis) {
    const std::vector<int> axes = non_unit_axes(value.type.shape);
    return var_name(std::ranges::find_if(axes, [&](int own) { return value.access.axes[own] == axis; }) - axes.begin());
  }

  /// Rows go one at a time, with vectors along them. Where no reduction has lanes and neighbouring rows are adjacent,
  /// vectors run across a piece of rows instead.
  void reduction() const {
    Loops loops = loops_;
    const Loop x = loops.rows[0];
    const bool across = x.var == "x" && x.axis >= 0 && std::ranges::max(body_.values, {}, &Value::lanes).lanes <= 1;
    double row_size = size_of(loops.within) + terms_in_row();
    Chain calls;
    if (across) {
      const int piece = std::clamp(power_of_two_within(typical(x.extent) / 8), width_for(x.extent), 512);
      loops.rows.erase(loops.rows.begin());
      calls = cut_x(loops, x, piece);
      row_size *= piece;
    }
    output_loops(calls.add(reorder(vars_of(loops.all()))).add(parallelize(loops.rows, row_size)), loops.within);

    const auto vectors = [&](const Value& value) {
      return across ? vectorize(var_along(value, x.axis), x.extent) : Chain();
    };
    for (const Value* value : row_values(body_)) compute_at(value->name, "row").add(vectors(*value));
    for (const Value& value : body_.values) {
      if (!across && is_worth_keeping(value)) {
        compute_at(value.name, "row").add(vectorize("x", value.type.shape[non_unit_axes(value.type.shape)[0]]));
      }
      if (value.lanes == 0) continue;
      const Chain lanes = value.lanes > 1 ? Chain().add("vectorize", "lane", value.lanes) : vectors(value);
      Chain& partial = compute_at(value.name + "_partial", "row").add(lanes);
      if (const std::vector<std::string> vars = reduction_vars(value); !lanes.empty() && !vars.empty()) {
        partial.add("update").add("reorder", value.lanes > 1 ? "lane" : var_along(value, x.axis), vars).add(lanes);
      }
    }
  }

  /// Takes one row of each run at a time, and vectorizes along the rows. See `Body::interleaved_rows`.
  void interleaved_rows() const {
    const Loop& x = loops_.rows[0];
    const std::vector<Loop> rows = {{"x", *x.extent.divided_by(body_.interleaved_rows), x.axis}};
    Chain calls = Chain().add("reorder", "stream", "x").add("unroll", "stream");
    for_outputs(out_, body_, calls.add(parallelize(rows, 2 * terms_in_row() * body_.interleaved_rows)), "stream");
    for (const Value* value : row_values(body_)) compute_at(value->name, "row").add("unroll", "stream");
    for (const Value& value : body_.values) {
      if (value.lanes == 0) continue;
      compute_at(value.name + "_partial", "row").add(value.lanes > 1 ? interleaved_reduction(value) : Chain());
    }
    // Two sibling reductions share their loops, unless an update for a last partial round would come between them.
    if (const std::vector<const Value*> pair = sibling_reductions(body_);
        !pair.empty() && steps_of(*pair[0]) > 0 && steps_of(*pair[0]) == steps_of(*pair[1])) {
      const std::string first = pair[0]->name + "_partial", second = pair[1]->name + "_partial";
      out_.on(second).add("compute_with", first, "stream").add("update").add("compute_with", update_of(first), "r.x");
    }
  }

  const Dim& length_of(const Value& reduction) const {
    const Dims& terms = body_.values[reduction.inputs[0]].type.shape;
    return terms[non_unit_axes(terms)[0]];
  }

  const Value* matrix_of(const Value& reduction) const {
    // A centering mean of f64s also reads its shift, from the start, the middle and the end of the row.
    const bool has_shift = reduction.is_centering && reduction.type.type == DType::f64;
    if (reduction_vars(reduction).size() != 1 || has_shift) return nullptr;
    std::set<const Value*> seen;
    return find_matrix(body_.values[reduction.inputs[0]], length_of(reduction), seen);
  }

  /// How many rounds of a reduction's lanes read one cache line of its matrix. It is 0 if there is no matrix, or if a
  /// row is not a whole number of such steps.
  int steps_of(const Value& reduction) const {
    const Value* matrix = matrix_of(reduction);
    if (matrix == nullptr) return 0;
    const int steps = std::max(1, cache_line / (reduction.lanes * static_cast<int>(size_of(matrix->type.type))));
    return is_multiple(length_of(reduction), std::int64_t{steps} * reduction.lanes) ? steps : 0;
  }

  /// Reads a cache line from each interleaved row in turn, and prefetches further along that row.
  Chain interleaved_reduction(const Value& reduction) const {
    constexpr int bytes_ahead = 512;
    const std::vector<std::string> vars = reduction_vars(reduction);
    if (vars.empty()) return {};
    const Chain vectors = Chain().add("vectorize", "lane").add("unroll", "stream");
    Chain calls = Chain(vectors).add("update");
    const int steps = steps_of(reduction);
    if (steps == 0) return calls.add("reorder", "lane", "stream", vars).add(vectors);
    const Value& matrix = *matrix_of(reduction);
    const int ahead = bytes_ahead / (steps * reduction.lanes * static_cast<int>(size_of(matrix.type.type)));
    calls.add("split", "r.x", "r.x", "step", steps).add("reorder", "lane", "step", "stream", "r.x").add(vectors);
    return calls.add("unroll", "step").add("prefetch", matrix.name, "stream", "r.x", ahead, "NonFaulting");
  }

  /// Finds the matrix argument, with contiguous rows of this length, from which a matvec's terms come. Null if none.
  const Value* find_matrix(const Value& value, const Dim& length, std::set<const Value*>& seen) const {
    if (!seen.insert(&value).second) return nullptr;
    if (value.argument) {
      const std::vector<int> axes = non_unit_axes(value.type.shape);
      const bool is_matrix =
          axes.size() == 2 && is_unit(value.argument->strides[axes[0]]) && value.type.shape[axes[0]] == length;
      return is_matrix ? &value : nullptr;
    }
    if (!is_step_of_matvec(value)) return nullptr;
    for (const int input : std::set(value.inputs.begin(), value.inputs.end())) {
      if (const Value* matrix = find_matrix(body_.values[input], length, seen)) return matrix;
    }
    return nullptr;
  }

  double terms_in_row() const {
    double terms = 0;
    for (const Value& value : body_.values) {
      if (value.lanes > 0) terms += typical(body_.values[value.inputs[0]].type.shape) / typical(value.type.shape);
    }
    return terms;
  }

  /// Whether to store a row of a value: it is costly, it would be computed more than once, and the row fits the cache.
  bool is_worth_keeping(const Value& value) const {
    if (value.access.patterns.size() < 2 || !value.is_costly) return false;
    std::size_t followed = 0;
    double size = 1;
    for (const int axis : non_unit_axes(value.type.shape)) {
      const bool is_row = body_.row_axes->contains(value.access.axes[axis]);
      followed += is_row ? 1 : 0;
      size *= is_row ? 1 : typical(value.type.shape[axis]);
    }
    const std::vector<int> axes = non_unit_axes(value.type.shape);
    return followed == body_.row_axes->size() && size > 1 && size <= cached_row &&
           !body_.row_axes->contains(value.access.axes[axes[0]]);
  }

  /// A tile of accumulators stays in registers while the kernel reads through a packed panel of b.
  void matmul() const {
    const Loop &x = loops_.within[0], &y = loops_.rows[0];
    const bool many_registers = vector_bytes_ == 64;
    const int width = width_for(x.extent);
    const int vectors = static_cast<int>(std::clamp(typical(x.extent) / width, 1.0, many_registers ? 4.0 : 3.0));
    const int rows = static_cast<int>(std::clamp(typical(y.extent), 1.0, many_registers ? 6.0 : 4.0));
    const std::vector<const Value*> matmuls = matmuls_of(body_);
    const double depth = typical(body_.values[matmuls[0]->inputs[0]].type.shape.back());

    std::vector<Loop> panels(loops_.rows.begin() + 1, loops_.rows.end());
    panels.insert(panels.begin(), {"panel", typical_pieces(x.extent, vectors * width), -1});
    Chain calls = Chain().add("split", "x", "panel", "x", vectors * width);
    calls.add("split", "y", "tile", "y", rows, body_.pads_rows ? "GuardWithIf" : "");
    calls.add("reorder", "x", "y", "tile", "panel");
    // With few panels, threads share the rows too, and each packs for itself.
    if (constexpr int band = 64; size_of(panels) < 16 && typical(y.extent) >= 2 * band * rows) {
      calls.add("split", "tile", "band", "tile", band, "GuardWithIf");
      panels.insert(panels.begin(), {"band", 2, -1});
    }
    calls.add(fuse_into("task", vars_of(panels)));
    if (size_of(panels) > 1 && typical(body_.shape) * depth >= 32 * task_size) calls.add("parallel", "task");
    for_outputs(out_, body_, calls.add("split", "x", "x", "lane", width).add("vectorize", "lane"), "lane");
    const Chain along_x = Chain().add("vectorize", "x", width).add("unroll", "x");
    for (const Value* matmul : matmuls) {
      Chain& sum = compute_at(matmul->name + "_sum", "tile");
      if (body_.pads_rows) sum.add("bound_extent", "y", rows);
      sum.add(along_x).add("unroll", "y").add("update").add("reorder", "x", "y", "k").add(along_x).add("unroll", "y");
      if (depth >= 64) sum.add("unroll", "k", 2);
      compute_at(matmul->name + "_b", "task").add(along_x);
    }
  }

  ScheduleWriter& out_;
  const Body& body_;
  const Loops loops_;
  int vector_bytes_;
  int width_;
};

}  // namespace

void write_cpu_schedule(ScheduleWriter& out, const Body& body, const Target& target) {
  CpuScheduler(out, body, target).write();
}

}  // namespace weft::fusion
