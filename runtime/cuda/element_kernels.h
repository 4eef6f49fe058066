#pragma once

// What the runtime's own kernels share. Each is written in PTX, and gives a thread to each element of a strided view.

#include <cstdint>
#include <string>

namespace weft::cuda {

struct ViewAxis {
  std::int64_t extent;
  std::int64_t stride;  ///< In bytes.
};

/// The PTX that starts such a kernel, whose parameters include `first`, `count` and `axes`: the view's address, its
/// number of elements, and `rank` ViewAxis values from the innermost outwards. A thread past the count returns. Any
/// other is left with its number in `element` and its address in `source`, and with `word` and `test` free to use.
std::string find_element_ptx(std::size_t rank);

}  // namespace weft::cuda
