#include "dsl/tools/report/html_page.h"

#include <fmt/format.h>

#include "runtime/support/encoding.h"

namespace weft::report {
namespace {

constexpr const char* style_sheet = R"css(
:root { color-scheme: light dark; --ink: #1d232b; --faint: #626b77; --rule: #dde1e6; --paper: #fff; --panel: #f5f6f8; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e7eb; --faint: #9aa3af; --rule: #363c45; --paper: #16191d; --panel: #1f2329; }
}
body { margin: 0 auto; padding: 8px 24px 32px; max-width: 1100px; color: var(--ink); background: var(--paper);
       font: 14px/1.45 system-ui, sans-serif; }
h1 { font-size: 21px; margin: 16px 0 0; overflow-wrap: anywhere; }
h2 { font-size: 15px; margin: 20px 0 8px; }
p { margin: 6px 0; }
.faint { color: var(--faint); fill: var(--faint); }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 0 32px; }
.pair > * { min-width: 0; }
.wide { overflow-x: auto; }
.pair svg { max-width: 100%; }
.tile { display: flex; flex-wrap: wrap; gap: 12px 20px; align-items: flex-start; }
.tile ul { list-style: none; margin: 0; padding: 0; max-height: 320px; overflow-y: auto; }
.tile i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; background: var(--c); }
pre { margin: 0 0 8px; padding: 10px 12px; max-height: 480px; overflow: auto; border-radius: 6px;
      background: var(--panel); font: 12.5px/1.45 ui-monospace, monospace; }
pre.warning { border-left: 4px solid #d9a20d; white-space: pre-wrap; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: 3px 18px 3px 0; border-bottom: 1px solid var(--rule); text-align: left; }
th { color: var(--faint); font-weight: 500; }
.r { text-align: right; }
details { margin-top: 8px; padding: 6px 0; border-top: 1px solid var(--rule); }
summary { cursor: pointer; }
svg { fill: var(--ink); font-size: 12px; }
.middle { text-anchor: middle; }
.end { text-anchor: end; }
.strong { font-weight: 700; }
.box, .halo { stroke: var(--c); stroke-width: 1.5; fill: color-mix(in srgb, var(--c) 12%, var(--paper)); }
.halo { fill: color-mix(in srgb, var(--c) 35%, var(--paper)); }
.dashed { stroke-dasharray: 5 3; }
.box.dashed { fill: var(--paper); }
.edge { fill: none; stroke: var(--faint); }
.head { fill: var(--faint); }
.grid { stroke: var(--rule); }
.limit { stroke: var(--ink); stroke-width: 1.5; stroke-dasharray: 4 3; }
.break { stroke: var(--paper); stroke-width: 4; }
.curve { stroke: var(--c); stroke-width: 2; fill: var(--c); }
.curve path { fill: none; }
.plain { fill: #86aedb; }
.marked { fill: #d9730d; }
.wrong { fill: #d23c3c; }
)css";

}  // namespace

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

std::string page(const std::string& title, const std::string& body) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n{2}</body>\n</html>\n",
      escape(title), style_sheet, body);
}

std::string section(const std::string& title, const std::string& content) {
  return fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", escape(title), content);
}

std::string side_by_side(const std::string& left, const std::string& right) {
  return "<div class=\"pair\">\n" + left + right + "</div>\n";
}

std::string table_section(const Table& table) {
  std::string rows;
  for (const std::vector<std::string>& row : table.rows) {
    const char* tag = table.has_header && rows.empty() ? "th" : "td";
    rows += "<tr>";
    for (std::size_t i = 0; i < table.alignment.size(); ++i) {
      rows += fmt::format("<{0}{1}>{2}</{0}>", tag, table.alignment[i] == 'r' ? " class=\"r\"" : "",
                          i < row.size() ? escape(row[i]) : "");
    }
    rows += "</tr>\n";
  }
  return section(table.title, "<div class=\"wide\"><table>\n" + rows + "</table></div>\n");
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
