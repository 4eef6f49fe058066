#pragma once

#include <weft/tensor_core_facts.h>

#include <nlohmann/json.hpp>

namespace weft::tensor_core {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Facts, func, instruction, guarded, tile, warps, teams, threads, slots, cluster,
                                   shared_bytes, registers, spill_bytes)

}  // namespace weft::tensor_core
