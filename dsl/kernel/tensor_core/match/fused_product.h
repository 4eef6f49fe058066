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

/// What one kernel computes: a product, perhaps a second one with the same `a`, and the pointwise Funcs that follow.
///
/// The matcher builds it from the Func that has the directive. It reads that Func as a sum of products of two loads
/// (contraction.h), collects the consumers that can be its epilogue (members.h), and then works out from the operands'
/// indices which dimensions are m, n and the batches (naming.h).
struct FusedProduct {
  /// A Func that the kernel stores.
  struct Sink {
    ir::Function func;
    std::vector<int> variables;  ///< Of each of its dimensions.
    std::vector<Expr> values;    ///< In terms of the axes and the accumulators.
  };

  /// A dimension whose quotient by `size` picks one operand's matrix, as a filter's group does. Its remainder is the
  /// variable `inner`, and its quotient the batch variable `outer`.
  struct Split {
    int inner, outer;
    Expr size;

    Expr whole() const { return ir::Add::make(ir::Mul::make(axis_variable(outer), size), axis_variable(inner)); }
  };

  Settings settings;
  std::vector<std::string> products;
  std::vector<std::string> members;  ///< The other Funcs that it computes, stored or not.
  /// `a`, then each product's `b`. For attention they are q, k and v. There the columns of q and k run along a head's
  /// elements, and the first batch axis of k and v counts key-value heads.
  std::vector<BufferAccess> operands;
  Region region;  ///< Only the ranges along the depth are known before a launch.
  std::optional<Split> split;
  std::optional<Softmax> softmax;
  std::vector<Sink> sinks;
  bool fast_math = false;  ///< Whether all its Funcs are under fast_math.

  Halide::Type element() const { return operands.front().call().type; }
  /// Where each value of each sink goes.
  std::vector<BufferAccess> outputs() const;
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
