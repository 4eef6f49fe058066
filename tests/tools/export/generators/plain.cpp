// Generators as they are written for plain Halide. The tests load this file as a user's.

#include <cstdlib>

#include "Halide.h"

using namespace Halide;

namespace {

/// No boundary and no estimates, a built-in's name, and a schedule in schedule().
class Blur : public Generator<Blur> {
 public:
  Input<Buffer<uint16_t, 2>> input{"input"};
  Output<Buffer<uint16_t, 2>> output{"output"};

  void generate() {
    across(x, y) = input(x - 1, y) / 2 + input(x + 1, y) / 2;
    output(x, y) = across(x, y) / 2 + across(x, y + 3) / 2;
  }

  void schedule() {
    Var strip("strip");
    output.split(y, strip, y, 16).parallel(strip).vectorize(x, 8);
    across.store_at(output, strip).compute_at(output, y).vectorize(x, 8);
  }

 private:
  Var x{"x"}, y{"y"};
  Func across{"across"};
};

/// Inputs and outputs of several ranks, scalars, a Tuple, reductions and GeneratorParams.
class Survey : public Generator<Survey> {
 public:
  enum class Mode { plain, squared };
  GeneratorParam<Mode> mode{"mode", Mode::plain, {{"plain", Mode::plain}, {"squared", Mode::squared}}};
  GeneratorParam<int> shift{"shift", 1, 0, 4};
  Input<Buffer<uint8_t, 2>> image{"image"};
  Input<Buffer<int8_t, 1>> weights{"weights"};
  Input<int> gain{"gain", 3};
  Input<int> offset{"offset"};
  Output<Func> pair{"pair", {Int(32), UInt(8)}, 2};
  Output<Buffer<int, 1>> rows{"rows"};
  Output<int> total{"total"};

  void generate() {
    Var x("x"), y("y");
    Func value("value");
    const Expr weighted = cast<int>(image(x, y)) * weights(x) * gain + offset;
    value(x, y) = mode == Mode::squared ? weighted * image(x, y) : weighted;
    pair(x, y) = Tuple(value(x, y), image(x, y) >> shift.value());
    RDom across(0, image.width(), "across"), down(0, image.height(), "down");
    Func sums("sums");
    sums(y) += value(across, y);
    rows(y) = sums(y);
    total() = sum(sums(down));

    image.set_estimates({{0, 48}, {0, 20}});
    offset.set_estimate(7);
    sums.compute_root().update().parallel(y);
    pair.vectorize(x, 4);
  }
};

/// Its output's size follows from nothing, and its own schedule has an rfactor.
class Histogram : public Generator<Histogram> {
 public:
  Input<Buffer<uint8_t, 2>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var bin("bin"), band;
    RDom r(0, input.width(), 0, input.height());
    Func counts("counts");
    counts(bin) = 0;
    counts(cast<int>(input(r.x, r.y))) += 1;
    output(bin) = counts(bin);
    if (using_autoscheduler()) return;
    RVar outer, inner;
    Func partial = counts.compute_root().update().split(r.y, outer, inner, 8).rfactor(outer, band);
    partial.compute_root().vectorize(bin, 8).update().parallel(band);
    counts.update().vectorize(bin, 8);
  }
};

/// Funcs with no name and with the same one. It halves its input.
class Halve : public Generator<Halve> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    Func doubled;
    doubled(x, y) = BoundaryConditions::repeat_edge(input)(x, y) * 2;
    Func once = turn(doubled);
    Func twice = turn(once);
    output(x, y) = twice(x, y);
    Var xi, yi;
    output.tile(x, y, xi, yi, 8, 4).vectorize(xi);
    once.compute_at(output, x);
    input.set_estimates({{0, 128}, {0, 64}});
  }

 private:
  Func turn(const Func& from) {
    Func to("turned");
    to(x, y) = from(2 * y, x) + from(2 * y + 1, x);
    return to;
  }

  Var x, y;
};

class Pattern : public Generator<Pattern> {
 public:
  Input<int> period{"period"};
  Output<Buffer<int, 2>> output{"output"};

  void generate() {
    Var x("x"), y("y");
    output(x, y) = (x + 3 * y) % period;
  }
};

