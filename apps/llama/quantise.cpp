#include "apps/llama/quantise.h"

#include <weft/error.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace weft::llama {
namespace {

using Group = std::span<const float, group_size>;

/// Codes run from -limit to limit - 1.
float code_of(float weight, float inverse_scale, float limit) {
  constexpr float rounder = 0x1.8p23F;
  return std::min(std::max(weight * inverse_scale, -limit), limit - 1) + rounder - rounder;
}

/// Tries a few scales that take the largest weight near the least code, and fits each by least squares.
float best_scale(Group weights, float limit) {
  const float largest = std::ranges::max(weights, {}, [](float weight) { return std::abs(weight); });
  if (std::abs(largest) < 0x1p-100F) return 0;
  if (limit > 8) return -largest / (limit - 1);
  float best = 0, most = 0;
  for (const float reach : {7.0F, 7.5F, 8.0F, 8.4F, 8.8F}) {
    std::array<float, 8> along{}, square{};  // Several partial sums let the compiler use vectors.
    for (std::size_t i = 0; i < weights.size(); i += along.size()) {
      for (std::size_t j = 0; j < along.size(); ++j) {
        const float unit = weights[i + j] / largest, code = code_of(unit, -reach, limit);
        along[j] += code * unit;
        square[j] += code * code;
      }
    }
    const float dot = std::reduce(along.begin(), along.end()), fit = dot / std::reduce(square.begin(), square.end());
    if (fit * dot > most) std::tie(best, most) = std::pair(fit * largest, fit * dot);
  }
  return best;
}

}  // namespace

void quantise(const Tensor& matrix, const Quantised& to, std::int64_t first) {
  const std::int64_t groups = to.codes.shape()[1], quads = to.codes.shape()[2], block_rows = to.codes.shape()[3];
  const bool has_nibbles = 4 * quads < group_size;
  const float limit = has_nibbles ? 8 : 128;
  for (std::int64_t row = 0, rows = 0; row < matrix.shape()[0]; row += rows) {
    rows = std::min<std::int64_t>(64, matrix.shape()[0] - row);
    const Tensor wide(DType::f32, {rows, groups * group_size}), wanted(DType::f32, {rows * groups});
    std::fill_n(wide.data<float>(), wide.size(), 0);
    wide.slice(1, 0, matrix.shape()[1]).copy_from(matrix.slice(0, row, rows).to(DType::f32));
    const std::span<const float> weights(wide.data<float>(), wide.size());
    const auto group = [&](std::int64_t index) { return weights.subspan(index * group_size).first<group_size>(); };
    if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); }))
      throw Error(Error::bad_file, "it has a weight that is not finite, and so cannot be quantised");

    for (std::int64_t i = 0; i < wanted.size(); ++i) wanted.data<float>()[i] = best_scale(group(i), limit);
    // The codes are chosen for the scales as they are stored.
    const Tensor scales = wanted.to(to.scales.type()), stored = scales.to(DType::f32);
    for (std::int64_t i = 0; i < wanted.size(); ++i) {
      const float scale = stored.data<float>()[i], inverse = scale == 0 ? 0 : 1 / scale;
      std::array<std::uint8_t, group_size> codes{};
      std::ranges::transform(group(i), codes.begin(),
                             [&](float weight) { return static_cast<int>(code_of(weight, inverse, limit) + limit); });
      for (std::int64_t j = 0; has_nibbles && j < group_size / 2; ++j) codes[j] |= codes[j + group_size / 2] << 4;

      const std::int64_t own = first + row + i / groups, place = own / block_rows * groups + i % groups;
      to.scales.data<std::uint16_t>()[place * block_rows + own % block_rows] = scales.data<std::uint16_t>()[i];
      for (std::int64_t quad = 0; quad < quads; ++quad) {
        std::copy_n(&codes[4 * quad], 4,
                    to.codes.data<std::uint8_t>() + ((place * quads + quad) * block_rows + own % block_rows) * 4);
      }
    }
  }
}

}  // namespace weft::llama
