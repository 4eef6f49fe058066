#include "dsl/graph/ir/specialize.h"

#include <algorithm>

#include "dsl/graph/ir/node.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/quotient.h"

namespace weft::graph {

Dim substitute(const Dim& dim, const DimValues& dims) {
  if (dim.constant()) return dim;
  Dim sum;
  for (const auto& [symbols, coefficient] : dim.terms()) {
    Dim term = coefficient;
    for (const std::string& symbol : symbols) {
      if (const std::optional<Quotient> quotient = as_quotient(symbol)) {
        term = term * floor_div(substitute(quotient->dividend, dims), quotient->divisor);
      } else {
        term = term * (dims.contains(symbol) ? Dim(dims.at(symbol)) : Dim(symbol));
      }
    }
    sum = sum + term;
  }
  return sum;
}

Graph specialize(const Graph& graph, const DimValues& dims) {
  GraphParts parts = graph.parts();
  std::vector<std::string> symbols;
  for (GraphInput& input : parts.inputs) {
    for (Dim& extent : *input.shape) {
      const auto symbol = extent.symbol();
      if (symbol && std::ranges::count(symbols, *symbol) == 0) symbols.push_back(*symbol);
      extent = substitute(extent, dims);
    }
  }
  for (const auto& [symbol, value] : dims) {
    if (std::ranges::count(symbols, symbol) == 0) {
      throw Error(Error::bad_argument,
                  fmt::format("cannot specialize for {} = {}: the graph has no such symbol", shown(symbol), value),
                  symbols.empty() ? "" : suggest(symbol, symbols, "symbols"));
    }
    if (value < 0) fail("cannot specialize for {} = {}: a dimension must be 0 or more", symbol, value);
  }
  for (Node& node : parts.nodes) {
    for (auto& [name, attribute] : node.attrs) {
      if (auto* list = std::get_if<Dims>(&attribute)) {
        for (Dim& dim : *list) dim = substitute(dim, dims);
      }
    }
  }
  return Graph(std::move(parts));
}

}  // namespace weft::graph
