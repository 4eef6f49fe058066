#pragma once

#include <weft/schedule.h>

#include <concepts>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace weft {

/// The schedule language, embedded in C++. Each directive is checked when it is called, and a mistake throws an Error.
///
///     ScheduleBuilder s;
///     auto blur_y = s.func("blur_y");
///     blur_y.split("y", "yo", "yi", 128).parallel("yo");
///     s.func("blur_x").compute_at(blur_y, "yi");
///     Schedule schedule = s.schedule();
///
/// docs/directives.md describes the directives. Copies of a builder, and its handles, add to the same schedule.
class ScheduleBuilder {
  struct State;

 public:
  class Handle;

  /// An integer, a bool, a handle, a braced list, or a string that holds an expression of the language, such as "x",
  /// "GuardWithIf" or "input.width() > 64". Where a directive takes a message, a string is that message.
  class Argument {
   public:
    /// An optional argument that is left out.
    Argument() : form_(Form::absent) {}
    template <std::integral Integer>
    Argument(Integer value) : Argument(std::to_string(value)) {}
    Argument(bool value) : Argument(value ? "true" : "false") {}
    Argument(const char* text) : Argument(std::string(text)) {}
    Argument(std::string text) : form_(Form::text), text_(std::move(text)) {}
    Argument(const Handle& handle);
    Argument(std::initializer_list<Argument> items) : form_(Form::list), items_(items) {}
    /// A list whose length is known only at run time.
    template <class Item>
    Argument(const std::vector<Item>& items) : form_(Form::list), items_(items.begin(), items.end()) {}

   private:
    friend State;
    enum class Form { absent, text, handle, list };
    Form form_;
    std::string text_;
    std::vector<Argument> items_;
  };

  /// A Func, a stage, a buffer or a dimension. A directive returns what it makes, or else what it was called on.
  class Handle {
    using Arg = const Argument&;

   public:
    Handle update(int index = 0) const;
    Handle dim(int index) const;
    Handle output_buffer() const;

    /// Any directive, by name.
    Handle call(const std::string& name, const std::vector<Argument>& arguments = {}) const;

    // clang-format off
    Handle split(Arg var, Arg outer, Arg inner, Arg factor, Arg tail = {}) const {
      return add("split", var, outer, inner, factor, tail);
    }
    Handle fuse(Arg inner, Arg outer, Arg fused) const { return add("fuse", inner, outer, fused); }
    Handle rename(Arg var, Arg name) const { return add("rename", var, name); }
    Handle reorder(Arg vars, const auto&... more) const { return add("reorder", vars, more...); }
    Handle serial(Arg var) const { return add("serial", var); }
    Handle parallel(Arg var, Arg factor = {}, Arg tail = {}) const { return add("parallel", var, factor, tail); }
    Handle vectorize(Arg var, Arg factor = {}, Arg tail = {}) const { return add("vectorize", var, factor, tail); }
    Handle unroll(Arg var, Arg factor = {}, Arg tail = {}) const { return add("unroll", var, factor, tail); }
    Handle tile(Arg x, Arg y, Arg xo, Arg yo, Arg xi, Arg yi, Arg x_factor, Arg y_factor, Arg tail = {}) const {
      return add("tile", x, y, xo, yo, xi, yi, x_factor, y_factor, tail);
    }
    Handle tile(Arg x, Arg y, Arg xi, Arg yi, Arg x_factor, Arg y_factor, Arg tail = {}) const {
      return add("tile", x, y, xi, yi, x_factor, y_factor, tail);
    }
    /// `(vars, inners, factors, [tail])` or `(vars, outers, inners, factors, [tail])`.
    Handle tile(Arg vars, Arg second, Arg third, Arg fourth = {}, Arg fifth = {}) const {
      return add("tile", vars, second, third, fourth, fifth);
    }
    Handle partition(Arg var, Arg policy) const { return add("partition", var, policy); }
    Handle never_partition(Arg vars, const auto&... more) const { return add("never_partition", vars, more...); }
    Handle always_partition(Arg vars, const auto&... more) const { return add("always_partition", vars, more...); }
    Handle never_partition_all() const { return add("never_partition_all"); }
    Handle always_partition_all() const { return add("always_partition_all"); }
    Handle gpu_blocks(Arg vars, const auto&... more) const { return add("gpu_blocks", vars, more...); }
    Handle gpu_threads(Arg vars, const auto&... more) const { return add("gpu_threads", vars, more...); }
    Handle gpu_lanes(Arg var, Arg api = {}) const { return add("gpu_lanes", var, api); }
    Handle gpu_single_thread(Arg api = {}) const { return add("gpu_single_thread", api); }
    Handle gpu(Arg vars, const auto&... more) const { return add("gpu", vars, more...); }
    Handle gpu_tile(Arg x, const auto&... more) const { return add("gpu_tile", x, more...); }
    Handle atomic(Arg override = {}) const { return add("atomic", override); }
    Handle stream_stores() const { return add("stream_stores"); }
    Handle prefetch(Arg func, Arg at, Arg from, Arg offset = {}, Arg strategy = {}) const {
      return add("prefetch", func, at, from, offset, strategy);
    }
    /// `(stage, var, [align])` or `(level, [align])`.
    Handle compute_with(Arg stage, Arg var = {}, Arg align = {}) const { return add("compute_with", stage, var, align); }
    Handle specialize(Arg condition) const { return add("specialize", condition); }
    Handle specialize_fail(Arg message) const { return add("specialize_fail", message); }
    /// `(var, name)` or `(pairs)`.
    Handle rfactor(Arg var, Arg name = {}) const { return add("rfactor", var, name); }
    Handle split_scan(Arg sizes) const { return add("split_scan", sizes); }
    Handle unscheduled() const { return add("unscheduled"); }

