#include "dsl/kernel/lower/cpu/clamped_loads.h"

#include <optional>

namespace weft {
namespace {

/// A vector whose lane i is offset + clamp(start + i, first, last).
struct ClampedRamp {
  Expr offset;
  Expr start;
  Expr first;
  Expr last;
};

class LoadWidener : public ir::IRMutator {
 public:
  explicit LoadWidener(const Halide::Target& target) : target_(target) {}

 private:
  using ir::IRMutator::visit;

  static Expr scalar_of(const Expr& expr) {
    const auto* broadcast = expr.as<ir::Broadcast>();
    return broadcast && broadcast->value.type().is_scalar() ? broadcast->value : Expr();
  }

  /// Matches a clamped ramp and a broadcast scalar, in either order.
  std::optional<std::pair<ClampedRamp, Expr>> with_scalar(const Expr& a, const Expr& b) const {
    const bool swapped = scalar_of(a).defined();
    const Expr scalar = scalar_of(swapped ? a : b);
    const std::optional<ClampedRamp> ramp = scalar.defined() ? match(swapped ? b : a) : std::nullopt;
    return ramp ? std::optional(std::pair(*ramp, scalar)) : std::nullopt;
  }

  template <class Node>
  std::optional<ClampedRamp> match_bound(const Node* node) const {
    const auto operands = with_scalar(node->a, node->b);
    if (!operands || operands->second.type() != Halide::Int(32)) return std::nullopt;
    const auto& [ramp, bound] = *operands;
    const Expr limit = bound - ramp.offset;
    return ClampedRamp{ramp.offset, ramp.start, Node::make(ramp.first, limit), Node::make(ramp.last, limit)};
  }

  std::optional<ClampedRamp> match(const Expr& expr) const {
    if (!expr.type().is_vector() || !expr.type().is_int() || expr.type().bits() < 32) return std::nullopt;
    if (const auto* ramp = expr.as<ir::Ramp>()) {
      if (!ir::is_const_one(ramp->stride) || ramp->base.type() != Halide::Int(32)) return std::nullopt;
      return ClampedRamp{0, ramp->base, ramp->base, ramp->base + (ramp->lanes - 1)};
    }
    if (const auto* variable = expr.as<ir::Variable>()) {
      return ramps_.contains(variable->name) ? ramps_.get(variable->name) : std::nullopt;
    }
    if (const auto* add = ir::Call::as_intrinsic(expr, {ir::Call::widen_right_add, ir::Call::widening_add})) {
      const auto widened = [&](const Expr& e) {
        return scalar_of(e).defined()
                   ? ir::Broadcast::make(Halide::cast(expr.type().element_of(), scalar_of(e)), e.type().lanes())
                   : Halide::cast(expr.type(), e);
      };
      return match(ir::Add::make(widened(add->args[0]), widened(add->args[1])));
    }
    if (const auto* min = expr.as<ir::Min>()) return match_bound(min);
    if (const auto* max = expr.as<ir::Max>()) return match_bound(max);
    std::optional<ClampedRamp> ramp;
    if (const auto* cast = expr.as<ir::Cast>(); cast && cast->type.bits() == 64) {
      ramp = match(cast->value);
      if (ramp) ramp->offset = Halide::cast<std::int64_t>(ramp->offset);
    } else if (const auto* sub = expr.as<ir::Sub>(); sub && scalar_of(sub->b).defined()) {
      ramp = match(sub->a);
      if (ramp) ramp->offset -= scalar_of(sub->b);
    } else if (const auto* add = expr.as<ir::Add>()) {
      if (const auto operands = with_scalar(add->a, add->b)) {
        ramp = operands->first;
        ramp->offset += operands->second;
      }
    }
    return ramp;
  }

  template <class Node>
  auto visit_let(const Node* let) {
    const Expr value = mutate(let->value);
    const ir::ScopedBinding<std::optional<ClampedRamp>> binding(ramps_, let->name, match(value));
    return Node::make(let->name, value, mutate(let->body));
  }
  Expr visit(const ir::Let* let) override { return visit_let(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return visit_let(let); }

  Expr visit(const ir::Load* load) override {
    const std::optional<ClampedRamp> ramp = load->index.as<ir::Ramp>() ? std::nullopt : match(load->index);
    if (!ramp || !ir::is_const_one(load->predicate) || load->type.is_bool()) return ir::IRMutator::visit(load);
    const int lanes = load->type.lanes();
    const auto read = [&](const Expr& from, int count, const Expr& mask) {
      // Simplified, so that avoid_codegen_faults can see a negative constant.
      const Expr base = ir::simplify(ramp->offset + Halide::cast(ramp->offset.type(), from));
      const Expr index = count == 1 ? base : ir::Ramp::make(base, ir::make_one(base.type()), count);
      return ir::Load::make(load->type.with_lanes(count), load->name, index, load->image, load->param, mask, {});
    };
    const bool has_masked_loads =
        target_.arch == Halide::Target::X86 && (target_.natural_vector_size<std::uint8_t>() == 64 ||
                                                (target_.has_feature(Halide::Target::AVX2) && load->type.bits() >= 32));
    if (!has_masked_loads) {
      return ir::Call::make(load->type, ir::Call::if_then_else,
                            {ramp->last - ramp->first == lanes - 1, read(ramp->first, lanes, load->predicate), load},
                            ir::Call::PureIntrinsic);
    }
    const Expr positions = ir::Ramp::make(ramp->start, 1, lanes);
    const Expr before = positions < ramp->first;
    const Expr after = positions > ramp->last;
    const auto edge = [&](const Expr& at) { return ir::Broadcast::make(read(at, 1, ir::const_true()), lanes); };
    return Halide::select(before, edge(ramp->first), after, edge(ramp->last),
                          read(ramp->start, lanes, !(before || after)));
  }

  const Halide::Target& target_;
  ir::Scope<std::optional<ClampedRamp>> ramps_;
};

}  // namespace

ir::Stmt widen_clamped_loads(const ir::Stmt& stmt, const Halide::Target& target) {
  return LoadWidener(target).mutate(stmt);
}

}  // namespace weft
