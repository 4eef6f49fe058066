// What reductions share. Most take the attributes `axes` and `keepdims`. Their references compute in f64.

#pragma once

#include <functional>
#include <span>

#include "dsl/graph/ops/define.h"
#include "generators/ops/reductions.h"

namespace weft::graph {

/// The shape rule, for a result of this type.
Types infer_reduction(const TensorType& input, DType type, Attributes& attrs);

/// That of a product or a running sum: i64, unless the terms are floats or u64.
inline DType accumulated_type(DType type) { return is_float(type) || type == DType::u64 ? type : DType::i64; }

/// The index map.
IndexMap read_reduced_axes(const TypedNode& node);

/// The tracing function.
Value call_reduction(const Op& op, const Value& x, const std::vector<int>& axes, bool keepdims);

double initial_or(const Attributes& attrs, double identity);

/// A view of the input that has the reduced axes last, so that the terms of each result are a row.
Tensor terms_in_rows(const Tensor& input, const Attributes& attrs);

/// For a reference: stores what `reduce` makes of each row of terms, which it gets as a span.
template <class Number, class Function>
void reduce_rows(const std::vector<Number>& terms, const Tensor& output, const Function& reduce) {
  std::vector<std::invoke_result_t<Function, std::span<const Number>>> results(output.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t length = terms.size() / results.size();
    results[i] = reduce(std::span<const Number>(terms.data() + i * length, length));
  }
  store_elements(results, output);
}

/// For a reference: the greatest term, where NaN wins and +0 is above -0.
double greatest_of(std::span<const double> terms, double initial);

/// For a reference: the low 64 bits of a product.
inline Whole wrapping_product(Whole a, Whole b) {
  const std::uint64_t product = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  return product;
}

// The usual values for the fields of Reduce.
Halide::Expr element_as_term(const Halide::Expr& element, const Halide::Expr& position, const Halide::Type& type);
Halide::Expr total_as_result(const Halide::Expr& total, const Halide::Expr& count);
bool never_decomposed(Builder& builder, const Node& node);
Combiner combine_by_sum, combine_by_product, combine_by_max;

}  // namespace weft::graph
