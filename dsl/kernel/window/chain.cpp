#include "dsl/kernel/window/chain.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "runtime/support/diagnostic.h"

namespace weft::window {
namespace {

using ir::Call;
using Offset = std::array<int, 2>;

constexpr const char* tap_name = "window_tap";
constexpr std::size_t most_stages = 1000;

bool uses(const Expr& expr, Axis axis) {
  bool found = false;
  for_each_node<ir::Variable>(*expr.get(), [&](const ir::Variable* v) { found |= v->name == axis_name(axis); });
  return found;
}

/// The expression as it is at the point `by` further on.
Expr shifted(const Expr& expr, const Offset& by) {
  if (by == Offset{0, 0}) return expr;
  return Rewriter([&](const Expr& e) -> Expr {
           if (const std::optional<Tap> tap = as_tap(e))
             return tap_expr(e.type(), {tap->stage, {tap->offset[across] + by[across], tap->offset[down] + by[down]}});
           const auto* name = e.as<ir::Variable>();
           for (const Axis axis : {across, down}) {
             if (name && name->name == axis_name(axis) && by[axis] != 0) return e + by[axis];
           }
           return {};
         })
      .mutate(expr);
}

/// Whether a border's index depends on its own axis and the pipeline's parameters alone.
bool is_separable(const Expr& index, Axis axis) {
  bool separable = true;
  for_each_node<ir::Variable>(index, [&](const ir::Variable* name) {
    separable &= name->name == axis_name(axis) || name->param.defined() || name->image.defined();
  });
  for_each_node<Call>(index, [&](const Call* call) { separable &= call->is_intrinsic(); });
  return separable;
}

/// Whether the points just past a border come from just inside it, as they do not in a wrap. It is tried on a large
/// image. Each launch checks the image that it has.
bool stays_near(const Border& border) {
  const std::string& name = axis_name(border.axis);
  Rewriter on_large_image([&](const Expr& expr) {
    const auto* parameter = expr.as<ir::Variable>();
    if (!parameter || parameter->name == name) return Expr();
    return ir::make_const(expr.type(), parameter->name.find(".min.") == std::string::npos ? 1024 : 0);
  });
  const Expr index = on_large_image.mutate(border.index);
  const ir::Interval inside = ir::solve_for_inner_interval(on_large_image.mutate(border.interior.condition), name);
  const auto is_near = [&](const Expr& at) { return ir::can_prove(abs(ir::substitute(name, at, index) - at) <= 2); };
  return !inside.is_empty() && (!inside.has_lower_bound() || is_near(inside.min - 1)) &&
         (!inside.has_upper_bound() || is_near(inside.max + 1));
}

/// Moves a read's constant distance from the point out of its indices, and returns it.
Offset take_offset(std::vector<Expr>& indices) {
  Offset offset = {0, 0};
  for (const Axis axis : {across, down}) {
    for (const Expr& index : indices) {
      const std::optional<Interior> interior = interior_of(index, axis_name(axis));
      if (!interior) continue;
      // Beside a run-time term, the constant is what remains when every variable is 0.
      Rewriter at_zero([](const Expr& e) { return e.as<ir::Variable>() ? ir::make_zero(e.type()) : Expr(); });
      offset[axis] = static_cast<int>(ir::as_const_int(ir::simplify(at_zero.mutate(interior->offset))).value_or(0));
      break;
    }
  }
  for (Expr& index : indices) {
    const Expr moved = ir::common_subexpression_elimination(shifted(index, {-offset[across], -offset[down]}));
    index = ir::substitute_in_all_lets(ir::simplify(moved));
  }
  return offset;
}

class ChainReader {
 public:
  explicit ChainReader(const Request& request) : request_(request) {}

