// What ops that work along one axis share. They take the attribute `axis`.

#pragma once

#include "dsl/graph/ops/reductions.h"
#include "generators/ops/indexing.h"

namespace weft::graph {

/// The shape rule, for a result of this type.
Types infer_along_axis(const TensorType& input, DType type, Attributes& attrs);

/// The index map of a scan.
IndexMap read_prefix(const TypedNode& node);

/// The index map of a staged op with one input.
std::vector<IndexMap> read_lines(const TypedNode& node);

/// For a reference: stores what `add` returns, which it calls on each element of a line with that line's state.
template <class Number, class State, class Add>
void scan_lines(std::vector<Number> values, const Tensor& output, const Attributes& attrs, const State& start,
                const Add& add) {
  const AroundAxis around = around_axis(output.shape(), axis_attr(attrs));
  for (std::int64_t line = 0; line < around.outer * around.inner; ++line) {
    State state = start;
    for (std::int64_t i = 0; i < around.extent; ++i) {
      Number& value = values[(line / around.inner * around.extent + i) * around.inner + line % around.inner];
      value = add(state, value);
    }
  }
  store_elements(values, output);
}

}  // namespace weft::graph
