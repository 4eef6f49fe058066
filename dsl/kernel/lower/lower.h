#pragma once

#include <string>

#include "dsl/kernel/apply/apply.h"

namespace weft {

struct LowerOptions {
  std::string entry;
  Halide::Target target;
  /// If defined, is evaluated and returned in place of the error for a buffer that is smaller than the tiles, or too
  /// large for the indices.
  Expr fall_back;
  /// If defined, is returned where the arguments make a sum long, and the code has only the loops for short ones.
  Expr if_long;
};

/// Whether the pipeline does nothing but launch one tensor-core kernel.
bool is_one_product(const ScheduledGraph& scheduled);

/// Whether the fast variant has 32-bit indices, and so leaves larger buffers to the guarded one.
bool prefers_narrow_indices(const ScheduledGraph& scheduled);

/// Checks a scheduled graph and lowers it to a module that is ready for LLVM. The graph cannot be used afterwards.
Halide::Module lower(ScheduledGraph scheduled, const LowerOptions& options);

/// The names of the passes that lower a kernel for this target, in order.
std::vector<std::string> lowering_pass_names(const Target& target);

/// Lowers the graph, and gives the Funcs, the statement or the PTX as the named pass has left them.
std::string dump_after_pass(const std::string& pass, ScheduledGraph scheduled, const LowerOptions& options);

/// Runs only the passes that change the work that a kernel does, after which `lower_loop_nest` gives its loops.
/// Returns the former name of each output buffer that they rename.
std::map<std::string, std::string> settle_work(ScheduledGraph& scheduled);

}  // namespace weft
