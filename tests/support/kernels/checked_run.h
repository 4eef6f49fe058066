#pragma once

#include <weft/kernel.h>

#include <string>

namespace weft::test {

/// Says where outputs are further than `epsilon` from those expected, 0 meaning the same bits. Empty if they agree.
std::string difference(const Tensors& actual, const Tensors& expected, double epsilon = 0);

/// Launches with the outputs poisoned, and checks them. A kernel on the CPU runs twice, with every buffer against a
/// guard page at one end and then at the other.
void check_run(const Kernel& kernel, const Tensors& inputs, const Tensors& expected, double epsilon = 0);

}  // namespace weft::test
