#include "dsl/tools/explain/tensor_core_launches.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/emit/package.h"
#include "dsl/kernel/tensor_core/launch.h"
#include "dsl/tools/explain/warnings.h"

namespace weft {
namespace {

using tensor_core::MatrixKernel;

/// Evaluates the launch's argument words, assuming that the buffers start at aligned addresses.
std::vector<long long> evaluate_words(const MatrixKernel& kernel, const Explanation& explanation,
                                      const ArgumentValues& arguments) {
  const tensor_core::FusedProduct::Sink& sink = kernel.fusion.sinks.front();
  Halide::Region box;
  for (const Range& range : explanation.func(sink.func.name()).region)
    box.emplace_back(static_cast<int>(range.min), static_cast<int>(range.extent));
  const tensor_core::Region region = tensor_core::regions_of(kernel.fusion, sink, box).front();
  Rewriter evaluate([&](const Expr& expr) -> Expr {
    if (const auto* variable = expr.as<ir::Variable>()) return arguments.value_of(variable);
    const auto* call = expr.as<ir::Call>();
    if (!call || !call->name.starts_with("_halide_buffer_get_")) return {};
    if (call->name == ir::Call::buffer_get_device) return ir::make_const(call->type, std::uint64_t{1} << 48);
    const auto* buffer = call->args[0].as<ir::Variable>();
    const int d = static_cast<int>(ir::as_const_int(call->args[1]).value_or(0));
    const bool min = call->name == ir::Call::buffer_get_min, stride = call->name == ir::Call::buffer_get_stride;
    if (buffer->image.defined()) {
      const auto dim = buffer->image.dim(d);
      return min ? dim.min() : stride ? dim.stride() : dim.extent();
    }
    const BufferLayout& layout = arguments.buffers.at(buffer->name.substr(0, buffer->name.rfind('.')));
    return static_cast<int>(min ? layout.region.at(d).min : stride ? layout.strides.at(d) : layout.region.at(d).extent);
  });
  std::vector<long long> words;
  for (const Expr& word : tensor_core::argument_words(kernel, region)) {
    words.push_back(ir::as_const_int(ir::simplify(evaluate.mutate(word))).value_or(0));
  }
  return words;
}

void explain_product(Explanation& explanation, std::vector<Finding>& findings, const MatrixKernel& kernel,
                     const std::vector<long long>& words, const Machine& machine) {
  const auto [plan, choice, blocks] = tensor_core::predict_launch(kernel, words, machine.multiprocessors);
  const tensor_core::Facts facts = tensor_core::facts_of(kernel, plan);
  explanation.tensor_cores.push_back(facts);

  const auto is_sink = [&](const std::string& func) {
    return std::ranges::any_of(kernel.fusion.sinks, [&](const auto& sink) { return sink.func.name() == func; });
  };
  std::erase_if(findings, [&](const Finding& finding) { return is_sink(finding.func); });
  const auto first =
      std::ranges::find_if(explanation.launches, is_sink, &GpuLaunch::func) - explanation.launches.begin();
  std::erase_if(explanation.launches, [&](const GpuLaunch& launch) { return is_sink(launch.func); });
  explanation.launches.insert(explanation.launches.begin() + first,
                              {kernel.name(), 0, {blocks, 1, 1}, {facts.threads, 1, 1}, 1.0 * facts.shared_bytes, 1});
  for (FuncCounts& func : explanation.funcs) {
    if (!is_sink(func.name)) continue;
    func.computed_at = "tensor cores";
    func.parallel_tasks = static_cast<double>(blocks) * facts.threads;
  }

  double operations = 2.0 * kernel.traits.products;
  for (int axis = 0; axis < tensor_core::axis::count; ++axis) operations *= static_cast<double>(words[axis]);
  // Add the QKᵀ product, whose depth is the head size. Masked tiles are counted, although the kernel skips them.
  if (kernel.fusion.softmax) {
    const long long size = words[words.size() - kernel.code.scalars.size() - 3];
    operations *= 1 + static_cast<double>(size) / static_cast<double>(std::max(words[tensor_core::axis::column], 1LL));
  }
  explanation.ops_per_output += operations / explanation.output_points;
  explanation.ops_after_cse += operations / explanation.output_points;
  explanation.seconds += operations / 4e14;
  if (!plan.guarded) return;
  explanation.guarded = true;
  findings.push_back(
      {"guarded",
       kernel.name(),
       kernel.fusion.settings.span(),
       fmt::format("the slow guarded kernel runs at {}×{}×{}, since these layouts rule out {}", words[0], words[1],
                   words[2], kernel.plans[0].family == tensor_core::Family::wgmma ? "TMA" : "16-byte copies"),
       {{},
        "each matrix needs contiguous rows or columns whose start, length and stride are multiples of 16 bytes; pad "
        "them"}});
}

}  // namespace

void explain_products(Explanation& explanation, std::vector<Finding>& findings, const ScheduledGraph& scheduled,
                      const ArgumentValues& arguments, const Machine& machine) {
  for (const auto& kernel : scheduled.matrix_kernels) {
    explain_product(explanation, findings, *kernel,
                    evaluate_words(*kernel, explanation, with_intermediates(arguments, explanation, scheduled.graph)),
                    machine);
  }
}

}  // namespace weft
