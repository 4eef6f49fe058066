#pragma once

#include <weft/compile.h>

#include <map>
#include <string>
#include <vector>

namespace weft::test {

/// One window on the output of a pipeline of images.
struct WindowCase {
  std::string generator;
  DType type = DType::f32;
  int columns = 4;
  int channels = 0;  ///< If they are interleaved.
  std::map<std::string, std::string> params;
  int ahead = 2;

  std::string name() const;
  Algorithm algorithm() const;
  Schedule schedule() const;
  /// Seeded random images: rows of every alignment, several tiles and strips, and less than one.
  std::vector<Tensor> inputs() const;
};

/// Each mechanism once.
std::vector<WindowCase> window_cases();
/// Every border, inside the chain and before it, and every type with every number of columns.
std::vector<WindowCase> more_window_cases();

}  // namespace weft::test
