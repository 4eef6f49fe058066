#pragma once

// The structs by which a kernel finds its operands. kernels/gather.cuh says what their members mean.

#include <string>

#include "dsl/kernel/tensor_core/emit/scalars.h"
#include "dsl/kernel/tensor_core/match/fused_product.h"
#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// The name of an operand's struct for one way to load it.
std::string address_name(std::size_t operand, Load load);

/// For an operand that has a view.
std::string translate_matrix(const FusedProduct& fusion, std::size_t operand, Scalars& scalars);

/// For an operand that is gathered, and is read as `access` says.
std::string translate_address(const FusedProduct& fusion, std::size_t operand, const BufferAccess& access, Load load,
                              Scalars& scalars);

/// `struct Scales`, for a product that has block scales.
std::string translate_scales(const FusedProduct& fusion, Scalars& scalars);

}  // namespace weft::tensor_core
