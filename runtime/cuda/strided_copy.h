#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <cstddef>

namespace weft::cuda {

inline constexpr std::size_t max_copied_rank = 8;

/// Queues a copy within the GPU, of a view with any strides into dense memory. Both addresses are multiples of the
/// elements' `width`. A warm call neither allocates nor waits.
void copy_to_dense(void* to, const void* from, std::size_t width, const Shape& shape, const Shape& strides,
                   Stream stream);

}  // namespace weft::cuda
