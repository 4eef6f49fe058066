#pragma once

#include <weft/tensor.h>

#include <cstddef>
#include <cstdint>

namespace weft {

/// A bool is neither.
bool is_integer(DType type);
bool is_signed_integer(DType type);

/// Widens `count` adjacent integers or bools. A u64 keeps its bits.
void load_as_integer(DType type, const void* source, std::int64_t* to, std::size_t count);

/// Widens `count` adjacent elements. Exact, but for 64-bit integers beyond 2^53.
void load_as_double(DType type, const void* source, double* to, std::size_t count);

/// Narrows to `count` adjacent elements, rounding to nearest with ties to even.
/// Integers saturate and take NaN as 0. A bool is true for all but 0.
void store_from_double(DType type, const double* source, void* to, std::size_t count);

/// Converts `count` adjacent elements by the same rules. Integers that the new type can hold stay exact.
void convert_elements(DType from_type, const void* from, DType to_type, void* to, std::size_t count);

/// Calls `use` with a zero of the unsigned type that is as wide as `type`, for code that only moves bits.
template <class Use>
void with_word_type(DType type, const Use& use) {
  switch (size_of(type)) {
    case 1: return use(std::uint8_t{});
    case 2: return use(std::uint16_t{});
    case 4: return use(std::uint32_t{});
    default: return use(std::uint64_t{});
  }
}

}  // namespace weft
