// A quotient is kept in a Dim as a factor whose name is its text in normal form, such as "(n + 1)//2". So sums,
// products, exact division and comparison treat it as they treat a symbol.

#include "runtime/tensor/quotient.h"

#include <algorithm>
#include <numeric>

#include "runtime/support/fail.h"

namespace weft {
namespace {

/// Far beyond any real shape. It keeps nested quotients from growing without end.
constexpr std::size_t max_quotient_length = 1024;

}  // namespace

std::optional<Quotient> as_quotient(const std::string& factor) {
  const std::size_t sign = factor.rfind(quotient_sign);
  if (sign == std::string::npos) return std::nullopt;
  const std::string_view text = factor;
  return Quotient{Dim(text.substr(0, sign)), *Dim(text.substr(sign + quotient_sign.size())).constant()};
}

std::set<std::string> Dim::symbols() const {
  std::set<std::string> names;
  for (const auto& [factors, coefficient] : symbolic_) {
    for (const std::string& factor : factors) {
      const std::optional<Quotient> quotient = as_quotient(factor);
      names.merge(quotient ? quotient->dividend.symbols() : std::set{factor});
    }
  }
  return names;
}

Dim floor_div(const Dim& dividend, const Dim& divisor) {
  const std::int64_t by = divisor.constant().value_or(0);
  if (by < 1) {
    if (const auto exact = divisor.constant() ? std::nullopt : dividend.divided_by(divisor)) return *exact;
    fail("cannot divide the size {} by {}: a divisor must be a positive number, or divide exactly", to_string(dividend),
         to_string(divisor));
  }

  // Whole multiples of the divisor come out, which leaves each coefficient from 0 to by - 1.
  Dim::Terms multiples, remainders;
  std::int64_t common = by;
  for (const auto& [factors, coefficient] : dividend.terms()) {
    const std::int64_t remainder = coefficient % by + (coefficient % by < 0 ? by : 0);
    if (const std::int64_t multiple = floor_quotient(coefficient, by); multiple != 0) multiples[factors] = multiple;
    if (remainder != 0) remainders[factors] = remainder;
    if (!factors.empty()) common = std::gcd(common, remainder);
  }
  Dim whole = Dim::of(std::move(multiples));
  Dim rest = Dim::of(std::move(remainders));
  if (rest.constant()) return whole;

  // (g*a + c)//(g*b) is (a + c//g)//b.
  if (common > 1) return whole + floor_div(floor_div(rest, common), by / common);

  // (a//b + c)//d is (a + b*c)//(b*d).
  for (const auto& [factors, coefficient] : rest.symbolic_) {
    const std::optional<Quotient> inner = factors.size() == 1 ? as_quotient(factors[0]) : std::nullopt;
    if (!inner || coefficient != 1) continue;
    const Dim others = rest - Dim::of({{factors, 1}});
    return whole + floor_div(inner->dividend + others * inner->divisor, Dim(inner->divisor) * by);
  }

  const std::string text =
      fmt::format("{}{}{}", rest.symbol().value_or("(" + to_string(rest) + ")"), quotient_sign, by);
  if (text.size() > max_quotient_length || std::ranges::count(text, '(') >= max_brackets) {
    fail("a quotient in a symbolic size may have at most {} characters, and fewer than {} pairs of brackets",
         max_quotient_length, max_brackets);
  }
  return whole + Dim::of({{{text}, 1}});
}

}  // namespace weft
