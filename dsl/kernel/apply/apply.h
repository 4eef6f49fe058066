#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/window/request.h"

namespace weft {
namespace tensor_core {
struct MatrixKernel;
}

/// What a split does with a remainder when the schedule names no tail strategy.
enum class Tails {
  fast,     ///< Shifts the last tile inwards where that is legal, which needs a buffer at least one tile large.
  guarded,  ///< Tests every point, which is slower and works at any size.
  plain,    ///< Does the same in loops of its own, which stand in where the guarded ones cannot be compiled.
};

/// Records which directive touched which Func and loops, so that later checks can point at the schedule's text.
class Origins {
 public:
  struct Origin {
    std::string func;
    std::string directive;
    std::vector<std::string> loops;  ///< The leaf names of the loops that it made or marked.
    Span span;
  };

  void add(Origin origin) { origins_.push_back(std::move(origin)); }
  const std::vector<Origin>& all() const { return origins_; }

  /// Returns the last of `directives` (of any, if that is empty) on a Func, and on `loop` if given, or else null.
  const Origin* find(const std::string& func, const std::set<std::string>& directives = {},
                     const std::string& loop = "") const;

  /// Returns the span that `find` would give. It falls back to any directive on the Func, then to the schedule's first.
  Span nearest(const std::string& func, const std::set<std::string>& directives = {},
               const std::string& loop = "") const;

 private:
  std::vector<Origin> origins_;
};

/// A private copy of an algorithm with a schedule on it. Wrappers are called directly, and loop levels are locked.
struct ScheduledGraph {
  FuncGraph graph;
  Target target;
  std::set<std::string> fast_math;  ///< The Funcs that may round differently.
  Origins origins;
  std::vector<ir::Definition> streamed;  ///< The definitions that use non-temporal stores.
  /// The graph holds only placeholders for these.
  std::vector<std::shared_ptr<const tensor_core::MatrixKernel>> matrix_kernels;
  Tails tails = Tails::fast;
  std::vector<window::Request> windows;  ///< Their Funcs have a stand-in schedule.
};

/// Refuses, at its place in the schedule, a directive that cannot work or would have no effect.
ScheduledGraph apply_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                              Tails tails = Tails::fast);

/// Whether a loop runs on a GPU's blocks or threads.
bool is_gpu_loop(ir::ForType type);

}  // namespace weft
