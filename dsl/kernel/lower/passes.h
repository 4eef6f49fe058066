#pragma once

#include <map>
#include <span>
#include <string>

#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/lower/workarounds/bound_thread_storage.h"

namespace weft {

/// A kernel on its way from Funcs to a module, with what earlier passes have recorded for later ones.
struct LoweringState {
  ScheduledGraph scheduled;
  LowerOptions options;
  std::map<std::string, std::string> former_names;  ///< Of the buffers that `join_twin_outputs` renames.
  StorageBounds proven_bounds;                      ///< What `bound_thread_storage` sets, which needs no assertion.
  bool has_wide_indices = false;                    ///< Whether Halide has lowered `stmt` with 64-bit indices.
  ir::Stmt stmt;                                    ///< At the level `ptx` it is the host's code, with its launches.
  std::string ptx;
};

struct LoweringPass {
  /// What a pass works on. The list is in this order, except that the first two are mixed.
  enum class Level {
    work,       ///< The Funcs, in a way that changes the work that `explain` counts.
    funcs,      ///< The Funcs, in any other way.
    statement,  ///< `stmt`, after all of Halide's passes and before it splits off the GPU kernels.
    ptx,        ///< `ptx`, which Halide has made of the CUDA kernels.
  };
  /// The targets that a pass is for.
  enum class Targets { all, cpu, gpu, cuda, opencl };

  const char* name;
  Level level;
  Targets targets;
  void (*run)(LoweringState& state);

  bool applies_to(const Target& target) const;
};

/// Every pass of lowering, in order.
std::span<const LoweringPass> lowering_passes();

}  // namespace weft
