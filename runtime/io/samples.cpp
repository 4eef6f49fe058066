#include "runtime/io/samples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "runtime/tensor/element.h"

namespace weft {
namespace {

double full_intensity(DType type) { return is_float(type) ? 1 : std::exp2(8.0 * size_of(type)) - 1; }

}  // namespace

bool is_sample_type(DType type) {
  return is_float(type) || type == DType::u8 || type == DType::u16 || type == DType::u32;
}

ScaledSamples scale_samples(const Tensor& samples, DType type) {
  const Tensor source = samples.to(Device::cpu).dense();
  const double from = full_intensity(source.type()), to = full_intensity(type);
  // Halide multiplies an f32 in f32, which decides some ties.
  const bool rounds_twice = source.type() == DType::f32 && size_of(type) < 4;
  const bool is_whole = !is_float(type);
  ScaledSamples result{Tensor(type, source.shape())};
  std::array<double, 1024> block;
  for (std::size_t done = 0, count = source.size(); done < count; done += block.size()) {
    const std::size_t step = std::min(block.size(), count - done);
    load_as_double(source.type(), source.data<char>() + done * size_of(source.type()), block.data(), step);
    for (double& value : std::span(block.data(), step)) {
      value = value * to / from;
      if (!is_whole) continue;
      value = std::floor((rounds_twice ? static_cast<float>(value) : value) + 0.5);
      result.clamped += std::isnan(value) || value < 0 || value > to;
    }
    store_from_double(type, block.data(), result.tensor.data<char>() + done * size_of(type), step);
  }
  return result;
}

}  // namespace weft
