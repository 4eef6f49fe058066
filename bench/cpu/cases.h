#pragma once

#include <string>

namespace weft::bench {

/// blur and box_chain, beside a copy and OpenCV.
void add_stencil_cases();
std::string describe_opencv();

/// gemm and gemm_bias_gelu, beside OpenBLAS.
void add_gemm_cases();
std::string describe_openblas();

/// What the `weft` command costs as a whole process.
void add_command_cases();

}  // namespace weft::bench
