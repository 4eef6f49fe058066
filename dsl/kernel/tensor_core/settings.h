#pragma once

#include <weft/schedule.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::tensor_core {

enum class Family { mma_sync, wgmma };
enum class WarpPolicy { square, full_row, full_column };

/// A value that a schedule may have given, and where.
template <class T>
struct Setting : std::optional<T> {
  Span span;

  Setting() = default;
  Setting(T value, Span place = {}) : std::optional<T>(std::move(value)), span(std::move(place)) {}
};

/// What the tensor-core directives on one Func say, before any default.
struct Settings {
  struct Swizzle {
    Term operand;
    Setting<int> bytes;  ///< 0 for none.
  };

  std::vector<Directive> directives;  ///< As given, `tensor_core` or `flash_attention` first.
  Setting<int> m, n, k;               ///< For attention, m queries and k keys.
  Setting<Family> family;
  Setting<int> warps;
  Setting<WarpPolicy> policy;
  std::vector<Swizzle> swizzles;
  Setting<int> stages;
  /// If `stages` is not given, the plan takes as many as fit, up to this number. With 0, the family's default applies.
  int usual_stages = 0;
  Setting<std::vector<int>> stage, order;
  Setting<int> consumer_groups;  ///< The directive's `teams`: 1 for the cooperative form, and more for ping-pong.
  Setting<int> cluster_m, cluster_n, split;
  Setting<bool> persistent;
  Setting<bool> fast_accumulate;
  Setting<int> group_rows;
  Setting<bool> tma_store;
  Setting<int> store_columns, store_slots;

  /// Refuses a directive that repeats another or comes before `tensor_core`, and a number that is not a constant.
  void add(const Directive& directive);

  const Span& span() const { return directives.front().span; }
  /// Where to report a mistake in a setting. A default has no span, so the first directive's is used.
  template <class T>
  const Span& place_of(const Setting<T>& setting) const {
    return setting.span.source ? setting.span : span();
  }
  bool is_attention() const { return directives.front().name == "flash_attention"; }
  bool is_bare() const { return directives.size() == 1 && directives.front().arguments.empty(); }
  bool says_the_same(const Settings& other) const;
};

/// Whether it is `tensor_core` or `flash_attention`.
bool starts_kernel(const Directive& directive);

}  // namespace weft::tensor_core