/// Nothing but its indices says which extents go together.
class Product : public Generator<Product> {
 public:
  Input<Buffer<float, 2>> a{"a"}, b{"b"};
  Output<Buffer<float, 2>> c{"c"};

  void generate() {
    Var j("j"), i("i");
    RDom k(0, a.width(), "k");
    Func dot("dot");
    dot(j, i) += a(k, i) * b(j, k);
    c(j, i) = dot(j, i);
    dot.compute_at(c, i).update().reorder(j, k).vectorize(j, 4, TailStrategy::GuardWithIf);
  }
};

/// One output for each way that an extent can follow an input.
class Extents : public Generator<Extents> {
 public:
  Input<Buffer<int, 2>> input{"input"};
  Input<Buffer<int, 1>> taps{"taps"};
  Output<Buffer<int, 2>> transposed{"transposed"}, doubled{"doubled"}, inset{"inset"}, filtered{"filtered"},
      running{"running"}, scaled{"scaled"}, rounded{"rounded"}, constrained{"constrained"};
  Output<Buffer<int, 1>> alike{"alike"}, fixed{"fixed"};

  void generate() {
    Var x("x"), y("y");
    const Func padded = BoundaryConditions::mirror_interior(input);
    transposed(x, y) = input(y, x);
    doubled(x, y) = input(x / 2, y / 2);
    inset(x, y) = input(x - 1, y) + input(x + 1, y);
    filtered(x, y) = sum(input(x + RDom(taps).x, y));
    RDom r(1, input.width() - 1);
    running(x, y) = 0;
    running(r, y) = running(r - 1, y) + input(r, y);
    scaled(x, y) = padded(cast<int>(x * 2.5f), y);
    rounded(x, y) = input(x, y);
    constrained(x, y) = x + y;
    alike(x) = x;
    fixed(x) = x;

    input.set_estimates({{0, 100}, {0, 60}});
    taps.set_estimates({{0, 5}});
    inset.set_estimates({{4, 92}, {0, 60}});
    scaled.set_estimates({{0, 40}, {0, 60}});
    rounded.dim(0).set_extent(rounded.dim(0).extent() / 8 * 8);
    constrained.dim(0).set_extent(input.height() + 1).dim(1).set_extent(2);
    alike.set_estimates({{0, 60}});
    fixed.set_estimates({{0, 17}});
  }
};

/// An array of inputs, one of which says where to read the other.
class Warp : public Generator<Warp> {
 public:
  Input<Buffer<float, 2>[2]> planes{"planes"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    Var x("x"), y("y");
    output(x, y) = BoundaryConditions::repeat_edge(planes[0])(x + cast<int>(planes[1](x, y) * 3), y);
  }
};

/// It defines something else for an autoscheduler, and gives its estimates only then.
class TwoFaced : public Generator<TwoFaced> {
 public:
  Input<Buffer<int16_t, 1>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var x("x");
    if (using_autoscheduler()) {
      output(x) = cast<int>(input(x)) + 2;
      input.set_estimates({{0, 50}});
      return;
    }
    Func half("half");
    half(x) = cast<int>(input(x)) + 1;
    output(x) = half(x) + 1;
    half.compute_root().vectorize(x, 4);
  }
};

/// Most kinds of directive, and some that do nothing.
class Busy : public Generator<Busy> {
 public:
  Input<Buffer<float, 3>> input{"input"};
  Input<bool> wide{"wide", true};
  Output<Buffer<float, 3>> output{"output"};

