// The least form of each kind of schedule that Halide alone compiles wrongly, or not at all.

#include <doctest/doctest.h>
#include <weft/error.h>

#include "dsl/tools/check/check.h"
#include "dsl/tools/explain/show.h"
#include "tests/support/golden.h"
#include "tests/support/hints.h"

namespace weft::test {
namespace {

struct Case {
  const char* generator;
  const char* schedule;
  const char* target = "cpu";
};

// clang-format off
const Case mended[] = {
    // A masked vector with one lane left over, and a dead store to a negative index.
    {"sums", "output.vectorize(x, 17);"},
    {"gemm_bias_gelu", "biased.compute_root().specialize(bias.dim(0).extent() == 1).vectorize(n, 8);"},
    // A shifted tile in a sliding reduction.
    {"resample", "output.split(y, y, yi, 4); small.compute_at(output, x).store_at(output, y).split(y, y, yi, 7);"},
    // A reduction with a predicate.
    {"resample", "small.update().rfactor(r.x, u);"},
    // Partial sums beyond the reduction's range.
    {"gemm", "product.fast_math().update().rfactor(k, u).update().split(u, u, ui, 2, RoundUp);"},
    {"sums", "total.fast_math().update().rfactor(r.y, v).compute_root().align_bounds(v, 4, 1);"},
    // Bounds that pass the edge of an input.
    {"gemm", "output.fuse(n, m, f).split(f, f, fi, 8).fuse(fi, f, g).split(g, g, gi, 4);"
             "product.compute_at(output, g).update().fuse(m, batch, h);"},
    {"blur", "blur_y.split(c, c, ci, 4).fuse(x, y, f); blur_x.compute_at(blur_y, f).store_root();"},
    {"gemm", "output.tile(n, m, ni, mi, 16, 16, Predicate);"
             "product.compute_at(output, ni).store_root().update().tile(k, n, ki, ni, 7, 1);"},
    {"blur", "blur_y.vectorize(c, 2); blur_x.compute_root().tile(x, y, xi, yi, 4, 2, PredicateLoads).fuse(xi, yi, f);"},
    {"scans", "output.update().split(x, x, xi, 2).split(xi, xi, xj, 3).fuse(down, xj, f);"},
    {"gemm", "output.split(n, n, ni, 16).split(n, n, nj, 5).reorder(nj, ni, n); product.compute_at(output, ni);"
             "product.fast_math().update().rfactor(k, u).compute_at(product, m);"},
    {"blur", "blur_y.split(c, c, ci, 5).gpu_blocks(x); padded.compute_at(blur_y, y).store_root();", "opencl"},
    // A predicated store's outer loop, in a specialization that splits it again.
    {"gemm", "output.specialize(output.width() > 8).split(n, no, n, 8, PredicateStores);"
             "output.split(n, no, n, 4, PredicateStores); product.compute_at(output, no);"},
    // A shifted tile in a window whose producer does not last as long.
    {"blur", "blur_x.compute_at(blur_y, y).store_at(blur_y, c).split(y, y, yi, 4); padded.compute_at(blur_y, y);"},
    {"blur", "blur_y.reorder(c, x, y); blur_x.compute_at(blur_y, c).store_root().split(y, y, yi, 7);"
             "padded.compute_at(blur_y, x);"},
};

const Case refused[] = {
    {"sums", "total.[[|compute_at(total.in(), x); total.in().]]compute_at(output, x).hoist_storage_root().ring_buffer(3);"},
    {"sums", "output.split(x, x, xi, 4); total.[[|compute_at(total.in(), x); total.in().]]compute_at(output, x).store_root().async();"},
    {"sums", "total.[[|compute_at(total.in(), x); total.in().]]compute_root().vectorize(x, 8).stream_stores();"},
    {"sums", "output.vectorize(x, 4[[, ShiftInwardsAndBlend|]]).stream_stores();"},
    {"sums", "output.split(x, x, xi, 4);\ntotal.compute_at(output, x).store_root().split(x, x, xi, 3[[, ShiftInwardsAndBlend|]]);"},
    {"scans", "output.reorder(y, x).split(x, x, xi, 2, RoundUp).tile(y, xi, yi, xj, 4, 8, GuardWithIf);\n"
              "wide.compute_at(output, x)[[.store_root()|]];"},
    {"blur", "blur_x.compute_at(blur_y, y).store_at(blur_y, c).store_in([[Register|Stack]]).fuse(y, c, f);"},
    {"blur", "padded.compute_at(blur_y, x).store_at(blur_y, y)[[.fold_storage(x, 2)|]].async();"},
    {"blur", "blur_x.compute_at(blur_y, y).store_at(blur_y, c).tile(x, y, xi, yi, 3, 1, RoundUp);\n"
             "padded.compute_at(blur_x, yi).store_at(blur_x, [[c|x]]).async();"},
    {"resample", "output.tile(x, y, xi, yi, 8, 4, GuardWithIf).fuse(yi, x, f);\n"
                 "large.compute_at(output, f).hoist_storage(output, y)[[.async().ring_buffer(2).bound(x, -4, 24)|]];"},
    {"diamond", "base.compute_root().tile(y, c, yi, ci, 4, 2, [[PredicateLoads|GuardWithIf]]).vectorize(x, 3);"},
    {"gemm", "output.split(n, n, ni, 7, [[PredicateStores|GuardWithIf]]); product.compute_at(output, ni);"},
    {"resample", "large.compute_root().split(x, x, xi, 16).split(x, x, xj, 2, [[PredicateLoads|GuardWithIf]]);"},
    {"blur", "blur_y.split(x, x, xi, 8, [[PredicateStores|GuardWithIf]]).unroll(xi, 2);"},
    {"blur", "blur_x.compute_at(blur_y, x)[[|.store_root()]]; blur_y.prefetch(blur_x, y, y);"},
    {"scans", "rows.compute_root(); wide.compute_at(rows, y)[[.store_root()|]].async();"},
    {"histogram", "output.split(x, x, xi, 7).vectorize(x, 2);[[ counts.bound(x, -4, 24);|]]"},
    {"histogram", "output.split(x, x, xi, 3).split(xi, xi, xj, 4); chain.compute_at(output, x);\ncounts.bound(x, -4, 24);"},
    {"blur", "blur_x.compute_at(blur_y, y).hoist_storage_root().async()[[|.ring_buffer(2)]];"},
    {"histogram", "chain.compute_root()[[.async()|]]; counts.compute_root().compute_with(chain, x);"},
    {"sums", "output.gpu_tile(x, xi, 4); total.in().compute_at(output, x).store_in([[Stack|GPUShared]]);", "opencl"},
    {"blur", "blur_y.gpu_tile(x, xi, 8).gpu_blocks(y);\nblur_x.compute_at(blur_y, x).store_in(Register).gpu_threads(x).unroll(y);\npadded.compute_at(blur_y, x).store_in(Register).gpu_threads(x).unroll(y);", "opencl"},
    {"blur", "blur_x.compute_root().fuse(x, y, f).vectorize(f, 4, [[PredicateLoads|GuardWithIf]]).gpu_tile(f, fi, 2);", "opencl"},
    {"blur", "blur_y.gpu_blocks(x); padded.compute_at(blur_y, y).[[hoist_storage_root|store_root]]();", "opencl"},
    {"blur", "blur_y.gpu_tile(x, y, xi, yi, 8, 6); padded.compute_at(blur_y, [[yi|x]]).gpu_threads(x);", "opencl"},
    {"blur", "blur_y.tile(x, y, xi, yi, 8, 6).gpu_blocks(x, y).gpu_threads(yi).gpu_lanes(xi);\nblur_x.compute_at(blur_y, yi).store_in(GPUShared)[[.gpu_lanes(x)|]];", "cuda"},
    {"blur", "blur_y.vectorize(x, [[5|4]]).gpu_tile(x, xi, 8);", "opencl"},
    {"blur", "blur_x.compute_at(blur_y, y).store_at(blur_y, c).split(y, y, yi, 4[[, ShiftInwards|]]);\npadded.compute_at(blur_y, y);"},
    {"resample", "flipped.compute_at(output, y).store_root().split(y, y, yi, 4[[, RoundUp|]]);\nedged.compute_at(output, y);"},
    {"resample", "flipped.compute_at(output, y).store_root().split(y, y, yi, 4[[, PredicateLoads|]]);"},
    {"sums", "output.split(x, x, xi, 4).vectorize(x, 2, [[RoundUpAndBlend|GuardWithIf]]);"},
    {"peaks", "peak.update().split(x, x, xi, 2, [[PredicateLoads|GuardWithIf]]);"},
    {"resample", "edged.compute_at(output, y).hoist_storage_root()[[.async().ring_buffer(2)|]];"},
    {"blur", "blur_y.split(y, y, yi, 8, GuardWithIf);\nblur_x.compute_at(blur_y, y).hoist_storage(blur_y, c).async().ring_buffer(3);"},
};
// clang-format on

CheckResult check(const Case& c) {
  return check_schedule(Algorithm(c.generator), ScheduleFile::parse(as_mistaken(c.schedule), "my.sched").evaluate(),
                        Target(c.target));
}

TEST_CASE("hazards that Weft mends give the reference's answer at every size") {
  for (const Case& c : mended) {
    INFO(std::string(c.schedule));
    CHECK_NOTHROW({
      for (const SizeResult& size : check(c).sizes) {
        CHECK_MESSAGE(size.verdict == SizeResult::Verdict::agrees, size.size, ": ", size.detail);
      }
    });
  }
}

TEST_CASE("the other hazards are refused at their directive, with a hint that works") {
  std::string all;
  for (const Case& c : refused) {
    try {
      check(c);
      FAIL_CHECK("accepted: ", std::string(c.schedule));
    } catch (const Error& error) {
      all += (all.empty() ? "" : "\n") + std::string(error.what()) + "\n";
      const std::string text = as_mended(c.schedule, error.hint());
      if (text == c.schedule) continue;
      INFO(std::string(error.what()), "\nmended: ", text);
      CHECK_NOTHROW(show_code(Algorithm(c.generator), ScheduleFile::parse(text).evaluate(), Target(c.target), "stmt"));
    }
  }
  check_golden("tests/tools/check/hazards.txt", all);
}

}  // namespace
}  // namespace weft::test
