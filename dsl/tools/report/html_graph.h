#pragma once

#include <string>
#include <vector>

#include "dsl/tools/report/html_page.h"

namespace weft::report {

/// One vertex in a picture of a directed acyclic graph.
struct GraphBox {
  std::string title;
  std::vector<std::string> notes;  ///< Lines of smaller text under the title.
  std::vector<int> inputs;         ///< The indices of the earlier boxes from which arrows lead to this one.
  std::string colour = neutral_colour;
  std::string style = "box";  ///< Classes of the page's style sheet.
  std::string tooltip;
};

enum class Flow { down, right };

/// Draws the boxes in layers, with all the arrows pointing one way. `label` is read out in place of the picture.
std::string graph_diagram(const std::vector<GraphBox>& boxes, Flow flow, const std::string& label);

}  // namespace weft::report