  void generate() {
    Var x("x"), y("y"), c("c");
    Func padded("padded"), dx("dx"), dy("dy"), edges("edges"), gain("gain"), energy("energy"), idle("idle");
    padded(x, y, c) = input(clamp(x, 0, input.width() - 1), clamp(y, 0, input.height() - 1), c);
    dx(x, y, c) = padded(x + 1, y, c) - padded(x - 1, y, c);
    dy(x, y, c) = padded(x, y + 1, c) - padded(x, y - 1, c);
    edges(x, y, c) = dx(x, y, c) * dx(x, y, c) + dy(x, y, c) * dy(x, y, c);
    gain(c) = 1.0f + c;
    RDom r(0, 16, 0, 2, "r");
    energy(c) += padded(r.x, r.y, c) * padded(r.x, r.y, c);
    idle(x, y, c) = edges(x, y - 1, c) + edges(x, y + 1, c);
    output(x, y, c) = idle(x, y, c) * gain(c) + energy(c);
    input.set_estimates({{0, 96}, {0, 64}, {0, 3}});
    if (using_autoscheduler()) return;

    Var xo("xo"), xi("xi"), yo("yo"), task("task"), row("row");
    if (get_target().has_gpu_feature()) {
      output.gpu_tile(x, y, xi, row, 16, 4);
      edges.compute_at(output, x).gpu_threads(x, y);
      energy.compute_root().gpu_single_thread().update().gpu_single_thread();
      return;
    }
    input.dim(0).set_stride(Expr());
    output.dim(2).set_min(0);
    output.split(y, yo, y, 8).rename(y, row).fuse(yo, c, task).parallel(task);
    output.specialize(wide && input.dim(0).stride() == 1).vectorize(x, 16);
    output.specialize(output.width() % 4 == 0).vectorize(x, 4, TailStrategy::RoundUp);
    edges.store_at(output, task).compute_at(output, row).fold_storage(y, 3).split(x, xo, xi, 4).unroll(xi);
    dx.compute_at(edges, y).align_storage(x, 8).align_bounds(x, 2).never_partition(x);
    dy.compute_at(edges, y).hoist_storage(output, task).reorder_storage(c, x, y).align_bounds(x, 2).never_partition(x);
    dy.compute_with(dx, x, LoopAlignStrategy::AlignStart);
    padded.clone_in(energy).compute_at(energy, r.y);
    padded.in({dx, dy}).compute_at(output, task).store_in(MemoryType::Heap).prefetch(input, y, y, 2);
    gain.compute_root().in().compute_at(output, task).bound_extent(c, 1);
    energy.compute_root().update().atomic().vectorize(r.x, 8);

    gain.fold_storage(c, 2);
    idle.split(x, xo, xi, 2);
    output.store_in(MemoryType::Stack);
  }
};

/// Two rfactors of an unnamed Func, and a wrapper that the algorithm itself reads.
class Total : public Generator<Total> {
 public:
  Input<Buffer<int16_t, 2>> input{"input"};
  Output<int> output{"output"};

  void generate() {
    Var x, y, row, lane;
    RDom r(input);
    Func wide, all;
    wide(x, y) = cast<int>(input(x, y));
    all() += wide.in()(r.x, r.y);
    output() = all();
    if (using_autoscheduler()) return;
    RVar outer, inner;
    Func rows = all.update().rfactor(r.y, row);
    rows.compute_root().update().parallel(row);
    Func lanes = rows.update().split(r.x, outer, inner, 8).rfactor(inner, lane);
    lanes.compute_at(rows, row).vectorize(lane).update().vectorize(lane);
  }
};

/// Halide rounds the update up to whole vectors, which rules out most sizes.
class Rounded : public Generator<Rounded> {
 public:
  Input<Buffer<int, 1>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var x("x");
    output(x) = input(x) / 2;
    output(x) += input(x) / 4;
    output.update().vectorize(x, 8);
  }
};

/// A table that is read at a clamped float.
class Tone : public Generator<Tone> {
 public:
  Input<Buffer<void, 1>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var x("x");
    Func curve("curve");
    curve(x) = x * x;
    output(x) = curve(cast<int>(clamp(input(x) * 1.5f / input.width(), 0, 99)));
    curve.compute_root();
  }
};

/// It moves a picture to the right, and nothing says that its last dimension is the channel.
class Shift : public Generator<Shift> {
 public:
  Input<Buffer<uint8_t, 3>> input{"input"};
  Output<Buffer<uint8_t, 3>> output{"output"};

  void generate() {
    Var i, j, k;
    output(i, j, k) = BoundaryConditions::repeat_edge(input)(i - 1, j, k);
  }
};

