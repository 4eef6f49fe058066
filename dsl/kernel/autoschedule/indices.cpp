#include "dsl/kernel/autoschedule/indices.h"

#include <algorithm>
#include <cmath>

namespace weft::rules {

Index Index::of_loop(std::size_t count, int loop) {
  Index index{std::vector<double>(count), std::uint64_t{1} << loop};
  index.slopes[loop] = 1;
  return index;
}

Index Index::whole(std::size_t count, std::uint64_t used) {
  return {std::vector<double>(count), used, -far, far, false, false};
}

bool Index::has_slope() const { return std::ranges::count(slopes, 0) < std::ssize(slopes); }

bool Index::follows(int loop) const {
  return loop >= 0 && used == std::uint64_t{1} << loop && slopes[loop] == 1 && spread() < far;
}

Indices identity(std::size_t dimensions, std::size_t loops) {
  Indices indices;
  for (std::size_t d = 0; d < dimensions; ++d) indices.push_back(Index::of_loop(loops, static_cast<int>(d)));
  return indices;
}

bool uses(const Indices& indices, int loop) {
  return std::ranges::any_of(indices, [&](const Index& index) { return index.uses(loop); });
}

bool have_same_slopes(const Indices& a, const Indices& b) {
  return std::ranges::equal(a, b, {}, &Index::slopes, &Index::slopes);
}

Index hull(const Index& a, const Index& b) {
  if (a.slopes != b.slopes) return Index::whole(a.slopes.size(), a.used | b.used);
  return {a.slopes,
          a.used | b.used,
          std::min(a.low, b.low),
          std::max(a.high, b.high),
          a.is_regular && b.is_regular,
          a.is_bounded && b.is_bounded};
}

Indices hull(const Indices& a, const Indices& b) {
  Indices both;
  for (std::size_t d = 0; d < a.size(); ++d) both.push_back(hull(a[d], b[d]));
  return both;
}

Indices composed(const Indices& inner, const Indices& point, const std::vector<Loop>& reductions, std::size_t count) {
  Indices loops = point;
  for (const Loop& loop : reductions)
    loops.push_back({std::vector<double>(count), 0, 0, loop.extent - 1, loop.is_constant, loop.is_bounded});
  Indices result;
  for (const Index& index : inner) {
    Index& sum = result.emplace_back(
        Index{std::vector<double>(count), 0, index.low, index.high, index.is_regular, index.is_bounded});
    for (int loop = 0; loop < std::ssize(loops); ++loop) {
      const Index& outer = loops[loop];
      const double slope = index.slopes[loop];
      if (index.uses(loop)) sum.used |= outer.used;
      if (slope == 0) continue;
      for (std::size_t i = 0; i < count; ++i) sum.slopes[i] += slope * outer.slopes[i];
      sum.low += slope * (slope > 0 ? outer.low : outer.high);
      sum.high += slope * (slope > 0 ? outer.high : outer.low);
      sum.is_regular &= outer.is_regular;
      sum.is_bounded &= outer.is_bounded;
    }
  }
  return result;
}

}  // namespace weft::rules
