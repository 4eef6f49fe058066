#pragma once

#include <HalideRuntime.h>
#include <weft/tensor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weft {

enum class NumberClass { boolean, unsigned_integer, signed_integer, floating };

/// The layout and the limits of a binary float. All are 0 for a type that is not one.
struct FloatFormat {
  int exponent_bits = 0;
  int fraction_bits = 0;  ///< Those stored after the leading 1.
  double spacing = 0;     ///< The gap between 1 and the next number.
  double smallest_normal = 0;
  double largest = 0;
};

/// How elements lie in memory. Each function converts `count` adjacent elements, by the rules in element.h.
struct Encoding {
  NumberClass number_class;
  std::size_t bytes;
  FloatFormat format;
  void (*to_integers)(const void* from, std::int64_t* to, std::size_t count);
  void (*to_doubles)(const void* from, double* to, std::size_t count);
  void (*from_doubles)(const double* from, void* to, std::size_t count);
};

/// All that Weft knows of an element type: one row of the table in element_type.cpp. Code asks the row, and never
/// infers a type from its width or from its place in `DType`. Where a column is empty, that format or back end lacks
/// the type, and refuses it.
struct ElementType {
  DType type;
  std::string_view name;
  Encoding encoding;
  DType compute;                        ///< The type in which its values are computed and summed.
  std::optional<halide_type_t> halide;  ///< In kernels.
  std::uint8_t dlpack;                  ///< Its `DLDataTypeCode`.
  std::string_view numpy;               ///< Its name in NumPy and PyTorch, which a graph may use too.
  std::string_view npy;                 ///< Its code in a .npy file, less the byte order.
  std::string_view safetensors;
  std::string_view c;     ///< As a scalar argument of a bundle. A float that C lacks is passed as its bits.
  std::string_view cuda;  ///< As it is stored, in the source of a tensor-core kernel.
  std::string_view mma;   ///< As an operand of PTX's matrix instructions.
};

/// Every row.
std::span<const ElementType> element_types();
const ElementType& element_type(DType type);

/// The type whose row has this text in a column, as in `find_type(&ElementType::npy, "f4")`.
std::optional<DType> find_type(std::string_view ElementType::* column, std::string_view text);
/// The texts of a column, as in "F16, BF16, F32", for messages.
std::string list_types(std::string_view ElementType::* column);

inline const FloatFormat& float_format(DType type) { return element_type(type).encoding.format; }

/// Whether a type is a float that is only stored, and is widened for arithmetic, as f16 and bf16 are.
inline bool is_narrow_float(DType type) { return element_type(type).compute != type; }

}  // namespace weft
