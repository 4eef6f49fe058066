#include "dsl/kernel/lower/cpu/loop_tests.h"

namespace weft {
namespace {

using ir::Stmt;

class TestExposer : public ir::IRMutator {
 public:
  TestExposer(const std::function<bool(const Expr&)>& can_move, ir::Scope<>& kept) : can_move_(can_move), kept_(kept) {}

 private:
  using ir::IRMutator::visit;
  template <class Let>
  auto expose(const Let* let) {
    if (!let->value.type().is_float() && can_move_(let->value)) {
      return mutate(ir::substitute(let->name, let->value, let->body));
    }
    kept_.push(let->name);
    return ir::IRMutator::visit(let);
  }
  Stmt visit(const ir::LetStmt* let) override { return expose(let); }
  Expr visit(const ir::Let* let) override { return expose(let); }

  const std::function<bool(const Expr&)>& can_move_;
  ir::Scope<>& kept_;
};

}  // namespace

bool is_innermost(const ir::For& loop) {
  bool innermost = true;
  for_each_node<ir::For>(*loop.body.get(), [&](const ir::For*) { innermost = false; });
  for_each_node<ir::Allocate>(*loop.body.get(), [&](const ir::Allocate*) { innermost = false; });
  return innermost;
}

Stmt expose_tests(const Stmt& body, const std::function<bool(const Expr&)>& can_move, ir::Scope<>& kept) {
  return TestExposer(can_move, kept).mutate(body);
}

Expr in_every_lane(const Expr& test) { return ir::and_condition_over_domain(test, ir::Scope<ir::Interval>()); }

Expr negation(const Expr& test) {
  if (const auto* less = test.as<ir::LT>()) return ir::LE::make(less->b, less->a);
  return ir::LT::make(test.as<ir::LE>()->b, test.as<ir::LE>()->a);
}

Stmt assuming(const std::vector<Expr>& tests, Stmt body) {
  for (const Expr& test : tests) {
    body = ir::substitute(test, ir::const_true(test.type().lanes()), body);
    body = ir::substitute(negation(test), ir::const_false(test.type().lanes()), body);
  }
  return ir::simplify(body, /*remove_dead_code=*/false);
}

}  // namespace weft
