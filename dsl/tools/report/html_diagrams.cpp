#include "dsl/tools/report/html_diagrams.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/html_graph.h"

namespace weft::report {
namespace {

/// The CSS colour that stands for a Func everywhere on a page. Inputs and unknown names are grey.
std::string colour_of(const Explanation& explanation, const std::string& func) {
  constexpr std::array colours = {"#2f74c0", "#d9730d", "#2e9464", "#9a5bc7", "#c94f6d", "#1799a8", "#a08a12"};
  const auto found = std::ranges::find(explanation.funcs, func, &FuncCounts::name);
  if (found == explanation.funcs.end()) return neutral_colour;
  return colours[(explanation.funcs.end() - found - 1) % colours.size()];  // The output is always the first colour.
}

struct Halo {
  std::string name;
  Region region;
  std::string note;
};

/// Whether a Func seems to have the output's first two coordinates: by its Vars, or by a region around the tile.
bool shares_plane(const FuncCounts& func, const FuncCounts& output) {
  const std::size_t dimensions = std::min<std::size_t>(output.vars.size(), 2);
  if (func.vars.size() < dimensions) return false;
  for (std::size_t d = 0; d < dimensions; ++d) {
    const Range &own = func.tile_region[d], &tile = output.tile_region[d];
    const bool surrounds = own.min <= tile.min && own.min + own.extent >= tile.min + tile.extent;
    const bool is_implicit = func.vars[d].starts_with('_');
    if (own.extent >= unbounded_extent || (func.vars[d] != output.vars[d] && !(is_implicit && surrounds))) return false;
  }
  return true;
}

/// Returns the regions that can be drawn around the tile, with the output's first. The rest go to `others`.
std::vector<Halo> halos_of(const Explanation& explanation, std::vector<Halo>& others) {
  std::vector<Halo> halos;
  const FuncCounts* output = nullptr;
  for (const FuncCounts& func : std::views::reverse(explanation.funcs)) {
    if (func.tile_region.empty() || volume_of(func.tile_region) == 0) continue;
    if (!output) output = &func;
    const std::string note = func.is_inlined                                 ? "inline"
                             : !func.is_output && func.computed_at == "root" ? "at root"
                                                                             : "";
    (shares_plane(func, *output) ? halos : others).push_back({func.name, func.tile_region, note});
  }
  for (const InputCounts& input : explanation.inputs) {
    if (!input.tile_region.empty()) others.push_back({input.name, input.tile_region});
  }
  return halos;
}

/// Maps coordinates to pixels with the edges of the regions kept in order, and at least a few pixels apart.
class Ruler {
 public:
  Ruler(const std::vector<Halo>& halos, std::size_t dimension, double scale) : dimension_(dimension) {
    for (const Halo& halo : halos) pixels_[range(halo).min] = pixels_[range(halo).min + range(halo).extent] = 0;
    const double least_gap = std::min(9.0, 160.0 / static_cast<double>(pixels_.size()));
    for (auto edge = std::next(pixels_.begin()); edge != pixels_.end(); ++edge) {
      const auto& [before, pixel] = *std::prev(edge);
      edge->second = pixel + std::max(least_gap, scale * static_cast<double>(edge->first - before));
    }
  }

  double start(const Halo& halo) const { return 2 + pixels_.at(range(halo).min); }
  double end(const Halo& halo) const { return 2 + pixels_.at(range(halo).min + range(halo).extent); }
  double length() const { return 4 + pixels_.rbegin()->second; }

 private:
  Range range(const Halo& halo) const {
    return dimension_ < halo.region.size() ? halo.region[dimension_] : Range{0, 1};
  }

