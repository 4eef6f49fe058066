#include "dsl/tools/explain/show.h"

#include <fmt/ranges.h>

#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/module_output.h"
#include "dsl/kernel/lower/gpu/device_code.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/tensor_core/emit/emit.h"
#include "dsl/kernel/tensor_core/emit/package.h"
#include "dsl/tools/explain/nest.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr std::string_view after_pass = "after:";

std::string loops_text(const ScheduledGraph& scheduled) {
  std::string text;
  for (const LoopLine& line : loop_lines(lower_nest(scheduled))) {
    const char* space = line.keyword.empty() || line.text == ":" ? "" : " ";
    text += fmt::format("{:{}}{}{}{}\n", "", 2 * line.depth, line.keyword, space, line.text);
  }
  return text;
}

/// Halide goes from these statements straight to PTX, so they are the nearest thing to CUDA source.
std::string kernels_text(const Halide::Module& module) {
  struct Printer : ir::IRVisitor {
    std::string text;
    using ir::IRVisitor::visit;
    void visit(const ir::For* loop) override {
      if (!is_gpu_loop(loop->for_type)) return loop->body.accept(this);
      text += fmt::format("{}// A kernel of {}, as Halide hands it to LLVM.\n{}", text.empty() ? "" : "\n",
                          parse_loop_name(loop->name)->func, text_of(ir::Stmt(loop)));
    }
  } printer;
  module.get_conceptual_stmt().accept(&printer);
  return printer.text;
}

/// The source or the PTX of each fast tensor-core kernel.
std::string tensor_core_text(const ScheduledGraph& scheduled, const std::string& view) {
  std::string text;
  // Plans that differ only in their launch have one kernel.
  const auto add = [&](const std::string& kernel) {
    if (!text.ends_with(kernel)) text += (text.empty() ? "" : "\n") + kernel;
  };
  for (const auto& kernel : scheduled.matrix_kernels) {
    if (view == "cuda") {
      for (const tensor_core::MatrixPlan& plan : kernel->plans) add(emit_kernel(*kernel, plan));
    } else {
      for (const tensor_core::Binary& binary : compile_plans(*kernel, kernel->plans)) add(binary.ptx);
    }
  }
  return text;
}

std::string code_text(const Algorithm& algorithm, const Schedule& schedule, const Target& given,
                      const std::string& view) {
  const ScheduledGraph scheduled = apply_schedule(algorithm, schedule, given);
  if (view == "loops") return loops_text(scheduled);
  const bool of_device = view == "cuda" || view == "ptx";
  if (of_device && is_one_product(scheduled)) return tensor_core_text(scheduled, view);
  Halide::Target target = halide_target(scheduled.target);
  target.set_features({Halide::Target::NoRuntime, Halide::Target::NoBoundsQuery});
  const LowerOptions options{algorithm.name(), target, Expr(needs_guarded_variant), Expr(needs_long_variant)};
  if (view.starts_with(after_pass)) return dump_after_pass(view.substr(after_pass.size()), scheduled, options);
  const Halide::Module module = lower(scheduled, options);
  try {
    if (view == "c") return module_output(module, Halide::OutputFileType::c_source);
  } catch (const Halide::Error& error) {
    throw Error(Error::bad_argument, fmt::format("Halide cannot write this kernel as C: {}", message_of(error)),
                "use --show stmt");
  }
  if (view == "stmt") return text_of(module.get_conceptual_stmt());
  std::string text = (view == "cuda" ? kernels_text(module) : ptx_of(module)) + tensor_core_text(scheduled, view);
  if (text.empty())
    throw Error(Error::bad_argument, "this schedule runs nothing on the GPU",
                "give a Func gpu_tile, or use --show stmt");
  return text;
}

}  // namespace

std::string show_code(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                      const std::string& view) {
  if (view == "passes") return fmt::format("{}\n", fmt::join(lowering_pass_names(target), "\n"));
  const bool of_device = view == "cuda" || view == "ptx";
  if (!of_device && view != "loops" && view != "c" && view != "stmt" && !view.starts_with(after_pass)) {
    throw Error(Error::bad_argument, fmt::format("there is no view called '{}'", view),
                "the views are loops, c, stmt, cuda, ptx, passes and after:PASS");
  }
  if (of_device && target.api() != Target::Api::cuda) {
    throw Error(Error::bad_argument, fmt::format("only a CUDA target has the view {}", view),
                "add --target cuda, which needs no GPU here");
  }
  return run_compile_job<code_text>(algorithm, schedule, target, view);
}

}  // namespace weft
