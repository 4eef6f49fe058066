#pragma once

// Halide's passes that slide, size and fold storage work through every `let` within a Func's storage, once for each
// Func. On a chain of sliding Funcs that takes cubic time. These reach the same results, but show each pass only what
// bears on them.

#include <map>
#include <string>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

ir::Stmt slide_windows(const ir::Stmt& nest, const std::map<std::string, ir::Function>& env);

ir::Stmt infer_storage_bounds(const ir::Stmt& nest, const std::map<std::string, ir::Function>& env,
                              const ir::FuncValueBounds& value_bounds);

/// The result is for analysis only, since the indices into folded storage may not wrap around.
ir::Stmt fold_storage_bounds(const ir::Stmt& nest, const std::map<std::string, ir::Function>& env);

}  // namespace weft
