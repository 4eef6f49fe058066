#pragma once

#include <cstddef>

/// What keeps any schedule file quick to evaluate, and its recursion well inside the stack.
namespace weft::schedule_limits {

constexpr std::size_t file_bytes = 4 << 20;
constexpr std::size_t nesting = 200;
constexpr std::size_t iterations = 100'000;
constexpr std::size_t directives = 100'000;
/// A level of a printed Term nests twice at most, so any Term prints to text within `nesting`.
constexpr std::size_t term_depth = 64;
constexpr std::size_t term_parts = 10'000;
/// Statements run and parts of values made, in all.
constexpr std::size_t steps = 5'000'000;

}  // namespace weft::schedule_limits
