#pragma once

#include <array>
#include <string>
#include <vector>

namespace weft::tensor_core {

struct Binary {
  std::string cubin;
  std::string ptx;
  int registers = 0;    ///< For each thread, at the kernel's start.
  int spill_bytes = 0;  ///< The bytes of spill stores in each thread.
  std::string log;
};

/// Compiles emitted kernels in parallel, and needs no GPU. NVRTC is loaded on first use; an Error says if it is absent.
std::vector<Binary> compile_kernels(const std::vector<std::string>& sources, const std::string& arch);

/// NVRTC's major and minor version numbers.
std::array<int, 2> nvrtc_release();

/// As in "NVRTC 13.0".
std::string nvrtc_version();

}  // namespace weft::tensor_core
