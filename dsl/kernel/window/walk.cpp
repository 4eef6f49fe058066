#include "dsl/kernel/window/walk.h"

#include <deque>

namespace weft::window {
namespace {

class Walker {
 public:
  Walker(const Lane& lane, const Chain& chain)
      : lane_(lane), request_(lane.plan.request), chain_(chain), timeline_(chain), rows_(chain.stages.size()) {
    for (const Stage& stage : chain.stages) values_.push_back(ir::simplify(ir::common_subexpression_elimination(stage.value)));
  }

  ir::Stmt walk(const Expr& first, const Expr& last, const Expr& stores) {
    Code code;
    const Expr first_step = code.let(first - timeline_.warm_up);
    for (const auto& [stage, row] : lane_.plan.loads) readers_.try_emplace(stage, code, lane_, row);
    for (int slot = 0; slot < request_.ahead; ++slot) request_rows(code, slot, first_step + slot, last);
    std::vector<std::vector<Registers>> kept(rows_.size());
    for (std::size_t s = 0; s < rows_.size(); ++s) {
      for (int age = 0; age < timeline_.stages[s].kept; ++age) kept[s].emplace_back(code, values_[s].type(), request_.columns);
    }

    // An iteration takes one step for each slot, so that rows are renamed rather than moved.
    Code body;
    const std::string round = ir::unique_name("round");
    for (std::size_t s = 0; s < rows_.size(); ++s) {
      for (const Registers& row : kept[s]) rows_[s].push_back(row.get(body));
    }
    for (int slot = 0; slot < request_.ahead; ++slot) {
      const Expr step = body.let(first_step + variable(round) * request_.ahead + slot);
      compute_rows(body, slot, step, last);
      for (int i = 0; i < std::ssize(chain_.results); ++i) {
        Values result;
        for (int column = 0; column < request_.columns; ++column) result.push_back(read(body, chain_.results[i], column, 0));
        store_row(body, lane_, i, result, step, stores && step >= first && step <= last);
      }
    }
    for (std::size_t s = 0; s < rows_.size(); ++s) {
      for (std::size_t age = 0; age < kept[s].size(); ++age) body.add(kept[s][age].set(rows_[s][age]));
    }
    code.add(ir::For::make(round, 0, (last - first_step) / request_.ahead + 1, ir::ForType::Serial,
                           Halide::Partition::Never, Halide::DeviceAPI::None, body.finish()));
    return code.finish();
  }

 private:
  void request_rows(Code& code, int slot, const Expr& step, const Expr& last) const {
    for (const auto& [stage, reader] : readers_)
      code.add(ir::IfThenElse::make(step <= last, reader.request(slot, step + timeline_.stages[stage].lead)));
  }

  void compute_rows(Code& code, int slot, const Expr& step, const Expr& last) {
    for (const auto& [stage, reader] : readers_)
      rows_[stage].push_front(reader.take(code, slot, step + timeline_.stages[stage].lead));
    request_rows(code, slot, step + request_.ahead, last);
    for (int s = 0; s < std::ssize(rows_); ++s) {
      if (!timeline_.stages[s].is_needed || readers_.contains(s)) continue;
      const int lead = timeline_.stages[s].lead;
      Values row;
      for (int column = 0; column < request_.columns; ++column) {
        Rewriter with_taps([&](const Expr& expr) {
          const std::optional<Tap> tap = as_tap(expr);
          return tap ? read(code, *tap, column, lead) : Expr();
        });
        row.push_back(code.let(lane_.at(with_taps.mutate(values_[s]), column, step + lead)));
      }
      rows_[s].push_front(row);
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
  const Chain& chain_;
  const Timeline timeline_;
  Values values_;                         ///< By stage.
  std::vector<std::deque<Values>> rows_;  ///< By stage, the newest first.
  std::map<int, RowReader> readers_;
  std::map<std::pair<std::string, int>, Expr> shuffled_;
};

}  // namespace

ir::Stmt walk(const Lane& lane, const Chain& chain, const Expr& first, const Expr& last, const Expr& stores) {
  return Walker(lane, chain).walk(first, last, stores);
}

}  // namespace weft::window
