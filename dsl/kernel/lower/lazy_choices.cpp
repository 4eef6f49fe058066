#include "dsl/kernel/lower/lazy_choices.h"

#include <algorithm>
#include <set>

namespace weft {
namespace {

std::set<std::string> buffers_in(const Expr& expr) {
  std::set<std::string> names;
  for_each_node<ir::Load>(expr, [&](const ir::Load* load) { names.insert(load->name); });
  return names;
}

class ArmSkipper : public ir::IRMutator {
 public:
  explicit ArmSkipper(bool on_gpu) : on_gpu_(on_gpu) {}

 private:
  using ir::IRMutator::visit;

  bool reads_data(const Expr& expr) const {
    bool reads = false;
    for_each_node<ir::Load>(expr, [&](const ir::Load*) { reads = true; });
    for_each_node<ir::Variable>(expr, [&](const ir::Variable* variable) { reads |= data_.contains(variable->name); });
    return reads;
  }

  template <class Node>
  auto visit_let(const Node* let) {
    if (reads_data(let->value)) data_.insert(let->name);
    return ir::IRMutator::visit(let);
  }
  Expr visit(const ir::Let* let) override { return visit_let(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return visit_let(let); }

  Expr visit(const ir::Select* choice) override {
    if (reads_data(choice->condition)) return ir::IRMutator::visit(choice);
    const std::size_t buffers = buffers_in(choice->true_value).size() + buffers_in(choice->false_value).size();
    const auto* uniform = choice->condition.as<ir::Broadcast>();
    const Expr& condition = uniform != nullptr ? uniform->value : choice->condition;
    // A GPU would rather have two loads in flight than branch between them.
    const bool pays = on_gpu_ ? buffers > 2 && condition.type().is_scalar() : choice->type.is_vector();
    if (!pays || !chooses_buffers(*choice)) return ir::IRMutator::visit(choice);
    const auto when = [&](const Expr& test, const Expr& a, const Expr& b) {
      return ir::Call::make(choice->type, ir::Call::if_then_else, {test, a, b}, ir::Call::PureIntrinsic);
    };
    const Expr a = mutate(choice->true_value), b = mutate(choice->false_value), zero = ir::make_zero(choice->type);
    if (condition.type().is_scalar()) return when(condition, a, b);
    const Expr any = ir::VectorReduce::make(ir::VectorReduce::Or, choice->condition, 1);
    const Expr all = ir::VectorReduce::make(ir::VectorReduce::And, choice->condition, 1);
    return ir::Select::make(choice->condition, when(any, a, zero), when(all, zero, b));
  }

  const bool on_gpu_;
  std::set<std::string> data_;  ///< The variables that depend on loads.
};

}  // namespace

bool chooses_buffers(const ir::Select& choice) {
  const std::set<std::string> first = buffers_in(choice.true_value), second = buffers_in(choice.false_value);
  return !std::ranges::includes(first, second) && !std::ranges::includes(second, first);
}

ir::Stmt skip_unchosen_loads(const ir::Stmt& stmt, bool on_gpu) { return ArmSkipper(on_gpu).mutate(stmt); }

}  // namespace weft
