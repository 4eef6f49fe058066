#include <algorithm>

#include "dsl/graph/codegen/schedule_text.h"
#include "dsl/graph/partition/extents.h"
#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {
namespace {

using Value = Body::Value;

/// In elements: enough to repay waking a thread.
constexpr int task_size = 1 << 15;
/// In elements: a row this long stays in the second-level cache.
constexpr double cached_row = 1 << 16;

constexpr int cache_line = 64;

std::int64_t typical_pieces(const Dim& extent, int piece) {
  return static_cast<std::int64_t>(std::clamp(typical(extent) - 1, -0x1p62, 0x1p62)) / piece + 1;
}

class CpuScheduler {
 public:
  CpuScheduler(const Body& body, const Target& target) : body_(body), loops_(loops_of(body)) {
    const bool wide = std::ranges::any_of(
        body.values, [](const Value& value) { return !value.immediate && value.type.type == DType::f64; });
    vector_bytes_ = halide_target(target).natural_vector_size<std::uint8_t>();
    width_ = vector_bytes_ / (wide ? 8 : 4);
  }

  std::string write() const {
    if (body_.streams > 1) return streams();
    if (body_.has_mixed_shapes) return one_by_one();
    return body_.has_matmul ? matmul() : body_.row_axes ? reduction() : pointwise();
  }

 private:
  int width_for(const Dim& extent) const { return std::min(width_, power_of_two_within(typical(extent))); }

  std::string vectorize(const std::string& var, const Dim& extent) const {
    return width_for(extent) == 1 ? "" : fmt::format(".vectorize({}, {}, GuardWithIf)", var, width_for(extent));
  }

  /// The outputs' vector needs a name, for them to share it.
  std::string output_loops(const std::string& outer, const std::vector<Loop>& within) const {
    if (within.empty()) return for_outputs(body_, outer, "row");
    const Loop& first = within[0];
    if (width_for(first.extent) == 1 || first.var != "x") return for_outputs(body_, outer, first.var);
    return for_outputs(
        body_, fmt::format("{}.split(x, x, lane, {}, GuardWithIf).vectorize(lane)", outer, width_for(first.extent)),
        "lane");
  }

  /// Makes one loop `row` of these, and shares it among threads if there is enough work.
  static std::string spread(const std::vector<Loop>& rows, double row_size) {
    std::string fused = fuse_into("row", vars_of(rows));
    if (size_of(rows) < 2 || size_of(rows) * row_size < 2 * task_size) return fused;
    const int count = power_of_two_within(task_size / row_size);
    if (count == 1) return fused + ".parallel(row)";
    return fmt::format("{}.split(row, task, row, {}, GuardWithIf).parallel(task)", fused, count);
  }

  /// Cuts `x` into pieces, whose loop joins the rows.
  static std::string cut_x(Loops& loops, const Loop& x, int piece) {
    loops.within.insert(loops.within.begin(), {"x", piece, x.axis});
    loops.rows.insert(loops.rows.begin(), {"piece", typical_pieces(x.extent, piece), x.axis});
    return fmt::format(".split(x, piece, x, {}, GuardWithIf)", piece);
  }

  std::string pointwise() const {
    Loops loops = loops_;
    std::string calls;
    if (const Loop x = loops.within[0]; typical(x.extent) > task_size || (loops.rows.empty() && !x.extent.constant())) {
      loops.within.clear();
      calls = cut_x(loops, x, task_size);
      if (!x.extent.constant()) loops.rows[0].extent = x.extent;
    }
    if (!loops.rows.empty()) calls += spread(loops.rows, size_of(loops.within));
    return output_loops(calls, loops.within);
  }

  std::string one_by_one() const {
    std::string text;
    for (const Body::Output& output : body_.outputs) {
      const std::string calls = vectorize("x", loops_of(body_.values[output.value].type.shape)[0].extent);
      if (!calls.empty()) text += output.name + calls + ";\n";
    }
    return text;
  }

  /// The Var of a value that runs along an axis of the outputs.
  static std::string var_along(const Value& value, int axis) {
    const std::vector<int> axes = long_axes(value.type.shape);
    return var_name(std::ranges::find_if(axes, [&](int own) { return value.access.axes[own] == axis; }) - axes.begin());
  }

