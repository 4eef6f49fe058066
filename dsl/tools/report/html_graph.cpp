#include "dsl/tools/report/html_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/op.h"
#include "dsl/tools/report/html_page.h"
#include "dsl/tools/report/html_text.h"
#include "dsl/tools/report/layered_layout.h"
#include "runtime/support/encoding.h"

namespace weft::report {
namespace {

constexpr std::size_t max_boxes = 300;
constexpr std::size_t max_label = 24;
constexpr double box_height = 34;
constexpr double row_height = 56;
/// A narrower window scrolls, since the text would become too small.
constexpr double min_zoom = 0.7;

struct Box {
  std::string title;
  std::string type;
  std::string tooltip;
  const char* colour = "#858c96";
  bool is_changed = false;
};

struct Picture {
  std::vector<Box> boxes;
  std::vector<LayoutBox> frames;
  std::size_t nodes = 0;  ///< How many are drawn.
};

const char* colour_of(graph::OpKind kind) {
  switch (kind) {
    case graph::OpKind::pointwise: return "#2f74c0";
    case graph::OpKind::scan:
    case graph::OpKind::reduction: return "#2e9464";
    case graph::OpKind::matmul: return "#d9730d";
    case graph::OpKind::composite: return "#9a5bc7";
    case graph::OpKind::scatter:
    case graph::OpKind::indexed: return "#1799a8";
    case graph::OpKind::custom: return "#c94f6d";
    case graph::OpKind::view: return "#a08a12";
    default: return "#858c96";
  }
}

std::string shortened(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  std::size_t end = 0;
  while (end + character_length(text.substr(end)) <= bytes) end += character_length(text.substr(end));
  return std::string(text.substr(0, end)) + "…";
}

bool has_node(const Graph& graph, const Node& node) {
  const std::vector<Node>& nodes = graph.parts().nodes;
  return std::ranges::any_of(
      nodes, [&](const Node& n) { return n.outputs == node.outputs && n.definition == node.definition; });
}

Picture picture_of(const Graph& graph, const Graph& other) {
  Picture picture;
  std::unordered_map<std::string, int> box_of;
  const auto add = [&](Box box, const std::vector<std::string>& values, std::vector<int> inputs) {
    box.type = shortened(to_string(graph.type_of(values[0])) + (values.size() > 1 ? ", …" : ""), max_label);
    for (const std::string& value : values) {
      box_of[value] = static_cast<int>(picture.boxes.size());
      box.tooltip += "\n" + value + ": " + to_string(graph.type_of(value));
      if (graph::is_output(graph, value)) box.title += " → " + value;
    }
    box.title = shortened(box.title, max_label);
    box.tooltip = shortened(box.tooltip, 400);
    picture.frames.push_back({std::max(text_width(box.title), 0.75 * text_width(box.type)) + 12, std::move(inputs)});
    picture.boxes.push_back(std::move(box));
  };
  const auto add_source = [&](const std::string& name) {
    if (box_of.contains(name) || picture.boxes.size() >= max_boxes) return;
    const bool is_param = graph.parts().params.contains(name);
    add({.title = name,
         .tooltip = is_param ? "parameter" : "input",
         .is_changed = is_param && !other.parts().params.contains(name)},
        {name}, {});
  };
  for (const Node& node : graph.parts().nodes) {
    if (picture.boxes.size() >= max_boxes) break;
    std::vector<int> inputs;
    for (const std::string& input : node.inputs) {
      add_source(input);
      const auto found = box_of.find(input);
      if (found != box_of.end() && !std::ranges::count(inputs, found->second)) inputs.push_back(found->second);
    }
    add({.title = node.op,
         .tooltip = fmt::format("{}({})", node.op, fmt::join(node.inputs, ", ")),
         .colour = colour_of(graph::kind_of(node)),
         .is_changed = !has_node(other, node)},
        node.outputs, inputs);
    ++picture.nodes;
  }
  for (const std::string& output : graph.parts().outputs) add_source(output);
  return picture;
}

double top_of(int row) { return 4 + row * row_height; }

/// From the bottom of one row to the top of the next.
std::string curve(double from_x, int from_row, double to_x, double short_by = 0) {
  const double from_y = top_of(from_row) + box_height;
  const double to_y = top_of(from_row + 1) - short_by;
  return fmt::format("M{0:.0f} {1:.0f}C{0:.0f} {4:.0f} {2:.0f} {4:.0f} {2:.0f} {3:.0f}", from_x, from_y, to_x, to_y,
                     (from_y + to_y) / 2);
}

std::string edges_of(const Picture& picture, const Layout& layout) {
  std::string lines;
  std::string heads;
  for (std::size_t box = 0; box < picture.boxes.size(); ++box) {
    const Layout::Place& place = layout.places[box];
    for (int i = 0; i < std::ssize(place.lane); ++i) {
      lines += curve(i == 0 ? place.x : place.lane[i - 1], place.row + i, place.lane[i]);
      lines += fmt::format("v{}", box_height);
    }
    std::vector<double> starts;
    for (const int input : picture.frames[box].inputs) {
      const Layout::Place& from = layout.places[input];
      starts.push_back(from.row + 1 == place.row ? from.x : from.lane[place.row - from.row - 2]);
    }
    std::ranges::sort(starts);
    const auto count = static_cast<double>(starts.size());
    for (int i = 0; i < std::ssize(starts); ++i) {
      const double x = place.x + picture.frames[box].width * ((i + 1) / (count + 1) - 0.5);
      lines += curve(starts[i], place.row - 1, x, 5);
      heads += fmt::format("M{:.0f} {:.0f}l-3 -6h6z", x, top_of(place.row));
    }
  }
  return fmt::format("<path class=\"edge\" d=\"{}\"/>\n<path class=\"head\" d=\"{}\"/>\n", lines, heads);
}

std::string diagram(const std::string& name, const Graph& graph, const Graph& other, const char* changed_style) {
  const Picture picture = picture_of(graph, other);
  const Layout layout = lay_out(picture.frames);
  std::string content = edges_of(picture, layout);
  for (std::size_t i = 0; i < picture.boxes.size(); ++i) {
    const Box& box = picture.boxes[i];
    const double x = layout.places[i].x;
    const double y = top_of(layout.places[i].row);
    const double width = picture.frames[i].width;
    content += fmt::format(
        "<g style=\"--c:{}\"><title>{}</title><rect class=\"{}\" x=\"{:.0f}\" y=\"{:.0f}\" width=\"{:.0f}\" "
        "height=\"{}\" rx=\"5\"/>\n{}<g font-size=\"10\">{}</g></g>\n",
        box.colour, escape(box.tooltip), box.is_changed ? changed_style : "box", x - width / 2, y, width, box_height,
        svg_text(x, y + 15, "middle strong", box.title), svg_text(x, y + 28, "middle faint", box.type));
  }
  const std::size_t nodes = graph.parts().nodes.size();
  std::string title = fmt::format("{}: {} node{}", name, nodes, nodes == 1 ? "" : "s");
  if (picture.nodes < nodes) title += fmt::format(", of which the first {} are drawn", picture.nodes);
  return section(title, fmt::format("<div class=\"wide\"><div style=\"min-width:{:.0f}px\">{}</div></div>\n",
                                    min_zoom * layout.width, svg(layout.width, top_of(layout.rows), title, content)));
}

}  // namespace

std::string passes_page(const std::string& title, const Table& summary, const Graph& before, const Graph& after,
                        const Table& details) {
  std::string body = "<style>body { max-width: 1500px; }</style>\n" + table_section(summary);
  body +=
      "<p class=\"faint\">The passes removed the dashed boxes and added the darker ones. Point at a box for its "
      "values' names.</p>\n";
  body += side_by_side(diagram("Before", before, after, "box dashed"), diagram("After", after, before, "halo"));
  return page(title, body + table_section(details));
}

}  // namespace weft::report
