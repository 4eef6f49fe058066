#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/workarounds/check_ring_buffers.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

class NestChecker : public ir::IRVisitor {
 public:
  explicit NestChecker(const ScheduledGraph& scheduled) : scheduled_(scheduled) {}

 private:
  using ir::IRVisitor::visit;

  void visit(const ir::For* loop) override {
    const bool vector = loop->for_type == ir::ForType::Vectorized;
    const double extent = static_cast<double>(ir::as_const_int(loop->extent).value_or(1));
    const ir::ScopedValue<double> lanes(lanes_, vector ? lanes_ * extent : lanes_);
    const ir::ScopedValue<double> copies(copies_, loop->for_type == ir::ForType::Unrolled ? copies_ * extent : copies_);
    const auto check = [&](double count, int limit, const char* what) {
      if (count <= limit) return;
      const LoopName name = *parse_loop_name(loop->name);
      refuse(scheduled_.origins.nearest(name.func, {"vectorize", "unroll"}, name.var),
             fmt::format("this makes {:.0f} {} in {}, and the limit is {}", count, what, name.func, limit),
             vector ? "use a few times natural_vector_size<float>()" : "unroll by a smaller factor, such as 4");
    };
    check(lanes_, limits::vector_lanes, "vector lanes");
    check(copies_, limits::unrolled_copies, "unrolled copies");
    check(lanes_ * copies_, limits::unrolled_lanes, "unrolled vector lanes");
    const ir::ScopedValue<bool> in_kernel(in_kernel_, in_kernel_ || is_gpu_loop(loop->for_type));
    if (vector && in_kernel_ && scheduled_.target.api() == Target::Api::opencl) check_opencl_width(*loop);
    ir::IRVisitor::visit(loop);
  }

  void check_opencl_width(const ir::For& loop) const {
    if (std::set<double>{1, 2, 3, 4, 8, 16}.contains(lanes_)) return;
    const LoopName name = *parse_loop_name(loop.name);
    refuse(scheduled_.origins.nearest(name.func, {"vectorize"}, name.var),
           fmt::format("this makes {:.0f} vector lanes in {}, and OpenCL has no such vector", lanes_, name.func),
           "use 2, 3, 4, 8 or 16 lanes");
  }

  void visit(const ir::Realize* realize) override {
    const ir::Function& func = *scheduled_.graph.find(realize->name);
    for (const ir::StorageDim& storage : func.schedule().storage_dims()) {
      const Halide::Range& range = realize->bounds[std::ranges::find(func.args(), storage.var) - func.args().begin()];
      if (storage.bound.defined() && ir::can_prove(range.extent > storage.bound))
        refuse_bound(func.name(), storage.var);
      if (!storage.fold_factor.defined()) continue;
      if (ir::is_const_zero(range.min) && ir::can_prove(range.extent == storage.fold_factor)) continue;
      if (!ir::is_const(storage.fold_factor)) continue;
      refuse(
          fold_span(func.name(), storage.var),
          fmt::format("{} cannot fold over {}: no serial loop steps along {} between its storage and its computation",
                      func.name(), storage.var, storage.var),
          "store it outside such a loop and compute it inside, as in store_root().compute_at(consumer, y)");
    }
    ir::IRVisitor::visit(realize);
  }

  /// Refuses a bound or a fold whose assertion is sure to fail. Halide would report it only at run time.
  void visit(const ir::AssertStmt* check) override {
    const auto* error = check->message.as<ir::Call>();
    if (!error) return;
    const auto text = [&](int i) { return error->args[i].as<ir::StringImm>()->value; };
    if (error->name == "halide_error_explicit_bounds_too_small" && ir::is_const_zero(check->condition)) {
      refuse_bound(text(1), text(0));
    }
    if (error->name != "halide_error_fold_factor_too_small" && error->name != "halide_error_bad_fold") return;
    if (!ir::is_const_zero(check->condition)) {
      const Origins::Origin* fold = scheduled_.origins.find(text(0), {"fold_storage"}, text(1));
      if (!fold || !scheduled_.graph.find(text(0))->schedule().async()) return;
      refuse(fold->span,
             fmt::format("{} is async, and would deadlock at any size at which its window outgrows this fold", text(0)),
             "fold by more, or leave fold_storage out and let Halide choose");
    }
    if (error->name == "halide_error_fold_factor_too_small") {
      const std::string needed = ir::is_const(error->args[4]) ? text_of(error->args[4]) : "more";
      refuse(fold_span(text(0), text(1)),
             fmt::format("{} is folded to {} values of {}, but its window needs {}", text(0), text_of(error->args[2]),
                         text(1), needed),
             fmt::format("fold by {}, or leave fold_storage out and let Halide choose", needed));
    }
    if (error->name == "halide_error_bad_fold") {
      refuse(fold_span(text(0), text(1)),
             fmt::format("{} is not used in the order of {} that its fold expects", text(0), text(1)),
             "fold a dimension that the consumer's loop steps along, in its direction");
    }
  }

  /// Halide may take the accesses beyond such a bound to be unreachable, and drop its own check along with them.
  [[noreturn]] void refuse_bound(const std::string& func, const std::string& var) const {
    refuse(scheduled_.origins.nearest(func, {"bound", "bound_extent", "bound_storage"}, var),
           fmt::format("{} needs more of {} than this bound allows, at every size", func, var),
           "widen or remove the bound");
  }

  Span fold_span(const std::string& func, const std::string& var) const {
    return scheduled_.origins.nearest(func, {"fold_storage"}, var);
  }

  const ScheduledGraph& scheduled_;
  double lanes_ = 1;
  double copies_ = 1;
  bool in_kernel_ = false;
};

}  // namespace

void check_loop_nest(const ScheduledGraph& scheduled) { check_loop_nest(scheduled, lower_loop_nest(scheduled)); }

void check_loop_nest(const ScheduledGraph& scheduled, ir::Stmt nest) {
  try {
    nest = ir::bound_constant_extent_loops(ir::simplify_correlated_differences(ir::simplify(nest)));
  } catch (const Halide::Error& error) {
    explain_halide_error(scheduled, message_of(error));
  }
  NestChecker checker(scheduled);
  nest.accept(&checker);
  check_ring_buffers(nest, scheduled);
}

}  // namespace weft
