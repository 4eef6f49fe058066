#include <doctest/doctest.h>
#include <weft/schedule_builder.h>

#include "dsl/kernel/schedule/directive_table.h"
#include "runtime/support/diagnostic.h"
#include "tests/kernel/schedule/shorthand.h"

namespace weft::test {
namespace {

TEST_CASE("the builder makes what the same text does") {
  ScheduleBuilder s({.vector_bytes = 64});
  const auto blur_y = s.func("blur_y");
  blur_y.split("y", "yo", "yi", 128, "TailStrategy::GuardWithIf").vectorize("x", "natural_vector_size<float>()");
  s.func("blur_x").compute_at(blur_y, "yi").store_at({blur_y, "yo"});
  const auto packed = s.func("b").in({blur_y, "blur_x"});
  s.func("b").in(packed).tile({"x"}, {"xi"}, {4}).reorder(std::vector<std::string>{"x", "xi"});
  blur_y.specialize("input.width() > 64").specialize_fail("too \"small\"");
  blur_y.output_buffer().dim(0).set_min(-1).dim(1).call("set_stride", {3});
  s.fast_math();
  CHECK(s.schedule() == evaluated(R"(
      blur_y.split(y, yo, yi, 128, GuardWithIf).vectorize(x, 16);
      blur_x.compute_at(blur_y, yi).store_at({blur_y, yo});
      b.in(b.in({blur_y, blur_x})).tile({x}, {xi}, {4}).reorder({x, xi});
      blur_y.specialize(input.width() > 64).specialize_fail("too \"small\"");
      blur_y.output_buffer().dim(0).set_min(-1).dim(1).set_stride(3);
      fast_math();)"));
}

TEST_CASE("every directive has a method of its name") {
  ScheduleBuilder s;
  const auto f = s.func("f");
  std::set<std::string> called;
#define CHECK_METHOD(subject, method, ...)               \
  (subject).method(__VA_ARGS__);                         \
  CHECK(s.schedule().directives.back().name == #method); \
  called.insert(#method)
  CHECK_METHOD(f, split, "x", "xo", "xi", 2);
  CHECK_METHOD(f, fuse, "x", "y", "xy");
  CHECK_METHOD(f, rename, "x", "u");
  CHECK_METHOD(f, reorder, "x", "y", "c");
  CHECK_METHOD(f, serial, "x");
  CHECK_METHOD(f, parallel, "x");
  CHECK_METHOD(f, vectorize, "x", 2);
  CHECK_METHOD(f, unroll, "x", 2, "RoundUp");
  CHECK_METHOD(f, tile, "x", "y", "xi", "yi", 2, 2);
  CHECK_METHOD(f, tile, "x", "y", "xo", "yo", "xi", "yi", 2, 2);
  CHECK_METHOD(f, tile, {"x", "y"}, {"xo", "yo"}, {"xi", "yi"}, {2, 2});
  CHECK_METHOD(f, partition, "x", "Never");
  CHECK_METHOD(f, never_partition, {"x", "y"});
  CHECK_METHOD(f, always_partition, "x");
  CHECK_METHOD(f, never_partition_all);
  CHECK_METHOD(f, always_partition_all);
  CHECK_METHOD(f, gpu_blocks, "x", "y", "CUDA");
  CHECK_METHOD(f, gpu_threads, "x");
  CHECK_METHOD(f, gpu_lanes, "x");
  CHECK_METHOD(f, gpu_single_thread);
  CHECK_METHOD(f, gpu, "x", "y");
  CHECK_METHOD(f, gpu_tile, "x", "xi", 32);
  CHECK_METHOD(f.update(), atomic, true);
  CHECK_METHOD(f, stream_stores);
  CHECK_METHOD(f, prefetch, "g", "x", "y", 0);
  CHECK_METHOD(f, compute_with, f.update(1), "x", {{"x", "NoAlign"}});
  CHECK_METHOD(f, specialize, "n > 1");
  CHECK_METHOD(f, specialize_fail, "no");
  CHECK_METHOD(f.update(), rfactor, {{"r.x", "u"}});
  CHECK_METHOD(f.update(), split_scan, {16, 4});
  CHECK_METHOD(f.update(), unscheduled);
  CHECK_METHOD(f, compute_root);
  CHECK_METHOD(f, compute_inline);
  CHECK_METHOD(f, compute_at, "LoopLevel::root()");
  CHECK_METHOD(f, store_at, "g", "x");
  CHECK_METHOD(f, hoist_storage, "g", "x");
  CHECK_METHOD(f, store_root);
  CHECK_METHOD(f, hoist_storage_root);
  CHECK_METHOD(f, store_in, "Stack");
  CHECK_METHOD(f, reorder_storage, "y", "x");
  CHECK_METHOD(f, align_storage, "x", 2);
  CHECK_METHOD(f, bound_storage, "x", 2);
  CHECK_METHOD(f, fold_storage, "x", 2, false);
  CHECK_METHOD(f, bound, "x", 0, 2);
  CHECK_METHOD(f, bound_extent, "x", 2);
  CHECK_METHOD(f, align_bounds, "x", 2, 1);
  CHECK_METHOD(f, align_extent, "x", 2);
  CHECK_METHOD(f, async);
  CHECK_METHOD(f, ring_buffer, 2);
  CHECK_METHOD(f, memoize);
  CHECK_METHOD(f, gpu_window, "x", "y", 4, 32, 2);
  CHECK_METHOD(f, in);
  CHECK_METHOD(f, clone_in, "g");
  CHECK_METHOD(f, fast_math);
  CHECK_METHOD(f, any_size);
  CHECK_METHOD(f, tensor_core, 64, 64, 32, "MmaSync");
  CHECK_METHOD(f, flash_attention, 64, 64, "MmaSync");
  CHECK_METHOD(f, warps, 4, "Square");
  CHECK_METHOD(f, swizzle, "a", "Bytes64");
  CHECK_METHOD(f, pipeline, {0, 0, 1}, {0, 1, 2});
  CHECK_METHOD(f, group_tiles, 8);
  CHECK_METHOD(f, warp_specialize, "PingPong");
  CHECK_METHOD(f, cluster, 2, 1);
  CHECK_METHOD(f, split_k, 2);
  CHECK_METHOD(f, persistent, false);
  CHECK_METHOD(f, fast_accumulate, false);
  CHECK_METHOD(f, tma_store, 64, 2);
  CHECK_METHOD(f, set_host_alignment, 64);
  CHECK_METHOD(f.dim(0), set_min, 0);
  CHECK_METHOD(f.dim(0), set_extent, 2);
  CHECK_METHOD(f.dim(0), set_stride, 1);
  CHECK_METHOD(f.dim(0), set_bounds, 0, 2);
#undef CHECK_METHOD
  for (const DirectiveSpec& spec : directive_table()) {
    CAPTURE(std::string(spec.name));
    CHECK(called.contains(std::string(spec.name)));
  }
}

TEST_CASE("the builder refuses a mistake at once, and keeps what came before") {
  const ScheduleBuilder s;
  const auto f = s.func("f").async();
  CHECK(error_of([&] { f.unroll("x", 0); }) ==
        "<builder>:1:13: error: unroll's factor must be positive, not 0\n  1 | f.unroll(x, 0);\n    |             ^\n"
        "hint: use a value from 1 to 2147483647");
  CHECK(first_line(error_of([&] { f.serial("x); g.async("); })) ==
        "<builder>:1:2: error: expected the end of the value before ')'");
  CHECK(first_line(error_of([&] { f.in("g.in()"); })) == "<builder>:1:3: error: a value cannot call a directive");
  CHECK(first_line(error_of([&] { f.call("asnyc"); })) == "there is no directive called asnyc");
  CHECK(first_line(error_of([&] { f.update(-1); })) == "-1 is not an index");
  CHECK(first_line(error_of([&] { s.func(""); })) == "\"\" cannot name a Func");
  CHECK(s.schedule() == evaluated("f.async();"));
}

TEST_CASE("a later error can quote the builder's directive") {
  const ScheduleBuilder s;
  s.func("f").compute_root();
  s.func("g").parallel("y");
  CHECK(render_diagnostic(s.schedule().directives.at(1).arguments.at(0).span, "error", "no such loop", "") ==
        "<builder>:2:12: error: no such loop\n  2 | g.parallel(y);\n    |            ^");
}

}  // namespace
}  // namespace weft::test
