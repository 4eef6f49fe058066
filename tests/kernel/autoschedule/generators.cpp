// Algorithms of each kind that the rules know, with no schedule.

#include <Halide.h>

#include <functional>

namespace weft::test {
namespace {

using namespace Halide;

class Kinds : public Generator<Kinds> {
 public:
  GeneratorParam<std::string> kind{"kind", "transpose"};
  Input<Buffer<float, 2>> in{"in"};
  Output<Buffer<float, 2>> out{"out"};

  void generate() {
    const Var x("x"), y("y");
    const Expr width = in.dim(0).extent(), height = in.dim(1).extent();
    const RDom along(0, width, "along"), down(0, height, "down");
    // Few values make ties, and their sums are exact in any order.
    const auto coarse = [&](const Expr& a, const Expr& b) { return floor(clamp(in(a, b), -2.0F, 2.0F) * 2); };
    Func f("f");
    Expr columns = width, rows = height;
    if (kind.value() == "transpose") {
      out(x, y) = in(y, x) + 1;
      std::swap(columns, rows);
    } else if (kind.value() == "column_norm") {
      f(x) += coarse(x, down);
      out(x, y) = in(x, y) - f(x);
    } else if (kind.value() == "row_norm") {
      f(y) += coarse(along, y);
      out(x, y) = in(x, y) - f(y);
    } else if (kind.value() == "total") {
      const RDom all(0, width, 0, height, "all");
      f() += coarse(all.x, all.y);
      out(x, y) = in(x, y) + f();
    } else if (kind.value() == "argmax") {
      out(x, y) = cast<float>(argmax(along, coarse(along, y))[0] - argmin(down, coarse(x, down))[0]);
    } else if (kind.value() == "gram") {
      out(x, y) += coarse(along, x) * coarse(along, y);
      columns = height;
    } else if (kind.value() == "integral") {
      const RDom across(1, width - 1, "across"), below(1, height - 1, "below");
      f(x, y) = coarse(x, y);
      f(across, y) += f(across - 1, y);
      out(x, y) = f(x, y);
      out(x, below) += out(x, below - 1);
    } else if (kind.value() == "histogram") {
      const RDom all(0, width, 0, height, "all");
      const auto bin = [&](const Expr& a, const Expr& b) { return clamp(cast<int>(coarse(a, b)) + 4, 0, 8); };
      f(x) = 0;
      f(bin(all.x, all.y)) += 1;
      out(x, y) = cast<float>(f(bin(x, y)));
    } else if (kind.value() == "binned") {
      const Var bin("bin"), c("c");
      const RDom cell(0, 4, 0, 4, "cell");
      const Expr value = coarse(clamp(4 * x + cell.x, 0, width - 1), clamp(4 * y + cell.y, 0, height - 1));
      const auto bin_of = [](const Expr& of) { return clamp(cast<int>(of) + 4, 0, 8); };
      f(x, y, bin, c) = 0.0F;
      f(x, y, bin_of(value), c) += mux(c, {value, 1.0F});
      out(x, y) = f(x / 4, y / 4, bin_of(coarse(x, y)), 0) - f(x / 4, y / 4, bin_of(coarse(x, y)), 1);
    } else if (kind.value() == "both_ways") {
      const auto turned_sums = [&](const std::function<Expr(Expr, Expr)>& term, const Expr& count, const char* name) {
        Func sums(name), turned(name + std::string("_turned"));
        const RDom r(1, count - 1, name + std::string("_step"));
        sums(x, y) = undef<float>();
        sums(x, 0) = term(x, 0);
        sums(x, r) = sums(x, r - 1) + term(x, r);
        sums(x, count - 1 - r) = max(sums(x, count - r), sums(x, count - 1 - r));
        turned(x, y) = sums(y, x);
        return turned;
      };
      const Func first = turned_sums(coarse, height, "first");
      out(x, y) = turned_sums([&](const Expr& a, const Expr& b) { return first(a, b); }, width, "second")(x, y);
    } else if (kind.value() == "long_filter") {
      const RDom tap(-9, 19, "tap");
      f(x, y) += cast<float>(tap) * floor(in(x, clamp(y + tap, 0, height - 1)));
      out(x, y) = f(max(x - 1, 0), y) + f(x, y) + f(min(x + 1, width - 1), y);
    } else {
      const Func edged = BoundaryConditions::repeat_edge(in);
      f(x, y) = sqrt(abs(edged(2 * x - 1, 2 * y) + edged(2 * x, 2 * y + 1) + edged(2 * x + 1, 2 * y - 1)));
      out(x, y) = f(x / 2, y / 2) + f(x / 2 + 1, y / 2) + f(x / 2, y / 2 + 1) + in(x, y);
    }
    in.dim(0).set_min(0).dim(1).set_min(0);
    out.dim(0).set_bounds(0, columns).dim(1).set_bounds(0, rows);
    in.set_estimates({{0, 1024}, {0, 512}});
  }
};

/// A layer of a network, whose weights lie along k. Its floats are few, so that their sums are exact in any order.
class Layer : public Generator<Layer> {
 public:
  GeneratorParam<int> rows{"rows", 4}, columns{"columns", 203};
  Input<Buffer<void, 2>> in{"in"}, weights{"weights"};
  Output<Buffer<float, 2>> out{"out"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, in.width(), "k");
    const auto term = [](const Expr& value) { return value.type().is_float() ? floor(value * 4) : cast<int>(value); };
    Func sums("sums");
    sums(n, m) += term(in(k, m)) * term(weights(k, n));
    out(n, m) = max(cast<float>(sums(n, m)), 0);
    in.set_estimates({{0, 300}, {0, rows}});
    weights.set_estimates({{0, 300}, {0, columns}});
    out.set_estimates({{0, columns}, {0, rows}});
  }
};

/// A filter in which each channel of the input serves as many of the output as a call says.
class Fanned : public Generator<Fanned> {
 public:
  GeneratorParam<int> fan{"fan", 2};
  Input<Buffer<float, 3>> in{"in"};
  Input<Buffer<float, 4>> filter{"filter"};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    const Var c("c"), x("x"), y("y");
    const Expr count = filter.dim(0).extent();
    const RDom r(0, count, 0, 3, 0, 3, "r");
    Func sums("sums");
    sums(c, x, y) += filter(r.x, c, r.y, r.z) * in(c / count, x + r.y, y + r.z);
    out(c, x, y) = max(sums(c, x, y), 0);
    in.set_estimates({{0, 64}, {0, 58}, {0, 58}});
    filter.set_estimates({{0, fan}, {0, 64}, {0, 3}, {0, 3}});
    out.set_estimates({{0, 64}, {0, 56}, {0, 56}});
  }
};

