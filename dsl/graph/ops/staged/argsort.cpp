// A merge sort in which each element of a merged run finds itself by a binary search. All the elements of a level are
// then independent, so any schedule may compute them side by side.

#include <weft/functional.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "dsl/graph/ops/orders.h"
#include "dsl/graph/ops/scans.h"

namespace weft::graph::builtin {
namespace {

using Halide::Expr;

Types infer_argsort(const Types& inputs, Attributes& attrs) {
  Types types = infer_along_axis(inputs[0], DType::i64, attrs);
  normal_bool(attrs, "descending", false);
  Dim& extent = types[0].shape[axis_attr(attrs)];
  const Dim count = normal_dim(attrs, "count", extent);
  if ((extent - count).constant().value_or(0) < 0 || count.constant().value_or(0) < 0)
    fail("it cannot give {} of the positions along an axis of {}", to_string(count), to_string(extent));
  extent = count;
  return types;
}

void interpret_argsort(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const int axis = axis_attr(attrs);
  const AroundAxis around = around_axis(inputs[0].shape(), axis);
  const std::int64_t count = outputs[0].shape()[axis];
  std::vector<Whole> places(outputs[0].size(), 0);
  const auto sort = [&](const auto& values) {
    for (std::int64_t line = 0; line < around.outer * around.inner && around.extent > 0; ++line) {
      const std::int64_t outer = line / around.inner, inner = line % around.inner;
      const auto at = [&](std::int64_t i) { return values[(outer * around.extent + i) * around.inner + inner]; };
      std::vector<std::int64_t> order(around.extent);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
        return attr<bool>(attrs, "descending") ? is_below(at(b), at(a)) : is_below(at(a), at(b));
      });
      for (std::int64_t i = 0; i < count; ++i)
        places[(outer * count + i) * around.inner + inner] = order[std::min(i, around.extent - 1)];
    }
  };
  is_float(inputs[0].type()) ? sort(load_elements(inputs[0])) : sort(load_wholes(inputs[0]));
  store_elements(places, outputs[0]);
}

/// Sorted runs that lie end to end. Each stands for 2^level elements, of which it keeps only the first `kept`.
struct Runs {
  std::function<Halide::Tuple(const Expr& place)> at;  ///< A key, and the position that it came from.
  int level;
  Expr kept;
};

Runs merged(const Line& line, const Runs& runs, const Expr& length, const Expr& count) {
  const int level = runs.level;
  const auto capped = [](std::int64_t size, const Expr& limit) {
    // Halide's simplifier would overflow on the last levels' constants, unless they have 64 bits.
    if (size < 1 << 24) return Halide::Internal::simplify(Halide::min(static_cast<int>(size), limit));
    return Halide::cast<int>(Halide::min(Expr(static_cast<std::uint64_t>(size)), Halide::cast<std::uint64_t>(limit)));
  };
  const Expr run = capped(std::int64_t{1} << level, length), kept = capped(std::int64_t{2} << level, count);
  const Expr pair = line.place / kept, rank = line.place % kept, rest = length - pair * run * 2;
  const Expr left = Halide::clamp(rest, 0, runs.kept), right = Halide::clamp(rest - run, 0, runs.kept);
  const Expr last_run = (length - 1) / run;
  const Expr last = Halide::min(last_run * runs.kept + Halide::min(length - last_run * run, runs.kept), length) - 1;
  const auto read = [&](int side, const Expr& i) {
    const Expr place = (pair * 2 + side) * runs.kept + Halide::clamp(i, 0, runs.kept - 1);
    return runs.at(Halide::clamp(ops::opaque(place), 0, last));
  };

  // How many of the elements before this one come from the left run, which wins a tie.
  Halide::Func taken(fmt::format("{}_taken{}", line.name, level));
  const Expr steps = Halide::select(last_run == 0, 0, 32 - Halide::count_leading_zeros(runs.kept));
  const Halide::RDom r(0, Halide::Internal::simplify(steps), "r");
  const Exprs own = line.at(line.place);
  taken(own) = Halide::max(rank - right, 0);
  const Expr more = taken(own) + (1 << Halide::cast<std::uint32_t>(Halide::clamp(steps - 1 - r, 0, 30)));
  taken(own) = Halide::select(more <= Halide::min(rank, left) && read(0, more - 1)[0] <= read(1, rank - more)[0], more,
                              taken(own));

  const Halide::Tuple a = read(0, taken(own)), b = read(1, rank - taken(own));
  const Expr is_left = taken(own) < left && (rank - taken(own) >= right || a[0] <= b[0]);
  Halide::Func func(fmt::format("{}_level{}", line.name, level));
  func(own) = Halide::select(is_left, a, b);
  return {[=](const Expr& place) { return Halide::Tuple(func(line.at(place))); }, level + 1, kept};
}

Expr define_argsort(const Line& line) {
  const int axis = axis_attr(line.node.attrs);
  const Dim& extent = line.node.inputs[0].shape[axis];
  const Expr length = Halide::max(line.expr_of(extent), 1);
  const Expr count = Halide::Internal::simplify(Halide::clamp(line.expr_of(line.node.output.shape[axis]), 1, length));
  Runs runs{[&](const Expr& place) {
              const Expr key = sort_key(line.inputs[0](place));
              return Halide::Tuple(attr<bool>(line.node.attrs, "descending") ? ~key : key, place);
            },
            0, 1};
  const auto most = static_cast<std::uint32_t>(extent.constant().value_or(std::numeric_limits<std::int32_t>::max()));
  while (runs.level < static_cast<int>(std::bit_width(std::max(most, 1U) - 1)))
    runs = merged(line, runs, length, count);
  return runs.at(Halide::min(line.position, count - 1))[1];
}

}  // namespace

extern constexpr Op argsort = {
    .name = "argsort",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis", "descending", "count"},
    .infer = infer_argsort,
    .reference = interpret_argsort,
    .op_class = Staged{.reads = read_lines, .define = define_argsort},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::argsort(const Value& x, int axis, bool descending, const std::optional<Dim>& count) {
  Attributes attrs = {{"axis", axis}, {"descending", descending}};
  if (count) attrs["count"] = Dims{*count};
  return graph::call(graph::builtin::argsort, {x}, attrs);
}
