#pragma once

#include <weft/passes.h>
#include <weft/trace.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft::test {

int count_of(const Graph& graph, const std::string& op);

/// Checks that two graphs have the same interface and, on seeded inputs, outputs within epsilon of their size or of 1.
/// With epsilon 0 they must have the same bits.
void check_same_results(const Graph& actual, const Graph& reference, double epsilon, std::uint64_t seed = 1);

/// Runs a pass and checks its results, and that a second run finds nothing to do.
PassResult checked_pass(const std::string& name, const Graph& graph, const PassOptions& options = {},
                        double epsilon = 1e-12, const Target& target = {});

Tensor filled(double value, const Shape& shape = {}, DType type = DType::f64);

/// A trace whose values are f64 unless said, with names and seeds that take care of themselves.
class Sketch {
 public:
  Value input(const Dims& shape, DType type = DType::f64) { return tracer_.input(next("x"), {type, shape}); }
  Value param(const Tensor& value) { return tracer_.param(next("w"), value); }
  Value weight(const Shape& shape, DType type = DType::f64) { return param(Tensor::random(type, shape, count_)); }
  /// The outputs are y0, y1 and so on.
  Graph graph(const std::vector<Value>& outputs) const;

 private:
  std::string next(const char* stem) { return stem + std::to_string(count_++); }

  Tracer tracer_;
  int count_ = 0;
};

}  // namespace weft::test
