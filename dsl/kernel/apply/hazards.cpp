#include "dsl/kernel/apply/hazards.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/guarded_variant.h"
#include "dsl/kernel/apply/sites.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::TailStrategy;

Span split_span(const ScheduledGraph& scheduled, const ir::Function& func, const std::string& inner) {
  return scheduled.origins.nearest(func.name(), {"split", "tile", "gpu_tile", "vectorize", "unroll", "parallel"},
                                   inner);
}

bool is_blend(const ir::Split& split) {
  return split.tail == TailStrategy::RoundUpAndBlend || split.tail == TailStrategy::ShiftInwardsAndBlend;
}

bool blends(const ir::Definition& definition) { return std::ranges::any_of(definition.schedule().splits(), is_blend); }

/// An extern stage reads buffers. Halide makes one for a wrapper, but for no other Func that is inlined.
void check_extern_inputs(const ScheduledGraph& scheduled, const ir::Function& func) {
  for (const ir::Function& input : callees(func)) {
    if (!input.schedule().compute_level().is_inlined() || input.is_wrapper()) continue;
    refuse(scheduled.origins.nearest(func.name()),
           fmt::format("the extern stage {} reads {}, so that cannot be inlined", func.name(), input.name()),
           fmt::format("add {}.compute_root();", input.name()));
  }
}

/// An update reads its own Func, and so does a tail that blends.
void check_self_reads(const ScheduledGraph& scheduled, const ir::Function& func) {
  const std::string& name = func.name();
  const bool has_updates = func.has_update_definition();
  if (!has_updates && std::ranges::none_of(definitions_of(func), blends)) return;
  const auto forbid = [&](const std::string& directive, const std::string& because) {
    refuse(scheduled.origins.nearest(name, {directive}),
           fmt::format("{} reads its own values in {}, {}", name, has_updates ? "an update" : "a tail that blends",
                       because),
           has_updates ? fmt::format("call {} on a wrapper, {}.in(), and compute {} inside it", directive, name, name)
                       : "leave the tail strategy out");
  };
  if (func.schedule().ring_buffer().defined()) forbid("ring_buffer", "and would read the wrong slot of a ring buffer");
  if (func.schedule().async() && may_slide(func)) {
    forbid("async", "and would rewrite those that its consumer is reading, which is a race");
  }
  if (scheduled.origins.find(name, {"stream_stores"})) forbid("stream_stores", "before they have been streamed out");
}

/// PredicateLoads stores garbage beyond the edge, and a blend writes back stale values. In a tile that has been shifted
/// inwards, either would overwrite valid results.
void check_shifted_tiles(const ScheduledGraph& scheduled, const ir::Function& func) {
  for (const ir::Definition& definition : definitions_of(func)) {
    std::set<std::string> shifted;
    for (const ir::Split& split : definition.schedule().splits()) {
      if (split.split_type == ir::Split::FuseVars) {
        if (shifted.contains(split.inner) || shifted.contains(split.outer)) shifted.insert(split.old_var);
        continue;
      }
      const bool inherits = shifted.contains(split.old_var);
      if (inherits && (split.tail == TailStrategy::PredicateLoads || is_blend(split))) {
        refuse(split_span(scheduled, func, leaf_name(split.inner)),
               fmt::format("{} would overwrite the values of {} in a tile that is shifted inwards", text_of(split.tail),
                           func.name()),
               "use GuardWithIf");
      }
      const bool shifts = split.tail == TailStrategy::ShiftInwards || split.tail == TailStrategy::ShiftInwardsAndBlend;
      if (inherits || shifts) shifted.insert({split.outer, split.inner});
    }
  }
}

/// Halide does not see a predicated load when it orders a Tuple's stores, so one value reads the new state of another.
void check_predicated_tuples(const ScheduledGraph& scheduled, const ir::Function& func) {
  if (func.outputs() == 1) return;
  for (const ir::Definition& update : func.updates()) {
    for (const ir::Definition& branch : branches_of(update)) {
      for (const ir::Split& split : branch.schedule().splits()) {
        if (split.tail != TailStrategy::PredicateLoads) continue;
        refuse(
            split_span(scheduled, func, leaf_name(split.inner)),
            fmt::format("PredicateLoads would update the values of the Tuple {} one by one, not together", func.name()),
            "use GuardWithIf");
      }
    }
  }
}

