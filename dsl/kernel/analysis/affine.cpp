#include "dsl/kernel/analysis/affine.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft {
namespace {

using Term = Affine::Term;

std::int64_t floor_div(std::int64_t a, std::int64_t positive) { return a / positive - (a % positive < 0 ? 1 : 0); }

std::int64_t reach(const Term& term) { return term.slope * (term.count - 1); }

std::int64_t least(const Affine& a) {
  std::int64_t value = a.base;
  for (const Term& term : a.terms()) value += std::min<std::int64_t>(reach(term), 0);
  return value;
}

std::int64_t most(const Affine& a) {
  std::int64_t value = a.base;
  for (const Term& term : a.terms()) value += std::max<std::int64_t>(reach(term), 0);
  return value;
}

const Term& widest(const Affine& a) {
  return *std::ranges::max_element(a.terms(), {}, [](const Term& term) { return std::abs(reach(term)); });
}

Affine needs_cut(const Cut& cut) {
  Affine result;
  result.cut = cut;
  return result;
}

Affine mark_guessed(Affine a, bool guessed) {
  a.guessed |= guessed;
  return a;
}

/// For a value that changes sign in the box, cuts off a part where its sign is fixed, or else bisects the box.
Affine cut_at_sign_change(const Affine& a) {
  const Term& term = widest(a);
  if (term.slope < 0) return cut_at_sign_change(-1 - a);
  const std::int64_t all_negative_before = -floor_div(most(a) - reach(term), term.slope);
  const std::int64_t none_negative_from = -floor_div(least(a), term.slope);
  // Bisect if the cut would remove little, or else the recursion could be as deep as the axis is long.
  const std::int64_t unsettled =
      std::min(none_negative_from, term.count) - std::max<std::int64_t>(all_negative_before, 0);
  if (2 * unsettled > term.count) return a.refined();
  return needs_cut({term.axis, all_negative_before > 0 ? all_negative_before : none_negative_from});
}

Affine scaled(Affine a, std::int64_t factor) {
  // No real index is this large, and the sums in this file would overflow, so give up.
  const double size = std::abs(static_cast<double>(factor)) * static_cast<double>(std::max(most(a), -least(a)));
  if (size > 0x1p58) return Affine::guess(0);
  a.base *= factor;
  if (factor == 0) a.term_count = 0;
  for (int i = 0; i < a.term_count; ++i) a.storage[i].slope *= factor;
  return a;
}

Affine divided(const Affine& a, std::int64_t divisor) {
  Affine quotient, rest = a.base;
  for (const Term& term : a.terms()) {
    quotient = quotient + Affine::along({term.axis, term.slope / divisor, term.count});
    rest = rest + Affine::along({term.axis, term.slope % divisor, term.count});
  }
  const std::int64_t first = floor_div(least(rest), divisor);
  const std::int64_t last = floor_div(most(rest), divisor);
  if (first == last) return quotient + first;
  // The remainder repeats along an axis, so whole periods become an axis of their own that divides evenly.
  const Term& term = widest(rest);
  const std::int64_t period = divisor / std::gcd(term.slope, divisor);
  if (term.count <= period) return cut_at_sign_change(rest - (first + (last - first + 1) / 2) * divisor);
  return needs_cut(term.count % period == 0 ? Cut{term.axis, period, true}
                                            : Cut{term.axis, term.count / period * period});
}

/// `low` where a < b, and otherwise `high`. The two must be equal where a = b.
Affine by_order(const Affine& a, const Affine& b, const Affine& low, const Affine& high) {
  const Affine difference = a - b;
  if (difference.cut) return difference;
  if (most(difference) <= 0) return mark_guessed(low, difference.guessed);
  return least(difference) >= 0 ? mark_guessed(high, difference.guessed) : cut_at_sign_change(difference);
}

}  // namespace

Affine Affine::along(const Term& term) {
  Affine result;
  if (term.slope != 0 && term.count > 1) result.storage[result.term_count++] = term;
  return result;
}

Affine Affine::guess(std::int64_t constant) { return mark_guessed(constant, true); }

Affine Affine::refined() const { return cut ? *this : needs_cut({widest(*this).axis, widest(*this).count / 2}); }

Affine operator+(const Affine& a, const Affine& b) {
  if (a.cut || b.cut) return a.cut ? a : b;
  Affine sum = mark_guessed(a, b.guessed);
  sum.base += b.base;
  for (const Term& term : b.terms()) {
    const auto end = sum.storage.begin() + sum.term_count;
    const auto same = std::ranges::find(sum.storage.begin(), end, term.axis, &Term::axis);
    if (same == sum.storage.end()) return sum.refined();
    if (same == end) {
      sum.storage[sum.term_count++] = term;
    } else {
      same->slope += term.slope;
      if (same->slope == 0) *same = sum.storage[--sum.term_count];
    }
  }
  return sum;
}

Affine operator-(const Affine& a, const Affine& b) { return a + scaled(b, -1); }

Affine operator*(const Affine& a, const Affine& b) {
  if (a.cut || b.cut) return a.cut ? a : b;
  if (b.is_constant()) return mark_guessed(scaled(a, b.base), b.guessed);
  if (a.is_constant()) return b * a;
  return (widest(a).count < widest(b).count ? a : b).refined();
}

Affine operator/(const Affine& a, const Affine& b) {
  if (a.cut) return a;
  if (!b.is_constant()) return b.refined();
  const Affine quotient = b.base == 0 ? Affine(0) : scaled(divided(a, std::abs(b.base)), b.base < 0 ? -1 : 1);
  return mark_guessed(quotient, a.guessed || b.guessed);
}

Affine operator%(const Affine& a, const Affine& b) { return b.is_constant() && b.base == 0 ? b : a - a / b * b; }

Affine is_negative(const Affine& a) {
  if (a.cut) return a;
  if (a.guessed) return Affine::guess(1);
  if (most(a) < 0) return 1;
  return least(a) >= 0 ? Affine(0) : cut_at_sign_change(a);
}

Affine is_zero(const Affine& a) {
  if (a.cut) return a;
  if (a.guessed) return Affine::guess(1);
  if (least(a) > 0 || most(a) < 0) return 0;
  return a.is_constant() ? Affine(1) : cut_at_sign_change(least(a) < 0 ? a : a - 1);
}

Affine minimum(const Affine& a, const Affine& b) { return by_order(a, b, a, b); }

Affine maximum(const Affine& a, const Affine& b) { return by_order(a, b, b, a); }

}  // namespace weft
