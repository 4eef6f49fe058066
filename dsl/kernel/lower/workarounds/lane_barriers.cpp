#include "dsl/kernel/lower/workarounds/lane_barriers.h"

#include <algorithm>
#include <map>
#include <ranges>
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

/// Finds the buffers in which one lane may touch an element that is not its own. A lane owns the elements whose index,
/// modulo the number of lanes, is its own number.
class ForeignAccessFinder : public ir::IRVisitor {
 public:
  ForeignAccessFinder(const std::string& variable, int lane, int width, Names& found)
      : lane_(lane), width_(width), found_(found) {
    residues_.push(variable, {0, lane});
  }

 private:
  using ir::IRVisitor::visit;

  ir::ModulusRemainder residue_of(const Expr& expr) const {
    return expr.type() == Halide::Int(32) ? ir::modulus_remainder(expr, residues_) : ir::ModulusRemainder();
  }

  template <class Node>
  void visit_let(const Node* let) {
    let->value.accept(this);
    const ir::ScopedBinding<ir::ModulusRemainder> binding(residues_, let->name, residue_of(let->value));
    let->body.accept(this);
  }

  template <class Node>
  void visit_access(const Node* access, const Halide::Type& type) {
    // Funcs of several types may take turns in one buffer, and their indices then count in different units.
    if (bits_.emplace(access->name, type.bits()).first->second != type.bits()) found_.insert(access->name);
    const ir::ModulusRemainder residue = residue_of(access->index);
    if (residue.modulus % width_ != 0 || (residue.remainder - lane_) % width_ != 0) found_.insert(access->name);
    ir::IRVisitor::visit(access);
  }

  void visit(const ir::Let* let) override { visit_let(let); }
  void visit(const ir::LetStmt* let) override { visit_let(let); }
  void visit(const ir::Load* load) override { visit_access(load, load->type); }
  void visit(const ir::Store* store) override { visit_access(store, store->value.type()); }

  int lane_, width_;
  Names& found_;
  std::map<std::string, int> bits_;
  ir::Scope<ir::ModulusRemainder> residues_;
};

/// Works on the body of one loop over lanes. A barrier names the lanes that reach it, which each branch narrows.
class BarrierInserter : public ir::IRMutator {
 public:
  BarrierInserter(const FuncGraph& graph, Names shared, Expr lanes)
      : graph_(graph), shared_(std::move(shared)), lanes_(std::move(lanes)) {}

 private:
  using ir::IRMutator::visit;

  /// Whether one of two statements may write what the other reads or writes.
  bool conflict(const ir::Stmt& a, const ir::Stmt& b) const {
    const Names a_stores = names_in<ir::Store>(a), a_loads = names_in<ir::Load>(a);
    const Names b_stores = names_in<ir::Store>(b), b_loads = names_in<ir::Load>(b);
    return std::ranges::any_of(shared_, [&](const std::string& name) {
      return b_stores.contains(name) ? (may_overwrite_ && a_stores.contains(name)) || a_loads.contains(name)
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

  /// A Func with no updates gives each element one value, so the order of its stores does not matter.
  ir::Stmt visit(const ir::ProducerConsumer* node) override {
    const ir::Function* func = graph_.find(node->name);
    const ir::ScopedValue<bool> inside(may_overwrite_, node->is_producer ? !func || !func->is_pure() : may_overwrite_);
    return ir::IRMutator::visit(node);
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

  const FuncGraph& graph_;
  const Names shared_;
  Expr lanes_;
  bool may_overwrite_ = true;
};

class LaneLoopFinder : public ir::IRMutator {
 public:
  explicit LaneLoopFinder(const FuncGraph& graph) : graph_(graph) {}

 private:
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::LetStmt* let) override {
    lets_.push_back(let);
    ir::Stmt result = ir::IRMutator::visit(let);
    lets_.pop_back();
    return result;
  }

  /// The buffers through which one lane of a loop may pass a value to another.
  Names shared_in(const ir::For& loop) const {
    const Names loaded = names_in<ir::Load>(loop.body), own = names_in<ir::Allocate>(loop.body);
    Names shared = names_in<ir::Store>(loop.body);
    std::erase_if(shared, [&](const std::string& name) { return !loaded.contains(name) || own.contains(name); });
    const auto width = ir::as_const_int(loop.extent);
    if (shared.empty() || !width) return shared;
    ir::Stmt body = loop.body;
    for (const ir::LetStmt* let : lets_ | std::views::reverse) body = ir::LetStmt::make(let->name, let->value, body);
    Names foreign;
    for (int lane = 0; lane < *width; ++lane) {
      ForeignAccessFinder finder(loop.name, lane, static_cast<int>(*width), foreign);
      body.accept(&finder);
    }
    std::erase_if(shared, [&](const std::string& name) { return !foreign.contains(name); });
    return shared;
  }

  ir::Stmt visit(const ir::For* loop) override {
    if (loop->for_type == ir::ForType::GPUThread) {
      const ir::ScopedValue<Expr> row(row_, row_ * loop->extent + ir::Variable::make(Halide::Int(32), loop->name));
      return ir::IRMutator::visit(loop);
    }
    if (loop->for_type != ir::ForType::GPULane) return ir::IRMutator::visit(loop);
    const Names shared = shared_in(*loop);
    if (shared.empty()) return loop;
    // Halide has rounded the lanes up to a power of two, and a warp holds as many rows of them as fit.
    const Expr width = Halide::cast(mask_type, loop->extent);
    const Expr lanes = (mask_type.max() >> (32 - width)) << (Halide::cast(mask_type, row_) * width % 32);
    return ir::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api,
                         BarrierInserter(graph_, shared, ir::simplify(lanes)).mutate(loop->body));
  }

  const FuncGraph& graph_;
  Expr row_ = 0;
  std::vector<const ir::LetStmt*> lets_;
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

ir::Stmt synchronise_lanes(const ir::Stmt& stmt, const FuncGraph& graph, const Halide::Target& target) {
  if (target.get_cuda_capability_lower_bound() < 70) return stmt;
  return rewrite_kernels(stmt, [&](const ir::Stmt& kernel) { return LaneLoopFinder(graph).mutate(kernel); });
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