/// Every channel of a picture is scaled by two stencils of its brightness, and by a coarse table that this indexes.
class Graded : public Generator<Graded> {
 public:
  Input<Buffer<float, 3>> in{"in"};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    const Var x("x"), y("y"), c("c"), level("level");
    const Func padded = BoundaryConditions::repeat_edge(in);
    const auto square = [&](const Func& of) {
      Expr sum = 0.0F;
      for (int i = 0; i < 25; ++i) sum += of(x + i % 5 - 2, y + i / 5 - 2) * static_cast<float>(i + 1);
      return sum;
    };
    Func light("light"), soft("soft"), table("table");
    light(x, y) = padded(x, y, 0) + 2 * padded(x, y, 1) + padded(x, y, 2);
    soft(x, y) = square(light);
    table(x, y, level) = sin(exp(sin(padded(8 * x, 8 * y, 1)) * cast<float>(level)));
    const Expr own = clamp(cast<int>(in(x, y, 1) * 4), 0, 10);
    out(x, y, c) = in(x, y, c) * (square(soft) + table(x / 8, y / 8, own) + table(x / 8 + 1, y / 8, own + 1));
    in.dim(2).set_bounds(0, 3);
    out.dim(2).set_bounds(0, 3);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Kinds, kinds)
HALIDE_REGISTER_GENERATOR(weft::test::Layer, layer)
HALIDE_REGISTER_GENERATOR(weft::test::Fanned, fanned)
HALIDE_REGISTER_GENERATOR(weft::test::Graded, graded)
