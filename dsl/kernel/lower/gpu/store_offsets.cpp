#include "dsl/kernel/lower/gpu/store_offsets.h"

#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr const char* tag = "weft_displaced";

class OffsetApplier : public ir::IRMutator {
  using ir::IRMutator::visit;

  static ir::Stmt apply_offset(const ir::Store* store, const Expr& value) {
    if (const auto* let = value.as<ir::Let>()) {
      const ir::Stmt body = apply_offset(store, let->body);
      return body.defined() ? ir::LetStmt::make(let->name, let->value, body) : body;
    }
    const auto* call = value.as<ir::Call>();
    if (call == nullptr || call->name != tag) return {};
    const Expr offset = ir::extract_lane(call->args[1], 0);
    const auto* ramp = store->index.as<ir::Ramp>();
    const Expr wide = Halide::cast(store->index.type().element_of(), offset);
    const Expr index = ramp ? ir::Ramp::make(ramp->base + wide, ramp->stride, ramp->lanes) : store->index + wide;
    const ir::Stmt moved = ir::Store::make(store->name, call->args[0], index, store->param, store->predicate,
                                           store->alignment + ir::modulus_remainder(offset));
    return call->args.size() > 2 ? ir::IfThenElse::make(ir::extract_lane(call->args[2], 0), moved) : moved;
  }

  ir::Stmt visit(const ir::Store* store) override {
    const ir::Stmt moved = apply_offset(store, store->value);
    return moved.defined() ? moved : store;
  }
};

}  // namespace

Expr with_store_offset(const Expr& value, const Expr& offset, const Expr& condition) {
  std::vector<Expr> arguments = {value, offset};
  if (condition.defined()) arguments.push_back(condition);
  return ir::Call::make(value.type(), tag, arguments, ir::Call::PureExtern);
}

bool has_store_offset(const ir::Call* call) { return call->name == tag; }

ir::Stmt lower_store_offsets(const ir::Stmt& stmt) {
  const ir::Stmt result = OffsetApplier().mutate(stmt);
  for_each_node<ir::Call>(result, [](const ir::Call* call) {
    if (call->name == tag) fail("an output that updates a state must be stored where it is computed");
  });
  return result;
}

}  // namespace weft
