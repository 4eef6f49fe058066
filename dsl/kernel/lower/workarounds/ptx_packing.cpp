#include "dsl/kernel/lower/workarounds/ptx_packing.h"

#include <regex>
#include <sstream>

namespace weft {

std::string pack_by_arithmetic(const std::string& ptx) {
  static const std::regex packing(R"(\s*mov\.b64\s+(%rd\d+), \{(%r\d+), (%r\d+)\};)");
  std::string result;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    std::smatch match;
    if (line.find("mov.b64") != std::string::npos && std::regex_match(line, match, packing)) {
      line =
          match.format("\t{.reg .b64 l, h; cvt.u64.u32 l, $2; cvt.u64.u32 h, $3; shl.b64 h, h, 32; or.b64 $1, l, h;}");
    }
    result += line + (lines.eof() ? "" : "\n");
  }
  return result;
}

}  // namespace weft
