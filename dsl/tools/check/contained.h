#pragma once

#include <weft/compile.h>

#include "dsl/tools/check/guard_pages.h"
#include "dsl/worker/worker.h"
#include "runtime/io/file.h"

namespace weft {

/// Runs a schedule's kernel and the reference in one worker. Buffers on the CPU lie against guard pages, and what a
/// kernel allocates there starts poisoned. After a failure the worker may be damaged or gone, so make a new one.
class ContainedRunner {
 public:
  enum class Subject { reference, kernel };

  struct Launched {
    std::vector<Tensors> outputs;  ///< Of each run. A kernel on the CPU runs once for each Edge.
    bool guarded = false;          ///< Whether the guarded variant ran.
  };

  ContainedRunner(const Algorithm& algorithm, const Schedule& schedule, const Target& target);

  /// Lays out the arguments of both subjects. Throws if one of them refuses these inputs.
  void prepare(const Tensors& inputs);
  /// Runs on the prepared arguments. The WorkerFailure of a crash names the buffer that was overrun, if one was.
  Launched launch(Subject subject, double seconds);
  /// Runs both subjects on zeros, only to learn whether one of them throws. A size that is refused costs no memory.
  void try_shapes(const std::map<std::string, Shape>& shapes, const Tensors& scalars, double seconds);

 private:
  std::optional<TempDir> own_cache_;  ///< The worker's cache, if the user's is read-only or full.
  Worker worker_;
  std::vector<AddressRange> buffers_;  ///< In the worker's memory.
};

/// A kernel's arguments for these inputs, with outputs in which an element that is never written stands out.
Tensors blank_arguments(const Algorithm& algorithm, const Kernel& kernel, const Tensors& inputs);

/// Has kernels' allocations start as 0xFF bytes. The pool would otherwise hand a kernel the right values, left over
/// from its last run. It lasts as long as the process, so it is for a worker.
void poison_allocations();

}  // namespace weft
