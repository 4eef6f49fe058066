#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

#include "dsl/graph/ir/builder.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {

/// A value of the graph's float type, on which later steps may build.
struct Operand {
  std::string name;
  double size = 1;     ///< About how large its elements are.
  bool exact = false;  ///< Whether every way of running the graph gives it the same bits.
};

/// A random graph in the making.
class Draft {
 public:
  Draft(std::uint64_t seed, const RandomGraphOptions& options);

  DType type() const { return options_.type; }
  int node_count() const { return node_count_; }
  const Dims& shape_of(const Operand& value) const { return builder_.type_of(value.name).shape; }

  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  /// Mostly small, and now and then past a vector's width. Repeating `others` that often gives no large tensor.
  std::int64_t extent(const Dims& others = {});
  /// Whether a tensor of this shape is small enough for a quick test.
  static bool fits(const Dims& shape);
  std::vector<int> permutation(int rank);

  /// An earlier value, mostly a recent one, or else a new input.
  Operand pick(int min_rank = 0);
  /// A value that broadcasts with `other`.
  Operand partner(const Operand& other);

  // New values. An extent that such a value cannot have becomes 1.
  Operand input(Dims shape);
  Operand known(const Dims& shape, double size = 1);  ///< A parameter or a constant.
  Operand leaf(const Dims& shape, double size = 1);   ///< Either of those.
  std::string typed_input(DType type, const Dims& shape);
  std::string scalar(double value);
  std::string constant(const Tensor& value);

  std::string add(const std::string& op, const std::vector<std::string>& inputs, Attributes attrs = {});
  std::vector<std::string> add_split(const std::string& input, int axis, const Dims& sizes);

  /// Offers a value to later steps, scaled down if it has grown. If none takes it, it is an output or is dead.
  void offer(Operand value);
  void expose(const std::string& value);

  Graph finish() &&;

 private:
  Dims random_shape(int rank);

  RandomGraphOptions options_;
  std::mt19937_64 random_;
  graph::Builder builder_;
  std::vector<Operand> pool_;
  std::unordered_set<std::string> used_;
  std::unordered_set<std::string> exposed_;
  std::vector<std::string> outputs_;
  int node_count_ = 0;
};

/// Adds an op, with what it needs around it to stay well-conditioned.
void add_random_op(Draft& draft);

/// Adds something that a pass looks for, or a near miss of it.
void add_random_pattern(Draft& draft);

/// The permutation that swaps the last two axes.
Dims last_two_swapped(std::size_t rank);

/// Whether an input may have this extent.
inline bool is_plain(const Dim& extent) { return extent.constant() || extent.symbol(); }

}  // namespace weft::test
