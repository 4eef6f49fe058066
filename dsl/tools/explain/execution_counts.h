#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/analysis/arguments.h"

namespace weft {

/// A statement of the loop nest, with how often it runs: a let, a loop, one side of a branch, an allocation, the
/// producer of a Func, a check of sizes, or a Provide.
struct NestStatement {
  ir::Stmt stmt;
  bool is_else = false;
  const NestStatement* parent = nullptr;
  std::vector<NestStatement*> inner;
  int position = 0;  ///< Its index in program order.
  int last = 0;      ///< The position of the last statement inside it, or its own.

  double runs = 0;  ///< A loop's iterations, a Realize's allocations or a Provide's points, over the whole run.
  Shape extents;    ///< The largest extents that a loop or a Realize has.
  /// Summed over the runs: what a Realize would hold if it were not folded, or what is asked of a producer that may
  /// slide.
  double region_points = 0;
  std::vector<Expr> region;  ///< The extents of the latter.

  template <class Node>
  const Node* as() const {
    return stmt.as<Node>();
  }

  /// The loops around this statement, the innermost first.
  std::vector<const NestStatement*> loops() const;
  /// The innermost enclosing parallel or GPU loop that has more than one iteration, or null.
  const NestStatement* parallel_loop() const;
  /// The outermost enclosing GPU loop, or null.
  const NestStatement* gpu_kernel() const;
  bool contains(const NestStatement& other) const { return position <= other.position && other.position <= last; }
};

/// A check in the kernel that this size fails.
struct FailedCheck {
  int code = 0;  ///< A `halide_error_code_t`.
  std::string message;
  bool falls_back = false;  ///< Whether the fast variant would fall back to the guarded one.
};

struct ExecutionCounts {
  std::deque<NestStatement> statements;  ///< In program order.
  std::optional<FailedCheck> failure;    ///< If there is one, the counts stop at it.
  bool approximate = false;

  /// The statements of one kind that run at this size.
  template <class Node>
  std::vector<const NestStatement*> running() const {
    std::vector<const NestStatement*> found;
    for (const NestStatement& statement : statements) {
      if (statement.runs > 0 && statement.as<Node>()) found.push_back(&statement);
    }
    return found;
  }
};

struct LoopNest;

/// Counts how often each statement runs, without stepping through the loops.
/// With `narrow_indices`, a buffer that 32 bits cannot index is a failure.
ExecutionCounts count_executions(const LoopNest& nest, const ArgumentValues& arguments, bool narrow_indices);

}  // namespace weft
