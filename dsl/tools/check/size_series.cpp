#include "dsl/tools/check/size_series.h"

#include <weft/describe.h>

#include <algorithm>

#include "runtime/kernel/argument_shapes.h"

namespace weft {

SizeSeries::SizeSeries(const Algorithm& algorithm, const Tensors& scalars, const Tensors& given)
    : pipeline_(algorithm), scalars_(scalars) {
  for (Argument& argument : pipeline_.signature) {
    if (scalars.contains(argument.name)) argument.default_value = scalars.at(argument.name).get({});
    const Size extents = given.contains(argument.name) ? extents_of(argument, given.at(argument.name).shape()) : Size();
    for (std::size_t d = 0; d < argument.dimensions.size(); ++d) {
      std::optional<std::int64_t>& estimate = argument.dimensions[d].estimate;
      if (!extents.empty()) estimate = extents[d];
      // Any size will do for a check. This one has a bin for each value of a byte.
      if (!estimate && needs_size(argument)) estimate = d < 2 ? 256 : 2;
    }
  }
}

std::optional<SizeSeries> SizeSeries::of_outputs(const Tensors& inputs) const {
  const Signature& arguments = pipeline_.signature;
  const auto output = std::ranges::find_if(arguments, needs_size);
  if (output == arguments.end() || std::ranges::count(arguments, Argument::Kind::input, &Argument::kind) == 0)
    return std::nullopt;
  // The pipeline becomes that output alone, with the extents that follow the inputs fixed.
  Argument alone = *output;
  const Size extents = extents_of(alone, inputs.at(alone.name).shape());
  for (std::size_t d = 0; d < extents.size(); ++d) {
    const bool is_fixed = alone.dimensions[d].extent.has_value();
    alone.dimensions[d] = {.estimate = extents[d], .extent_is_required = is_fixed};
    if (is_fixed) alone.dimensions[d].extent = Formula{.value = extents[d]};
  }
  SizeSeries series = *this;
  series.pipeline_.signature = {alone};
  series.inputs_ = inputs;
  return series;
}

std::string SizeSeries::label(const Size& size) const {
  return (inputs_.empty() ? "" : pipeline_.signature.front().name + "=") + format_size(size);
}

Shapes SizeSeries::shapes(const Size& size) const {
  if (inputs_.empty()) return choose_shapes(pipeline_, {.size = size, .sizes_outputs = true}).shapes;
  Shapes shapes;
  for (const Argument& buffer : signature(*pipeline_.algorithm)) {
    if (buffer.kind == Argument::Kind::scalar || !inputs_.contains(buffer.name)) continue;
    Shape& shape = shapes[buffer.name] = inputs_.at(buffer.name).shape();
    if (!needs_size(buffer)) continue;
    Size extents = extents_of(buffer, shape);
    for (std::size_t d = 0; d < std::min(extents.size(), size.size()); ++d) {
      if (!buffer.dimensions[d].extent && !pipeline_.signature.front().dimensions[d].extent) extents[d] = size[d];
    }
    shape = tensor_shape(buffer, extents);
  }
  return shapes;
}

Tensors SizeSeries::inputs(const Size& size) const {
  RandomOptions options{.given = inputs_, .overshoots = true};
  options.given.insert(scalars_.begin(), scalars_.end());
  const PipelineInterface whole(*pipeline_.algorithm);
  std::erase_if(options.given, [&](const auto& item) { return needs_size(whole[item.first]); });
  return random_tensors(whole, shapes(size), options);
}

}  // namespace weft
