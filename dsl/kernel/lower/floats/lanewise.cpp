#include "dsl/kernel/lower/floats/lanewise.h"

#include "dsl/kernel/lower/floats/exact.h"

namespace weft {
namespace {

using ir::Call;

class Widener : public ir::IRMutator {
 public:
  explicit Widener(int lanes) : lanes_(lanes) {}

  using ir::IRMutator::mutate;
  Expr mutate(const Expr& expr) override {
    if (expr.as<ir::IntImm>() || expr.as<ir::UIntImm>() || expr.as<ir::FloatImm>())
      return ir::Broadcast::make(expr, lanes_);
    const Halide::Type type = expr.type().with_lanes(lanes_);
    if (const auto* variable = expr.as<ir::Variable>()) return ir::Variable::make(type, variable->name);
    if (const auto* cast = expr.as<ir::Cast>()) return ir::Cast::make(type, mutate(cast->value));
    if (const auto* view = expr.as<ir::Reinterpret>()) return ir::Reinterpret::make(type, mutate(view->value));
    const auto* call = expr.as<Call>();
    if (!call) return ir::IRMutator::mutate(expr);
    std::vector<Expr> args;
    for (const Expr& arg : call->args) args.push_back(mutate(arg));
    return Call::make(type, call->name, args, call->call_type);
  }

 private:
  int lanes_;
};

Expr finish(const Expr& scalar, int lanes) {
  const Expr exact = Rewriter(keep_everything).mutate(ir::common_subexpression_elimination(scalar));
  return lanes == 1 ? exact : Widener(lanes).mutate(exact);
}

/// OpenCL has no reduction of a vector, and cannot take a lane of a comparison.
Expr in_any_lane(const Expr& condition, int lanes) {
  if (lanes == 1) return finish(condition, lanes);
  const std::string name = ir::unique_name('t');
  const Expr flags = ir::Variable::make(Halide::Int(32, lanes), name);
  Expr any = ir::Shuffle::make_extract_element(flags, 0);
  for (int lane = 1; lane < lanes; ++lane) any = any | ir::Shuffle::make_extract_element(flags, lane);
  return ir::Let::make(name, finish(Halide::select(condition, 1, 0), lanes), any != 0);
}

}  // namespace

Expr lanewise(const std::vector<Expr>& operands, const std::function<Expr(const std::vector<Expr>&)>& formula) {
  const int lanes = operands.front().type().lanes();
  std::vector<Expr> scalars;
  for (const Expr& operand : operands) {
    const auto* broadcast = operand.as<ir::Broadcast>();
    const Expr& element = broadcast ? broadcast->value : operand;
    const bool is_number = element.as<ir::IntImm>() || element.as<ir::UIntImm>();
    scalars.push_back(is_number ? element : ir::Variable::make(operand.type().element_of(), ir::unique_name('t')));
  }
  Expr result = formula(scalars);
  if (!result.defined()) return result;
  if (const Call* branch = Call::as_intrinsic(result, {Call::if_then_else})) {
    result = Call::make(
        branch->type.with_lanes(lanes), Call::if_then_else,
        {in_any_lane(branch->args[0], lanes), finish(branch->args[1], lanes), finish(branch->args[2], lanes)},
        Call::PureIntrinsic);
  } else {
    result = finish(result, lanes);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const auto* name = scalars[i].as<ir::Variable>()) result = ir::Let::make(name->name, operands[i], result);
  }
  return result;
}

}  // namespace weft
