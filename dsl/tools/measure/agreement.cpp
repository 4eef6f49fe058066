#include "dsl/tools/measure/agreement.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/element_type.h"

namespace weft {
namespace {

constexpr std::int64_t chunk = 4096;

/// The axes from the one with the longest stride to the one with the shortest.
std::vector<int> memory_order(const Tensor& tensor) {
  std::vector<int> axes(tensor.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return tensor.strides()[axis]; });
  return axes;
}

const char* address(const Tensor& dense, std::int64_t offset) {
  return dense.data<char>() + offset * size_of(dense.type());
}

Shape index_at(std::int64_t offset, const Shape& permuted_shape, const std::vector<int>& axes) {
  Shape index(axes.size());
  for (std::size_t i = axes.size(); i-- > 0;) {
    index[axes[i]] = offset % permuted_shape[i];
    offset /= permuted_shape[i];
  }
  return index;
}

/// The most that two roundings of nearly equal values to a type can differ, and the value at which the type overflows.
struct Rounding {
  double relative;
  double absolute;
  double overflow = std::numeric_limits<double>::infinity();
};

Rounding rounding_of(DType type) {
  const FloatFormat& format = float_format(is_float(type) ? type : DType::f64);
  // f32 and f64 arithmetic may flush denormals to zero. A narrower range's denormals are normal in f32, and survive.
  if (format.exponent_bits >= float_format(DType::f32).exponent_bits)
    return {format.spacing, 2 * format.smallest_normal};
  return {format.spacing, format.spacing * format.smallest_normal,
          format.largest + std::ldexp(format.spacing, std::ilogb(format.largest))};
}

/// The RMS of the finite elements among the `size` elements that start at `first`.
double root_mean_square(const Tensor& dense, std::int64_t first, std::int64_t size) {
  std::vector<double> values(std::min(chunk, size));
  double sum = 0;
  double finite = 0;
  double unit = 0x1p-1022;  // A power of two near the largest so far, so that no square overflows.
  for (std::int64_t start = 0; start < size; start += chunk) {
    const std::int64_t count = std::min(chunk, size - start);
    load_as_double(dense.type(), address(dense, first + start), values.data(), count);
    for (std::int64_t i = 0; i < count; ++i) {
      if (!std::isfinite(values[i])) continue;
      if (std::abs(values[i]) >= 2 * unit) {
        const double larger = std::ldexp(1.0, std::ilogb(values[i]));
        sum *= (unit / larger) * (unit / larger);
        unit = larger;
      }
      sum += (values[i] / unit) * (values[i] / unit);
      finite += 1;
    }
  }
  return finite == 0 ? 0 : unit * std::sqrt(sum / finite);
}

/// Rounding flips a comparison only near its threshold, so a share `epsilon` of the elements may differ.
Agreement compare_booleans(const Tensor& ours, const Tensor& theirs, const std::vector<int>& axes, double epsilon) {
  Agreement agreement;
  double flipped = 0;
  for (std::int64_t i = 0; i < ours.size(); ++i) {
    const bool x = *address(ours, i) != 0, y = *address(theirs, i) != 0;
    if (x == y) continue;
    flipped += 1;
    if (!agreement.mismatch) agreement = {1, Mismatch{index_at(i, ours.shape(), axes), x ? 1.0 : 0.0, y ? 1.0 : 0.0}};
  }
  if (flipped <= epsilon * static_cast<double>(ours.size())) agreement.mismatch.reset();
  return agreement;
}

/// Compares in integers, since a double cannot tell large ones apart.
Agreement compare_integers(const Tensor& ours, const Tensor& theirs, const std::vector<int>& axes,
                           std::uint64_t allowed) {
  Agreement agreement;
  const std::size_t width = size_of(ours.type());
  const DType wide = ours.type() == DType::u64 ? DType::u64 : DType::i64;
  std::vector<std::uint64_t> x(chunk), y(chunk);
  for (std::int64_t start = 0; start < ours.size(); start += chunk) {
    const std::int64_t count = std::min(chunk, ours.size() - start);
    if (std::memcmp(address(ours, start), address(theirs, start), count * width) == 0) continue;
    convert_elements(ours.type(), address(ours, start), wide, x.data(), count);
    convert_elements(ours.type(), address(theirs, start), wide, y.data(), count);
    for (std::int64_t i = 0; i < count; ++i) {
      const bool is_less =
          wide == DType::u64 ? x[i] < y[i] : static_cast<std::int64_t>(x[i]) < static_cast<std::int64_t>(y[i]);
      const std::uint64_t distance = is_less ? y[i] - x[i] : x[i] - y[i];
      agreement.max_abs_diff = std::max(agreement.max_abs_diff, static_cast<double>(distance));
      if (distance <= allowed || agreement.mismatch) continue;
      agreement.mismatch = Mismatch{index_at(start + i, ours.shape(), axes)};
      load_as_double(wide, &x[i], &agreement.mismatch->actual, 1);
      load_as_double(wide, &y[i], &agreement.mismatch->expected, 1);
    }
  }
  return agreement;
}

}  // namespace

