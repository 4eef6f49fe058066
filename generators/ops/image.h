#pragma once

#include <Halide.h>

#include <vector>

#include "arguments.h"

namespace weft::ops {

using ImageInput = Halide::GeneratorInput<Halide::Buffer<void, 3>>;
using ImageOutput = Halide::GeneratorOutput<Halide::Buffer<void, 3>>;

/// The image in the type `as`, with its edges repeated outwards.
inline Halide::Func pad(ImageInput& image, const Halide::Var& x, const Halide::Var& y, const Halide::Var& c,
                        const Halide::Type& as = Halide::Float(32)) {
  const Halide::Type type = image.type();
  require(type == Halide::UInt(8) || type == Halide::UInt(16) || type == Halide::Float(32),
          "the image must be u8, u16 or f32");
  // likely(x) makes Halide partition each row, so that its middle has no clamps. y is clamped only once for each row.
  Halide::Func padded("padded");
  padded(x, y, c) = Halide::cast(
      as, image(Halide::clamp(Halide::likely(x), 0, image.width() - 1), Halide::clamp(y, 0, image.height() - 1), c));
  return padded;
}

/// The value of `type` that is nearest to an f32 within its range.
inline Halide::Expr round_to(const Halide::Type& type, const Halide::Expr& value) {
  return Halide::cast(type, type.is_float() ? value : Halide::round(value));
}

/// The value of `type` that is nearest to any f32.
inline Halide::Expr saturate_to(const Halide::Type& type, const Halide::Expr& value) {
  return round_to(type, type.is_float() ? value : Halide::clamp(value, 0.0f, Halide::cast<float>(type.max())));
}

/// States that a filter's output has its input's shape.
inline void keep_shape(ImageInput& input, ImageOutput& output) {
  const std::vector<int> estimates = {2048, 2048, 1};
  start_at_zero(input, estimates);
  set_shape(output, {input.dim(0).extent(), input.dim(1).extent(), input.dim(2).extent()}, estimates);
}

}  // namespace weft::ops
