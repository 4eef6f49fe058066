#pragma once

#include <optional>
#include <string>

#include "dsl/tools/measure/sizes.h"

namespace weft {

/// Turns each size of a check into inputs. A size is that of the inputs, or else that of the outputs whose extents
/// follow no input. Any extent that it does not decide stays as it was given or estimated.
class SizeSeries {
 public:
  /// The series of the inputs' sizes.
  SizeSeries(const Algorithm& algorithm, const Tensors& scalars, const Tensors& given);

  /// The series of the outputs' sizes on these inputs, if some output needs a size.
  std::optional<SizeSeries> of_outputs(const Tensors& inputs) const;

  /// What the sizes are those of. The given scalars are its defaults, and the given extents its estimates.
  const PipelineInterface& pipeline() const { return pipeline_; }

  std::string label(const Size& size) const;
  Shapes shapes(const Size& size) const;
  Tensors inputs(const Size& size) const;

 private:
  PipelineInterface pipeline_;
  Tensors scalars_;
  Tensors inputs_;  ///< Empty in the series of the inputs.
};

}  // namespace weft