/// A histogram whose bins have the estimate of the input's width, by chance.
class Levels : public Generator<Levels> {
 public:
  GeneratorParam<bool> bounded{"bounded", false};
  Input<Buffer<uint8_t, 2>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var level("level");
    RDom r(input);
    output(level) = sum(select(input(r.x, r.y) == level, 1, 0));
    input.set_estimates({{0, 256}, {0, 256}});
    output.set_estimates({{0, 256}});
    if (bounded && !using_autoscheduler()) output.bound(level, 0, 256);
  }
};

/// One output makes its own channels, and the other drops the input's last.
class Channels : public Generator<Channels> {
 public:
  Input<Buffer<uint8_t, 3>> input{"input"};
  Output<Buffer<uint8_t, 3>> swapped{"swapped"}, opaque{"opaque"};

  void generate() {
    Var x("x"), y("y"), c("c");
    swapped(x, y, c) = mux(c, {input(x, y, 1), input(x, y, 0)});
    opaque(x, y, c) = input(x, y, c);
    input.set_estimates({{0, 64}, {0, 64}, {0, 4}});
    opaque.bound(c, 0, 3).bound(x, 0, 64);
  }
};

/// It adds to what its output holds.
class Accumulate : public Generator<Accumulate> {
 public:
  Input<Buffer<int16_t, 1>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var x("x");
    output(x) = undef<int>();
    output(x) += input(x);
  }
};

/// A running sum that never writes its first point.
class Unwritten : public Generator<Unwritten> {
 public:
  GeneratorParam<bool> inlined{"inlined", false};
  Input<Buffer<int16_t, 2>> input{"input"};
  Output<Buffer<int, 2>> output{"output"};

  void generate() {
    Var x("x"), y("y");
    RDom r(1, input.width() - 1, "r");
    Func sums("sums");
    sums(x, y) = undef<int>();
    if (!inlined) sums(r, y) = sums(r - 1, y) + input(r, y);
    output(x, y) = sums(x, y) + input(x, y);
  }
};

/// It shows its coordinates, which its estimates would shift. Only a Var's name makes its input an image.
class Origins : public Generator<Origins> {
 public:
  Input<Buffer<uint8_t, 3>> input{"input"};
  Output<Buffer<int, 3>> tied{"tied"};
  Output<Buffer<int, 1>> open{"open"}, bounded{"bounded"};

  void generate() {
    Var x("x"), y("y"), c("c");
    tied(x, y, c) = input(x, y, c) + x;
    open(x) = x;
    bounded(x) = x;
    input.dim(0).set_estimate(5, 100);
    open.set_estimates({{16, 100}});
    bounded.bound(x, -3, 7);
  }
};

class Faulty : public Generator<Faulty> {
 public:
  GeneratorParam<std::string> fault{"fault", "none"};
  Input<Buffer<int, 1>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    Var x("x");
    if (fault.value() == "abort") std::abort();
    if (fault.value() == "undefined") return;
    output(x) = input(x);
    if (fault.value() == "schedule" && !using_autoscheduler()) output.vectorize(Var("z"), 4);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Blur, blur)
HALIDE_REGISTER_GENERATOR(Survey, survey)
HALIDE_REGISTER_GENERATOR(Histogram, histogram)
HALIDE_REGISTER_GENERATOR(Halve, halve)
HALIDE_REGISTER_GENERATOR(Pattern, pattern)
HALIDE_REGISTER_GENERATOR(Product, product)
HALIDE_REGISTER_GENERATOR(Extents, extents)
HALIDE_REGISTER_GENERATOR(Warp, warp)
HALIDE_REGISTER_GENERATOR(TwoFaced, two_faced)
HALIDE_REGISTER_GENERATOR(Busy, busy)
HALIDE_REGISTER_GENERATOR(Total, total)
HALIDE_REGISTER_GENERATOR(Rounded, rounded)
HALIDE_REGISTER_GENERATOR(Tone, tone)
HALIDE_REGISTER_GENERATOR(Shift, shift)
HALIDE_REGISTER_GENERATOR(Levels, levels)
HALIDE_REGISTER_GENERATOR(Channels, channels)
HALIDE_REGISTER_GENERATOR(Accumulate, accumulate)
HALIDE_REGISTER_GENERATOR(Unwritten, unwritten)
HALIDE_REGISTER_GENERATOR(Origins, origins)
HALIDE_REGISTER_GENERATOR(Faulty, faulty)
