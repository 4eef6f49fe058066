#pragma once

#include <weft/kernel.h>

#include <string>

namespace weft::test {

/// The end of a buffer that touches a page which may not be read or written.
enum class Edge { front, back };

/// A copy of a tensor on the CPU, with the same strides, that ends at a guard page as nearly as `alignment` allows.
Tensor against_guard_page(const Tensor& tensor, Edge edge, std::size_t alignment = 1);

/// Says where outputs are further than `epsilon` from those expected, 0 meaning the same bits. Empty if they agree.
std::string difference(const Tensors& actual, const Tensors& expected, double epsilon = 0);

/// Launches with the outputs poisoned, and checks them. A kernel on the CPU runs twice, with every buffer against a
/// guard page at one end and then at the other.
void check_run(const Kernel& kernel, const Tensors& inputs, const Tensors& expected, double epsilon = 0);

}  // namespace weft::test
