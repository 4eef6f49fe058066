#pragma once

#include "dsl/kernel/schedule/expression_evaluator.h"

namespace weft {

/// The value and the choices of a `param` statement. The context's value, if it has one, replaces the default.
ScheduleFile::Param evaluate_param(const Statement& statement, Evaluation& evaluation);

}  // namespace weft