  /// Rows go one at a time, with vectors along them. Where no reduction has lanes and neighbouring rows are adjacent,
  /// vectors run across a piece of rows instead.
  std::string reduction() const {
    Loops loops = loops_;
    const Loop x = loops.rows[0];
    const bool across = x.var == "x" && x.axis >= 0 && std::ranges::max(body_.values, {}, &Value::lanes).lanes <= 1;
    double row_size = size_of(loops.within) + terms_in_row();
    std::string calls;
    if (across) {
      const int piece = std::clamp(power_of_two_within(typical(x.extent) / 8), width_for(x.extent), 512);
      loops.rows.erase(loops.rows.begin());
      calls = cut_x(loops, x, piece);
      row_size *= piece;
    }
    std::string text = output_loops(calls + reorder(vars_of(loops.all())) + spread(loops.rows, row_size), loops.within);

    const auto vectors = [&](const Value& value) {
      return across ? vectorize(var_along(value, x.axis), x.extent) : "";
    };
    for (const Value* value : row_values(body_)) {
      text += fmt::format("{}.compute_at(out0, row){};\n", value->name, vectors(*value));
    }
    for (const Value& value : body_.values) {
      if (!across && is_worth_keeping(value)) {
        text += fmt::format("{}.compute_at(out0, row){};\n", value.name,
                            vectorize("x", value.type.shape[long_axes(value.type.shape)[0]]));
      }
      if (value.lanes == 0) continue;
      const std::string calls = value.lanes > 1 ? fmt::format(".vectorize(lane, {})", value.lanes) : vectors(value);
      text += fmt::format("{}_partial.compute_at(out0, row){}", value.name, calls);
      if (std::vector<std::string> vars = reduction_vars(body_, value); !calls.empty() && !vars.empty()) {
        vars.insert(vars.begin(), value.lanes > 1 ? "lane" : var_along(value, x.axis));
        text += fmt::format(".update(0){}{}", reorder(vars), calls);
      }
      text += ";\n";
    }
    return text;
  }

  /// A row of each stream goes at a time, with vectors along them.
  std::string streams() const {
    const Loop& x = loops_.rows[0];
    const std::vector<Loop> rows = {{"x", *x.extent.divided_by(body_.streams), x.axis}};
    std::string text = for_outputs(
        body_, ".reorder(stream, x).unroll(stream)" + spread(rows, 2 * terms_in_row() * body_.streams), "stream");
    for (const Value* value : row_values(body_))
      text += fmt::format("{}.compute_at(out0, row).unroll(stream);\n", value->name);
    for (const Value& value : body_.values) {
      if (value.lanes == 0) continue;
      text += fmt::format("{}_partial.compute_at(out0, row)", value.name);
      text += (value.lanes > 1 ? along_streams(value) : "") + ";\n";
    }
    // A last short round would come between the twins' updates.
    if (const std::vector<const Value*> twins = twin_reductions(body_);
        !twins.empty() && steps_of(*twins[0]) > 0 && steps_of(*twins[0]) == steps_of(*twins[1])) {
      text += fmt::format(
          "{1}_partial.compute_with({0}_partial, stream).update(0).compute_with({0}_partial.update(0), r.x);\n",
          twins[0]->name, twins[1]->name);
    }
    return text;
  }

  const Dim& length_of(const Value& reduction) const {
    const Dims& terms = body_.values[reduction.inputs[0]].type.shape;
    return terms[long_axes(terms)[0]];
  }

  const Value* matrix_of(const Value& reduction) const {
    // A centre in f64 also reads its origin, from all over the row.
    const bool has_origin = reduction.is_centre && reduction.type.type == DType::f64;
    if (reduction_vars(body_, reduction).size() != 1 || has_origin) return nullptr;
    std::set<const Value*> seen;
    return matrix_under(body_.values[reduction.inputs[0]], length_of(reduction), seen);
  }

  /// How many rounds of lanes take a cache line of a reduction's matrix. 0 if it has none, or has a short last round.
  int steps_of(const Value& reduction) const {
    const Value* matrix = matrix_of(reduction);
    if (matrix == nullptr) return 0;
    const int steps = std::max(1, cache_line / (reduction.lanes * static_cast<int>(size_of(matrix->type.type))));
    return is_multiple(length_of(reduction), std::int64_t{steps} * reduction.lanes) ? steps : 0;
  }

  /// Takes a cache line of each stream in turn, and asks for one some way ahead.
  std::string along_streams(const Value& reduction) const {
    constexpr int bytes_ahead = 512;
    const std::string vectors = ".vectorize(lane).unroll(stream)";
    std::vector<std::string> vars = reduction_vars(body_, reduction);
    if (vars.empty()) return "";
    const int steps = steps_of(reduction);
    if (steps == 0) {
      vars.insert(vars.begin(), {"lane", "stream"});
      return fmt::format("{0}\n    .update(0){1}{0}", vectors, reorder(vars));
    }
    const Value& matrix = *matrix_of(reduction);
    return fmt::format(
        "{0}\n    .update(0).split(r.x, r.x, step, {1}).reorder(lane, step, stream, r.x){0}.unroll(step)\n"
        "    .prefetch({2}, stream, r.x, {3}, NonFaulting)",
        vectors, steps, matrix.name, bytes_ahead / (steps * reduction.lanes * size_of(matrix.type.type)));
  }

