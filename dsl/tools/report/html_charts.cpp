#include "dsl/tools/report/html_charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/html_page.h"
#include "runtime/support/encoding.h"

namespace weft::report {
namespace {

constexpr double chart_width = 520;

std::string line(const char* style, double x0, double y0, double x1, double y1) {
  return fmt::format("<path class=\"{}\" d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\"/>\n", style, x0, y0, x1, y1);
}

const char* style_of(const ChartedSchedule& schedule) {
  return schedule.is_wrong ? "wrong" : schedule.marked ? "marked" : "plain";
}

/// Shortens a long name from the front, since the end of a path says the most.
std::string short_name(const std::string& name, std::size_t most = 24) {
  if (character_count(name) <= most) return name;
  std::string_view end = name;
  while (character_count(end) >= most) end.remove_prefix(character_length(end));
  return "…" + std::string(end);
}

/// A logarithmic axis.
struct Axis {
  double low;
  double high;
  double first_pixel;
  double last_pixel;

  double pixel(double value) const {
    return first_pixel + (last_pixel - first_pixel) * std::log(value / low) / std::log(high / low);
  }
};

/// Finds room for each label near its point, clear of the points and of the labels before it.
class Labeller {
 public:
  explicit Labeller(double bottom) : bottom_(bottom) {}

  void avoid(double x, double y) { taken_.push_back({x - 5, y + 5, 10}); }

  std::string label(double x, double y, const std::string& text, const char* style) {
    const double width = text_width(text);
    Room best{x + 9, y + 4, width};
    for (int attempt = 0; attempt < 80; ++attempt) {
      const int step = (attempt / 2 + 1) / 2;
      const double shift = step * line_height * (attempt / 2 % 2 == 1 ? -1 : 1);
      const Room room{attempt % 2 == 0 ? x + 9 : x - 9 - width, y + 4 + shift, width};
      if (!is_free(room)) continue;
      best = room;
      break;
    }
    taken_.push_back(best);
    const std::string leader =
        best.y == y + 4 ? "" : line("edge", x, y, best.x > x ? best.x - 1 : best.x + width + 1, best.y - 4);
    return leader + (best.x > x ? svg_text(best.x, best.y, style, text)
                                : svg_text(best.x + width, best.y, std::string(style) + " end", text));
  }

 private:
  static constexpr double line_height = 14;

  struct Room {
    double x;
    double y;  ///< The baseline.
    double width;
  };

  bool is_free(const Room& room) const {
    if (room.x < 58 || room.x + room.width > chart_width || room.y < line_height || room.y > bottom_) return false;
    return std::ranges::none_of(taken_, [&](const Room& other) {
      return room.x < other.x + other.width && other.x < room.x + room.width &&
             std::abs(room.y - other.y) < line_height - 2;
    });
  }

