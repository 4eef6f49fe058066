#include <fmt/ranges.h>
#include <weft/dim.h>

#include <algorithm>
#include <charconv>
#include <iterator>

#include "runtime/fail.h"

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

Dim::Terms parse_terms(const std::string_view text) {
  std::string_view rest = text;
  const auto refuse = [&] {
    fail("{:?} is not a size\nhint: write whole numbers and symbols with *, + and -, as in 2*tokens + 1", text);
  };
  const auto skip_spaces = [&] { rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size())); };
  const auto take = [&](char sign) {
    skip_spaces();
    if (!rest.starts_with(sign)) return false;
    rest.remove_prefix(1);
    return true;
  };

  Dim::Terms terms;
  bool negative = take('-');
  do {
    std::int64_t coefficient = negative ? -1 : 1;
    Symbols symbols;
    do {
      skip_spaces();
      const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
      rest.remove_prefix(word.size());
      if (word.empty()) refuse();
      if (is_digit(word[0])) {
        std::int64_t factor = 0;
        const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), factor);
        if (error != std::errc() || end != word.data() + word.size()) refuse();
        coefficient = checked_product(coefficient, factor);
      } else {
        symbols.emplace_back(word);
      }
    } while (take('*'));
    std::ranges::sort(symbols);
    add_term(terms, symbols, coefficient);
    negative = take('-');
  } while (negative || take('+'));
  if (!rest.empty()) refuse();
  return terms;
}

}  // namespace

Dim::Dim(std::int64_t value) {
  if (value != 0) terms_.emplace(Symbols{}, value);
}

Dim::Dim(std::string_view text) : terms_(parse_terms(text)) {}

std::optional<std::int64_t> Dim::constant() const {
  if (terms_.empty()) return 0;
  if (terms_.size() > 1 || !terms_.begin()->first.empty()) return std::nullopt;
  return terms_.begin()->second;
}

std::optional<std::string> Dim::symbol() const {
  if (terms_.size() != 1) return std::nullopt;
  const auto& [symbols, coefficient] = *terms_.begin();
  if (symbols.size() != 1 || coefficient != 1) return std::nullopt;
  return symbols[0];
}

std::int64_t Dim::evaluate(const DimValues& values) const {
  std::int64_t sum = 0;
  for (const auto& [symbols, coefficient] : terms_) {
    std::int64_t term = coefficient;
    for (const std::string& symbol : symbols) {
      const auto found = values.find(symbol);
      if (found == values.end()) fail("the symbolic dimension {} has no value", symbol);
      term = checked_product(term, found->second);
    }
    sum = checked_sum(sum, term);
  }
  return sum;
}

std::optional<Dim> Dim::divided_by(const Dim& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  const auto& [by_symbols, by] = *std::ranges::min_element(divisor.terms_, leads);
  Dim quotient, rest = *this;
  while (!rest.terms_.empty()) {
    const auto& [symbols, coefficient] = *std::ranges::min_element(rest.terms_, leads);
    if (!std::ranges::includes(symbols, by_symbols) || (by != -1 && coefficient % by != 0)) return std::nullopt;
    Symbols left;
    std::ranges::set_difference(symbols, by_symbols, std::back_inserter(left));
    Dim term;
    term.terms_.emplace(std::move(left), by == -1 ? checked_product(coefficient, -1) : coefficient / by);
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = a;
  for (const auto& [symbols, coefficient] : b.terms_) add_term(sum.terms_, symbols, coefficient);
  return sum;
}

Dim operator-(const Dim& a, const Dim& b) {
  Dim difference = a;
  for (const auto& [symbols, coefficient] : b.terms_) {
    add_term(difference.terms_, symbols, checked_product(coefficient, -1));
  }
  return difference;
}

Dim operator*(const Dim& a, const Dim& b) {
  Dim product;
  for (const auto& [a_symbols, a_coefficient] : a.terms_) {
    for (const auto& [b_symbols, b_coefficient] : b.terms_) {
      Symbols symbols;
      std::ranges::merge(a_symbols, b_symbols, std::back_inserter(symbols));
      add_term(product.terms_, symbols, checked_product(a_coefficient, b_coefficient));
    }
  }
  return product;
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
  for (const auto& term : dim.terms()) terms.push_back(&term);
  std::ranges::sort(terms, [](const auto* a, const auto* b) { return leads(*a, *b); });

  std::string text;
  for (const auto* term : terms) {
    auto [factors, coefficient] = *term;
    const bool negative = coefficient < 0;
    const std::string digits = std::to_string(coefficient).substr(negative ? 1 : 0);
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