  /// The large argument that a value reads in order, in rows of this length, if there is one.
  const Value* matrix_under(const Value& value, const Dim& length, std::set<const Value*>& seen) const {
    if (!seen.insert(&value).second) return nullptr;
    if (value.argument) {
      const std::vector<int> axes = long_axes(value.type.shape);
      const bool is_matrix =
          axes.size() == 2 && is_unit(value.argument->strides[axes[0]]) && value.type.shape[axes[0]] == length;
      return is_matrix ? &value : nullptr;
    }
    if (value.node == nullptr ||
        (value.node->op != "mul" && value.node->op != "cast" && value.node->op != "transpose")) {
      return nullptr;
    }
    for (const int input : std::set(value.inputs.begin(), value.inputs.end())) {
      if (const Value* matrix = matrix_under(body_.values[input], length, seen)) return matrix;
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

  /// Whether a row of it would be computed more than once, and fits the cache.
  bool is_worth_keeping(const Value& value) const {
    if (value.access.ways.size() < 2 || !is_costly(value.node->op)) return false;
    std::size_t followed = 0;
    double size = 1;
    for (const int axis : long_axes(value.type.shape)) {
      const bool is_row = body_.row_axes->contains(value.access.axes[axis]);
      followed += is_row ? 1 : 0;
      size *= is_row ? 1 : typical(value.type.shape[axis]);
    }
    const std::vector<int> axes = long_axes(value.type.shape);
    return followed == body_.row_axes->size() && size > 1 && size <= cached_row &&
           !body_.row_axes->contains(value.access.axes[axes[0]]);
  }

  /// A tile of sums stays in registers while a packed panel of b streams past.
  std::string matmul() const {
    const Loop &x = loops_.within[0], &y = loops_.rows[0];
    const bool many_registers = vector_bytes_ == 64;
    const int width = width_for(x.extent);
    const int vectors = static_cast<int>(std::clamp(typical(x.extent) / width, 1.0, many_registers ? 4.0 : 3.0));
    const int rows = static_cast<int>(std::clamp(typical(y.extent), 1.0, many_registers ? 6.0 : 4.0));
    const std::vector<const Value*> matmuls = matmuls_of(body_);
    const double depth = typical(body_.values[matmuls[0]->inputs[0]].type.shape.back());

    std::vector<Loop> panels(loops_.rows.begin() + 1, loops_.rows.end());
    panels.insert(panels.begin(), {"panel", typical_pieces(x.extent, vectors * width), -1});
    std::string calls = fmt::format(".split(x, panel, x, {}).split(y, tile, y, {}{}).reorder(x, y, tile, panel)",
                                    vectors * width, rows, body_.pads_rows ? ", GuardWithIf" : "");
    // With few panels, threads share the rows too, and each packs for itself.
    if (constexpr int band = 64; size_of(panels) < 16 && typical(y.extent) >= 2 * band * rows) {
      calls += fmt::format(".split(tile, band, tile, {}, GuardWithIf)", band);
      panels.insert(panels.begin(), {"band", 2, -1});
    }
    calls += fuse_into("task", vars_of(panels));
    if (size_of(panels) > 1 && typical(body_.shape) * depth >= 32 * task_size) calls += ".parallel(task)";
    std::string text =
        for_outputs(body_, fmt::format("{}.split(x, x, lane, {}).vectorize(lane)", calls, width), "lane");
    for (const Value* matmul : matmuls) {
      text += fmt::format(
          "{0}_sum.compute_at(out0, tile){3}.vectorize(x, {1}).unroll(x).unroll(y)\n"
          "    .update().reorder(x, y, k).vectorize(x, {1}).unroll(x).unroll(y){2};\n",
          matmul->name, width, depth >= 64 ? ".unroll(k, 2)" : "",
          body_.pads_rows ? fmt::format(".bound_extent(y, {})", rows) : "");
      text += fmt::format("{}_b.compute_at(out0, task).vectorize(x, {}).unroll(x);\n", matmul->name, width);
    }
    return text;
  }

  const Body& body_;
  const Loops loops_;
  int vector_bytes_;
  int width_;
};

}  // namespace

std::string cpu_schedule(const Body& body, const Target& target) { return CpuScheduler(body, target).write(); }

}  // namespace weft::fusion
