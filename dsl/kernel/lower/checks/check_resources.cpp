#include <fmt/format.h>

#include <cmath>

#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/lower/checks/check_resources.h"
#include "dsl/kernel/lower/checks/size_checks.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/tensor_core/support.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

class ResourceChecker : public ir::IRMutator {
 public:
  explicit ResourceChecker(const ScheduledGraph& scheduled) : scheduled_(scheduled) {}

  using ir::IRMutator::mutate;
  Expr mutate(const Expr& expr) override { return expr; }

 private:
  using ir::IRMutator::visit;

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
  ir::Stmt visit(const ir::Store* store) override {
    if (store->name.ends_with(measured_shared_size)) host_sizes_[store->name] = most(store->value);
    return store;
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    const bool integer = let->value.type() == Halide::Int(32);
    ir::ConstantInterval bounds = integer ? ir::constant_integer_bounds(let->value, bounds_) : ir::ConstantInterval();
    if (const std::optional<double> size = integer ? most(let->value) : std::nullopt; size && *size < (1 << 30)) {
      bounds.max = static_cast<std::int64_t>(*size);
      bounds.max_defined = true;
    }
    const ir::ScopedBinding<ir::ConstantInterval> binding(bounds_, let->name, bounds);
    return ir::IRMutator::visit(let);
  }

  /// Whether a size that may pass its limit is refused now, and not at its launch. The guarded form must take every
  /// size, or else give way to the plain one.
  bool is_refused(const Expr& size) const {
    return scheduled_.tails == Tails::guarded || ir::is_const(ir::simplify(size));
  }

  void assert_at_launch(const Expr& count, const char* what, const Expr& limit) {
    const Expr text = ir::Call::make(Halide::type_of<const char*>(), ir::Call::stringify,
                                     {fmt::format("a block of {} needs ", kernel_), count,
                                      fmt::format(" {}, and the limit on this GPU is ", what), limit},
                                     ir::Call::Intrinsic);
    checks_.push_back(ir::AssertStmt::make(count <= limit, reported(text, halide_error_code_device_run_failed)));
  }

  ir::Stmt visit(const ir::For* loop) override {
    const bool starts_kernel = is_gpu_loop(loop->for_type) && kernel_.empty();
    const ir::ScopedValue<std::string> kernel(kernel_, starts_kernel ? parse_loop_name(loop->name)->func : kernel_);
    const ir::ScopedValue<Expr> threads(threads_);
    if (loop->for_type == ir::ForType::GPUThread || loop->for_type == ir::ForType::GPULane) check_threads(loop);
    ir::Stmt result = ir::IRMutator::visit(loop);
    if (!starts_kernel) return result;
    checks_.push_back(result);
    return ir::Block::make(std::exchange(checks_, {}));
  }

  void check_threads(const ir::For* loop) {
    const auto check = [&](const Expr& count, const char* what, int limit, const char* hint) {
      const std::optional<double> bound = most(count);
      if (bound && *bound <= limit) return;
      if (!is_refused(count)) return assert_at_launch(count, what, limit);
      refuse(thread_span(),
             fmt::format("a block of {} has {} {}, and the limit is {}", kernel_,
                         bound ? fmt::to_string(*bound) : "any number of", what, limit),
             hint);
    };
    threads_ = threads_.defined() ? ir::Mul::make(threads_, loop->extent) : loop->extent;
    if (loop->name.ends_with(ir::gpu_thread_name(2)))
      check(loop->extent, "threads in its third dimension", limits::gpu_threads_z, "make the long dimension the first");
    bool innermost = true;
    for_each_node<ir::For>(loop->body, [&](const ir::For* inner) { innermost &= !is_gpu_loop(inner->for_type); });
    if (!innermost) return;
    check(threads_, "threads", limits::gpu_threads,
          "use a smaller tile, such as 32 by 8; a producer's threads include its halo");
  }

  /// Halide has merged a kernel's shared memory into one allocation.
  void check_shared(const ir::Allocate* allocate) {
    const Expr& size = allocate->extents[0];
    const int unit = allocate->type.bytes() * allocate->type.lanes(), limit = most_shared_bytes(scheduled_.target);
    const double bytes = most(size).value_or(INFINITY) * unit;
    if (bytes <= limits::portable_shared_bytes) return;
    // A size that differs from block to block is measured at run time, and is seldom large.
    const bool measured = !most(size) && text_of(size).find(measured_shared_size) != std::string::npos;
    if (bytes > limit && !measured && is_refused(size)) {
      refuse(shared_span(allocate->name),
             fmt::format("a block of {} needs {:.0f} bytes of shared memory, and the limit on {} is {}", kernel_, bytes,
                         scheduled_.target.api() == Target::Api::cuda ? scheduled_.target.arch() : "OpenCL", limit),
             "use a smaller tile, or compute the producer at a loop further in");
    }
    // The kernel may be run on another GPU than it was compiled for.
    assert_at_launch(Halide::cast<std::int64_t>(size) * unit, "bytes of shared memory",
                     scheduled_.target.api() == Target::Api::cuda
                         ? ir::Call::make(Halide::Int(32), "weft_cuda_shared_bytes", {}, ir::Call::Extern)
                         : limit);
  }

  ir::Stmt visit(const ir::Allocate* allocate) override {
    if (allocate->memory_type == Halide::MemoryType::GPUShared) check_shared(allocate);
    const bool stack =
        allocate->memory_type == Halide::MemoryType::Stack || allocate->memory_type == Halide::MemoryType::Register;
    const double bytes = 1.0 * allocate->type.bytes() * allocate->type.lanes() * allocate->constant_allocation_size();
    const ir::ScopedValue<double> stack_bytes(stack_bytes_, stack_bytes_ + (stack ? bytes : 0));
    if (stack && stack_bytes_ > limits::stack_bytes) {
      const std::string func = allocate->name.substr(0, allocate->name.find('.'));
      refuse(scheduled_.origins.nearest(func, {"store_in"}),
             fmt::format("{} brings the stack to {:.0f} bytes, and the limit is {}", func, stack_bytes_,
                         limits::stack_bytes),
             "use store_in(Heap), or a smaller tile");
    }
    return ir::IRMutator::visit(allocate);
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
  std::vector<ir::Stmt> checks_;
  Expr threads_;
  double stack_bytes_ = 0;
};

}  // namespace

int most_shared_bytes(const Target& target) {
  return target.api() == Target::Api::cuda ? tensor_core::block_shared_bytes(target.compute_capability())
                                           : limits::portable_shared_bytes;
}

ir::Stmt check_resources(const ir::Stmt& stmt, const ScheduledGraph& scheduled) {
  return ResourceChecker(scheduled).mutate(stmt);
}

}  // namespace weft
