#pragma once

#include "dsl/graph/ops/index_map.h"

namespace weft::graph {

/// The normal attributes of a conv node, and where its tensors have their axes. A weight's axes lie as its input's do,
/// with the filters in the place of the batch and the taps in that of the pixels.
struct Convolution {
  Convolution(const Attributes& attrs, std::size_t rank);

  int spatial_axes;
  bool channels_last;
  Shape stride, dilation;
  Shape padding;  ///< Before each spatial axis, and then after each.
  std::int64_t groups;

  int channel_axis() const { return channels_last ? spatial_axes + 1 : 1; }
  int spatial_axis(int i) const { return i + (channels_last ? 1 : 2); }
};

}  // namespace weft::graph
