#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>

#include <chrono>

#include "dsl/tools/explain/show.h"
#include "dsl/tools/measure/sizes.h"
#include "tests/support/golden.h"
#include "tests/support/hints.h"

namespace weft::test {
namespace {

struct Mistake {
  const char* schedule;
  const char* generator = "diamond";
  const char* target = "cpu";
};

// clang-format off
const Mistake mistakes[] = {
    // Names
    {"// A comment first.\n\n[[letf|left]].compute_root();"},
    {"output.parallel([[yy|y]]);"},
    {"output.[[paralel|parallel]](y);"},
    {"output.split(y, yo, yi, 8).parallel([[y|yo]]);"},
    {"output.split(y, [[x|x_2]], yi, 8);"},
    {"output.reorder(x, y[[, x|]]);"},
    {"left.compute_root().reorder_storage(y[[|, x]]);"},
    {"output.specialize([[2|input.width()]] > 1);"},
    {"output.vectorize(x, lanes);"},
    {"left[[.update()|.compute_root()]].parallel(y);"},
    {"total.compute_root()[[|.update(0)]].unroll(r.x, 2);", "sums"},
    {"left.compute_root().split(x, xo, xi, 4).bound([[xi, 0, 4|x, 0, input.width()]]);"},
    {"[[left|input]].dim(0).set_stride(1);"},
    {"input.dim([[3|2]]).set_extent(1);"},
    // Levels
    {"left.compute_at(output, [[yo|y]]);"},
    {"base.compute_at([[left|output]], y);"},
    {"left.compute_root(); base.[[compute_at(left, y)|compute_root()]];"},
    {"left.compute_at([[left|output]], y);"},
    {"left.compute_at(right, y); right.compute_at(left, y);"},
    {"left.compute_at(output, y).store_at(output, [[x|c]]);"},
    {"left.compute_at(output, y).hoist_storage(output, [[x|c]]);"},
    {"[[output.compute_at(left, y);|]]"},
    {"[[output|left.compute_at(output, x)]].store_in(Stack);"},
    {"left.compute_root(); right.[[compute_at(output, y)|compute_root()]].compute_with(left, y);"},
    {"left.compute_root(); base.compute_root().compute_with(left, y);"},
    {"left.compute_root()[[.compute_with(left, y)|]];"},
    {"base.in([[output|left]]);"},
    {"left.compute_root().memoize();"},
    // Races and the order of sums
    {"output.parallel(y); left.[[store_root()|store_at(output, y)]].compute_at(output, y);"},
    {"counts.compute_root().update()[[.parallel(r.y)|.rfactor(r.y, v).compute_root().update().parallel(v)]];", "histogram"},
    {"total.compute_root()[[|.fast_math()]].update()[[|.atomic()]].vectorize(r.x, 4);", "sums"},
    {"total.compute_root()[[|.fast_math()]].update().[[allow_race_conditions|atomic]]().parallel(r.y);", "sums"},
    {"total[[|.fast_math()]].update().rfactor(r.y, v);", "sums"},
    {"total.compute_root()[[|.fast_math()]].update().atomic().parallel(r.y);", "sums"},
    {"total[[|.fast_math()]].update().reorder(r.y, r.x);", "sums"},
    {"total.update().split(r.x, ro, ri, 4, [[RoundUp|GuardWithIf]]);", "sums"},
    {"chain.compute_root().update().parallel([[r.y|x]]);", "histogram"},
    {"best.compute_root().update()[[.parallel(r)|.split(r, ro, ri, 2).rfactor(ro, u).compute_root().update().parallel(u)]];", "last_peak"},
    {"chain.update().reorder(r.y, r.x);", "histogram"},
    {"chain.update().rfactor(r.y, v);", "histogram"},
    {"chain.compute_root().update().atomic().parallel(r.y);", "histogram"},
    {"chain.compute_root().update().atomic(true).parallel(r.y);", "histogram"},
    // Ring buffers and folds
    {"left.compute_at(output, y).hoist_storage(output, c).async().ring_buffer([[1|2]]);"},
    {"left.compute_at(output, x)[[.store_at(output, y)|]].hoist_storage(output, [[c|y]]).async().ring_buffer(2);"},
    {"output.split(y, yo, yi, 8, GuardWithIf);\nleft.compute_at(output, yi).[[hoist_storage_root()|hoist_storage(output, yo)]].async().ring_buffer(2);"},
    {"left.store_at(output, c).compute_at(output, y).fold_storage(y, [[2|3]]);"},
    {"left.[[compute_root()|store_root().compute_at(output, y)]].fold_storage(y, 4);"},
    // Numbers and limits
    {"output.split(x, xo, xi, [[0|1]]);"},
    {"output.split(x, xo, xi, 8 / 0);"},
    {"output.split(x, xo, xi, [[1 << 21|8]]);"},
    {"output.split(x, xo, xi, [[|max(]]input.width() - 5[[|, 1)]]);"},
    {"output.unroll(x, [[2000|4]]);"},
    {"output.unroll(x, 64).unroll(y, 64);"},
    {"output.vectorize(x, [[2048|2 * natural_vector_size<float>()]]);"},
    {"output.vectorize(x, [[512|2 * natural_vector_size<float>()]]).unroll(y, 64);"},
    {"output.vectorize(x[[|, 8]]);"},
    {"output.unroll(c[[|, 8]]);"},
    {"for (int i = 0; i < 40; ++i) output.split(x, x, xi[i], 2);"},
    {"for (int i = 0; i < 9000; ++i) output.split(x, x, xi, 2).fuse(xi, x, x);"},
    {"Func f = left; for (int i = 0; i < 9000; ++i) f = f.in();"},
    {"for (int i = 0; i < 1000000000; ++i) output.serial(x);"},
    {"for (int i = 0; i < 100; ++i) output.specialize(input.width() == i);"},
    {"output.tile(x, y, xi, yi, 1024, 1024); left.compute_at(output, x).store_in([[Stack|Heap]]);"},
    {"left.compute_root().store_in(Register);"},
    // Directives that would do nothing
    {"left[[|.compute_root()]].vectorize(x, 8);"},
    {"left.store_root()[[|.compute_at(output, y)]];"},
    {"left.clone_in(output);[[ left.compute_root();|]]"},
    {"[[|left.compute_root(); ]]output.prefetch(left, y, y);"},
    {"left.compute_root().prefetch([[right|input]], y, y);"},
    {"left.compute_at(output, y)[[|.hoist_storage(output, c)]].ring_buffer(2);"},
    // Sizes that the file rules out
    {"output.vectorize(x, 8[[, RoundUp|]]);"},
    {"output.vectorize(x, 8[[, ShiftInwards|]]);"},
    {"output.bound(x, 0, [[4|5]]);"},
    {"output.bound(x, 0, 4).bound_extent(x, [[4|5]]);"},
    {"output.bound(c, 0, 3);"},
    {"output.align_bounds(x, 8);"},
    {"left.compute_root().bound(y, -1, [[4|5]]);"},
    {"left.compute_root().bound_storage(x, [[4|5]]);"},
    {"input.dim(0).set_extent(64);"},
    {"output.dim(0).set_extent(64);"},
    {"output.specialize(input.width() > 64); [[|output.specialize(input.width() == 5); ]]output.specialize_fail(\"too narrow\");"},
    // GPUs
    {"output.gpu_tile(x, y, xi, yi, 8, 8);"},
    {"output.parallel(y);", "diamond", "cuda"},
    {"output.gpu_tile(x, y, xi, yi, [[64, 32|32, 8]]);", "diamond", "cuda"},
    {"output.gpu_tile(x, y, xi, yi, 32, [[32|8]]); left.compute_at(output, x).gpu_threads(x, y);", "diamond", "cuda"},
    {"output.gpu_tile(x, xi, 512);\nleft.compute_at(output, x).gpu_threads(x); right.compute_at(output, x).bound_extent(y, 4).gpu_threads(y, x);", "diamond", "cuda"},
    {"output[[|.split(x, xo, x, 32).gpu_blocks(xo)]].gpu_threads(x);", "diamond", "cuda"},
    {"output.tile(x, y, xi, yi, [[256, 256|256, 16]]).gpu_blocks(x, y).gpu_threads(xi);\nleft.compute_at(output, x).gpu_threads(x);", "diamond", "cuda"},
    {"output.gpu_tile(x, xi, 32); left.[[compute_root()|compute_at(output, x)]].store_in(GPUShared);", "diamond", "cuda"},
};
// clang-format on

/// Why a schedule is refused, when it is compiled or else when it is run at 5×3.
std::string refusal(const Algorithm& algorithm, const std::string& text, const Target& target) {
  try {
    const Kernel kernel = compile(algorithm, ScheduleFile::parse(text, "my.sched"), target);
    if (target.api() == Target::Api::cpu) kernel.run(random_inputs(algorithm, {5, 3}));
  } catch (const Error& error) {
    CHECK(error.kind() == Error::Kind::bad_input);
    return error.what();
  }
  return "accepted: " + text;
}

/// Lowering is enough, unless it took a run to show the mistake.
void check_mended(const Mistake& mistake, const std::string& message) {
  const std::string mended = as_mended(mistake.schedule, message);
  if (mended == mistake.schedule) return;
  INFO(message, "\nmended: ", mended);
  const Algorithm algorithm(mistake.generator);
  const Target target(mistake.target);
  if (message.find("rules out the size") != std::string::npos) {
    CHECK(refusal(algorithm, mended, target) == "accepted: " + mended);
  } else {
    CHECK_NOTHROW(show_code(algorithm, ScheduleFile::parse(mended).evaluate(), target, "stmt"));
  }
}

TEST_SUITE("diagnostics") {
  TEST_CASE("each mistake has its place, its cause and a remedy that works") {
    std::string all;
    for (const Mistake& mistake : mistakes) {
      const std::string message = refusal(Algorithm(mistake.generator), as_mistaken(mistake.schedule),
                                          Target(mistake.target, std::string(mistake.target) == "cuda" ? "sm_90" : ""));
      CHECK_MESSAGE((message.starts_with("my.sched:") && message.find("\nhint: ") != std::string::npos), message);
      check_mended(mistake, message);
      all += (all.empty() ? "" : "\n") + message + "\n";
    }
    check_golden("tests/kernel/compile/diagnostics.txt", all);
  }

  TEST_CASE("inlining that would explode is refused at once") {
    const auto start = std::chrono::steady_clock::now();
    const std::string message =
        refusal(Algorithm("box_chain", {.params = {{"stages", "20"}}}), "output.parallel(y);", {});
    CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds(20));
    check_golden("tests/kernel/compile/explosion.txt", message + "\n");
  }
}

}  // namespace
}  // namespace weft::test