  Chain read(const ir::Function& func) {
    std::vector<Expr> point;
    for (int d = 0; d < func.dimensions(); ++d)
      point.push_back(variable(d == request_.x   ? axis_name(across)
                               : d == request_.y ? axis_name(down)
                                                 : outer_name(d)));
    for (int i = 0; i < func.outputs(); ++i) chain_.results.push_back(*as_tap(as_stage(plane(func, point, i))));
    return std::move(chain_);
  }

 private:
  [[noreturn]] void refuse_func(const std::string& cause) const {
    refuse(request_.span, fmt::format("{} {}, so it cannot be in the window of {}", func_, cause, request_.func),
           fmt::format("store it with {}.compute_root(), and give it a kernel of its own", func_));
  }

  /// A tap of the stage that has this value.
  Expr as_stage(const Expr& value, const std::optional<Border>& border = {}) {
    if (as_tap(value) && !border) return value;
    const std::vector<Tap> taps = taps_in(value);
    const auto row_of = [](const Tap& tap) { return tap.offset[down]; };
    const int row = taps.empty() || border ? 0 : std::ranges::max(taps | std::views::transform(row_of));
    const Expr own = shifted(value, {0, -row});
    const Expr key = border ? Call::make(own.type(), "border", {own, border->index}, Call::PureExtern) : own;
    const auto [found, is_new] = numbers_.try_emplace(key, static_cast<int>(chain_.stages.size()));
    if (is_new) {
      if (chain_.stages.size() == most_stages) refuse_func("is read at too many points that are not near each other");
      chain_.stages.push_back({own, func_, border});
    }
    return tap_expr(value.type(), {found->second, {0, row}});
  }

  /// A Func's value at these indices, as a function of the point.
  Expr plane(const ir::Function& func, const std::vector<Expr>& indices, int value_index) {
    const Expr key = Call::make(func, indices, value_index);
    if (const auto found = planes_.find(key); found != planes_.end()) return found->second;
    const ir::ScopedValue<std::string> inside(func_, func.name());
    Rewriter at_indices([&](const Expr& expr) {
      const auto* name = expr.as<ir::Variable>();
      const auto found =
          name && !name->param.defined() ? std::ranges::find(func.args(), name->name) : func.args().end();
      return found == func.args().end() ? Expr() : indices[found - func.args().begin()];
    });
    const Expr value = Rewriter([&](const Expr& expr) {
                         return take_in(expr);
                       }).mutate(at_indices.mutate(ir::substitute_in_all_lets(func.values()[value_index])));
    if (!uses(value, across) && !uses(value, down) && taps_in(value).empty()) return planes_[key] = value;
    const auto has_axis = [&](Axis axis) {
      return std::ranges::any_of(indices,
                                 [&](const Expr& index) { return ir::equal(index, variable(axis_name(axis))); });
    };
    if (has_axis(across) && has_axis(down) && !input_read_by(func) && value_index == 0) ++chain_.members[func.name()];
    return planes_[key] = as_stage(value);
  }

  /// The same as `plane`. A stencil that is read through a border is computed at the point itself, and then moved.
  Expr bordered_plane(const ir::Function& func, const std::vector<Expr>& indices, int value_index) {
    std::vector<Expr> plain = indices;
    std::vector<Border> borders;
    for (const Axis axis : {across, down}) {
      const auto follows = [&](const Expr& index) { return uses(index, axis); };
      if (std::ranges::count_if(indices, follows) != 1) continue;
      Expr& index = plain[std::ranges::find_if(indices, follows) - indices.begin()];
      const std::optional<Interior> interior = interior_of(index, axis_name(axis));
      if (!interior || !ir::is_const_zero(interior->offset) || ir::is_const_one(interior->condition)) continue;
      if (const Border border{axis, index, *interior}; is_separable(index, axis) && stays_near(border)) {
        borders.push_back(border);
        index = variable(axis_name(axis));
      }
    }
    if (borders.empty() || !reads_neighbours(func)) return plane(func, indices, value_index);
    Expr value = as_stage(plane(func, plain, value_index));
    for (const Border& border : borders) value = as_stage(value, border);
    return value;
  }

