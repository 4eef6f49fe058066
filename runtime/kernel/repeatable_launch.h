#pragma once

#include <HalideRuntime.h>
#include <weft/kernel.h>
#include <weft/signature.h>

#include <cstddef>
#include <span>
#include <vector>

namespace weft {

/// A launch whose extents, strides and scalars have been checked once, and that can then be made at other addresses.
class RepeatableLaunch {
 public:
  /// The arguments are those that `Kernel::prepare` gave. Their buffers are not kept.
  RepeatableLaunch(Kernel kernel, const Tensors& arguments);

  /// Takes an address for each argument of the signature, and ignores those of scalars. It returns false, having done
  /// nothing, if one is not aligned or an output may overlap another buffer. `Kernel::launch` then has the last word.
  bool operator()(std::span<void* const> addresses, Stream stream) const;

 private:
  struct Slot {
    const Argument* argument;
    Tensor scalar;
    std::vector<halide_dimension_t> dimensions;
    std::ptrdiff_t begin = 0, end = 0;  ///< The bytes that it spans, from its address.
  };

  bool suits(std::span<void* const> addresses) const;

  Kernel kernel_;
  std::vector<Slot> slots_;
};

}  // namespace weft
