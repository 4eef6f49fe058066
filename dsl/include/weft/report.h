#pragma once

// What the tools' reports share. Each tool's header declares the forms of its own result: `to_string` is the text
// that the command prints, `to_json` is that of --json, and `to_html` is the self-contained page of --html.

#include <string>
#include <vector>

namespace weft {

struct Table {
  std::string title;      ///< Shown only on a page.
  std::string alignment;  ///< An `l` or an `r` for each column.
  std::vector<std::vector<std::string>> rows;
  bool has_header = true;
};

/// The rows in aligned columns, each with its line end.
std::string to_string(const Table& table);

/// Three digits and a unit, as in "1.25 ms".
std::string format_seconds(double seconds);

/// Three digits and a binary unit, as in "64.0 MiB".
std::string format_bytes(double bytes);

/// A whole number in groups of three digits, or with an exponent if it is very large.
std::string format_count(double count);

}  // namespace weft