/// When it vectorises a load, Halide keeps only one of its predicates.
void check_vector_predicates(const ScheduledGraph& scheduled, const ir::Function& func, const Sites& around) {
  for (const ir::Definition& definition : definitions_of(func)) {
    if (std::ranges::count(sites_in(func, definition, around), ir::ForType::Vectorized, &Site::type) == 0) continue;
    int predicates = 0;
    for (const ir::Split& split : definition.schedule().splits()) {
      if (split.tail != TailStrategy::PredicateLoads || ++predicates < 2) continue;
      refuse(split_span(scheduled, func, leaf_name(split.inner)),
             fmt::format("{} is vectorised, so only one of its splits can use PredicateLoads", func.name()),
             "use GuardWithIf");
    }
  }
}

/// The semaphores of an async sliding window count the iterations of only one loop.
void check_async_window(const ScheduledGraph& scheduled, const ir::Function& func, const Sites& around) {
  if (!func.schedule().async() || loops_in_window(func, around) <= 1) return;
  refuse(
      scheduled.origins.nearest(func.name(), {"async"}),
      fmt::format("{} is async and stored more than one loop outside its computation, which can deadlock", func.name()),
      "store it just outside the loop that computes it");
}

/// Halide starts no task for a Func with hoisted storage, unless that is a ring buffer.
void check_async_hoisting(const ScheduledGraph& scheduled, const ir::Function& func) {
  const ir::FuncSchedule& schedule = func.schedule();
  const Origins::Origin* hoist = scheduled.origins.find(func.name(), {"hoist_storage", "hoist_storage_root"});
  if (!hoist || !schedule.async() || schedule.ring_buffer().defined()) return;
  refuse(hoist->span, fmt::format("{} has hoisted storage and no ring buffer, so async would do nothing", func.name()),
         "add ring_buffer(2), or remove one of the two");
}

/// A check that fails in an async task leaves its consumer waiting.
void check_async_bounds(const ScheduledGraph& scheduled, const ir::Function& func, const Sites& around) {
  const Origins::Origin* bound = scheduled.origins.find(func.name(), {"bound", "bound_extent", "bound_storage"});
  const auto is_async = [&](const Site& site) { return scheduled.graph.find(site.func)->schedule().async(); };
  if (!bound || around.empty() || (!func.schedule().async() && std::ranges::none_of(around, is_async))) return;
  refuse(bound->span,
         fmt::format("{} is computed in an async task, which would deadlock at a size that breaks this bound",
                     func.name()),
         "remove the bound, or async");
}

/// Halide takes a predicated store's coordinate to be in bounds, and computes producers there even where it is not.
void check_predicated_stores(const ScheduledGraph& scheduled, const ir::Function& func,
                             const std::map<std::string, FuncPlacement>& placements) {
  std::set<std::string> unguarded;
  for (const ir::Definition& definition : definitions_of(func)) {
    std::set<std::string> loops;  // By their full names, since a split may reuse a name.
    for (const ir::Split& split : definition.schedule().splits()) {
      if (split.tail == TailStrategy::PredicateStores) loops.insert(split.inner);
      if (split.split_type == ir::Split::FuseVars) {
        if (loops.contains(split.inner) || loops.contains(split.outer)) loops.insert(split.old_var);
      } else if (loops.contains(split.old_var)) {
        loops.insert({split.outer, split.inner});
      }
    }
    for (const ir::Dim& loop : definition.schedule().dims()) {
      if (loops.contains(loop.var)) unguarded.insert(leaf_name(loop.var));
    }
  }
  for (const ir::Function& producer : scheduled.graph.funcs) {
    if (is_inlined(producer, scheduled.graph)) continue;
    for (const Site& site : placements.at(producer.name()).around) {
      if (site.func != func.name() || !unguarded.contains(site.var)) continue;
      refuse(
          split_span(scheduled, func, site.var),
          fmt::format("{} is computed inside a loop of {} whose tail is PredicateStores, and would overrun its inputs",
                      producer.name(), site.func),
          fmt::format("use GuardWithIf, or compute {} further out", producer.name()));
    }
  }
}

