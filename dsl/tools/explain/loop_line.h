#pragma once

#include <string>

namespace weft {

/// One line of a printed loop nest.
struct LoopLine {
  int depth = 0;
  std::string keyword;  ///< "for", "parallel", "store", "produce", "if" and so on. Empty where a point is computed.
  std::string text;     ///< The rest.
  std::string func;     ///< The Func that the line belongs to.
};

}  // namespace weft
