#pragma once

#include <Halide.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "long_sums.h"
#include "pointwise.h"

namespace weft::ops {

struct Reducer {
  Expr identity;
  Expr (*combine)(const Expr&, const Expr&);
  bool rounds = false;  ///< Whether it is a float sum, whose error grows with the number of terms.
};

inline Reducer summing(const Halide::Type& type) { return {constant(type, 0), add, type.is_float()}; }

inline Reducer maximising(const Halide::Type& type) {
  return {type.is_float() ? constant(type, -std::numeric_limits<double>::infinity()) : type.min(), max};
}

/// The order of a float sum decides its bits, so it belongs to the algorithm. Term i along the first extent goes to
/// partial result i mod `lanes`, and those are then combined in pairs. Any schedule may compute the lanes side by side.
struct Interleaving {
  int lanes = 1;  ///< A power of two, up to `widest_fold` squared.
  /// If not 0, lanes past the end in the last partial round re-read earlier terms, in pieces of this size, and discard
  /// them. That keeps GPU threads from diverging. It must divide the extent.
  int padded_piece = 0;
  /// Gives the last partial round its own masked update over all lanes, which leaves the full rounds free of clamps.
  bool masks_rest = false;
};

inline constexpr int widest_fold = 32;

/// Combines `count` values, a power of two, in a tree.
inline Expr fold(const Reducer& reducer, int count, const std::function<Expr(int)>& value) {
  std::vector<Expr> values;
  for (int i = 0; i < count; ++i) values.push_back(value(i));
  for (int half = count / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) values[i] = reducer.combine(values[i], values[i + half]);
  }
  return values[0];
}

/// Reduces `term` over a box, whose first extent is the innermost. The result depends on `vars`.
/// Defines `<name>_partial`, whose first Var is `lane` if there are lanes, and past `widest_fold` lanes
/// `<name>_folded`.
inline Expr reduce(const std::string& name, const Reducer& reducer, const std::vector<Halide::Var>& vars,
                   const std::vector<Expr>& extents, const Interleaving& order,
                   const std::function<Expr(const std::vector<Expr>& position)>& term) {
  const auto domain = [&](const Expr& first, const char* domain_name) {
    Halide::Region box = {{0, first}};
    for (std::size_t d = 1; d < extents.size(); ++d) box.emplace_back(0, extents[d]);
    return Halide::RDom(box, domain_name);
  };
  const auto term_at = [&](const Halide::RDom& r, const Expr& first) {
    std::vector<Expr> position = {first};
    for (int d = 1; d < r.dimensions(); ++d) position.emplace_back(r[d]);
    return term(position);
  };
  const auto at = [&](const Expr& lane) {
    std::vector<Expr> args(vars.begin(), vars.end());
    if (order.lanes > 1) args.insert(args.begin(), lane);
    return args;
  };
  const int lanes = order.lanes;
  const Expr& extent = extents[0];
  const Halide::Var lane("lane");
  Halide::Func partial(name + "_partial");
  const auto update = [&](const Expr& which, const Expr& value) {
    partial(at(which)) = reducer.combine(partial(at(which)), value);
  };
  partial(at(lane)) = reducer.identity;
  if (reducer.rounds) block_if_long(partial, longest_reduction_run);
  if (lanes == 1) {
    const Halide::RDom r = domain(extent, "r");
    update(lane, term_at(r, r[0]));
    return partial(at(lane));
  }

  const bool ragged = !Halide::Internal::can_prove(extent % lanes == 0);
  if (const int piece = order.padded_piece; ragged && piece != 0) {
    const Halide::RDom r = domain((extent + lanes - 1) / lanes, "r");
    const Expr start = r[0] * lanes + lane / piece * piece;
    const Expr value = term_at(r, Halide::min(start, extent - piece) + lane % piece);
    update(lane, Halide::select(start < extent, value, reducer.identity));
  } else {
    const Halide::RDom r = domain(extent / lanes, "r");
    update(lane, term_at(r, r[0] * lanes + lane));
    if (ragged && order.masks_rest) {
      const Halide::RDom rest = domain(Halide::min(extent % lanes, 1), "rest");
      const Expr first = (extent / lanes + rest[0]) * lanes + lane;
      update(lane,
             Halide::select(first < extent, term_at(rest, Halide::clamp(first, 0, extent - 1)), reducer.identity));
    } else if (ragged) {
      const Halide::RDom rest = domain(extent % lanes, "rest");
      update(rest[0], term_at(rest, extent / lanes * lanes + rest[0]));
    }
  }
  if (lanes <= widest_fold) return fold(reducer, lanes, [&](int i) { return partial(at(i)); });
  Halide::Func folded(name + "_folded");
  folded(at(lane)) = fold(reducer, lanes / widest_fold, [&](int i) { return partial(at(lane + i * widest_fold)); });
  return fold(reducer, widest_fold, [&](int i) { return folded(at(i)); });
}

}  // namespace weft::ops
