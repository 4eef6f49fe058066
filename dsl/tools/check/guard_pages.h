#pragma once

#include <weft/kernel.h>

#include <cstddef>
#include <string>

namespace weft {

/// Which end of a buffer touches the guard page, which can be neither read nor written.
enum class Edge { front, back };

/// A copy of a tensor on the CPU, with the same strides, that ends at a guard page as nearly as `alignment` allows.
Tensor against_guard_page(const Tensor& tensor, Edge edge, std::size_t alignment = 1);

/// Copies of a kernel's prepared arguments, each against a guard page.
Tensors against_guard_pages(const Kernel& kernel, const Tensors& prepared, Edge edge);

/// Where a tensor's elements lie, from the first to the end of the last.
struct AddressRange {
  std::string name;
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

AddressRange address_range(const std::string& name, const Tensor& tensor);

/// Such as "4 bytes past the end of input", if the address is just outside one of the ranges, and otherwise empty.
std::string describe_overrun(std::uintptr_t at, const std::vector<AddressRange>& ranges);

}  // namespace weft
