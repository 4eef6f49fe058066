#include "runtime/tensor/element_type.h"

#include <algorithm>

#include "runtime/tensor/codecs.h"

namespace weft {
namespace {

using namespace codec;
using enum DType;

template <class Codec, class Stored = typename Codec::Stored>
constexpr Encoding encoding = {
    Codec::number_class,
    sizeof(Stored),
    Codec::format,
    [](const void* from, std::int64_t* to, std::size_t count) {
      std::ranges::transform(std::span(static_cast<const Stored*>(from), count), to, [](Stored value) {
        return Codec::number_class == NumberClass::boolean ? value != 0 : static_cast<std::int64_t>(value);
      });
    },
    [](const void* from, double* to, std::size_t count) {
      std::ranges::transform(std::span(static_cast<const Stored*>(from), count), to,
                             [](Stored value) { return Codec::widen(value); });
    },
    [](const double* from, void* to, std::size_t count) {
      std::ranges::transform(std::span(from, count), static_cast<Stored*>(to),
                             [](double value) { return Codec::narrow(value); });
    }};

/// To add a type, append its enumerator to `DType` and its row here.
constexpr ElementType table[] = {
    // type, name, encoding, compute, halide, dlpack, numpy, npy, safetensors, c, cuda, mma
    {boolean, "bool", encoding<Boolean>, boolean, halide_type_t(halide_type_uint, 1), 6, "bool", "b1", "BOOL", "bool",
     "u8", ""},
    {u8, "u8", encoding<Integer<uint8_t>>, u8, halide_type_t(halide_type_uint, 8), 1, "uint8", "u1", "U8", "uint8_t",
     "u8", "u8"},
    {u16, "u16", encoding<Integer<uint16_t>>, u16, halide_type_t(halide_type_uint, 16), 1, "uint16", "u2", "U16",
     "uint16_t", "u16", ""},
    {u32, "u32", encoding<Integer<uint32_t>>, u32, halide_type_t(halide_type_uint, 32), 1, "uint32", "u4", "U32",
     "uint32_t", "u32", ""},
    {u64, "u64", encoding<Integer<uint64_t>>, u64, halide_type_t(halide_type_uint, 64), 1, "uint64", "u8", "U64",
     "uint64_t", "u64", ""},
    {i8, "i8", encoding<Integer<int8_t>>, i8, halide_type_t(halide_type_int, 8), 0, "int8", "i1", "I8", "int8_t", "i8",
     "s8"},
    {i16, "i16", encoding<Integer<int16_t>>, i16, halide_type_t(halide_type_int, 16), 0, "int16", "i2", "I16",
     "int16_t", "i16", ""},
    {i32, "i32", encoding<Integer<int32_t>>, i32, halide_type_t(halide_type_int, 32), 0, "int32", "i4", "I32",
     "int32_t", "i32", ""},
    {i64, "i64", encoding<Integer<int64_t>>, i64, halide_type_t(halide_type_int, 64), 0, "int64", "i8", "I64",
     "int64_t", "i64", ""},
    {f16, "f16", encoding<SmallFloat<5, 10>>, f32, halide_type_t(halide_type_float, 16), 2, "float16", "f2", "F16",
     "uint16_t", "f16", "f16"},
    {bf16, "bf16", encoding<SmallFloat<8, 7>>, f32, halide_type_t(halide_type_bfloat, 16), 4, "bfloat16", "", "BF16",
     "uint16_t", "bf16", "bf16"},
    {f32, "f32", encoding<Float<float>>, f32, halide_type_t(halide_type_float, 32), 2, "float32", "f4", "F32", "float",
     "float", "tf32"},
    {f64, "f64", encoding<Float<double>>, f64, halide_type_t(halide_type_float, 64), 2, "float64", "f8", "F64",
     "double", "double", ""},
    {e4m3, "e4m3", encoding<SmallFloat<4, 3, false>>, f32, halide_type_t(halide_type_float, 8), 10, "float8_e4m3fn", "",
     "F8_E4M3", "uint8_t", "u8", "e4m3"},
    {e5m2, "e5m2", encoding<SmallFloat<5, 2>>, f32, halide_type_t(halide_type_bfloat, 8), 12, "float8_e5m2", "",
     "F8_E5M2", "uint8_t", "u8", "e5m2"},
};

static_assert(std::ranges::all_of(table,
                                  [](const ElementType& row) { return &table[static_cast<int>(row.type)] == &row; }),
              "the enumerator is the index of its row");

}  // namespace

std::span<const ElementType> element_types() { return table; }

const ElementType& element_type(DType type) { return table[static_cast<int>(type)]; }

std::optional<DType> find_type(std::string_view ElementType::* column, std::string_view text) {
  const auto* row = std::ranges::find(table, text, column);
  return text.empty() || row == std::end(table) ? std::nullopt : std::optional(row->type);
}

std::string list_types(std::string_view ElementType::* column) {
  std::string list;
  for (const ElementType& row : table) {
    if (!(row.*column).empty()) list.append(list.empty() ? "" : ", ").append(row.*column);
  }
  return list;
}

std::string to_string(DType type) { return std::string(element_type(type).name); }

std::optional<DType> parse_dtype(std::string_view name) { return find_type(&ElementType::name, name); }

std::size_t size_of(DType type) { return table[static_cast<int>(type)].encoding.bytes; }

bool is_float(DType type) { return table[static_cast<int>(type)].encoding.number_class == NumberClass::floating; }

}  // namespace weft
