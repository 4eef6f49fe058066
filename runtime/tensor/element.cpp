#include "runtime/tensor/element.h"

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/tensor/element_type.h"

namespace weft {

bool is_integer(DType type) {
  return is_signed_integer(type) || element_type(type).encoding.number_class == NumberClass::unsigned_integer;
}

bool is_signed_integer(DType type) { return element_type(type).encoding.number_class == NumberClass::signed_integer; }

void load_as_integer(DType type, const void* source, std::int64_t* to, std::size_t count) {
  element_type(type).encoding.to_integers(source, to, count);
}

void load_as_double(DType type, const void* source, double* to, std::size_t count) {
  element_type(type).encoding.to_doubles(source, to, count);
}

void store_from_double(DType type, const double* source, void* to, std::size_t count) {
  element_type(type).encoding.from_doubles(source, to, count);
}

void convert_elements(DType from_type, const void* from, DType to_type, void* to, std::size_t count) {
  // Only between 64-bit integers can a value fit both types and yet not fit a double.
  const auto is_wide = [](DType type) { return type == DType::i64 || type == DType::u64; };
  if (is_wide(from_type) && is_wide(to_type)) {
    const auto* words = static_cast<const std::uint64_t*>(from);
    const std::uint64_t saturated = to_type == DType::i64 ? std::numeric_limits<std::int64_t>::max() : 0;
    std::transform(words, words + count, static_cast<std::uint64_t*>(to),
                   [&](std::uint64_t word) { return from_type != to_type && word >> 63 ? saturated : word; });
    return;
  }
  std::array<double, 1024> block;
  for (std::size_t done = 0; done < count; done += block.size()) {
    const std::size_t step = std::min(block.size(), count - done);
    load_as_double(from_type, static_cast<const char*>(from) + done * size_of(from_type), block.data(), step);
    store_from_double(to_type, block.data(), static_cast<char*>(to) + done * size_of(to_type), step);
  }
}

}  // namespace weft
