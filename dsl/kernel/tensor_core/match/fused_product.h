#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/tensor_core/match/buffer_access.h"
#include "dsl/kernel/tensor_core/settings.h"

namespace weft::tensor_core {

/// The parts of a schedule that affect tensor-core kernels.
struct Requests {
  std::map<std::string, Settings> settings;  ///< By Func.
  std::set<std::string> own_loops;           ///< Funcs with scheduled loops, which no epilogue may absorb.
  std::set<std::string> own_update_loops;    ///< Those of them that have such loops in an update.
  std::set<std::string> fast_math;
};

/// Attention is a product whose left operand is exp(score − base), with one base for each row, and is never stored. The
/// rows are queries, the depth axis runs along the keys, and the first batch axis along the heads.
struct Softmax {
  /// The values that `accumulator_variable` can name. A score may read `dot`, and an epilogue may read the others.
  enum Value { weighted, total, peak, base, dot };

  Expr score;   ///< To be multiplied by `factor`.
  Expr factor;  ///< Positive, and the same everywhere. Undefined for 1.
  Expr visible;
  Expr first, size;  ///< The range of the sum in q·k.
  Expr group;        ///< How many heads share their keys and values.
};

/// A reduction along each row of a product. kernels/rows.cuh says what the three words of each kind hold.
struct Statistic {
  enum class Kind { sum, maximum, exponentials, moments };

  Kind kind;
  Expr term;

  /// The number by which `accumulator_variable` names a word. The products come first.
  static constexpr int value(int statistic, int word) { return 2 + 3 * statistic + word; }
};

/// What one kernel computes: a product, perhaps a second one with the same `a`, and the pointwise Funcs that follow.
///
/// The matcher builds it from the Func that has the directive. It reads that Func as a sum of products of two loads
/// (contraction.h), collects the consumers that can be its epilogue (members.h), and then works out from the operands'
/// indices which dimensions are m, n and the batches (naming.h).
struct FusedProduct {
  /// A Func that the kernel stores.
  struct Sink {
    enum class Kind {
      points,     ///< It has all the product's dimensions.
      rows,       ///< It lacks the columns.
      scattered,  ///< The kernel does its one update, which adds at `indices` and where `condition` holds.
    };

    ir::Function func;
    std::vector<int> variables;  ///< Of each of its dimensions, or -1 for one along which it is scattered.
    std::vector<Expr> values;    ///< In terms of the axes and the accumulators.
    Kind kind = Kind::points;
    std::vector<Expr> indices;
    Expr condition;
  };

  /// A dimension whose quotient by `size` picks one operand's matrix, as a filter's group does. Its remainder is the
  /// variable `inner`, and its quotient the batch variable `outer`.
  struct Split {
    int inner, outer;
    Expr size;
    Halide::Range range;  ///< Of the whole dimension, if no sink has it.

    Expr whole() const { return ir::Add::make(ir::Mul::make(axis_variable(outer), size), axis_variable(inner)); }
  };

  Settings settings;
  std::vector<std::string> products;
  std::vector<std::string> members;  ///< The other Funcs that it computes, stored or not.
  /// `a`, then each product's `b`. For attention they are q, k and v. There the columns of q and k run along a head's
  /// elements, and the first batch axis of k and v counts key-value heads.
  std::vector<BufferAccess> operands;
  /// For each product, the factors that change only from one block of k to the next.
  std::vector<std::vector<Expr>> block_scales;
  bool sums_integers = false;  ///< Whether the products are i32, which their accumulators hold as bits.
  Region region;               ///< Only the ranges of reduction variables are known before a launch.
  std::optional<Split> split;
  std::optional<Softmax> softmax;
  std::vector<Statistic> statistics;
  bool reads_statistics = false;  ///< Whether a sink needs both those and the elements of a row.
  std::vector<Sink> sinks;
  bool fast_math = false;  ///< Whether all its Funcs are under fast_math.

  Halide::Type element() const { return operands.front().call().type; }
  bool decodes() const { return operands.back().is_decoded(); }

  /// How many words all the statistics of a row take.
  int row_words() const;

  /// The block scales are all the same over each aligned run of so many points along an axis. It is 0 if they never
  /// change along it.
  int scale_span(int axis) const;
  /// Where each value of a sink goes.
  std::vector<BufferAccess> outputs_of(const Sink& sink) const;
  /// The same for all the sinks that have a value for each point, which are stored through views.
  std::vector<BufferAccess> outputs() const;
  /// Replaces each Expr of the sinks and the statistics.
  void rewrite_epilogue(const std::function<Expr(const Expr&)>& rewrite);
  const Sink& sink_named(const std::string& name) const;
  /// The ranges of an operand's variables, which differ from the product's only for attention.
  Region region_of(std::size_t operand) const;
  /// The axis along which an operand runs, apart from the depth.
  static int side_of(std::size_t operand) { return operand == 0 ? axis::row : axis::column; }
};

/// Matches a product and its epilogue, or refuses a product that tensor cores cannot compute. The epilogue ends at the
/// pipeline's outputs, at a Func placed at root, and before a consumer that is not pointwise or has scheduled loops.
FusedProduct fuse_product(const ir::Function& product, const FuncGraph& graph, const Requests& requests);

}  // namespace weft::tensor_core
