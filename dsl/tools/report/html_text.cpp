#include "dsl/tools/report/html_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "dsl/tools/report/text.h"
#include "runtime/support/encoding.h"

namespace weft::report {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string colour_of(const Explanation& explanation, const std::string& func) {
  constexpr std::array colours = {"#2f74c0", "#d9730d", "#2e9464", "#9a5bc7", "#c94f6d", "#1799a8", "#a08a12"};
  const auto found = std::ranges::find(explanation.funcs, func, &FuncCounts::name);
  if (found == explanation.funcs.end()) return "#858c96";
  return colours[(explanation.funcs.end() - found - 1) % colours.size()];  // The output is always the first colour.
}

std::string svg(double width, double height, const std::string& label, const std::string& content) {
  return fmt::format(
      "<svg role=\"img\" aria-label=\"{2}\" width=\"{0:.0f}\" viewBox=\"0 0 {0:.0f} {1:.0f}\">\n{3}</svg>\n", width,
      height, escape(label), content);
}

std::string svg_text(double x, double y, const std::string& style, const std::string& text) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" class=\"{}\">{}</text>\n", x, y, style, escape(text));
}

double text_width(std::string_view text) { return 7.2 * static_cast<double>(character_count(text)); }

}  // namespace weft::report
