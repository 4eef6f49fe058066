#include "dsl/kernel/window/walk.h"

#include <deque>

#include "dsl/kernel/algorithm/byte_floats.h"

namespace weft::window {
namespace {

/// The chain with its rows counted from the bottom.
Chain upside_down(Chain chain) {
  Rewriter flip([](const Expr& expr) {
    const std::optional<Tap> tap = as_tap(expr);
    return tap ? tap_expr(expr.type(), {tap->stage, {tap->offset[across], -tap->offset[down]}}) : Expr();
  });
  for (Stage& stage : chain.stages) stage.value = flip.mutate(stage.value);
  for (Tap& tap : chain.results) tap.offset[down] *= -1;
  return chain;
}

/// Steps count up in either direction, so upwards a row's number is the negative of its step.
class Walker {
 public:
  Walker(const Lane& lane, const Chain& chain, Direction direction, const Expr& top, const Expr& bottom, Expr stores)
      : lane_(lane),
        request_(lane.plan.request),
        sign_(direction == Direction::downwards ? 1 : -1),
        chain_(sign_ > 0 ? chain : upside_down(chain)),
        timeline_(chain_),
        first_(sign_ > 0 ? top : -bottom),
        last_(sign_ > 0 ? bottom : -top),
        stores_(std::move(stores)),
        rows_(chain.stages.size()) {
    for (std::size_t s = 0; s < rows_.size(); ++s) {
      values_.push_back(ir::simplify(ir::common_subexpression_elimination(chain_.stages[s].value)));
      rows_[s].assign(timeline_.stages[s].kept, zeros(s));
    }
  }

  ir::Stmt walk() {
    Code code;
    const Expr start = code.let(first_ - timeline_.warm_up);
    for (const auto& [stage, row] : lane_.plan.loads) readers_.try_emplace(stage, code, lane_, row);
    for (int slot = 0; slot < request_.ahead; ++slot) request_rows(code, slot, start + slot);
    // A warm-up that is written out starts each stage only when it must.
    const int written_out = timeline_.has_thick_halo() && !lane_.is_at_edge ? timeline_.warm_up : 0;
    for (int i = 0; i < written_out; ++i) compute_rows(code, i % request_.ahead, start + i, timeline_.warm_up - i);
    std::vector<std::vector<Registers>> kept(rows_.size());
    for (std::size_t s = 0; s < rows_.size(); ++s) {
      for (int age = 0; age < timeline_.stages[s].kept; ++age)
        kept[s].emplace_back(code, values_[s].type(), request_.columns);
    }
    const auto keep_rows = [&](Code& in) {
      for (std::size_t s = 0; s < rows_.size(); ++s) {
        for (std::size_t age = 0; age < kept[s].size(); ++age) in.add(kept[s][age].set(rows_[s][age]));
      }
    };
    keep_rows(code);

    // An iteration takes one step for each slot, so that rows are renamed rather than moved.
    Code body;
    const std::string round = ir::unique_name("round");
    for (std::size_t s = 0; s < rows_.size(); ++s) {
      for (std::size_t age = 0; age < kept[s].size(); ++age) rows_[s][age] = kept[s][age].get(body);
    }
    for (int i = written_out; i < written_out + request_.ahead; ++i) {
      const Expr step = body.let(start + variable(round) * request_.ahead + i);
      compute_rows(body, i % request_.ahead, step, 0);
      store_rows(body, step, written_out == 0 ? stores_ && step >= first_ : stores_);
    }
    keep_rows(body);
    code.add(ir::For::make(round, 0, (last_ - start - written_out) / request_.ahead + 1, ir::ForType::Serial,
                           Halide::Partition::Never, Halide::DeviceAPI::None, body.finish()));
    return code.finish();
  }

 private:
  Values zeros(std::size_t stage) const {
    Values row(request_.columns, zero_of(values_[stage].type()));
    return row;
  }

  Expr row_of(int stage, const Expr& step) const { return (step + timeline_.stages[stage].lead) * sign_; }

  void request_rows(Code& code, int slot, const Expr& step) const {
    for (const auto& [stage, reader] : readers_)
      code.add(ir::IfThenElse::make(step <= last_, reader.request(slot, row_of(stage, step))));
  }

  /// Leaves out the stages that need not start this many steps `early`.
  void compute_rows(Code& code, int slot, const Expr& step, int early) {
    for (const auto& [stage, reader] : readers_) rows_[stage].push_front(reader.take(code, slot, row_of(stage, step)));
    for (int s = 0; s < std::ssize(rows_); ++s) {
      const Timeline::Entry& entry = timeline_.stages[s];
      if (!entry.is_needed || readers_.contains(s)) continue;
      Values row = zeros(s);
      for (int column = 0; column < request_.columns && early <= entry.warm_up; ++column) {
        Rewriter with_taps([&](const Expr& expr) {
          const std::optional<Tap> tap = as_tap(expr);
          return tap ? read(code, *tap, column, entry.lead) : Expr();
        });
        row[column] = code.let(lane_.at(with_taps.mutate(values_[s]), column, row_of(s, step)));
      }
      rows_[s].push_front(row);
    }
    // Only now are the slot's registers free. An earlier load would get others, and the move back would wait for it.
    request_rows(code, slot, step + request_.ahead);
  }

  void store_rows(Code& code, const Expr& step, const Expr& stores) {
    for (int i = 0; i < std::ssize(chain_.results); ++i) {
      Values result;
      for (int column = 0; column < request_.columns; ++column)
        result.push_back(read(code, chain_.results[i], column, 0));
      store_row(code, lane_, i, result, step * sign_, stores && step <= last_);
    }
  }

  Expr read(Code& code, const Tap& tap, int column, int readers_lead) {
    const int at = column + tap.offset[across] * lane_.plan.channels;
    const Expr& own = rows_[tap.stage][timeline_.age(tap, readers_lead)][ir::mod_imp(at, request_.columns)];
    const int distance = ir::div_imp(at, request_.columns);
    if (distance == 0 || ir::is_const(own)) return own;
    Expr& neighbours = shuffled_[{own.as<ir::Variable>()->name, distance}];
    if (!neighbours.defined()) neighbours = from_lane(code, own, distance);
    return neighbours;
  }

  const Lane& lane_;
  const Request& request_;
  const int sign_;
  const Chain chain_;
  const Timeline timeline_;
  const Expr first_;
  const Expr last_;
  const Expr stores_;
  Values values_;                         ///< By stage.
  std::vector<std::deque<Values>> rows_;  ///< By stage, the newest first.
  std::map<int, RowReader> readers_;
  std::map<std::pair<std::string, int>, Expr> shuffled_;
};

}  // namespace

ir::Stmt walk(const Lane& lane, const Chain& chain, Direction direction, const Expr& top, const Expr& bottom,
              const Expr& stores) {
  return Walker(lane, chain, direction, top, bottom, stores).walk();
}

}  // namespace weft::window
