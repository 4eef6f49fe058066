#pragma once

#include <array>
#include <string>
#include <vector>

namespace weft::tensor_core {

struct Binary {
  std::string cubin;
  std::string ptx;
  int registers = 0;    ///< A thread's, when the kernel starts.
  int spill_bytes = 0;  ///< That a thread stores.
  std::string log;
};

/// Compiles emitted kernels side by side, with no GPU. NVRTC is opened on first use, and an Error says if it is
/// missing.
std::vector<Binary> compile_kernels(const std::vector<std::string>& sources, const std::string& arch);

/// Its major and minor numbers.
std::array<int, 2> nvrtc_release();

/// As in "NVRTC 13.0".
std::string nvrtc_version();

}  // namespace weft::tensor_core
