#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "dsl/kernel/algorithm/ir.h"
#include "runtime/support/fail.h"

namespace weft {

/// Halide's enumerators, under their names in a schedule.
template <class Enum, std::size_t count>
struct EnumNames {
  std::array<std::pair<std::string_view, Enum>, count> entries;

  Enum value(const std::string& name) const {
    const auto found = std::ranges::find(entries, name, &std::pair<std::string_view, Enum>::first);
    if (found == entries.end()) fail_internal("the enumerator {} has no meaning", name);
    return found->second;
  }
};

inline constexpr EnumNames<Halide::TailStrategy, 9> tail_strategies{{{
    {"RoundUp", Halide::TailStrategy::RoundUp},
    {"GuardWithIf", Halide::TailStrategy::GuardWithIf},
    {"Predicate", Halide::TailStrategy::Predicate},
    {"PredicateLoads", Halide::TailStrategy::PredicateLoads},
    {"PredicateStores", Halide::TailStrategy::PredicateStores},
    {"ShiftInwards", Halide::TailStrategy::ShiftInwards},
    {"ShiftInwardsAndBlend", Halide::TailStrategy::ShiftInwardsAndBlend},
    {"RoundUpAndBlend", Halide::TailStrategy::RoundUpAndBlend},
    {"Auto", Halide::TailStrategy::Auto},
}}};

inline constexpr EnumNames<Halide::Partition, 3> partitions{{{
    {"Auto", Halide::Partition::Auto},
    {"Never", Halide::Partition::Never},
    {"Always", Halide::Partition::Always},
}}};

inline constexpr EnumNames<Halide::PrefetchBoundStrategy, 3> prefetch_strategies{{{
    {"Clamp", Halide::PrefetchBoundStrategy::Clamp},
    {"GuardWithIf", Halide::PrefetchBoundStrategy::GuardWithIf},
    {"NonFaulting", Halide::PrefetchBoundStrategy::NonFaulting},
}}};

inline constexpr EnumNames<Halide::LoopAlignStrategy, 4> loop_alignments{{{
    {"AlignStart", Halide::LoopAlignStrategy::AlignStart},
    {"AlignEnd", Halide::LoopAlignStrategy::AlignEnd},
    {"NoAlign", Halide::LoopAlignStrategy::NoAlign},
    {"Auto", Halide::LoopAlignStrategy::Auto},
}}};

inline constexpr EnumNames<Halide::MemoryType, 5> memory_types{{{
    {"Auto", Halide::MemoryType::Auto},
    {"Heap", Halide::MemoryType::Heap},
    {"Stack", Halide::MemoryType::Stack},
    {"Register", Halide::MemoryType::Register},
    {"GPUShared", Halide::MemoryType::GPUShared},
}}};

}  // namespace weft
