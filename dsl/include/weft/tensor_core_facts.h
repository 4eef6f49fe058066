#pragma once

#include <array>
#include <string>

namespace weft::tensor_core {

/// One kernel, as plain values for a report.
struct Facts {
  std::string func;
  std::string instruction;  ///< "wgmma" or "mma.sync".
  bool guarded = false;
  std::array<int, 3> tile{};   ///< m, n and k, or queries, keys and the widest head.
  std::array<int, 2> warps{};  ///< Along m and n, in each team.
  int teams = 1;
  int threads = 0;
  std::array<int, 2> slots{};    ///< Of a and of b.
  std::array<int, 3> cluster{};  ///< Blocks along m, n and k.
  int shared_bytes = 0;
  int registers = 0;  ///< A thread's, or a consumer's. This and the next are 0 until the kernel has been compiled.
  int spill_bytes = 0;
  bool fallback = false;  ///< Whether it runs only on what the others cannot take, such as rows that are not aligned.
};

}  // namespace weft::tensor_core
