#pragma once

#include <vector>

#include "dsl/kernel/window/chain.h"

namespace weft::window {

/// When each stage of a chain computes its rows, and what must be kept of them. Steps are numbered so that the result's
/// row y is stored in step y.
struct Timeline {
  explicit Timeline(const Chain& chain);

  struct Entry {
    bool is_needed = false;
    int lead = 0;     ///< Step t computes row t + lead.
    int warm_up = 0;  ///< How many steps before a strip's first row it must start.
    int kept = 0;     ///< The number of earlier rows that later steps read.
  };
  std::vector<Entry> stages;
  int warm_up = 0;  ///< The steps before a strip's first row.
  int left = 0;     ///< The halo, in pixels.
  int right = 0;

  /// Whether the warm-up is long enough for code that shortens it. More code means more misses in the instruction
  /// cache.
  bool has_thick_halo() const { return warm_up >= 6; }
  /// How many steps ago the row that a tap reads was computed.
  int age(const Tap& tap, int readers_lead) const { return stages[tap.stage].lead - readers_lead - tap.offset[down]; }
};

}  // namespace weft::window
