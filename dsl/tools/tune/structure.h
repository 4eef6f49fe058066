#pragma once

#include <optional>
#include <string>

#include "dsl/kernel/autoschedule/outline.h"
#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

using rules::Outline;

inline constexpr const char* structure_name = "structure";
/// The gene that says for which of a task's sizes the rules choose.
inline constexpr const char* size_gene = "size";

/// One for each size.
std::vector<Outline> outlines_of(const Task& task);

/// The schedules that the rules of `auto` can write: where each Func is computed, and the shape of its loops. With
/// `pins`, each starts with a text of that space, and the rules fill in the rest. The task must outlive it.
Space structure_space(const Task& task, const std::vector<Outline>& outlines, const std::optional<Space>& pins = {});

/// The space around an exported schedule. Its split factors are knobs, and it has `fast_math` where the rules would.
Space adopted_space(const std::string& name, const Schedule& schedule, const Task& task, const Outline& outline);

}  // namespace weft::tune
