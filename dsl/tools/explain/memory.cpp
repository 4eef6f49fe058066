#include "dsl/tools/explain/memory.h"

#include <algorithm>

#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/workarounds/bound_thread_storage.h"
#include "dsl/tools/explain/nest.h"

namespace weft {
namespace {

struct Allocation {
  std::string func;
  Storage storage;
  const NestStatement* statement = nullptr;
  int last_use = 0;  ///< The position of the last statement that needs it.
};

bool is_thread_loop(const NestStatement* loop) {
  const ir::ForType type = loop->as<ir::For>()->for_type;
  return type == ir::ForType::GPUThread || type == ir::ForType::GPULane;
}

/// Returns the statement that allocates a Realize's memory: its HoistedStorage if it has one, or else the Realize.
const NestStatement* site_of(const NestStatement& realize) {
  for (const NestStatement* statement = realize.parent; statement != nullptr; statement = statement->parent) {
    const auto* hoisted = statement->as<ir::HoistedStorage>();
    if (hoisted && hoisted->name == realize.as<ir::Realize>()->name) return statement;
  }
  return &realize;
}

/// The product of the extents of those loops around a statement that pass the test.
template <class Test>
double width_around(const NestStatement& statement, const Test& test) {
  double width = 1;
  for (const NestStatement* loop : statement.loops()) width *= test(loop) ? static_cast<double>(loop->extents[0]) : 1;
  return width;
}

Storage size_of(const NestStatement& realize, const ir::Function& func) {
  const auto constant = [](const Expr& expr, std::int64_t otherwise) {
    return expr.defined() ? ir::as_const_int(expr).value_or(otherwise) : otherwise;
  };
  Storage storage{.extents = realize.extents};
  for (const Halide::Type& type : func.output_types()) storage.bytes += type.bytes();
  storage.bytes *= static_cast<double>(constant(func.schedule().ring_buffer(), 1));
  const std::vector<int> order = storage_order(func);
  for (std::size_t i = 0; i < order.size(); ++i) {
    const ir::StorageDim& rule = func.schedule().storage_dims()[i];
    std::int64_t& extent = storage.extents[order[i]];
    const std::int64_t alignment = constant(rule.alignment, 1);
    extent = (std::max<std::int64_t>(constant(rule.bound, extent), 0) + alignment - 1) / alignment * alignment;
    storage.bytes *= static_cast<double>(extent);
  }
  return storage;
}

using Halide::MemoryType;

void place_on_gpu(Storage& storage, const NestStatement& site, MemoryType type) {
  const bool in_thread = std::ranges::any_of(site.loops(), is_thread_loop);
  storage.per = in_thread ? "thread" : "block";
  storage.fits = type == MemoryType::Heap                                                    ? "global"
                 : type == MemoryType::GPUShared || (type == MemoryType::Auto && !in_thread) ? "shared"
                                                                                             : "registers";
  const bool in_block_only = storage.fits != "global";
  storage.copies = width_around(site, [&](const NestStatement* loop) {
    return in_block_only ? is_thread_loop(loop) : is_gpu_loop(loop->as<ir::For>()->for_type);
  });
}

void place_on_host(Storage& storage, const NestStatement& site, const ir::Realize* realize, const Machine& machine) {
  const double tasks = width_around(
      site, [](const NestStatement* loop) { return loop->as<ir::For>()->for_type == ir::ForType::Parallel; });
  storage.copies = std::min<double>(tasks, machine.threads);
  storage.per = site.loops().empty() ? "run" : tasks > 1 ? "thread" : "tile";
  storage.fits = realize->memory_type == Halide::MemoryType::Register ? "registers"
                 : storage.bytes <= machine.l1_bytes                  ? "L1"
                 : storage.bytes <= machine.l2_bytes                  ? "L2"
                 : storage.bytes * storage.copies <= machine.l3_bytes ? "L3"
                                                                      : "memory";
}

std::vector<Allocation> allocations_of(const LoopNest& nest, const ExecutionCounts& executions,
                                       const Machine& machine) {
  std::map<std::string, std::vector<const NestStatement*>> uses;
  for (const NestStatement* provide : executions.running<ir::Provide>()) {
    std::set<std::string> touched = {provide->as<ir::Provide>()->name};
    for_each_node<ir::Call>(provide->stmt, [&](const ir::Call* call) { touched.insert(call->name); });
    for (const std::string& name : touched) uses[name].push_back(provide);
  }
  for (const NestStatement* producer : executions.running<ir::ProducerConsumer>()) {
    const ir::Function& func = *nest.scheduled.graph.find(producer->as<ir::ProducerConsumer>()->name);
    if (!func.has_extern_definition()) continue;
    for (const ir::Function& callee : callees(func)) uses[callee.name()].push_back(producer);
  }

  const std::set<std::string> spilled = spilled_funcs(nest.stmt, nest.scheduled.graph);
  std::vector<Allocation> allocations;
  for (const NestStatement* statement : executions.running<ir::Realize>()) {
    const auto* realize = statement->as<ir::Realize>();
    const NestStatement& site = *site_of(*statement);
    Allocation allocation{realize->name, size_of(*statement, *nest.scheduled.graph.find(realize->name)), &site};
    Storage& storage = allocation.storage;
    storage.bytes *= width_around(
        site, [](const NestStatement* loop) { return loop->as<ir::For>()->for_type == ir::ForType::Vectorized; });
    if (site.gpu_kernel()) {
      place_on_gpu(storage, site, spilled.contains(realize->name) ? MemoryType::Heap : realize->memory_type);
    } else {
      place_on_host(storage, site, realize, machine);
    }
    for (const NestStatement* use : uses[realize->name]) {
      if (!site.contains(*use)) continue;
      if (use->gpu_kernel() && !site.gpu_kernel()) storage.fits = "global";
      // A use inside a loop keeps the storage live until the end of that loop.
      allocation.last_use = std::max(allocation.last_use, use->last);
      for (const NestStatement* loop : use->loops()) {
        if (site.contains(*loop)) allocation.last_use = std::max(allocation.last_use, loop->last);
      }
    }
    allocations.push_back(allocation);
  }
  return allocations;
}

/// The peak total of live bytes among the allocations that pass the test.
template <class Test>
double peak_of(const std::vector<Allocation>& allocations, const Test& counts) {
  double peak = 0;
  for (const Allocation& latest : allocations) {
    double bytes = 0;
    for (const Allocation& other : allocations) {
      const bool live =
          other.statement->position <= latest.statement->position && latest.statement->position <= other.last_use;
      if (live && counts(other)) bytes += other.storage.bytes * other.storage.copies;
    }
    peak = std::max(peak, bytes);
  }
  return peak;
}

/// Assigns each GPU loop to x, y or z by the number of loops of its kind inside it, as Halide does. Returns the nesting
/// depths of the block loops and of the thread loops.
std::pair<int, int> measure_launch(const NestStatement& statement, GpuLaunch& launch) {
  int blocks = 0;
  int threads = 0;
  for (const NestStatement* inner : statement.inner) {
    const auto [inner_blocks, inner_threads] = measure_launch(*inner, launch);
    blocks = std::max(blocks, inner_blocks);
    threads = std::max(threads, inner_threads);
  }
  const auto* loop = statement.as<ir::For>();
  if (loop && is_gpu_loop(loop->for_type)) {
    const int dimension = is_thread_loop(&statement) ? threads++ : blocks++;
    std::vector<std::int64_t>& extents = is_thread_loop(&statement) ? launch.block : launch.grid;
    if (statement.runs > 0 && dimension < 3) extents[dimension] = std::max(extents[dimension], statement.extents[0]);
  }
  return {blocks, threads};
}

}  // namespace

std::vector<int> storage_order(const ir::Function& func) {
  std::vector<int> order;
  for (const ir::StorageDim& dimension : func.schedule().storage_dims()) {
    order.push_back(static_cast<int>(std::ranges::find(func.args(), dimension.var) - func.args().begin()));
  }
  return order;
}

MemoryUse memory_use(const LoopNest& nest, const ExecutionCounts& executions, const Machine& machine) {
  const std::vector<Allocation> allocations = allocations_of(nest, executions, machine);
  MemoryUse use;
  for (const Allocation& allocation : allocations) {
    Storage& largest = use.storage[allocation.func];
    if (allocation.storage.bytes >= largest.bytes) largest = allocation.storage;
  }
  use.peak_bytes = peak_of(
      allocations, [](const Allocation& a) { return !a.statement->gpu_kernel() || a.storage.fits == "global"; });

  for (const NestStatement* loop : executions.running<ir::For>()) {
    if (!is_gpu_loop(loop->as<ir::For>()->for_type) || loop->gpu_kernel()) continue;
    const LoopName name = *parse_loop_name(loop->as<ir::For>()->name);
    GpuLaunch& launch = use.launches.emplace_back(GpuLaunch{name.func, name.stage, {1, 1, 1}, {1, 1, 1}});
    measure_launch(*loop, launch);
    launch.count = loop->parent ? loop->parent->runs : 1;
    launch.shared_bytes = peak_of(
        allocations, [&](const Allocation& a) { return loop->contains(*a.statement) && a.storage.fits == "shared"; });
  }
  return use;
}

}  // namespace weft
