#pragma once

#include <weft/tensor_core_facts.h>

#include <vector>

#include "dsl/tools/report/forms.h"

namespace weft::report {

/// Registers and spills are shown if they are known.
Table tensor_core_table(const std::vector<tensor_core::Facts>& kernels);
Json tensor_core_json(const std::vector<tensor_core::Facts>& kernels);

}  // namespace weft::report
