#pragma once

#include <cstddef>

/// Limits that keep any schedule file quick to evaluate, and keep its recursion well within the stack.
namespace weft::schedule_limits {

constexpr std::size_t file_bytes = 4 << 20;
constexpr std::size_t nesting = 200;
constexpr std::size_t iterations = 100'000;
constexpr std::size_t directives = 100'000;
/// Printing a Term adds at most two levels of nesting for each of its own, so the text stays within `nesting`.
constexpr std::size_t term_depth = 64;
constexpr std::size_t term_parts = 10'000;
/// The total of the statements that are run and the parts of the values that are made.
constexpr std::size_t steps = 5'000'000;

}  // namespace weft::schedule_limits
