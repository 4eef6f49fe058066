#include "runtime/cuda/matrix_maps.h"

#include <bit>

#include "runtime/cuda/driver.h"
#include "runtime/support/fail.h"

namespace weft::matrix {
namespace {

/// TMA moves elements as bits unless it is to round them, so it needs only their width.
cuda::TensorMapType map_type_of(const ViewUse& use) {
  if (use.round_to_tf32 != 0) return cuda::TensorMapType::tf32;
  switch (use.element_bytes) {
    case 1: return cuda::TensorMapType::u8;
    case 2: return cuda::TensorMapType::u16;
    case 4: return cuda::TensorMapType::u32;
    default: fail_internal("a tensor map cannot have elements of {} bytes", use.element_bytes);
  }
}

void encode(TensorMap& map, const LaunchArguments& call, const View& view, const ViewUse& use) {
  const Axes axes = axes_of(call, view, use);
  std::array<std::uint64_t, 4> extents{}, strides{};
  for (int axis = 0; axis < 4; ++axis) {
    extents[axis] = axes.strides[axis] == 0 ? 1 : axes.extents[axis];
    strides[axis] = extents[axis] == 1 ? 16 : axes.strides[axis] * use.element_bytes;
  }
  const std::array<unsigned, 4> box = {use.box[0], use.box[1], 1, 1}, steps = {1, 1, 1, 1};
  const auto swizzle = static_cast<cuda::TensorMapSwizzle>(std::bit_width(use.swizzle_bytes / 32));
  cuda::driver().tensor_map_encode(&map, map_type_of(use), 4, reinterpret_cast<void*>(view.address), extents.data(),
                                   &strides[1], box.data(), steps.data(), cuda::TensorMapInterleave::none, swizzle,
                                   cuda::TensorMapPromotion::bytes_256, cuda::TensorMapFill::zeros);
}

}  // namespace

Maps maps_for(const LaunchArguments& call, std::span<const ViewUse> uses) {
  Maps maps{};
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const View& view = call.views[i];
    ViewUse use = uses[i];
    if (view.address == 0 || use.box[0] == 0) continue;
    encode(maps.at(i), call, view, use);
    if (call.heads || use.shape == ViewUse::Shape::m_by_n || use.transposed != 0) continue;
    use.box[1] = axes_of(call, view, use).extents[1] % use.box[1];
    if (use.box[1] != 0) encode(maps.at(uses.size() + i), call, view, use);
  }
  return maps;
}

}  // namespace weft::matrix
