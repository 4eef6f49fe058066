// Each level scans short chunks side by side, and the next level scans their totals. A tile is one chunk of the last
// level. The tiles' totals are summed apart from the levels, so that a tile needs nothing of another but its carry.

#include "dsl/kernel/apply/scan_directive.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/scan.h"
#include "dsl/kernel/algorithm/undefined_values.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::Func;
using Step = Scan::Step;
/// The steps of a scan, or of one of its levels, by position.
using Steps = std::function<Step(const Expr&)>;

constexpr std::size_t most_levels = 6;
constexpr std::int64_t largest_tile = 1 << 24;

Step chosen(const Expr& condition, Step a, const Step& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = Halide::select(condition, a[i], b[i]);
  return a;
}

class ScanSplitter {
 public:
  ScanSplitter(DirectiveCall& call, Scan scan, std::vector<int> sizes)
      : call_(call), scan_(std::move(scan)), sizes_(std::move(sizes)) {
    std::string chunk = "chunk";
    while (std::ranges::count(func_.args(), chunk) > 0) chunk += '_';
    chunk_ = Halide::Var(chunk);
  }

  void split() {
    const int stage = call_.stage().index;
    before_ = copy_func(func_, new_name("before"));
    updates_of(before_).resize(stage - 1);
    add(before_);
    int tile = 1;
    for (const int size : sizes_) tile *= size;
    const Steps steps = [&](const Expr& position) { return step_at(position, tile); };
    const Expr wanted = scan_.flipped(own_), position = Halide::clamp(wanted, scan_.first, scan_.last);
    Step result = prefix(0, steps, position);
    if (!fits_one_chunk(scan_.range(), tile)) {
      const Expr number = position / tile - scan_.first / tile;
      const Func carry = carry_of(steps, tile);
      result = chosen(number == 0, result, scan_.compose(read(carry, Halide::max(number - 1, 0)), result));
    }
    func_.definition().values() = {ir::common_subexpression_elimination(Halide::select(
        wanted >= scan_.first && wanted <= scan_.last, result.back(), ir::Call::make(before_, at(own_))))};
    updates_of(func_).erase(func_.updates().begin(), func_.updates().begin() + stage);
  }

 private:
  std::string new_name(const std::string& suffix) const {
    const std::string name = func_.name() + "_" + suffix;
    if (call_.state.free_name(name) != name) {
      refuse(call_.directive.span, fmt::format("this would make a Func {}, and there is one already", name),
             "rename that Func, or split only one of the scans of a Func");
    }
    return name;
  }

  void add(const ir::Function& made) const {
    call_.state.parents[made.name()] = func_.name();
    call_.state.bind(made.name(), made);
  }

  /// Halide gives a Func another name if this process has used the wanted one.
  Func finish(const Func& draft, const std::string& suffix) const {
    const ir::Function made = copy_func(draft.function(), new_name(suffix));
    add(made);
    return Func(made);
  }

  std::vector<Expr> at(const Expr& place, const Expr& chunk = {}) const {
    std::vector<Expr> args;
    for (const std::string& var : func_.args()) args.emplace_back(Halide::Var(var));
    args[scan_.dimension] = place;
    if (chunk.defined()) args.push_back(chunk);
    return args;
  }

  Step read(const Func& func, const Expr& place, const Expr& chunk = {}) const {
    Step step;
    for (int i = 0; i < func.outputs(); ++i) step.push_back(ir::Call::make(func.function(), at(place, chunk), i));
    return step;
  }

  /// The element before the first step counts as a step too. Past the last, nothing reads the results.
  Step step_at(const Expr& position, int tile) const {
    const auto moved = [&](const Expr& value, const Expr& to) {
      return Rewriter([&](const Expr& part) -> Expr {
               const auto* call = part.as<ir::Call>();
               if (call != nullptr && call->call_type == ir::Call::Halide && call->name == func_.name())
                 return ir::Call::make(before_, call->args);
               return ir::equal(part, own_) ? scan_.flipped(to) : Expr();
             })
          .mutate(value);
    };
    const auto* own = scan_.step[0].as<ir::Call>();
    const bool only_reads_own = scan_.step.size() == 1 && own != nullptr && own->name == func_.name();
    const Expr least = scan_.first + (only_reads_own ? 0 : 1), has_steps = ir::simplify(least <= scan_.last);
    const Expr inside = Halide::clamp(position, least, scan_.last);
    Step step;
    for (const Expr& value : scan_.step) {
      // A scan of no steps must read nothing.
      const Expr guarded =
          ir::Call::make(value.type(), ir::Call::if_then_else,
                         {has_steps, moved(value, Halide::unsafe_promise_clamped(inside, least, scan_.last))},
                         ir::Call::PureIntrinsic);
      step.push_back(only_reads_own || ir::is_const_one(has_steps) ? moved(value, inside) : guarded);
    }
    if (!only_reads_own) {
      Step start = scan_.identity;
      start.back() = ir::Call::make(before_, at(scan_.flipped(scan_.first)));
      step = chosen(position == scan_.first, start, step);
    }
    return ir::can_prove(scan_.first % tile == 0) ? step : chosen(position < scan_.first, scan_.identity, step);
  }

