#pragma once

#include <weft/tensor.h>

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/io/file.h"

namespace weft {

static_assert(std::endian::native == std::endian::little, "the file formats assume a little-endian machine");

/// The most axes that a tensor in a file may have, as in NumPy.
constexpr std::size_t max_file_rank = 64;

/// Reads an unsigned little-endian integer of `bytes` bytes from a file's header.
std::uint64_t read_header_integer(InputFile& file, std::size_t bytes);

/// Reads a header of the length that the file states, which may not pass `limit`.
std::string read_header_text(InputFile& file, std::uint64_t length, std::uint64_t limit);

/// Text from a file as a message may show it: quoted, escaped and short.
std::string excerpt(std::string_view text);

/// The size in bytes of a tensor that a header describes. An impossible shape is an Error that names the file.
std::size_t declared_bytes(const InputFile& file, DType type, const Shape& shape);

/// Allocates a tensor that a header describes. A failure names the file.
Tensor allocate_declared(const InputFile& file, DType type, const Shape& shape);

/// How a file lays out its elements.
struct ElementOrder {
  bool big_endian = false;
  bool column_major = false;
};

/// Reads the elements that come next in the file into a dense tensor.
Tensor read_elements(InputFile& file, DType type, const Shape& shape, ElementOrder order = {});

/// Writes a tensor's elements, little-endian and row-major.
void write_elements(OutputFile& file, const Tensor& tensor);

}  // namespace weft
