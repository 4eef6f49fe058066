#pragma once

#include <weft/explanation.h>

#include <string>
#include <string_view>

namespace weft::report {

/// Makes any text safe between tags and in a quoted attribute.
std::string escape(std::string_view text);

/// The CSS colour that stands for a Func everywhere on a page. Inputs and unknown names are grey.
std::string colour_of(const Explanation& explanation, const std::string& func);

/// An SVG element that shrinks with a narrow window. `label` is read out in its place.
std::string svg(double width, double height, const std::string& label, const std::string& content);

/// `style` is a list of the page's classes.
std::string svg_text(double x, double y, const std::string& style, const std::string& text);

/// About how many pixels a line of a picture's text takes.
double text_width(std::string_view text);

}  // namespace weft::report
