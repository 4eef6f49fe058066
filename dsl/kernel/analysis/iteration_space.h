#pragma once

#include <functional>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "dsl/kernel/analysis/affine.h"
#include "dsl/kernel/analysis/arguments.h"

namespace weft {

/// The budget for an exact count.
struct Effort {
  std::int64_t steps = std::numeric_limits<std::int64_t>::max();  ///< Taking more throws IterationSpace::TooSlow.
  int cuts = std::numeric_limits<int>::max();  ///< After this many cuts of a loop, its middle iteration is sampled.
};

/// The iteration space of the loops around a statement, as a box over which expressions are evaluated symbolically (see
/// affine.h). The box is cut only where a requested value varies, so the time depends on how many kinds of iteration
/// there are, not on the trip counts. Variable names must be unique.
class IterationSpace {
 public:
  struct TooSlow {};

  explicit IterationSpace(const ArgumentValues& arguments, const Effort& effort = {})
      : arguments_(arguments), effort_(effort) {}

  /// Binds a `let`, which is evaluated only if it is needed.
  void define(const std::string& name, const Expr& value);

  /// Calls `body` with the box extended by a loop.
  void enter(const ir::For* loop, std::int64_t extent, const std::function<void()>& body);

  /// Fixes a loop at one iteration, counted from its min. A later call may move it.
  void hold(const ir::For* loop, const Expr& iteration);

  /// Partitions the box into parts where `expr` is constant, and calls `body` on each part with that constant.
  void split_by(const Expr& expr, const std::function<void(const Affine&)>& body);

  /// The result is a constant if no loop has been entered.
  Affine evaluate(const Expr& expr);

  /// The number of iterations in the box.
  double size() const;

  /// Whether some iteration was sampled to represent others that may differ from it.
  bool sampled() const { return sampled_; }

 private:
  struct Name {
    Expr value;  ///< For a loop, this is its min.
    bool is_loop = false;
    Affine known;
    std::int64_t known_in = -1;  ///< The version of the box for which `known` holds.
    bool varies = false;         ///< If not, `known` holds for any box.
  };

  /// A loop's position is the sum over its axes of step · (first + i), for i from 0 up to count.
  struct Axis {
    const Name* loop;
    std::int64_t step;
    std::int64_t first;
    std::int64_t count;
    int cuts;
  };

  Name& bind(const std::string& name, const Expr& value, bool is_loop);
  Affine look_up(const ir::Variable* variable);
  Affine evaluate_call(const ir::Call* call);
  Affine evaluate_logic(const Expr& a, const Expr& b, bool deciding);
  Affine choose(const Expr& condition, const Expr& yes, const Expr& no);
  Affine fold(const Expr& expr);
  void apply_cut(const Cut& cut, const std::function<void()>& body);
  void spend(std::int64_t steps);

  const ArgumentValues& arguments_;
  Effort effort_;
  std::unordered_map<std::string, Name> names_;
  std::vector<Axis> axes_;
  std::int64_t version_ = 0;
  double weight_ = 1;
  bool read_a_loop_ = false;
  bool sampled_ = false;
};

}  // namespace weft