  std::size_t dimension_;
  std::map<std::int64_t, double> pixels_;
};

/// Inputs and Funcs as boxes, with an arrow from each to those that read it.
std::string pipeline_diagram(const Explanation& explanation) {
  std::vector<GraphBox> boxes;
  for (const InputCounts& input : explanation.inputs)
    boxes.push_back({input.name, {format_extents(input.region), format_bytes(input.bytes)}});
  for (const FuncCounts& func : explanation.funcs) {
    const std::string place = func.is_output ? "output" : func.is_inlined ? "inline" : "at " + func.computed_at;
    const std::string storage = func.storage.bytes > 0 ? ", " + format_bytes(func.storage.bytes) : "";
    GraphBox box{.title = func.name,
                 .notes = {place, fmt::format("{:.4g}×{}", func.recompute, storage)},
                 .colour = colour_of(explanation, func.name),
                 .style = func.is_inlined ? "box dashed" : "box"};
    for (int earlier = 0; earlier < std::ssize(boxes); ++earlier) {
      if (std::ranges::count(func.reads, boxes[earlier].title) > 0) box.inputs.push_back(earlier);
    }
    boxes.push_back(box);
  }
  return graph_diagram(boxes, Flow::right, "The pipeline");
}

/// A tile of the output, inside the regions that it needs of the Funcs before it.
std::string tile_diagram(const Explanation& explanation) {
  std::vector<Halo> listed;
  const std::vector<Halo> halos = halos_of(explanation, listed);
  if (halos.empty()) return "<p class=\"faint\">The output has no dimensions.</p>\n";
  std::int64_t longest = 1;
  for (const Halo& halo : halos) {
    for (const Range& range : halo.region | std::views::take(2)) longest = std::max(longest, range.extent);
  }
  const double scale = std::min(36.0, 210.0 / static_cast<double>(longest));
  const Ruler across(halos, 0, scale), down(halos, 1, scale);
  std::vector<Halo> largest_first = {halos.rbegin(), halos.rend()};
  std::ranges::stable_sort(largest_first, std::greater(), [&](const Halo& halo) {
    return (across.end(halo) - across.start(halo)) * (down.end(halo) - down.start(halo));
  });
  std::string content;
  for (const Halo& halo : largest_first) {
    content += fmt::format(
        "<rect class=\"halo{}\" x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" style=\"--c:{}\">"
        "<title>{}</title></rect>\n",
        halo.note == "inline" ? " dashed" : "", across.start(halo), down.start(halo),
        across.end(halo) - across.start(halo), down.end(halo) - down.start(halo), colour_of(explanation, halo.name),
        escape(halo.name));
  }

  listed.insert(listed.begin(), halos.begin(), halos.end());
  std::string legend;
  for (const Halo& halo : listed) {
    legend += fmt::format("<li><i style=\"--c:{}\"></i><b>{}</b> {} <span class=\"faint\">{}</span></li>\n",
                          colour_of(explanation, halo.name), escape(halo.name), format_extents(halo.region), halo.note);
  }
  const std::string caption =
      explanation.tile_loop.empty()
          ? "No Func is computed in tiles of the output, so this is what one point needs."
          : "What one iteration of " + explanation.tile_loop + " needs. Thin halos are widened.";
  return fmt::format("<div class=\"tile\">{}<ul>\n{}</ul></div>\n<p class=\"faint\">{}</p>\n",
                     svg(across.length(), down.length(), "A tile with its halos", content), legend, escape(caption));
}

std::string loop_listing(const Explanation& explanation) {
  std::string text;
  for (const LoopLine& line : explanation.loops) {
    text += fmt::format("{:{}}<span style=\"color:{}\"><b>{}</b>{}{}</span>\n", "", 2 * line.depth,
                        colour_of(explanation, line.func), line.keyword,
                        line.keyword.empty() || line.text == ":" ? "" : " ", escape(line.text));
  }
  return "<pre>" + text + "</pre>\n";
}

}  // namespace

std::string schedule_sections(const Explanation& explanation) {
  std::string warnings;
  for (const Warning& warning : explanation.warnings) {
    warnings += "<pre class=\"warning\">" + escape(warning.text) + "</pre>\n";
  }
  std::string html = section("Pipeline", pipeline_diagram(explanation));
  if (!warnings.empty()) html += section("Warnings", warnings);
  html += side_by_side(section("Loop nest", loop_listing(explanation)),
                       section("A tile and its halos", tile_diagram(explanation)));
  for (const Table& table : tables_of(explanation)) html += table_section(table);
  return html;
}

}  // namespace weft::report
