#include <fmt/format.h>

#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/lower/checks/check_resources.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

class ResourceChecker : public ir::IRVisitor {
 public:
  explicit ResourceChecker(const ScheduledGraph& scheduled) : scheduled_(scheduled) {}

 private:
  using ir::IRVisitor::visit;

  /// An upper bound on a size, if one is known.
  std::optional<double> most(const Expr& size) const {
    const ir::ConstantInterval bounds = ir::constant_integer_bounds(size, bounds_);
    if (bounds.max_defined && bounds.max < (1 << 30)) return bounds.max;
    if (const auto* load = size.as<ir::Load>(); load && host_sizes_.contains(load->name))
      return host_sizes_.at(load->name);
    // The extents of a guarded tile have no lower bound, but none is negative where the tile is not empty.
    const auto combine = [&](const auto* node, const auto& operation) -> std::optional<double> {
      const std::optional<double> a = most(node->a), b = most(node->b);
      return a >= 0 && b >= 0 ? std::optional<double>(operation(*a, *b)) : std::nullopt;
    };
    if (const auto* product = size.as<ir::Mul>()) return combine(product, std::multiplies());
    if (const auto* sum = size.as<ir::Add>()) return combine(sum, std::plus());
    if (const auto* larger = size.as<ir::Max>()) return combine(larger, std::ranges::max);
    if (const auto* let = size.as<ir::Let>()) return most(ir::substitute(let->name, let->value, let->body));
    return std::nullopt;
  }

  /// Where blocks differ in the shared memory that they need, Halide finds the largest in a loop on the host.
  void visit(const ir::Store* store) override {
    if (store->name.ends_with(".shared_size")) host_sizes_[store->name] = most(store->value);
  }

  void visit(const ir::LetStmt* let) override {
    const bool integer = let->value.type() == Halide::Int(32);
    ir::ConstantInterval bounds = integer ? ir::constant_integer_bounds(let->value, bounds_) : ir::ConstantInterval();
    if (const std::optional<double> size = integer ? most(let->value) : std::nullopt; size && *size < (1 << 30)) {
      bounds.max = static_cast<std::int64_t>(*size);
      bounds.max_defined = true;
    }
    const ir::ScopedBinding<ir::ConstantInterval> binding(bounds_, let->name, bounds);
    let->body.accept(this);
  }

  void visit(const ir::For* loop) override {
    const bool starts_kernel = is_gpu_loop(loop->for_type) && kernel_.empty();
    const ir::ScopedValue<std::string> kernel(kernel_, starts_kernel ? parse_loop_name(loop->name)->func : kernel_);
    const ir::ScopedValue<double> threads(threads_);
    if (loop->for_type == ir::ForType::GPUThread || loop->for_type == ir::ForType::GPULane) {
      check_threads(loop);
    }
    loop->body.accept(this);
  }

  void check_threads(const ir::For* loop) {
    const std::optional<double> extent = most(loop->extent);
    if (!extent) {
      refuse(thread_span(), fmt::format("the threads in a block of {} grow with the size of the data", kernel_),
             "split the loop by a constant and give gpu_threads the inner part, or use gpu_tile");
    }
    threads_ *= *extent;
    const bool is_z = loop->name.ends_with(ir::gpu_thread_name(2));
    if (is_z && *extent > limits::gpu_threads_z) {
      refuse(thread_span(),
             fmt::format("a block of {} has {} threads in its third dimension, and the limit is {}", kernel_, *extent,
                         limits::gpu_threads_z),
             "make the long dimension the first");
    }
    bool innermost = true;
    for_each_node<ir::For>(loop->body, [&](const ir::For* inner) { innermost &= !is_gpu_loop(inner->for_type); });
    if (innermost && threads_ > limits::gpu_threads) {
      refuse(thread_span(),
             fmt::format("a block of {} has {} threads, and the limit is {}", kernel_, threads_, limits::gpu_threads),
             "use a smaller tile, such as 32 by 8; a producer's threads include its halo");
    }
  }

