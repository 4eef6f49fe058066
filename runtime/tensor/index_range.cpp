#include "runtime/tensor/index_range.h"

#include <algorithm>
#include <array>
#include <span>

#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/shape.h"

namespace weft {

std::int64_t IndexRange::lowest() const { return rows == 0 && is_signed_integer(index_type) ? -data_shape[axis] : 0; }

std::int64_t IndexRange::highest() const { return data_shape[axis] - std::max<std::int64_t>(rows, 1); }

void IndexRange::refuse(std::int64_t value) const {
  const __int128_t index = is_signed_integer(index_type) ? __int128_t{value} : static_cast<std::uint64_t>(value);
  const std::string place = node.empty() ? "" : node + ": ";
  if (rows == 0)
    fail(Error::bad_tensor, "{}the index {} is outside axis {} of {}", place, index, axis,
         describe(data_type, data_shape));
  fail(Error::bad_tensor, "{0}the position {1} puts rows {1}:{2} outside the {3} that there are", place, index,
       index + rows, data_shape[axis]);
}

void check_indices(const Tensor& indices, const IndexRange& range) {
  const Tensor dense = indices.dense();
  const std::int64_t lowest = range.lowest(), highest = range.highest(), size = dense.size();
  std::array<std::int64_t, 256> block;
  for (std::int64_t start = 0; start < size; start += std::ssize(block)) {
    const std::size_t count = std::min(std::ssize(block), size - start);
    load_as_integer(dense.type(), dense.data<char>() + start * size_of(dense.type()), block.data(), count);
    for (const std::int64_t value : std::span(block).first(count)) {
      if (value < lowest || value > highest) range.refuse(value);
    }
  }
}

}  // namespace weft
