#pragma once

// The elements of a page. A page has no script, and no link to anything outside it.

#include <weft/report.h>

#include <string>
#include <string_view>

namespace weft::report {

inline constexpr const char* neutral_colour = "#858c96";

/// Makes any text safe between tags and in a quoted attribute.
std::string escape(std::string_view text);

// A title is text, and a body or a content is HTML.
std::string page(const std::string& title, const std::string& body);
std::string section(const std::string& title, const std::string& content);
std::string side_by_side(const std::string& left, const std::string& right);
std::string table_section(const Table& table);

/// An SVG element that shrinks with a narrow window. A screen reader says `label` in its place.
std::string svg(double width, double height, const std::string& label, const std::string& content);

/// `style` is a list of the page's classes.
std::string svg_text(double x, double y, const std::string& style, const std::string& text);

/// About how many pixels a line of a picture's text takes.
double text_width(std::string_view text);

}  // namespace weft::report