  /// Whether computing one point of a Func takes several points of another.
  bool reads_neighbours(const ir::Function& func) {
    if (const auto found = reads_neighbours_.find(func.name()); found != reads_neighbours_.end()) return found->second;
    std::map<std::pair<std::string, int>, int> reads;
    bool found = false;
    for_each_read(func.definition(), [&](const Call* call) {
      found |= ++reads[{call->name, call->value_index}] > 1;
      found |=
          call->func.defined() && !is_stored(ir::Function(call->func)) && reads_neighbours(ir::Function(call->func));
    });
    return reads_neighbours_[func.name()] = found;
  }

  /// A rule for a Rewriter, which turns reads into taps and makes a stage of each part that joins two.
  Expr take_in(const Expr& expr) {
    if (const auto* call = expr.as<Call>()) {
      if (call->is_tag() || call->is_intrinsic({Call::promise_clamped, Call::unsafe_promise_clamped}))
        return call->args[0];
      if (call->call_type == Call::Halide || call->call_type == Call::Image) return take_in_read(*call);
      // The lanes at the ends compute values that nothing uses.
      if (!call->is_pure()) refuse_func(fmt::format("calls {}, which has an effect", call->name));
    }
    return taps_in(expr).size() > 1 ? as_stage(expr) : Expr();
  }

  Expr take_in_read(const Call& call) {
    std::vector<Expr> indices = call.args;
    const Offset offset = take_offset(indices);
    if (call.func.defined() && !is_stored(ir::Function(call.func)))
      return shifted(bordered_plane(ir::Function(call.func), indices, call.value_index), offset);
    const Expr read =
        Call::make(call.type, call.name, indices, call.call_type, call.func, call.value_index, call.image, call.param);
    const bool is_a_plane = (uses(read, across) && uses(read, down)) || !taps_in(read).empty();
    return shifted(is_a_plane ? as_stage(read) : read, offset);
  }

  const Request& request_;
  Chain chain_;
  std::string func_;
  std::map<Expr, int, ir::IRGraphDeepCompare> numbers_;
  std::map<Expr, Expr, ir::IRGraphDeepCompare> planes_;
  std::map<std::string, bool> reads_neighbours_;
};

}  // namespace

const std::string& axis_name(Axis axis) {
  static const std::array<std::string, 2> names = {"window.x", "window.y"};
  return names[axis];
}

std::string outer_name(int dimension) { return "window.outer" + std::to_string(dimension); }

Expr variable(const std::string& name) { return ir::Variable::make(Halide::Int(32), name); }

Expr tap_expr(const Halide::Type& type, const Tap& tap) {
  return Call::make(type, tap_name, {tap.stage, tap.offset[across], tap.offset[down]}, Call::PureExtern);
}

std::optional<Tap> as_tap(const Expr& expr) {
  const auto* call = expr.as<Call>();
  if (!call || call->name != tap_name) return {};
  const auto field = [&](int i) { return static_cast<int>(call->args[i].as<ir::IntImm>()->value); };
  return Tap{field(0), {field(1), field(2)}};
}

std::vector<Tap> taps_in(const Expr& expr) {
  std::set<Tap> taps;
  for_each_node<Call>(*expr.get(), [&](const Call* call) {
    if (const std::optional<Tap> tap = as_tap(call)) taps.insert(*tap);
  });
  return {taps.begin(), taps.end()};
}

const Call* as_buffer_read(const Expr& expr) {
  const auto* call = expr.as<Call>();
  return call && (call->call_type == Call::Halide || call->call_type == Call::Image) ? call : nullptr;
}

bool is_stored(const ir::Function& func) { return func.schedule().compute_level().is_root(); }

Chain read_chain(const Request& request, const FuncGraph& graph) {
  return ChainReader(request).read(*graph.find(request.func));
}

}  // namespace weft::window
