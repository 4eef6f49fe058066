#include <weft/report.h>

#include <algorithm>

#include "runtime/support/encoding.h"

namespace weft {

std::string to_string(const Table& table) {
  std::vector<std::size_t> widths(table.alignment.size(), 0);
  for (const auto& row : table.rows) {
    if (row.size() > widths.size()) widths.resize(row.size());
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], character_count(row[i]));
  }
  std::string text;
  for (const auto& row : table.rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - character_count(row[i]), ' ');
      line += (i < table.alignment.size() && table.alignment[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace weft
