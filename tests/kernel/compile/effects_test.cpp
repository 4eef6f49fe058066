#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/compile.h>
#include <weft/error.h>

#include <algorithm>

#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/schedule/directive_table.h"

namespace weft::test {
namespace {

/// A loop nest on one line, outermost first: `for f.x[8]` is a loop, `store f[8,?]` is storage, and ? is not constant.
class Outline : public ir::IRVisitor {
 public:
  std::string text;

 private:
  using ir::IRVisitor::visit;

  static std::string extent(const Expr& size) { return ir::is_const(size) ? text_of(size) : "?"; }

  void visit(const ir::For* loop) override {
    const LoopName name = *parse_loop_name(loop->name);
    const bool automatic = loop->partition_policy == Halide::Partition::Auto;
    text += fmt::format("{} {}.{}[{}]{} ", text_of(loop->for_type), name.func, name.var, extent(loop->extent),
                        automatic ? "" : text_of(loop->partition_policy));
    loop->body.accept(this);
  }

  void visit(const ir::Realize* storage) override {
    std::vector<std::string> extents;
    for (const Halide::Range& range : storage->bounds) extents.push_back(extent(range.extent));
    const bool automatic = storage->memory_type == Halide::MemoryType::Auto;
    text += fmt::format("store {}[{}]{} ", storage->name, fmt::join(extents, ","),
                        automatic ? "" : text_of(storage->memory_type));
    storage->body.accept(this);
  }

  void visit(const ir::HoistedStorage* storage) override {
    text += fmt::format("hoist {} ", storage->name);
    storage->body.accept(this);
  }

