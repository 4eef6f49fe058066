#pragma once

#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// Like `fuse_product`, for the weighted sum of an attention. Refuses any other Func, with the reason.
FusedProduct fuse_attention(const ir::Function& weighted, const FuncGraph& graph, const Requests& requests);

}  // namespace weft::tensor_core
