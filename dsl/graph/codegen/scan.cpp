#include "dsl/graph/codegen/scan.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/graph/codegen/points.h"
#include "dsl/graph/ir/extents.h"
#include "generators/ops/reductions.h"

namespace weft::fusion {
namespace {

/// As long as one lane of a reduction may be before its sum is blocked, so a scan is as accurate.
constexpr int chunk_size = ops::longest_reduction_run;

struct Scanner {
  const BlockedScan& scan;
  graph::Combiner* combiner;
  bool has_f64;
  std::vector<Halide::Var> vars = vars_for(non_unit_axes(scan.shape).size());

  /// Defines a level and those above it, for `length` terms. Gives the terms up to `position`, combined.
  Expr prefix(std::size_t level, const Expr& length, const ops::Line& term, const Expr& position) const {
    const bool is_last = level + 1 == scan.levels.size();
    const auto at = [&](const Expr& place, const Expr& chunk) {
      std::vector<Expr> args(vars.begin(), vars.end());
      args[scan.dimension] = place;
      if (!is_last) args.insert(args.begin() + scan.dimension + 1, chunk);
      return args;
    };
    const Halide::Var &place = vars[scan.dimension], chunk("chunk");
    // The last chunk is filled up with copies of the last term, whose results nothing reads.
    const Expr first = term(is_last ? Expr(place) : Halide::min(chunk * chunk_size + place, length - 1));
    const ops::Reducer reducer = combiner(first.type(), /*orders_zeros=*/first.type().is_float());
    // A symbolic length may turn out to be short, and must then not cost a whole chunk for each row.
    const Expr run = ir::simplify(is_last ? length : Halide::min(length, chunk_size));
    const Halide::RDom r(1, run - 1, "r");
    Halide::Func func(scan.levels[level].name);
    func(at(place, chunk)) = first;
    func(at(r, chunk)) = reducer.combine(func(at(r - 1, chunk)), func(at(r, chunk)));
    if (is_last) return func(at(position, chunk));

    const Halide::Type total_type = reducer.rounds && has_f64 ? Halide::Float(64) : first.type();
    const auto total = [&](const Expr& which) { return ops::convert(total_type, func(at(run - 1, which))); };
    const Expr own_chunk = position / chunk_size;
    const Expr before = prefix(level + 1, (length - 1) / chunk_size + 1, total, Halide::max(own_chunk - 1, 0));
    const Expr within = func(at(Halide::min(position % chunk_size, run - 1), own_chunk));
    return Halide::select(own_chunk == 0, within, reducer.combine(ops::convert(first.type(), before), within));
  }
};

}  // namespace

BlockedScan blocked_scan(const Body& body, const Body::Value& value) {
  const graph::IndexMap map = graph::index_maps(body.typed_node(value))[0];
  const int axis = map.at<graph::coordinate::Prefix>(map.axes_with<graph::coordinate::Prefix>().at(0)).axis;
  const Dims& shape = value.type.shape;
  const auto dimension = std::ranges::count_if(non_unit_axes(shape), [&](int other) { return other > axis; });
  BlockedScan scan{shape, axis, static_cast<std::size_t>(dimension), shape[axis]};
  // Every level costs a pass over its terms, or two launches on a GPU, so a symbolic length is cut only once.
  for (Dim length = scan.length; !is_unit(length); length = scan.levels.back().chunks) {
    const bool is_cut = length.constant() ? *length.constant() > chunk_size : scan.levels.empty();
    scan.levels.push_back({fmt::format("{}_level{}", value.name, scan.levels.size()), is_cut ? chunk_size : length,
                           is_cut ? floor_div(length + (chunk_size - 1), chunk_size) : 1});
  }
  return scan;
}

Expr define_scan(const BlockedScan& scan, const Expr& length, graph::Combiner* combiner, bool has_f64,
                 const ops::Line& term) {
  const Scanner scanner{scan, combiner, has_f64};
  return scanner.prefix(0, length, term, scanner.vars[scan.dimension]);
}

}  // namespace weft::fusion
