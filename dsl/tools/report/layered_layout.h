#pragma once

#include <vector>

namespace weft::report {

struct LayoutBox {
  double width = 0;
  std::vector<int> inputs;  ///< The indices of the earlier boxes that this one reads.
};

/// Boxes in rows, each below those that it reads.
struct Layout {
  struct Place {
    int row = 0;
    double x = 0;              ///< Of the box's middle.
    std::vector<double> lane;  ///< Where its line crosses each later row, down to the one above its last reader.
  };
  std::vector<Place> places;
  int rows = 0;
  double width = 0;
};

Layout lay_out(const std::vector<LayoutBox>& boxes);

}  // namespace weft::report