  /// Halide moves per-thread storage of non-constant size to global memory, and may underestimate its size there.
  void check_spilled(const ir::Allocate* allocate) const {
    if (allocate->free_function != "halide_device_free_as_destructor") return;
    for (const ir::Function& func : scheduled_.graph.funcs) {
      const bool holds = allocate->name.starts_with(func.name() + ".") ||
                         allocate->name.find("__" + func.name() + ".") != std::string::npos;
      if (!holds || func.schedule().memory_type() != Halide::MemoryType::Auto) continue;
      refuse(scheduled_.origins.nearest(func.name(), {"compute_at", "store_at"}),
             fmt::format("the storage of {} in each GPU thread has no constant bound on its size", func.name()),
             "compute it at a loop further in, or bound it with bound_extent");
    }
  }

  void visit(const ir::Allocate* allocate) override {
    check_spilled(allocate);
    double bytes = allocate->type.bytes() * allocate->type.lanes();
    bool bounded = true;
    for (const Expr& extent : allocate->extents) {
      bounded &= most(extent).has_value();
      bytes *= most(extent).value_or(1);
    }
    const bool shared = allocate->memory_type == Halide::MemoryType::GPUShared;
    const bool stack =
        (allocate->memory_type == Halide::MemoryType::Stack && allocate->constant_allocation_size() > 0) ||
        allocate->memory_type == Halide::MemoryType::Register;
    const ir::ScopedValue<double> shared_bytes(shared_bytes_, shared_bytes_ + (shared ? bytes : 0));
    const ir::ScopedValue<double> stack_bytes(stack_bytes_, stack_bytes_ + (stack ? bytes : 0));
    // A size that differs from block to block is measured at run time, and only the launch can refuse it.
    const bool measured = shared && text_of(allocate->extents[0]).find(measured_shared_size) != std::string::npos;
    if (shared && ((!bounded && !measured) || shared_bytes_ > limits::gpu_shared_bytes)) {
      refuse(shared_span(allocate->name),
             bounded ? fmt::format("a block of {} needs {:.0f} bytes of shared memory, and the limit is {}", kernel_,
                                   shared_bytes_, limits::gpu_shared_bytes)
                     : fmt::format("the shared memory of a block of {} grows with the size of the data", kernel_),
             "use a smaller tile, or compute the producer at a loop further in");
    }
    if (stack && stack_bytes_ > limits::stack_bytes) {
      const std::string func = allocate->name.substr(0, allocate->name.find('.'));
      refuse(scheduled_.origins.nearest(func, {"store_in"}),
             fmt::format("{} brings the stack to {:.0f} bytes, and the limit is {}", func, stack_bytes_,
                         limits::stack_bytes),
             "use store_in(Heap), or a smaller tile");
    }
    allocate->body.accept(this);
  }

  Span thread_span() const {
    return scheduled_.origins.nearest(kernel_, {"gpu_tile", "gpu_threads", "gpu", "gpu_lanes"});
  }

  /// Halide joins the names of the Funcs that share an allocation.
  Span shared_span(const std::string& allocation) const {
    for (const Origins::Origin& origin : scheduled_.origins.all()) {
      const bool places = origin.directive == "compute_at" || origin.directive == "store_at";
      if (places && allocation.find(origin.func) != std::string::npos) return origin.span;
    }
    return thread_span();
  }

  const ScheduledGraph& scheduled_;
  ir::Scope<ir::ConstantInterval> bounds_;
  std::map<std::string, std::optional<double>> host_sizes_;
  std::string kernel_;  ///< The Func whose GPU kernel this is inside.
  double threads_ = 1;
  double shared_bytes_ = 0;
  double stack_bytes_ = 0;
};

}  // namespace

void check_resources(const ir::Stmt& stmt, const ScheduledGraph& scheduled) {
  ResourceChecker checker(scheduled);
  stmt.accept(&checker);
}

}  // namespace weft