/// Inside a loop over threads, Halide gives every thread of the block a copy of a Func, and each would fill only a part
/// of its copy. Lanes can share one, but only in registers.
void check_nested_threads(const ScheduledGraph& scheduled, const ir::Function& func, const Sites& around) {
  const auto outer = std::ranges::find(around, ir::ForType::GPUThread, &Site::type);
  // If only compute_with makes the level legal, `around` holds the loops of the Func's uses.
  if (outer == around.end() || !around.back().matches(func.schedule().compute_level())) return;
  const Halide::MemoryType memory = func.schedule().memory_type();
  const bool in_memory = memory == Halide::MemoryType::GPUShared || memory == Halide::MemoryType::Heap;
  for (const ir::Definition& definition : definitions_of(func)) {
    for (const Site& site : sites_in(func, definition, {})) {
      if (site.type != ir::ForType::GPUThread && (site.type != ir::ForType::GPULane || !in_memory)) continue;
      refuse(scheduled.origins.nearest(func.name(), {}, site.var),
             fmt::format("{} is computed inside the threads of {}, so no threads of its own can share its storage",
                         func.name(), outer->func),
             "compute it at the loop over blocks, or give it no threads of its own");
    }
  }
}

/// A window in registers slides by copying each element to its neighbour, which needs the loops in their plain order.
void check_register_window(const ScheduledGraph& scheduled, const ir::Function& func) {
  if (func.schedule().memory_type() != Halide::MemoryType::Register) return;
  const auto fuses = [](const ir::Definition& definition) {
    return std::ranges::count(definition.schedule().splits(), ir::Split::FuseVars, &ir::Split::split_type) > 0;
  };
  if (!func.has_update_definition() && std::ranges::none_of(definitions_of(func), fuses)) return;
  refuse(scheduled.origins.nearest(func.name(), {"store_in"}),
         fmt::format("{} has {}, so its window cannot slide in registers", func.name(),
                     func.has_update_definition() ? "an update" : "a fused loop"),
         "use store_in(Stack), or store it where it is computed");
}

/// Halide moves an async Func's loops to its own task, and with them those of any Func that shares them.
void check_async_shares_no_loop(const ScheduledGraph& scheduled, const ir::Function& func) {
  for (const ir::Definition& definition : definitions_of(func)) {
    const Halide::LoopLevel& level = definition.schedule().fuse_level().level;
    const ir::Function* other = level.is_inlined() || level.is_root() ? nullptr : scheduled.graph.find(level.func());
    if (!other || (!func.schedule().async() && !other->schedule().async())) continue;
    refuse(scheduled.origins.nearest(func.name(), {"compute_with"}),
           fmt::format("{} is async, so {} and {} cannot share loops",
                       func.schedule().async() ? func.name() : other->name(), func.name(), other->name()),
           "remove async or compute_with");
  }
}

/// Guards the splits that name no tail strategy, since a shifted tile would recompute finished parts of the window.
void guard_unnamed_tails(const ApplyState& state, const ir::Function& func) {
  for (ir::Definition branch : branches_of(func.definition())) {
    for (ir::Split& split : branch.schedule().splits()) {
      const bool named = state.named_tails.contains({func.name(), split.inner});
      if (split.split_type == ir::Split::SplitVar && !named) split.tail = TailStrategy::GuardWithIf;
    }
  }
}

}  // namespace

bool needs_guarded_tails(const ir::Function& func, const FuncGraph& graph) {
  return !is_inlined(func, graph) && may_slide(func) &&
         (func.has_update_definition() || short_lived_producer(func, graph));
}

void avoid_hazards(ApplyState& state) {
  const ScheduledGraph& scheduled = state.scheduled;
  const std::map<std::string, FuncPlacement> placements = placements_of(scheduled.graph);
  for (const ir::Function& func : scheduled.graph.funcs) {
    if (func.has_extern_definition()) check_extern_inputs(scheduled, func);
    if (is_inlined(func, scheduled.graph) || func.has_extern_definition()) continue;
    const Sites& around = placements.at(func.name()).around;
    check_self_reads(scheduled, func);
    check_nested_threads(scheduled, func, around);
    check_async_shares_no_loop(scheduled, func);
    check_async_hoisting(scheduled, func);
    check_shifted_tiles(scheduled, func);
    check_predicated_tuples(scheduled, func);
    check_vector_predicates(scheduled, func, around);
    check_predicated_stores(scheduled, func, placements);
    if (scheduled.tails == Tails::guarded && is_in_block_registers(func, scheduled.graph)) {
      // A guarded tile cannot be divided statically among threads.
      Halide::Func(func).store_in(Halide::MemoryType::Heap);
    }
    check_async_bounds(scheduled, func, around);
    if (!may_slide(func)) continue;
    check_async_window(scheduled, func, around);
    check_register_window(scheduled, func);
    if (needs_guarded_tails(func, scheduled.graph)) guard_unnamed_tails(state, func);
  }
  if (scheduled.tails == Tails::guarded) simplify_guarded_variant(scheduled);
}

}  // namespace weft
