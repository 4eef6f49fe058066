#include "dsl/kernel/lower/workarounds/codegen_faults.h"

namespace weft {
namespace {

// The back end slices a masked access into vectors of at least this size.
constexpr int host_vector_bytes = 16;
constexpr int cuda_vector_bytes = 8;

constexpr int mutexes_per_func = 1024;

class FaultAvoider : public ir::IRMutator {
  using ir::IRMutator::visit;

  /// The back end cannot mask a last slice of one lane, or make alias metadata for a negative constant index. Hiding
  /// the ramp behind a let makes it access one lane at a time.
  Expr safe_index(const Expr& index, const Halide::Type& type, const Expr& predicate) const {
    const auto* ramp = index.as<ir::Ramp>();
    if (!ramp) return index;
    const bool lone_lane = !ir::is_const_one(predicate) && (type.lanes() - 1) % (vector_bytes_ / type.bytes()) == 0;
    if (!lone_lane && !ir::is_negative_const(ramp->base)) return index;
    const std::string name = ir::unique_name("lanes");
    return ir::Let::make(name, index, ir::Variable::make(index.type(), name));
  }

  Expr visit(const ir::Load* load) override {
    return ir::Load::make(load->type, load->name, safe_index(mutate(load->index), load->type, load->predicate),
                          load->image, load->param, mutate(load->predicate), load->alignment);
  }

  ir::Stmt visit(const ir::Store* store) override {
    return ir::Store::make(store->name, mutate(store->value),
                           safe_index(mutate(store->index), store->value.type(), store->predicate), store->param,
                           mutate(store->predicate), store->alignment);
  }

  /// Halide gives an atomic update a mutex for each element, at the index of its store. That index is too wide for the
  /// call, and lies past the array if rows are padded, so the elements share a fixed number of mutexes.
  Expr visit(const ir::Call* call) override {
    Expr mutated = ir::IRMutator::visit(call);
    std::vector<Expr> args = mutated.as<ir::Call>()->args;
    if (call->name == "halide_mutex_array_create") {
      args[0] = ir::make_const(args[0].type(), mutexes_per_func);
    } else if (call->name == "halide_mutex_array_lock" || call->name == "halide_mutex_array_unlock") {
      args[1] = Halide::cast<int>(args[1] % mutexes_per_func);
    } else {
      return mutated;
    }
    return ir::Call::make(call->type, call->name, args, call->call_type);
  }

  ir::Stmt visit(const ir::For* loop) override {
    if (loop->device_api == Halide::DeviceAPI::CUDA) {
      const ir::ScopedValue<int> on_device(vector_bytes_, cuda_vector_bytes);
      return ir::IRMutator::visit(loop);
    }
    const bool on_host = loop->device_api == Halide::DeviceAPI::None || loop->device_api == Halide::DeviceAPI::Host;
    return on_host ? ir::IRMutator::visit(loop) : loop;
  }

  int vector_bytes_ = host_vector_bytes;
};

class AssertSeparator : public ir::IRMutator {
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::AssertStmt* check) override { return ir::Block::make(check, ir::Evaluate::make(0)); }
};

}  // namespace

ir::Stmt avoid_codegen_faults(const ir::Stmt& stmt) { return FaultAvoider().mutate(stmt); }

ir::Stmt separate_assertions(const ir::Stmt& stmt) {
  bool profiles = false;
  for_each_node<ir::Call>(stmt,
                          [&](const ir::Call* call) { profiles |= call->name == "halide_profiler_instance_start"; });
  return profiles ? AssertSeparator().mutate(stmt) : stmt;
}

}  // namespace weft
