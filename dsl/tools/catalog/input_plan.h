#pragma once

#include <weft/workload.h>

#include "dsl/tools/measure/sizes.h"

namespace weft {

/// Completes the buffers that a run was given with random inputs of the sizes that its options ask for.
class InputPlan {
 public:
  /// Refuses sizes that are missing or that fit in several ways. It allocates nothing, and `options` must outlive it.
  InputPlan(PipelineInterface pipeline, const WorkloadOptions& options, const Tensors& buffers);

  /// The shapes of the inputs, and of the outputs whose size was asked for or estimated.
  const Shapes& shapes() const { return chosen_.shapes; }

  /// Tells `on_note` of each size that the user might not expect.
  void make_notes() const;

  /// The input buffers, the scalars that were given, and a `shape_only` tensor for each output that was sized.
  Tensors inputs() const;

 private:
  SizeRequest request() const;
  void check_complete() const;

  const PipelineInterface pipeline_;
  const WorkloadOptions& options_;
  const Tensors buffers_;
  const Tensors scalars_;
  const Shapes requested_outputs_;
  ChosenShapes chosen_;
};

}  // namespace weft
