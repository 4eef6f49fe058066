#include "dsl/tools/report/html_graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/tools/report/layered_layout.h"

namespace weft::report {
namespace {

constexpr double layer_gap = 24;
constexpr double note_height = 13;
/// A narrower window scrolls, since the text would become too small.
constexpr double min_zoom = 0.7;

struct Point {
  double x, y;
};

Point size_of(const GraphBox& box) {
  double width = 1.1 * text_width(box.title);
  for (const std::string& note : box.notes) width = std::max(width, 0.8 * text_width(note));
  return {width + 12, 21 + note_height * static_cast<double>(box.notes.size())};
}

/// Works as if the graph flowed down, so that a layer is a row. For one that flows right, `turned` swaps the axes.
class GraphDrawing {
 public:
  GraphDrawing(const std::vector<GraphBox>& boxes, Flow flow) : boxes_(boxes), flow_(flow) {
    for (const GraphBox& box : boxes) frames_.push_back({turned(size_of(box)).x, box.inputs});
    layout_ = lay_out(frames_);
    heights_.resize(layout_.rows);
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      double& height = heights_[layout_.places[i].row];
      height = std::max(height, turned(size_of(boxes[i])).y);
    }
    for (const double height : heights_) tops_.push_back(tops_.back() + height + layer_gap);
  }

  std::string html(const std::string& label) const {
    std::string content;
    for (std::size_t i = 0; i < boxes_.size(); ++i) content += edges_of(i) + box_of(i);
    const Point size = turned({layout_.width, std::max(tops_.back() - layer_gap, 0.0) + tops_.front()});
    return fmt::format("<div class=\"wide\"><div style=\"min-width:{:.0f}px\">{}</div></div>\n", min_zoom * size.x,
                       svg(size.x, size.y, label, content));
  }

 private:
  Point turned(Point point) const { return flow_ == Flow::down ? point : Point{point.y, point.x}; }
  double bottom_of(int row) const { return tops_[row] + heights_[row]; }

  /// A point as SVG's paths spell it.
  std::string at(double x, double y) const { return fmt::format("{:.0f} {:.0f}", turned({x, y}).x, turned({x, y}).y); }

  /// A path from the bottom of one row to the top of the next.
  std::string curve(double from_x, int from_row, double to_x, double short_by = 0) const {
    const double from_y = bottom_of(from_row), to_y = tops_[from_row + 1] - short_by, middle = (from_y + to_y) / 2;
    return fmt::format("M{}C{} {} {}", at(from_x, from_y), at(from_x, middle), at(to_x, middle), at(to_x, to_y));
  }

  /// The arrows into a box, and the line that carries its value past the rows that lie before its last reader.
  std::string edges_of(std::size_t box) const {
    const Layout::Place& place = layout_.places[box];
    std::string lines, heads;
    for (int i = 0; i < std::ssize(place.lane); ++i) {
      lines += curve(i == 0 ? place.x : place.lane[i - 1], place.row + i, place.lane[i]);
      lines += "L" + at(place.lane[i], bottom_of(place.row + i + 1));
    }
    std::vector<double> starts;
    for (const int input : boxes_[box].inputs) {
      const Layout::Place& from = layout_.places[input];
      starts.push_back(from.row + 1 == place.row ? from.x : from.lane[place.row - from.row - 2]);
    }
    std::ranges::sort(starts);
    const double count = static_cast<double>(starts.size()), top = tops_[place.row];
    for (int i = 0; i < std::ssize(starts); ++i) {
      const double x = place.x + frames_[box].width * ((i + 1) / (count + 1) - 0.5);
      lines += curve(starts[i], place.row - 1, x, 5);
      heads += fmt::format("M{}L{} {}z", at(x, top), at(x - 3, top - 6), at(x + 3, top - 6));
    }
    return fmt::format("<path class=\"edge\" d=\"{}\"/><path class=\"head\" d=\"{}\"/>\n", lines, heads);
  }

  std::string box_of(std::size_t index) const {
    const GraphBox& box = boxes_[index];
    const Layout::Place& place = layout_.places[index];
    const Point corner = turned({place.x - frames_[index].width / 2, tops_[place.row]});
    const Point size = turned({frames_[index].width, heights_[place.row]});
    const double middle = corner.x + size.x / 2, baseline = corner.y + 15;
    std::string notes;
    for (int line = 0; const std::string& note : box.notes)
      notes += svg_text(middle, baseline + note_height * ++line, "middle faint", note);
    return fmt::format(
        "<g style=\"--c:{}\"><title>{}</title><rect class=\"{}\" x=\"{:.0f}\" y=\"{:.0f}\" width=\"{:.0f}\" "
        "height=\"{:.0f}\" rx=\"5\"/>\n{}<g font-size=\"10\">{}</g></g>\n",
        box.colour, escape(box.tooltip), box.style, corner.x, corner.y, size.x, size.y,
        svg_text(middle, baseline, "middle strong", box.title), notes);
  }

  const std::vector<GraphBox>& boxes_;
  const Flow flow_;
  std::vector<LayoutBox> frames_;
  Layout layout_;
  std::vector<double> heights_;     ///< Of each row.
  std::vector<double> tops_ = {4};  ///< Of each row, and of one more.
};

}  // namespace

std::string graph_diagram(const std::vector<GraphBox>& boxes, Flow flow, const std::string& label) {
  return GraphDrawing(boxes, flow).html(label);
}

}  // namespace weft::report