  double bottom_;
  std::vector<Room> taken_;
};

}  // namespace

std::string time_section(const std::vector<ChartedSchedule>& schedules, double copy_seconds) {
  constexpr double pitch = 24, top = 24, room_for_figures = 118;
  double left = 0;
  std::vector<double> times = {copy_seconds};
  for (const ChartedSchedule& schedule : schedules) {
    left = std::max(left, text_width(short_name(schedule.name)) + 10);
    times.push_back(schedule.seconds);
  }
  std::ranges::sort(times);
  // One very slow schedule would flatten all the others, so its bar is cut off.
  const double longest = std::max(std::min(times.back(), 4 * times[times.size() / 2]), copy_seconds);
  const double scale = (chart_width - left - room_for_figures) / longest;

  std::string content;
  double y = top;
  for (const ChartedSchedule& schedule : schedules) {
    const double length = std::max(1.0, scale * std::min(schedule.seconds, longest));
    content += svg_text(left - 8, y + 13, schedule.marked ? "end strong" : "end", short_name(schedule.name));
    content += fmt::format("<rect class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"17\" rx=\"2\"/>\n",
                           style_of(schedule), left, y, length);
    if (schedule.seconds > longest) content += line("break", left + length - 20, y + 18, left + length - 12, y - 1);
    content += svg_text(left + std::max(length, scale * copy_seconds) + 6, y + 13, "faint",
                        schedule.is_wrong ? "WRONG"
                                          : fmt::format("{}, {:.3g}×", format_seconds(schedule.seconds),
                                                        schedule.seconds / copy_seconds));
    y += pitch;
  }
  const double limit = left + scale * copy_seconds;
  content += line("limit", limit, top - 7, limit, y - 2);
  content += svg_text(std::max(limit, 80.0), top - 11, "middle", "a plain copy, " + format_seconds(copy_seconds));
  const std::string title = "Time against the copy limit";
  return section(title, svg(chart_width, y, title, content));
}

std::string trade_off_section(const std::vector<ChartedSchedule>& schedules) {
  constexpr double left = 56, bottom = 246, top = 12, none = left + 16;
  std::vector<double> counts;
  counts.reserve(schedules.size());
  for (const ChartedSchedule& schedule : schedules)
    counts.push_back(std::max(schedule.explanation.ops_per_output, 0.1));
  std::ranges::sort(counts);
  // An outlier would flatten the other points, so it is drawn at the edge and labelled with its value.
  const double ceiling = 3 * counts[counts.size() / 2];
  const auto work = [&](const ChartedSchedule& schedule) {
    return std::clamp(schedule.explanation.ops_per_output, 0.1, ceiling);
  };
  const auto [least, most] = std::ranges::minmax_element(schedules, {}, work);
  const Axis up{work(*least) / 1.15, std::max(work(*most), 1.5 * work(*least)) * 1.15, bottom, top};
  Axis along{1024, 1 << 20, none + 60, chart_width - 30};
  for (const ChartedSchedule& schedule : schedules) {
    const double bytes = schedule.explanation.peak_bytes;
    while (bytes > 0 && bytes < along.low) along.low /= 32;
    while (bytes > along.high) along.high *= 32;
  }

  std::string content = line("edge", left, top, left, bottom) + line("edge", left, bottom, chart_width, bottom);
  content += svg_text(none, bottom + 16, "middle faint", "none");
  const int powers = static_cast<int>(std::lround(std::log2(along.high / along.low)));
  for (int power = 0; power <= powers; power += powers > 30 ? 10 : 5) {
    const double bytes = std::ldexp(along.low, power);
    content += line("grid", along.pixel(bytes), top, along.pixel(bytes), bottom);
    content += svg_text(along.pixel(bytes), bottom + 16, "middle faint", format_bytes(bytes));
  }
  for (int tick = 0; tick < 4; ++tick) {
    const double ops = work(*least) * std::pow(up.high / 1.15 / work(*least), tick / 3.0);
    content += line("grid", left, up.pixel(ops), chart_width, up.pixel(ops));
    content += svg_text(left - 5, up.pixel(ops) + 4, "end faint", format_operations(ops));
  }
  content += svg_text((left + chart_width) / 2, bottom + 34, "middle", "peak storage");
  content += fmt::format("<g transform=\"rotate(-90)\">{}</g>\n",
                         svg_text(-(top + bottom) / 2, 11, "middle", "operations per output point"));

  const auto place = [&](const ChartedSchedule& schedule) {
    const double bytes = schedule.explanation.peak_bytes;
    return std::pair(bytes > 0 ? along.pixel(bytes) : none, up.pixel(work(schedule)));
  };
  Labeller labeller(bottom - 3);
  for (const ChartedSchedule& schedule : schedules) labeller.avoid(place(schedule).first, place(schedule).second);
  for (const ChartedSchedule& schedule : schedules) {
    const auto [x, y] = place(schedule);
    const double ops = schedule.explanation.ops_per_output;
    const std::string figure = ops > ceiling ? " ↑ " + format_operations(ops) : "";
    content += labeller.label(x, y, short_name(schedule.name, 32) + figure, schedule.marked ? "strong" : "");
  }
  for (const bool marked : {false, true}) {
    for (const ChartedSchedule& schedule : schedules) {
      if (schedule.marked != marked) continue;
      content += fmt::format(
          "<circle class=\"{}\" cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"5\"><title>{}: {} operations, {}</title></circle>\n",
          style_of(schedule), place(schedule).first, place(schedule).second, escape(schedule.name),
          format_operations(schedule.explanation.ops_per_output), format_bytes(schedule.explanation.peak_bytes));
    }
  }
  const std::string title = "Recompute against storage";
  return section(title, svg(chart_width, bottom + 40, title, content));
}

std::string sweep_section(const std::string& name, const std::vector<std::string>& values, std::vector<Curve> curves) {
  constexpr double left = 62, bottom = 216, top = 12, legend = bottom + 54, pitch = 17;
  constexpr std::array colours = {"#d9730d", "#3b82c4", "#2f9e6e", "#a05cc7", "#d23c7c", "#1fa3ad", "#9c8a1a"};
  const auto times = [](const Curve& curve) { return std::ranges::minmax(curve.seconds | std::views::values); };
  std::ranges::stable_sort(curves, {}, [&](const Curve& curve) { return times(curve).min; });
  double longest = 0;
  for (const Curve& curve : curves) longest = std::max(longest, times(curve).max);
  // The axis spans at least a half, so that noise does not look like a trend.
  const double shortest = times(curves.front()).min;
  const Axis up{shortest / 1.1, std::max(longest, 1.5 * shortest) * 1.05, bottom, top};
  const double spacing = (chart_width - left) / static_cast<double>(values.size());
  const auto x_of = [&](std::size_t i) { return left + spacing * (static_cast<double>(i) + 0.5); };

  std::string content = line("edge", left, top, left, bottom) + line("edge", left, bottom, chart_width, bottom);
  for (int tick = 0; tick < 5; ++tick) {
    const double seconds = shortest * std::pow(up.high / 1.05 / shortest, tick / 4.0);
    content += line("grid", left, up.pixel(seconds), chart_width, up.pixel(seconds));
    content += svg_text(left - 5, up.pixel(seconds) + 4, "end faint", format_seconds(seconds));
  }
  double free_from = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double half = text_width(short_name(values[i])) / 2;
    if (x_of(i) - half < free_from) continue;
    content += svg_text(x_of(i), bottom + 16, "middle faint", short_name(values[i]));
    free_from = x_of(i) + half + 6;
  }
  content += svg_text((left + chart_width) / 2, bottom + 34, "middle", name);

