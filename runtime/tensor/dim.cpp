#include <fmt/ranges.h>
#include <weft/dim.h>
#include <weft/number.h>

#include <algorithm>
#include <iterator>

#include "runtime/support/fail.h"
#include "runtime/tensor/quotient.h"

namespace weft {
namespace {

using Symbols = std::vector<std::string>;

/// Far beyond any real shape. They keep a product of sums from growing without end.
constexpr std::size_t max_terms = 256, max_factors = 16;

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} overflows 64 bits", a, b);
  return sum;
}

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size {} * {} overflows 64 bits", a, b);
  return product;
}

void add_term(Dim::Terms& terms, const Symbols& symbols, std::int64_t coefficient) {
  const auto term = terms.try_emplace(symbols, 0).first;
  term->second = checked_sum(term->second, coefficient);
  if (term->second == 0) terms.erase(term);
  if (terms.size() > max_terms || symbols.size() > max_factors) {
    fail("a symbolic size may have at most {} terms, of {} symbols each", max_terms, max_factors);
  }
}

/// By degree and then by name: an order that multiplication keeps, as long division needs.
bool leads(const Dim::Terms::value_type& a, const Dim::Terms::value_type& b) {
  return a.first.size() != b.first.size() ? a.first.size() > b.first.size() : a.first < b.first;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

class Dim::Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Dim whole_text() {
    Dim dim = sum(0);
    if (!rest_.empty()) refuse();
    return dim;
  }

 private:
  [[noreturn]] void refuse() const {
    throw Error(Error::bad_argument, fmt::format("{:?} is not a size", text_),
                "write whole numbers and symbols with +, -, *, // and brackets, as in 2*tokens + 1 or (height + 1)//2");
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(std::string_view sign) {
    skip_spaces();
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  Dim sum(int nesting) {
    if (nesting > max_brackets) refuse();
    // As in Python, a leading minus belongs to the first operand: -n//2 is (-n)//2.
    Dim total = product(take("-") ? -1 : 1, nesting);
    while (true) {
      const bool subtracts = take("-");
      if (!subtracts && !take("+")) return total;
      total = total + product(1, nesting) * (subtracts ? -1 : 1);
    }
  }

  Dim product(std::int64_t sign, int nesting) {
    Dim result = operand(nesting) * sign;
    while (true) {
      const bool divides = take(quotient_sign);
      if (!divides && !take("*")) return result;
      result = divides ? floor_div(result, operand(nesting)) : result * operand(nesting);
    }
  }

  Dim operand(int nesting) {
    if (take("(")) {
      Dim inner = sum(nesting + 1);
      if (!take(")")) refuse();
      return inner;
    }
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    rest_.remove_prefix(word.size());
    if (word.empty()) refuse();
    if (!is_digit(word[0])) return of({{{std::string(word)}, 1}});
    const std::optional<std::int64_t> number = parse_number<std::int64_t>(word);
    if (!number) refuse();
    return *number;
  }

  std::string_view text_;
  std::string_view rest_;
};

Dim::Dim(std::string_view text) : Dim(Parser(text).whole_text()) {}

Dim Dim::of(Terms terms) {
  const auto whole = terms.extract(Symbols{});
  Dim dim(whole ? whole.mapped() : 0);
  dim.symbolic_ = std::move(terms);
  return dim;
}

Dim::Terms Dim::terms() const {
  Terms terms = symbolic_;
  if (whole_ != 0) terms.emplace(Symbols{}, whole_);
  return terms;
}

std::optional<std::int64_t> Dim::constant() const { return symbolic_.empty() ? std::optional(whole_) : std::nullopt; }

std::optional<std::string> Dim::symbol() const {
  if (whole_ != 0 || symbolic_.size() != 1) return std::nullopt;
  const auto& [symbols, coefficient] = *symbolic_.begin();
  if (symbols.size() != 1 || coefficient != 1 || is_quotient(symbols[0])) return std::nullopt;
  return symbols[0];
}

std::int64_t Dim::evaluate(const DimValues& values) const {
  std::int64_t sum = whole_;
  for (const auto& [symbols, coefficient] : symbolic_) {
    std::int64_t term = coefficient;
    for (const std::string& symbol : symbols) {
      if (const auto found = values.find(symbol); found != values.end()) {
        term = checked_product(term, found->second);
        continue;
      }
      const std::optional<Quotient> quotient = as_quotient(symbol);
      if (!quotient) fail("the symbolic dimension {} has no value", symbol);
      term = checked_product(term, floor_quotient(quotient->dividend.evaluate(values), quotient->divisor));
    }
    sum = checked_sum(sum, term);
  }
  return sum;
}

std::optional<Dim> Dim::divided_by(const Dim& divisor) const {
  if (divisor == 0) return std::nullopt;
  const auto leading = [](const Terms& terms) { return *std::ranges::min_element(terms, leads); };
  const auto [by_symbols, by] = leading(divisor.terms());
  Dim quotient, rest = *this;
  while (rest != 0) {
    const auto [symbols, coefficient] = leading(rest.terms());
    if (!std::ranges::includes(symbols, by_symbols) || (by != -1 && coefficient % by != 0)) return std::nullopt;
    Symbols left;
    std::ranges::set_difference(symbols, by_symbols, std::back_inserter(left));
    const Dim term = of({{std::move(left), by == -1 ? checked_product(coefficient, -1) : coefficient / by}});
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = a;
  sum.whole_ = checked_sum(a.whole_, b.whole_);
  for (const auto& [symbols, coefficient] : b.symbolic_) add_term(sum.symbolic_, symbols, coefficient);
  return sum;
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.symbolic_.empty() && b.symbolic_.empty()) return checked_product(a.whole_, b.whole_);
  Dim::Terms product;
  for (const auto& [a_symbols, a_coefficient] : a.terms()) {
    for (const auto& [b_symbols, b_coefficient] : b.terms()) {
      Symbols symbols;
      std::ranges::merge(a_symbols, b_symbols, std::back_inserter(symbols));
      add_term(product, symbols, checked_product(a_coefficient, b_coefficient));
    }
  }
  return Dim::of(std::move(product));
}

TensorType type_of(const Tensor& tensor) { return {tensor.type(), Dims(tensor.shape().begin(), tensor.shape().end())}; }

Dim product(const Dims& dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Shape evaluate(const Dims& dims, const DimValues& values) {
  Shape shape;
  shape.reserve(dims.size());
  for (const Dim& dim : dims) shape.push_back(dim.evaluate(values));
  return shape;
}

std::string to_string(const Dim& dim) {
  if (const auto value = dim.constant()) return std::to_string(*value);
  std::vector<const Dim::Terms::value_type*> terms;
  const Dim::Terms all = dim.terms();
  for (const auto& term : all) terms.push_back(&term);
  std::ranges::sort(terms, [](const auto* a, const auto* b) { return leads(*a, *b); });

  std::string text;
  for (const auto* term : terms) {
    Symbols factors = term->first;
    const std::int64_t coefficient = term->second;
    const bool negative = coefficient < 0;
    const std::string digits = std::to_string(coefficient).substr(negative ? 1 : 0);
    // A quotient needs brackets beside another factor, and after a leading minus.
    const bool stands_alone = factors.size() == 1 && digits == "1" && !(negative && text.empty());
    for (std::string& factor : factors) {
      if (is_quotient(factor) && !stands_alone) factor = fmt::format("({})", factor);
    }
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    if (factors.empty() || digits != "1") text += digits + (factors.empty() ? "" : "*");
    text += fmt::to_string(fmt::join(factors, "*"));
  }
  return text;
}

std::string to_string(const TensorType& type) {
  std::vector<std::string> extents;
  for (const Dim& dim : type.shape) extents.push_back(to_string(dim));
  return fmt::format("{}[{}]", to_string(type.type), fmt::join(extents, ", "));
}

}  // namespace weft
