#pragma once

#include <weft/target.h>
#include <weft/tensor.h>

#include "runtime/cuda/matrix_package.h"
#include "runtime/tensor/element_type.h"

/// What Weft's tensor-core kernels can take. The directives refuse the rest, and whatever writes schedules asks here
/// before it uses them.
namespace weft::tensor_core {

inline constexpr int oldest_architecture = 80;
inline constexpr int oldest_with_fp8 = 89;
/// An H100's, for whatever must not wait most of a second to ask the GPU.
inline constexpr int usual_multiprocessors = 132;
inline constexpr int max_batch_dimensions = 2;

inline bool has_tensor_cores(const Target& target) { return target.compute_capability() >= oldest_architecture; }

/// Whether it is a type of 16 bits that every tensor-core kernel takes. A product also takes those of one byte, and
/// f32, which it rounds to TF32.
inline bool multiplies_exactly(DType type) { return !element_type(type).mma.empty() && size_of(type) == 2; }

/// Whether `tensor_core` takes a product, with no loss of precision.
inline bool takes_product(const Target& target, DType operands, int batch_dimensions) {
  const bool takes_bytes = size_of(operands) == 1 && !element_type(operands).mma.empty() &&
                           (!is_float(operands) || target.compute_capability() >= oldest_with_fp8);
  return has_tensor_cores(target) && (multiplies_exactly(operands) || takes_bytes) &&
         batch_dimensions <= max_batch_dimensions;
}

/// Whether `flash_attention` takes an attention.
inline bool takes_attention(const Target& target, DType operands, int batch_dimensions, std::int64_t head_size) {
  return multiplies_exactly(operands) && takes_product(target, operands, batch_dimensions) &&
         head_size <= matrix::max_head_size;
}

/// The most shared memory that a block may have, on a GPU of this compute capability.
constexpr int block_shared_bytes(int architecture) {
  if (architecture < 80) return 1024 * (architecture == 75 ? 64 : 96);
  return 1024 * (architecture == 80 || architecture == 87 ? 163 : architecture >= 90 && architecture < 120 ? 227 : 99);
}

}  // namespace weft::tensor_core