  // The fastest curves get a colour and a line of the legend, and are drawn last.
  const std::size_t named = std::min(curves.size(), colours.size());
  for (std::size_t c = curves.size(); c-- > 0;) {
    const Curve& curve = curves[c];
    std::string path, marks;
    for (const auto& [i, seconds] : curve.seconds) {
      path += fmt::format("{}{:.1f} {:.1f}", curve.seconds.contains(i - 1) ? "L" : "M", x_of(i), up.pixel(seconds));
      if (curve.is_level) continue;
      marks += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\"><title>{}</title></circle>\n", x_of(i),
                           up.pixel(seconds),
                           escape(fmt::format("{}, {}={}: {}", curve.name, name, values[i], format_seconds(seconds))));
    }
    if (c < named) {
      const double y = legend + pitch * static_cast<double>(c);
      path += fmt::format("M{} {}h22", left, y - 4);
      content += svg_text(left + 30, y, c == 0 ? "strong" : "", short_name(curve.name, 56));
    }
    content += fmt::format("<g class=\"curve{}\" style=\"--c: {}\"><path d=\"{}\"/>\n{}</g>\n",
                           curve.is_level ? " dashed" : "", c < named ? colours.at(c) : neutral_colour, path, marks);
  }
  const std::string title = "Time against " + name;
  return section(title, svg(chart_width, legend + pitch * static_cast<double>(named) - 8, title, content));
}

}  // namespace weft::report
