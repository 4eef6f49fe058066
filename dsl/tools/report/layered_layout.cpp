// Sugiyama's layered graph drawing. Boxes are put in rows by their depth, a dummy vertex is added wherever an edge
// crosses a row, and repeated sweeps move each item towards the mean position of its neighbours.

#include "dsl/tools/report/layered_layout.h"

#include <algorithm>
#include <cmath>

namespace weft::report {
namespace {

constexpr double gap = 12;
constexpr int sweeps = 9;

/// A box, or the dummy vertex of an edge that crosses a row.
struct Item {
  double width = 0;
  double x = 0;
  std::vector<int> above;
  std::vector<int> below;
};

/// Puts each box as low as its readers allow, so that a weight sits just above the matmul that reads it.
std::vector<int> rows_of(const std::vector<LayoutBox>& boxes) {
  std::vector<int> rows(boxes.size());
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    for (const int input : boxes[i].inputs) rows[i] = std::max(rows[i], rows[input] + 1);
  }
  std::vector<int> first_reader(boxes.size());
  for (std::size_t i = boxes.size(); i-- > 0;) {
    if (first_reader[i] > 0) rows[i] = first_reader[i] - 1;
    for (const int input : boxes[i].inputs) {
      first_reader[input] = first_reader[input] > 0 ? std::min(first_reader[input], rows[i]) : rows[i];
    }
  }
  return rows;
}

/// Sorts a row by where its items are, and separates those that overlap with the least movement.
void spread(std::vector<int>& row, std::vector<Item>& items) {
  std::ranges::stable_sort(row, {}, [&](int item) { return items[item].x; });
  struct Run {
    double total_shift;
    int count;
    double shift() const { return total_shift / count; }
  };
  std::vector<Run> runs;  // Items that touch form a run, which shifts as a whole from its tightly packed position.
  double left = 0;
  for (const int index : row) {
    Item& item = items[index];
    const double packed = left + item.width / 2;
    left += item.width + gap;
    Run run{item.x - packed, 1};
    item.x = packed;
    for (; !runs.empty() && runs.back().shift() > run.shift(); runs.pop_back()) {
      run = {run.total_shift + runs.back().total_shift, run.count + runs.back().count};
    }
    runs.push_back(run);
  }
  auto next = row.begin();
  for (const Run& run : runs) {
    for (int i = 0; i < run.count; ++i) items[*next++].x += run.shift();
  }
}

void sweep(std::vector<std::vector<int>>& rows, std::vector<Item>& items, bool downwards, bool both_sides) {
  for (std::size_t step = 0; step < rows.size(); ++step) {
    std::vector<int>& row = rows[downwards ? step : rows.size() - 1 - step];
    for (const int index : row) {
      Item& item = items[index];
      std::vector<int> neighbours = downwards ? item.above : item.below;
      const std::vector<int>& others = downwards ? item.below : item.above;
      if (both_sides || neighbours.empty()) neighbours.insert(neighbours.end(), others.begin(), others.end());
      double sum = 0;
      for (const int neighbour : neighbours) sum += items[neighbour].x;
      if (!neighbours.empty()) item.x = sum / static_cast<double>(neighbours.size());
    }
    spread(row, items);
  }
}

}  // namespace

Layout lay_out(const std::vector<LayoutBox>& boxes) {
  if (boxes.empty()) return {};
  const std::vector<int> row_of = rows_of(boxes);
  std::vector<std::vector<int>> rows(std::ranges::max(row_of) + 1);
  std::vector<Item> items;
  std::vector<std::vector<int>> lines(boxes.size());  // Each box's item, and then its dummy vertices.
  const auto add_item = [&](int box, double width) {
    const int index = static_cast<int>(items.size());
    items.push_back({.width = width});
    rows[row_of[box] + lines[box].size()].push_back(index);
    lines[box].push_back(index);
    return index;
  };
  const auto link = [&](int upper, int lower) {
    items[upper].below.push_back(lower);
    items[lower].above.push_back(upper);
  };
  for (int box = 0; box < std::ssize(boxes); ++box) {
    const int item = add_item(box, boxes[box].width);
    for (const int input : boxes[box].inputs) {
      const int distance = row_of[box] - row_of[input];
      while (std::ssize(lines[input]) < distance) {
        const int upper = lines[input].back();
        link(upper, add_item(input, 0));
      }
      link(lines[input][distance - 1], item);
    }
  }
  for (std::vector<int>& row : rows) spread(row, items);
  for (int i = 0; i < sweeps; ++i) sweep(rows, items, /*downwards=*/i % 2 == 1, /*both_sides=*/i >= sweeps - 3);

  double left = HUGE_VAL;
  for (const Item& item : items) left = std::min(left, item.x - item.width / 2 - gap / 2);
  Layout layout{.rows = static_cast<int>(rows.size())};
  for (const Item& item : items) layout.width = std::max(layout.width, item.x + item.width / 2 + gap / 2 - left);
  for (std::size_t box = 0; box < boxes.size(); ++box) {
    Layout::Place& place = layout.places.emplace_back(Layout::Place{row_of[box], items[lines[box][0]].x - left, {}});
    for (std::size_t i = 1; i < lines[box].size(); ++i) place.lane.push_back(items[lines[box][i]].x - left);
  }
  return layout;
}

}  // namespace weft::report