  void visit(const ir::Provide* provide) override { text += provide->name + "= "; }
};

/// An effect shows in the outline, in the guarded variant's outline, or else only in the fully lowered statement.
enum class View { outline, guarded, lowered };

struct Effect {
  const char* directive;
  const char* schedule;
  const char* shows;
  View view = View::outline;
  const char* target = "cpu";
  const char* generator = "diamond";
};

constexpr View outline = View::outline;
constexpr View lowered = View::lowered;

// clang-format off
const Effect effects[] = {
    {"split", "output.split(y, yo, yi, 8);", "for output.yo[?] for output.yi[8] for output.x[?]"},
    {"fuse", "output.fuse(x, y, xy);", "for output.c[?] for output.xy[?] output="},
    {"rename", "output.rename(y, row);", "for output.c[?] for output.row[?] for output.x[?]"},
    {"reorder", "output.reorder(c, x, y);", "for output.y[?] for output.x[?] for output.c[?]"},
    {"serial", "output.parallel(y).serial(y);", "for output.y[?]"},
    {"parallel", "output.parallel(y);", "parallel output.y[?] for output.x[?]"},
    {"parallel", "output.parallel(y, 4);", "parallel output.y[?] for output.y_task[4]"},
    {"vectorize", "output.vectorize(x, 8);", "for output.x[?] vectorized output.x_vector[8]"},
    {"unroll", "output.unroll(x, 3);", "for output.x[?] unrolled output.x_unroll[3]"},
    {"tile", "output.tile(x, y, xo, yo, xi, yi, 8, 4);", "for output.yo[?] for output.xo[?] for output.yi[4] for output.xi[8]"},
    {"tile", "output.tile({x, y}, {xi, yi}, {8, 4});", "for output.y[?] for output.x[?] for output.yi[4] for output.xi[8]"},
    {"partition", "output.partition(y, Never);", "output.y[?]Never for output.x[?] "},
    {"never_partition", "output.never_partition(x, c);", "c[?]Never for output.y[?] for output.x[?]Never"},
    {"always_partition", "output.always_partition(y);", "c[?] for output.y[?]Always for output.x[?] "},
    {"never_partition_all", "output.never_partition_all();", "c[?]Never for output.y[?]Never for output.x[?]Never"},
    {"always_partition_all", "output.always_partition_all();", "c[?]Always for output.y[?]Always for output.x[?]Always"},
    {"gpu_blocks", "output.gpu_blocks(x, y);", "gpu_block output.y[?] gpu_block output.x[?]", outline, "cuda"},
    {"gpu_threads", "output.split(x, x, xi, 8).gpu_blocks(x).gpu_threads(xi);", "gpu_thread output.xi[8]", outline, "cuda"},
    {"gpu_lanes", "output.split(x, x, xi, 32).gpu_blocks(x).gpu_lanes(xi);", "gpu_lane output.xi[32]", outline, "cuda"},
    {"gpu_single_thread", "output.gpu_single_thread();", "gpu_thread output.outermost_thread[1] for output.c[?]", outline, "cuda"},
    {"gpu", "output.split(x, x, xi, 8).gpu(x, xi);", "gpu_block output.x[?] gpu_thread output.xi[8]", outline, "cuda"},
    {"gpu_tile", "output.gpu_tile(x, y, xi, yi, 8, 4);",
     "gpu_block output.y[?] gpu_block output.x[?] gpu_thread output.yi[4] gpu_thread output.xi[8]", outline, "cuda"},
    {"atomic", "counts.compute_root().update().atomic().parallel(r.y);", "atomic (counts)", lowered, "cpu", "histogram"},
    {"stream_stores", "output.vectorize(x, 8).stream_stores();", "weft_stream_", lowered, "x86-64-linux-avx2"},
    {"prefetch", "output.prefetch(input, y, y, 2);", "prefetch(input", lowered},
    {"compute_with", "left.compute_root(); right.compute_root().compute_with(left, y);", "left= for right.x[?] right="},
    {"specialize", "output.specialize(gain > 1).unroll(x, 2);", "unrolled output.x_unroll[2] output= for output.c[?]"},
    {"specialize_fail", "output.specialize(gain > 1); output.specialize_fail(\"weak\");", "specialize_fail(\"weak\")", lowered},
    {"rfactor", "fast_math(); auto rows = total.update().rfactor(r.y, v); rows.compute_root().update().parallel(v);",
     "parallel rows.v[?]", outline, "cpu", "sums"},
    {"split_scan", "rows.update().split_scan({8}); for (Func f : {rows, rows_level0, rows_sum0, rows_carry}) f.compute_root();",
     "for rows_level0.chunk", outline, "cpu", "scans"},
    // It changes no loop: it states that there is no directive on the stage.
    {"unscheduled", "total.update().unroll(r.x, 2).unscheduled();", "unscheduled", outline, "cpu", "sums"},

    {"compute_root", "left.compute_root();", "store left[?,?,?] for left.c[?] for left.y[?] for left.x[?] left= for output.c"},
    {"compute_inline", "left.compute_at(output, x).compute_inline();", "for output.x[?] output="},
    {"compute_at", "left.compute_at(output, x);", "for output.x[?] store left[1,3,1] for left.y[3] left= output="},
    {"store_at", "left.store_at(output, y).compute_at(output, x);", "for output.y[?] store left["},
    {"hoist_storage", "left.hoist_storage(output, c).compute_at(output, x);", "for output.c[?] hoist left for output.y"},
    {"store_root", "left.store_root().compute_at(output, y);", "] for output.c[?]"},
    {"hoist_storage_root", "left.hoist_storage_root().compute_at(output, x);", "hoist left for output.c"},
    {"store_in", "left.compute_at(output, x).store_in(Heap);", "store left[1,3,1]Heap"},
    {"reorder_storage", "left.compute_at(output, x).bound_extent(x, 2).reorder_storage(y, x);", "left.s0.x.rebased)*(int64)3", lowered},
    {"align_storage", "left.compute_at(output, x).align_storage(x, 5);", "left[float32 * 15]", lowered},
    {"bound_storage", "left.compute_at(output, x).bound_storage(y, 7);", "left[float32 * 7]", lowered},
    {"fold_storage", "left.store_at(output, c).compute_at(output, y).fold_storage(y, 8);", "store left[?,8,1]"},
    {"bound", "output.bound(c, 0, 3);", "for output.c[3]"},
    {"bound_extent", "left.compute_at(output, x).bound_extent(y, 5);", "for left.y[5]"},
    {"align_bounds", "output.split(x, x, xi, 8, GuardWithIf); left.compute_at(output, xi).align_bounds(x, 4);", "for left.x[4]"},
    {"align_extent", "left.compute_at(output, x).align_extent(y, 4);", "for left.y[4]"},
    {"async", "left.compute_root().async();", "left.semaphore", lowered},
    {"ring_buffer", "left.hoist_storage(output, y).compute_at(output, x).async().ring_buffer(5);", "left[float32 * 15]", lowered},
    {"memoize", "curve.compute_root().memoize();", "halide_memoization_cache_lookup", lowered, "cpu", "lookup"},
    {"gpu_window", "output.gpu_window(x, y, 4, 32);", "shfl.sync.down", lowered, "cuda"},
    {"in", "auto staged = left.in(output); staged.compute_at(output, x);", "store staged[1,3,1]"},
    {"clone_in", "base.compute_root(); auto twin = base.clone_in(left); twin.compute_at(output, x);", "store twin[3,3,1]"},
    {"fast_math", "left.fast_math();", "*0.333333f", lowered},
    {"any_size", "any_size(); output.split(x, x, xi, 8, RoundUp); left.compute_at(output, x);", "store left[?,3,1]", View::guarded},

    {"set_host_alignment", "input.set_host_alignment(64);", "unaligned_host_ptr(\"input\", 64)", lowered},
    {"set_min", "output.dim(0).set_min(5);", "output.min.0 == 5", lowered, "cpu", "lookup"},
    {"set_extent", "input.dim(2).set_extent(3);", "input.extent.2 == 3", lowered},
    {"set_stride", "input.dim(1).set_stride(640);", "input.stride.1 == 640", lowered},
    {"set_bounds", "input.dim(1).set_bounds(0, 48);", "input.extent.1 == 48", lowered},
};
// clang-format on

/// What the schedule lowers to, or else why it is refused.
std::string observe(const Effect& effect, const Schedule& schedule) {
  const Target target(effect.target);
  try {
    const ScheduledGraph scheduled = apply_schedule(Algorithm(effect.generator), schedule, target,
                                                    effect.view == View::guarded ? Tails::guarded : Tails::fast);
    if (effect.view == View::lowered) return text_of(lower(scheduled, {"kernel", halide_target(target)}));
    Outline visitor;
    ir::simplify(lower_loop_nest(scheduled)).accept(&visitor);
    return visitor.text;
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.substr(0, message.find('\n'));
  }
}

TEST_CASE("each directive has its effect on the loop nest, which is missing without it") {
  for (const Effect& effect : effects) {
    INFO(std::string(effect.schedule));
    Schedule schedule = ScheduleFile::parse(effect.schedule).evaluate();
    const std::string with = observe(effect, schedule);
    CHECK_MESSAGE(with.find(effect.shows) != std::string::npos, with.substr(0, 500));
    CHECK(std::erase_if(schedule.directives, [&](const Directive& d) { return d.name == effect.directive; }) == 1);
    const std::string without = observe(effect, schedule);
    CHECK_MESSAGE(without.find(effect.shows) == std::string::npos, without.substr(0, 500));
  }
}

TEST_CASE("no directive lacks a test of its effect") {
  for (const DirectiveSpec& spec : directive_table()) {
    if (spec.subject == SubjectKind::product)
      continue;  // They change no loop, and tests/kernel/tensor_core has theirs.
    CHECK_MESSAGE(std::ranges::count(effects, spec.name, &Effect::directive) > 0, std::string(spec.name));
  }
}

}  // namespace
}  // namespace weft::test
