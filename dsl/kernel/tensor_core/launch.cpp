#include "dsl/kernel/tensor_core/launch.h"

#include <cstring>

#include "dsl/kernel/tensor_core/emit/package.h"
#include "runtime/cuda/matrix_package.h"
#include "runtime/support/fail.h"

namespace weft::tensor_core {
namespace {

/// The views of q, k and v.
std::vector<Expr> attention_views(const FusedProduct& fusion, const Point& origin) {
  std::vector<Expr> words;
  for (int i = 0; i < 3; ++i) {
    Point own = origin;
    if (i < 2) own[axis::column] = fusion.softmax->first;
    if (i > 0) own[axis::first_batch] /= fusion.softmax->group;
    std::ranges::copy(i == 0 ? fusion.operands[i].view(own, axis::row, axis::column)
                             : fusion.operands[i].view(own, axis::column, axis::depth),
                      std::back_inserter(words));
  }
  return words;
}

/// The words of `matrix::Heads`. If all the heads fall in one group, the group's size is reduced to their number.
std::vector<Expr> heads_words(const FusedProduct& fusion, const Region& region) {
  const Expr group = fusion.softmax->group, heads = region.extent[axis::first_batch];
  const Expr phase = region.min[axis::first_batch] % group, is_one = group <= 0 || heads <= group - phase;
  return {fusion.first, Halide::max(fusion.softmax->size, 0), Halide::select(is_one, Halide::max(heads, 1), group),
          Halide::select(is_one, 0, phase)};
}

class Launcher : public ir::IRMutator {
 public:
  Launcher(const MatrixKernels& kernels, const LaunchOptions& options) : kernels_(kernels), options_(options) {}

 private:
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    const auto regions =
        loop->for_type == ir::ForType::GPUBlock ? placeholders_in(loop, kernels_) : std::map<std::string, Region>();
    if (regions.empty()) return ir::IRMutator::visit(loop);
    const MatrixKernel& kernel = *kernel_storing(kernels_, regions.begin()->first);
    if (regions.size() != kernel.fusion.sinks.size())
      fail_internal("the placeholders of {} have come apart", kernel.name());

    // If consumers need different regions of the sinks, each sink gets a launch of its own.
    const Region& first = regions.begin()->second;
    Expr alike = ir::const_true();
    std::vector<ir::Stmt> apart;
    for (const auto& [sink, region] : regions) {
      for (int axis = 0; axis < axis::depth; ++axis) {
        alike = alike && region.min[axis] == first.min[axis] && region.extent[axis] == first.extent[axis];
      }
      apart.push_back(launch(kernel, region, sink));
    }
    const ir::Stmt together = launch(kernel, first, "");
    return ir::can_prove(alike) ? together : ir::IfThenElse::make(alike, together, ir::Block::make(apart));
  }

  ir::Stmt launch(const MatrixKernel& kernel, const Region& region, const std::string& only) {
    const Halide::Type pointer = Halide::type_of<void*>();
    const Expr context = options_.target.has_feature(Halide::Target::UserContext)
                             ? ir::Variable::make(pointer, "__user_context")
                             : ir::make_zero(pointer);
    const Expr words =
        ir::Call::make(pointer, ir::Call::make_struct, argument_words(kernel, region, only), ir::Call::Intrinsic);
    const std::string name = ir::unique_name("launched");
    const Expr code = ir::Variable::make(Halide::Int(32), name);
    ir::Stmt checks = ir::AssertStmt::make(code == 0, code);
    if (options_.fall_back.defined()) {
      checks = ir::Block::make(ir::AssertStmt::make(code != matrix::no_variant_fits, options_.fall_back), checks);
    }
    return ir::LetStmt::make(name,
                             ir::Call::make(Halide::Int(32), "weft_launch_tensor_core",
                                            {context, package_of(kernel), words}, ir::Call::Extern),
                             checks);
  }

  Expr package_of(const MatrixKernel& kernel) {
    Expr& package = packages_[&kernel];
    if (package.defined()) return package;
    const bool fast = options_.fall_back.defined();
    std::vector<MatrixPlan> plans = kernel.all_plans();
    if (options_.alone) plans = fast ? kernel.plans : std::vector{plans.back()};
    const std::string bytes = make_package(kernel, plans);
    Halide::Buffer<std::uint8_t> buffer(static_cast<int>(bytes.size()),
                                        "tensor_core_package_" + std::to_string(packages_.size()));
    std::memcpy(buffer.data(), bytes.data(), bytes.size());
    return package = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), buffer.name() + ".buffer", buffer);
  }

  const MatrixKernels& kernels_;
  const LaunchOptions& options_;
  std::map<const MatrixKernel*, Expr> packages_;
};

}  // namespace

std::vector<Expr> argument_words(const MatrixKernel& kernel, Region region, const std::string& only) {
  const FusedProduct& fusion = kernel.fusion;
  region.min[axis::depth] = fusion.first;
  std::vector<Expr> words = {region.extent[axis::row], region.extent[axis::column], Halide::max(fusion.count, 0),
                             region.extent[axis::first_batch], region.extent[axis::first_batch + 1]};
  const auto add_view = [&](const BufferAccess& access, int rows, int columns, bool wanted = true) {
    std::vector<Expr> view = access.view(region.min, rows, columns);
    if (!wanted) view[0] = 0;
    words.insert(words.end(), view.begin(), view.end());
  };
  if (fusion.softmax) {
    std::ranges::copy(attention_views(fusion, region.min), std::back_inserter(words));
  } else {
    for (const BufferAccess& operand : fusion.operands) {
      add_view(operand, &operand == fusion.operands.data() ? axis::row : axis::column, axis::depth);
    }
  }
  for (const BufferAccess& output : fusion.outputs())
    add_view(output, axis::row, axis::column, only.empty() || only == output.call().name);
  for (const BufferAccess& input : kernel.epilogue.inputs) add_view(input, axis::row, axis::column);
  words.insert(words.end(), region.min.begin(), region.min.begin() + axis::depth);
  if (fusion.softmax) std::ranges::copy(heads_words(fusion, region), std::back_inserter(words));
  words.insert(words.end(), kernel.epilogue.scalars.begin(), kernel.epilogue.scalars.end());
  for (Expr& word : words) word = Halide::cast<std::int64_t>(Rewriter(ask_buffer).mutate(word));
  return words;
}

ir::Stmt lower_placeholders(const ir::Stmt& lowered, const MatrixKernels& kernels, const LaunchOptions& options) {
  return kernels.empty() ? lowered : Launcher(kernels, options).mutate(lowered);
}

}  // namespace weft::tensor_core
