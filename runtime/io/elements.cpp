#include "runtime/io/elements.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

constexpr std::int64_t chunk_bytes = std::int64_t{4} << 20;
constexpr std::size_t excerpt_length = 120;

/// Visits a tensor in row-major order, in views that are each dense or small enough to copy.
void for_each_chunk(const Tensor& tensor, const std::function<void(const Tensor&)>& visit) {
  const auto bytes = static_cast<std::int64_t>(tensor.bytes());
  if (tensor.is_dense() || bytes <= chunk_bytes) return visit(tensor);
  int axis = 0;
  while (tensor.shape()[axis] == 1) ++axis;
  const std::int64_t extent = tensor.shape()[axis];
  const std::int64_t step = std::max<std::int64_t>(1, chunk_bytes / (bytes / extent));
  for (std::int64_t start = 0; start < extent; start += step) {
    for_each_chunk(tensor.slice(axis, start, std::min(step, extent - start)), visit);
  }
}

void swap_bytes(const Tensor& tensor) {
  with_word_type(tensor.type(), [&]<class Word>(Word) {
    for (Word& word : std::span(tensor.data<Word>(), tensor.size())) {
      word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof(Word)));
    }
  });
}

Tensor reverse_axes(const Tensor& tensor) {
  std::vector<int> axes(tensor.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return tensor.permute(axes);
}

template <class Step>
auto naming_the_file(const InputFile& file, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw error.within(file.path().string(), Error::bad_file);
  }
}

}  // namespace

std::uint64_t read_header_integer(InputFile& file, std::size_t bytes) {
  std::uint64_t value = 0;
  if (file.read(&value, bytes) < bytes) {
    fail(Error::bad_file, "{}: the file is cut off: it ends inside its header, after {} bytes", file.path().string(),
         file.position());
  }
  return value;
}

std::string read_header_text(InputFile& file, std::uint64_t length, std::uint64_t limit) {
  if (length > limit) {
    fail(Error::bad_file, "{}: the header is too large: it claims {} bytes, and the limit is {}", file.path().string(),
         length, limit);
  }
  std::string text = file.read(length);
  if (text.size() < length) {
    fail(Error::bad_file, "{}: the file is cut off: its header needs {} bytes, but only {} are there",
         file.path().string(), length, text.size());
  }
  return text;
}

std::string excerpt(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, excerpt_length), text.size() > excerpt_length ? "..." : "");
}

std::size_t declared_bytes(const InputFile& file, DType type, const Shape& shape) {
  return naming_the_file(file, [&] {
    if (shape.size() > max_file_rank)
      fail(Error::bad_file, "the tensor has {} axes, and the limit is {}", shape.size(), max_file_rank);
    return checked_bytes(type, shape);
  });
}

Tensor allocate_declared(const InputFile& file, DType type, const Shape& shape) {
  return naming_the_file(file, [&] { return Tensor(type, shape); });
}

Tensor read_elements(InputFile& file, DType type, const Shape& shape, ElementOrder order) {
  const std::size_t bytes = declared_bytes(file, type, shape);
  const std::uint64_t start = file.position();
  const auto fail_cut_off = [&](std::uint64_t end) {
    fail(Error::bad_file, "{}: the file is cut off: {} needs {} bytes, but only {} are there", file.path().string(),
         describe(type, shape), bytes, end - start);
  };
  if (file.size() && *file.size() < start + bytes) fail_cut_off(*file.size());

  Tensor tensor = allocate_declared(file, type, shape);
  for_each_chunk(order.column_major ? reverse_axes(tensor) : tensor, [&](const Tensor& chunk) {
    const Tensor landing = chunk.is_dense() ? chunk : Tensor(type, chunk.shape());
    if (file.read(landing.data(), landing.bytes()) < landing.bytes()) fail_cut_off(file.position());
    if (!chunk.is_dense()) chunk.copy_from(landing);
  });
  if (order.big_endian) swap_bytes(tensor);
  if (type == DType::boolean) {
    // Kernels take a bool to be 0 or 1.
    for (std::uint8_t& value : std::span(tensor.data<std::uint8_t>(), bytes)) value = value != 0;
  }
  return tensor;
}

void write_elements(OutputFile& file, const Tensor& tensor) {
  for_each_chunk(tensor.to(Device::cpu), [&](const Tensor& chunk) {
    const Tensor dense = chunk.dense();
    file.write({dense.data<char>(), dense.bytes()});
  });
}

}  // namespace weft