  /// Defines a level and those above it. Gives the steps from the start of a position's tile up to it.
  Step prefix(std::size_t level, const Steps& steps, const Expr& position) const {
    const int size = sizes_[level];
    const Halide::RDom r(1, size - 1, "r");
    Func draft;
    draft(at(own_, chunk_)) = Halide::Tuple(steps(chunk_ * size + own_));
    draft(at(r, chunk_)) = Halide::Tuple(scan_.compose(read(draft, r - 1, chunk_), read(draft, r, chunk_)));
    const Func func = finish(draft, fmt::format("level{}", level));
    const Expr chunk = position / size;
    Step within = read(func, position % size, chunk);
    if (level + 1 == sizes_.size()) return within;
    int chunks = 1;
    for (std::size_t above = level + 1; above < sizes_.size(); ++above) chunks *= sizes_[above];
    const Steps totals = [&](const Expr& which) { return read(func, size - 1, which); };
    const Step earlier = prefix(level + 1, totals, chunk / chunks * chunks + Halide::max(chunk % chunks - 1, 0));
    return chosen(chunk % chunks == 0, within, scan_.compose(earlier, within));
  }

  /// The steps up to the end of each tile but the last, by the tile's number.
  Func carry_of(Steps steps, int tile) const {
    for (std::size_t level = 0; level < sizes_.size(); ++level) {
      const int size = sizes_[level];
      const Halide::RDom r(1, size - 1, "r");
      Func draft;
      draft(at(own_)) = Halide::Tuple(steps(own_ * size));
      draft(at(own_)) = Halide::Tuple(scan_.compose(read(draft, own_), steps(own_ * size + r)));
      steps = [this, sum = finish(draft, fmt::format("sum{}", level))](const Expr& which) { return read(sum, which); };
    }
    const Halide::RDom r(1, ir::simplify(Halide::max(scan_.last / tile - scan_.first / tile - 1, 0)), "r");
    Func draft;
    draft(at(own_)) = Halide::Tuple(steps(own_ + scan_.first / tile));
    draft(at(r)) = Halide::Tuple(scan_.compose(read(draft, r - 1), read(draft, r)));
    for (const std::string& tag : func_.get_trace_tags()) draft.add_trace_tag(tag);
    return finish(draft, "carry");
  }

  DirectiveCall& call_;
  ir::Function func_ = call_.stage().func, before_;
  const Scan scan_;
  const std::vector<int> sizes_;
  const Expr own_ = Halide::Var(func_.args()[scan_.dimension]);
  Expr chunk_;
};

std::vector<int> sizes_of(const DirectiveCall& call) {
  std::vector<int> sizes;
  std::int64_t tile = 1;
  for (const Term& term : call["sizes"].operands) {
    const std::int64_t size = ir::as_const_int(ir::simplify(call.state.int32(term))).value_or(0);
    tile *= size;
    if (size < 2 || tile > largest_tile || sizes.size() == most_levels) {
      refuse(
          term.span, fmt::format("{} cannot be the size of this level's chunks", to_string(term)),
          fmt::format("give up to {} constants of at least 2, whose product is at most {}", most_levels, largest_tile));
    }
    sizes.push_back(static_cast<int>(size));
  }
  if (sizes.empty())
    refuse(call["sizes"].span, "this list has no size", "give the size of each level's chunks, as in {16, 16}");
  return sizes;
}

void split_scan(DirectiveCall& call) {
  const StageRef stage = call.stage();
  const std::string name = stage.func.name();
  const Span& span = call.directive.span;
  const std::optional<Scan> scan = stage.index > 0 ? as_scan(stage.func, stage.definition) : std::nullopt;
  if (!scan) {
    refuse(span, fmt::format("{} is no scan that can be split", stage.name()),
           "it must be an update such as f(r) = a(r) * f(r - 1) + b(r) or f(r) = max(b(r), f(r - 1)), in either "
           "direction");
  }
  if (starts_undefined(stage.func) && call.state.scheduled.graph.is_output(stage.func))
    refuse(span, fmt::format("{} starts from what its buffer holds, so its scan must run in place", name),
           "remove this call");
  if (std::ranges::any_of(call.state.scheduled.origins.all(), [&](const Origins::Origin& origin) {
        return origin.func == name && origin.directive != "fast_math" && origin.directive != "split_scan";
      })) {
    refuse(span, fmt::format("{} already has directives", name), "make this the first call on it");
  }
  if (scan->rounds) call.state.require_fast_math(name, call.directive);
  ScanSplitter(call, *scan, sizes_of(call)).split();
}

}  // namespace

Handlers scan_directive() { return {{"split_scan", split_scan}}; }

}  // namespace weft