    Handle compute_root() const { return add("compute_root"); }
    Handle compute_inline() const { return add("compute_inline"); }
    /// `(func, var)` or `(level)`, as are the next two.
    Handle compute_at(Arg func, Arg var = {}) const { return add("compute_at", func, var); }
    Handle store_at(Arg func, Arg var = {}) const { return add("store_at", func, var); }
    Handle hoist_storage(Arg func, Arg var = {}) const { return add("hoist_storage", func, var); }
    Handle store_root() const { return add("store_root"); }
    Handle hoist_storage_root() const { return add("hoist_storage_root"); }
    Handle store_in(Arg memory) const { return add("store_in", memory); }
    Handle reorder_storage(Arg vars, const auto&... more) const { return add("reorder_storage", vars, more...); }
    Handle align_storage(Arg var, Arg alignment) const { return add("align_storage", var, alignment); }
    Handle bound_storage(Arg var, Arg extent) const { return add("bound_storage", var, extent); }
    Handle fold_storage(Arg var, Arg extent, Arg forward = {}) const { return add("fold_storage", var, extent, forward); }
    Handle bound(Arg var, Arg min, Arg extent) const { return add("bound", var, min, extent); }
    Handle bound_extent(Arg var, Arg extent) const { return add("bound_extent", var, extent); }
    Handle align_bounds(Arg var, Arg modulus, Arg remainder = {}) const {
      return add("align_bounds", var, modulus, remainder);
    }
    Handle align_extent(Arg var, Arg modulus) const { return add("align_extent", var, modulus); }
    Handle async() const { return add("async"); }
    Handle ring_buffer(Arg extent) const { return add("ring_buffer", extent); }
    Handle memoize() const { return add("memoize"); }
    Handle gpu_window(Arg x, Arg y, Arg columns, Arg rows, Arg ahead = {}) const {
      return add("gpu_window", x, y, columns, rows, ahead);
    }
    Handle in(Arg funcs = {}) const { return add("in", funcs); }
    Handle clone_in(Arg funcs) const { return add("clone_in", funcs); }
    Handle fast_math() const { return add("fast_math"); }
    Handle any_size() const { return add("any_size"); }

    /// `([family])` or `(m, n, k, [family])`.
    Handle tensor_core(Arg m = {}, Arg n = {}, Arg k = {}, Arg family = {}) const {
      return add("tensor_core", m, n, k, family);
    }
    /// `([family])` or `(queries, keys, [family])`.
    Handle flash_attention(Arg queries = {}, Arg keys = {}, Arg family = {}) const {
      return add("flash_attention", queries, keys, family);
    }
    Handle warps(Arg count, Arg policy = {}) const { return add("warps", count, policy); }
    Handle swizzle(Arg operand, Arg mode) const { return add("swizzle", operand, mode); }
    /// `(stages)` or `(stage, order)`.
    Handle pipeline(Arg stages, Arg order = {}) const { return add("pipeline", stages, order); }
    Handle group_tiles(Arg rows) const { return add("group_tiles", rows); }
    Handle warp_specialize(Arg form = {}, Arg teams = {}) const { return add("warp_specialize", form, teams); }
    Handle cluster(Arg m, Arg n) const { return add("cluster", m, n); }
    Handle split_k(Arg parts) const { return add("split_k", parts); }
    Handle persistent(Arg on = {}) const { return add("persistent", on); }
    Handle fast_accumulate(Arg on = {}) const { return add("fast_accumulate", on); }
    /// `([on])` or `(columns, slots)`.
    Handle tma_store(Arg columns = {}, Arg slots = {}) const { return add("tma_store", columns, slots); }

    Handle set_host_alignment(Arg bytes) const { return add("set_host_alignment", bytes); }
    Handle set_min(Arg min) const { return add("set_min", min); }
    Handle set_extent(Arg extent) const { return add("set_extent", extent); }
    Handle set_stride(Arg stride) const { return add("set_stride", stride); }
    Handle set_bounds(Arg min, Arg extent) const { return add("set_bounds", min, extent); }
    // clang-format on

   private:
    friend ScheduleBuilder;
    friend Argument;

    Handle(std::shared_ptr<State> state, Term term) : state_(std::move(state)), term_(std::move(term)) {}

    Handle select(const std::string& method, std::vector<Term> arguments) const;

    template <class... Arguments>
    Handle add(const char* name, const Arguments&... arguments) const {
      std::vector<Argument> list;
      (list.emplace_back(arguments), ...);
      return call(name, list);
    }

    std::shared_ptr<State> state_;
    Term term_;
  };

  /// Expressions in strings are evaluated in `context`.
  explicit ScheduleBuilder(ScheduleContext context = {});

  /// The Func, input or output that the algorithm calls `name`.
  Handle func(const std::string& name) const;

  /// Any directive on the whole pipeline, by name.
  void call(const std::string& name, const std::vector<Argument>& arguments = {}) const;
  void fast_math() const { call("fast_math"); }
  void any_size() const { call("any_size"); }

  /// The directives so far. Their spans point into the schedule's printed text, which messages call `<builder>`.
  Schedule schedule() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace weft
