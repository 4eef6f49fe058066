#pragma once

#include <weft/target.h>
#include <weft/tensor.h>

#include "runtime/cuda/matrix_package.h"
#include "runtime/tensor/element_type.h"

/// What Weft's tensor-core kernels can take. The directives refuse the rest, and whatever writes schedules asks here
/// before it uses them.
namespace weft::tensor_core {

inline constexpr int oldest_architecture = 80;
/// An H100's, for whatever must not wait most of a second to ask the GPU.
inline constexpr int usual_multiprocessors = 132;
inline constexpr int max_batch_dimensions = 2;

inline bool has_tensor_cores(const Target& target) { return target.compute_capability() >= oldest_architecture; }

/// Whether tensor cores multiply this type without rounding it. A product also takes f32, which it rounds to TF32.
inline bool multiplies_exactly(DType type) { return element_type(type).mma == element_type(type).name; }

/// Whether `tensor_core` takes a product, with no loss of precision.
inline bool takes_product(const Target& target, DType operands, int batch_dimensions) {
  return has_tensor_cores(target) && multiplies_exactly(operands) && batch_dimensions <= max_batch_dimensions;
}

/// Whether `flash_attention` takes an attention.
inline bool takes_attention(const Target& target, DType operands, int batch_dimensions, std::int64_t head_size) {
  return takes_product(target, operands, batch_dimensions) && head_size <= matrix::max_head_size;
}

/// The most shared memory that a block may have, on a GPU of this compute capability.
constexpr int block_shared_bytes(int architecture) {
  if (architecture < 80) return 1024 * (architecture == 75 ? 64 : 96);
  return 1024 * (architecture == 80 || architecture == 87 ? 163 : architecture >= 90 && architecture < 120 ? 227 : 99);
}

}  // namespace weft::tensor_core
