#pragma once

#include <nlohmann/json.hpp>

#include "dsl/kernel/tensor_core/facts.h"

namespace weft::tensor_core {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Facts, func, instruction, guarded, tile, warps, teams, threads, slots, cluster,
                                   shared_bytes, registers, spill_bytes)

}  // namespace weft::tensor_core
