#include "dsl/kernel/lower/workarounds/lane_barriers.h"

#include <algorithm>
#include <set>

#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/lower/gpu/device_code.h"

namespace weft {
namespace {

using Names = std::set<std::string>;

/// It waits for the lanes in a mask, and returns those of them for which a condition holds.
const std::string barrier_name = "weft_lane_barrier";

const Halide::Type mask_type = Halide::UInt(32);

Expr barrier(const Expr& lanes, const Expr& condition = ir::const_true()) {
  return ir::Call::make(mask_type, barrier_name, {lanes, Halide::cast(mask_type, condition)}, ir::Call::Extern);
}

template <class Node>
Names names_in(const ir::Stmt& stmt) {
  Names names;
  for_each_node<Node>(stmt, [&](const Node* node) { names.insert(node->name); });
  return names;
}

/// Works on the body of one loop over lanes. A barrier names the lanes that reach it, which each branch narrows.
class BarrierInserter : public ir::IRMutator {
 public:
  BarrierInserter(Names shared, Expr lanes) : shared_(std::move(shared)), lanes_(std::move(lanes)) {}

 private:
  using ir::IRMutator::visit;

  /// Whether one of two statements may write what the other reads or writes.
  bool conflict(const ir::Stmt& a, const ir::Stmt& b) const {
    const Names a_stores = names_in<ir::Store>(a), a_loads = names_in<ir::Load>(a);
    const Names b_stores = names_in<ir::Store>(b), b_loads = names_in<ir::Load>(b);
    return std::ranges::any_of(shared_, [&](const std::string& name) {
      return b_stores.contains(name) ? a_stores.contains(name) || a_loads.contains(name)
                                     : b_loads.contains(name) && a_stores.contains(name);
    });
  }

  ir::Stmt mutate_for(const Expr& lanes, const ir::Stmt& stmt) {
    const ir::ScopedValue<Expr> narrowed(lanes_, lanes);
    return mutate(stmt);
  }

  ir::Stmt visit(const ir::Block* block) override {
    if (!conflict(block->first, block->rest)) return ir::IRMutator::visit(block);
    return ir::Block::make({mutate(block->first), ir::Evaluate::make(barrier(lanes_)), mutate(block->rest)});
  }

  ir::Stmt visit(const ir::IfThenElse* branch) override {
    const std::string name = ir::unique_name("lanes");
    const Expr taken = ir::Variable::make(mask_type, name);
    const ir::Stmt then = mutate_for(taken, branch->then_case);
    const ir::Stmt otherwise = mutate_for(lanes_ & ~taken, branch->else_case);
    if (then.same_as(branch->then_case) && otherwise.same_as(branch->else_case)) return branch;
    return ir::LetStmt::make(name, barrier(lanes_, branch->condition),
                             ir::IfThenElse::make(branch->condition, then, otherwise));
  }

  /// Lanes may leave a loop at different steps, so each step finds those that go on.
  ir::Stmt visit(const ir::For* loop) override {
    const std::string name = ir::unique_name("lanes");
    const Expr running = ir::Load::make(mask_type, name, 0, {}, {}, ir::const_true(), {});
    const ir::Stmt body = mutate_for(running, loop->body);
    if (body.same_as(loop->body)) return loop;
    const auto narrow = [&](const Expr& lanes, const Expr& condition) {
      return ir::Store::make(name, barrier(lanes, condition), 0, {}, ir::const_true(), {});
    };
    const Expr goes_on = ir::Variable::make(Halide::Int(32), loop->name) + 1 < loop->min + loop->extent;
    const ir::Stmt steps = ir::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                                         loop->device_api, ir::Block::make(body, narrow(running, goes_on)));
    return ir::Allocate::make(name, mask_type, Halide::MemoryType::Stack, {1}, ir::const_true(),
                              ir::Block::make(narrow(lanes_, loop->extent > 0), steps));
  }

  const Names shared_;
  Expr lanes_;
};

class LaneLoopFinder : public ir::IRMutator {
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    if (loop->for_type == ir::ForType::GPUThread) {
      const ir::ScopedValue<Expr> row(row_, row_ * loop->extent + ir::Variable::make(Halide::Int(32), loop->name));
      return ir::IRMutator::visit(loop);
    }
    if (loop->for_type != ir::ForType::GPULane) return ir::IRMutator::visit(loop);
    const Names loaded = names_in<ir::Load>(loop->body), own = names_in<ir::Allocate>(loop->body);
    Names shared = names_in<ir::Store>(loop->body);
    std::erase_if(shared, [&](const std::string& name) { return !loaded.contains(name) || own.contains(name); });
    if (shared.empty()) return loop;
    // Halide has rounded the lanes up to a power of two, and a warp holds as many rows of them as fit.
    const Expr width = Halide::cast(mask_type, loop->extent);
    const Expr lanes = (mask_type.max() >> (32 - width)) << (Halide::cast(mask_type, row_) * width % 32);
    return ir::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api,
                         BarrierInserter(shared, ir::simplify(lanes)).mutate(loop->body));
  }

  Expr row_ = 0;
};

}  // namespace

void keep_lanes_together(const FuncGraph& graph) {
  const auto has_lanes = [](const ir::Definition& definition) {
    return std::ranges::count(definition.schedule().dims(), ir::ForType::GPULane, &ir::Dim::for_type) > 0;
  };
  for (const ir::Function& func : graph.funcs) {
    if (std::ranges::none_of(definitions_of(func), has_lanes)) continue;
    for (const Sites around = placements_of(graph).at(func.name()).around; const Site& site : around) {
      if (site.type != ir::ForType::Serial) continue;
      for (ir::Definition definition : definitions_of(*graph.find(site.func))) {
        for (ir::Dim& loop : definition.schedule().dims()) {
          if (leaf_name(loop.var) == site.var) loop.partition_policy = Halide::Partition::Never;
        }
      }
    }
  }
}

ir::Stmt synchronise_lanes(const ir::Stmt& stmt, const Halide::Target& target) {
  if (target.get_cuda_capability_lower_bound() < 70) return stmt;
  return rewrite_kernels(stmt, [](const ir::Stmt& kernel) { return LaneLoopFinder().mutate(kernel); });
}

std::string define_lane_barrier(const std::string& ptx) {
  const std::size_t name = ptx.find(barrier_name);
  if (name == std::string::npos) return ptx;
  const std::size_t start = ptx.rfind(".extern", name), end = ptx.find(';', name) + 1;
  return ptx.substr(0, start) + ".func (.param .b32 result) " + barrier_name + R"((.param .b32 lanes, .param .b32 holds)
{
	.reg .b32 m, c;
	.reg .pred p;
	ld.param.b32 m, [lanes];
	ld.param.b32 c, [holds];
	setp.ne.u32 p, c, 0;
	bar.warp.sync m;
	vote.sync.ballot.b32 c, p, m;
	and.b32 c, c, m;
	st.param.b32 [result], c;
	ret;
})" + ptx.substr(end);
}

}  // namespace weft