double root_mean_square(const Tensor& tensor) {
  return root_mean_square(tensor.to(Device::cpu).permute(memory_order(tensor)).dense(), 0, tensor.size());
}

Agreement compare_tensors(const Tensor& actual, const Tensor& reference, double epsilon, double min_scale,
                          bool by_row) {
  if (actual.type() != reference.type() || actual.shape() != reference.shape()) {
    fail_internal("an output is {}, but the reference's is {}", describe(actual), describe(reference));
  }
  const std::vector<int> axes = memory_order(reference);
  const Tensor ours = actual.to(Device::cpu).permute(axes).dense();
  const Tensor theirs = reference.to(Device::cpu).permute(axes).dense();
  if (ours.type() == DType::boolean && epsilon != 0) return compare_booleans(ours, theirs, axes, epsilon);
  if (!is_float(ours.type())) return compare_integers(ours, theirs, axes, epsilon == 0 ? 0 : 1);
  const double least_scale = epsilon == 0 ? 0 : std::max(min_scale, root_mean_square(theirs));
  const std::int64_t row = by_row && theirs.rank() > 0 ? theirs.shape().back() : theirs.size();
  std::vector<double> scales;
  for (std::int64_t first = 0; first < theirs.size(); first += row) {
    scales.push_back(std::max(least_scale, by_row ? root_mean_square(theirs, first, row) : 0));
  }
  const Rounding rounding = rounding_of(ours.type());

  Agreement agreement;
  std::vector<double> x(chunk);
  std::vector<double> y(chunk);
  const std::size_t width = size_of(ours.type());
  for (std::int64_t start = 0; start < ours.size(); start += chunk) {
    const std::int64_t count = std::min(chunk, ours.size() - start);
    if (std::memcmp(address(ours, start), address(theirs, start), count * width) == 0) continue;
    load_as_double(ours.type(), address(ours, start), x.data(), count);
    load_as_double(ours.type(), address(theirs, start), y.data(), count);
    for (std::int64_t i = 0; i < count; ++i) {
      const double distance = std::abs(x[i] - y[i]);
      const double scale = scales[by_row ? (start + i) / row : 0];
      const double bound = (epsilon + rounding.relative) * std::abs(y[i]) + epsilon * scale + rounding.absolute;
      if (epsilon != 0 && distance <= bound && std::isfinite(distance)) {
        agreement.max_abs_diff = std::max(agreement.max_abs_diff, distance);
        continue;
      }
      if (std::isnan(x[i]) && std::isnan(y[i])) continue;
      if (std::memcmp(address(ours, start + i), address(theirs, start + i), width) == 0) continue;
      // Rounding may also tip a value near the largest finite one over to infinity.
      const auto clipped = [&](double v) { return std::clamp(v, -rounding.overflow, rounding.overflow); };
      const double step = (epsilon + rounding.relative) * rounding.overflow;
      if (epsilon != 0 && std::isinf(distance) && std::abs(clipped(x[i]) - clipped(y[i])) < step) continue;
      agreement.max_abs_diff = std::max(agreement.max_abs_diff, std::isnan(distance) ? HUGE_VAL : distance);
      if (!agreement.mismatch) agreement.mismatch = Mismatch{index_at(start + i, ours.shape(), axes), x[i], y[i]};
    }
  }
  return agreement;
}

bool errs_by_row(const Schedule& schedule) {
  return std::ranges::count(schedule.directives, "flash_attention", &Directive::name) > 0;
}

void poison(const Tensor& tensor) {
  const Tensor target = tensor.permute(memory_order(tensor));
  const bool in_place = target.device() == Device::cpu && target.is_dense();
  const Tensor pattern = in_place ? target : Tensor(target.type(), target.shape());
  std::memset(pattern.data(),
              is_float(tensor.type())           ? 0xFF
              : tensor.type() == DType::boolean ? 1
                                                : 0xA5,
              pattern.bytes());
  if (!in_place) target.copy_from(pattern);
}

}  // namespace weft
