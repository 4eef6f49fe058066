#pragma once

// For the passes that cut an innermost loop into ranges in which the tests in its body have known results.

#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Whether the loop holds no other loop and no allocation.
bool is_innermost(const ir::For& loop);

/// Inlines the integer and boolean lets for which `can_move` holds, so that each test shows how it depends on the loop
/// variable. The names that the result still defines are added to `kept`.
ir::Stmt expose_tests(const ir::Stmt& body, const std::function<bool(const Expr&)>& can_move, ir::Scope<>& kept);

/// A scalar condition that implies the test in each of its lanes.
Expr in_every_lane(const Expr& test);

/// This and the next take tests of the forms a < b and a <= b.
Expr negation(const Expr& test);

/// The body, simplified for iterations in which the tests hold in every lane.
ir::Stmt assuming(const std::vector<Expr>& tests, ir::Stmt body);

}  // namespace weft
