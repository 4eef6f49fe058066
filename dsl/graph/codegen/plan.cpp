#include "dsl/graph/codegen/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/codegen/body.h"
#include "dsl/graph/codegen/body_schedule.h"
#include "dsl/graph/codegen/empty_variant.h"
#include "dsl/graph/codegen/kernel_name.h"
#include "dsl/graph/codegen/kernel_source.h"
#include "dsl/graph/codegen/plain_schedule.h"
#include "dsl/graph/codegen/varying_constants.h"
#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/empty_values.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/generator_call.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/partition/plan_file.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/schedule/writer.h"
#include "runtime/io/file.h"
#include "runtime/support/encoding.h"
#include "runtime/support/fail.h"

namespace weft::fusion {
namespace {

using graph::OpKind;

/// Calls a user's op, by way of the CPU if it has no code for the GPU.
auto call_of(const Node& node, Device device) {
  return [op = graph::op_of(node).as<graph::Custom>()->op, attrs = node.attrs, device](
             const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, Stream stream) {
    if (device == Device::cpu) return op->run(inputs, outputs, attrs);
    if (op->run_on_gpu) return op->run_on_gpu(inputs, outputs, attrs, stream);
    synchronize(stream);
    std::vector<Tensor> host_inputs, host_outputs;
    for (const Tensor& input : inputs) host_inputs.push_back(input.to(Device::cpu));
    for (const Tensor& output : outputs) host_outputs.emplace_back(output.type(), output.shape());
    op->run(host_inputs, host_outputs, attrs);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].copy_from(host_outputs[i]);
    synchronize();
  };
}

/// A kernel that starts early has no non-coherent loads, which matter only where loads must pass many stores. Only the
/// extents decide this, so the answer is the same for every step that uses a kernel.
bool starts_early(const ProgramPlan::Step& step) {
  const auto is_small = [](const ProgramPlan::View& view) {
    const std::optional<std::int64_t> size = product(view.shape).constant();
    return size && *size <= 1 << 21;
  };
  return std::ranges::all_of(step.outputs, is_small);
}

Dim bytes_of(const TensorType& type) { return product(type.shape) * static_cast<std::int64_t>(size_of(type.type)); }

template <class Define>
auto with_our_errors(const Define& define) {
  try {
    return define();
  } catch (const Halide::Error& error) {
    fail_internal("cannot define the Funcs of a group: {}", message_of(error));
  }
}

class GraphPlanner {
 public:
  GraphPlanner(const Graph& graph, const PlanOptions& options)
      : options_(options), primitives_(lower_to_primitives(graph, options)), layouts_(lay_out(primitives_.graph)) {}

  Plan plan() && {
    plan_.program.device = options_.target.api() == Target::Api::cuda ? Device::cuda : Device::cpu;
    for (const GraphInput& input : graph_.parts().inputs) buffer_of(input.name);
    const std::vector<Part> parts = choose_parts();
    varying_constants_ = varying_constants(graph_, layouts_, parts, options_);
    for (const Part& part : parts) {
      if (std::ranges::all_of(part.outputs, std::bind_front(&GraphPlanner::stores_nothing, this))) continue;
      Group group{{.boundaries = part.outputs}};
      for (const auto& [position, access] : part.members) group.nodes.push_back(graph_.parts().nodes[position]);
      count_bytes(part, group);
      const OpKind kind = graph::kind_of(group.nodes[0]);
      ProgramPlan::Step step = kind == OpKind::custom      ? custom_step(group)
                               : kind == OpKind::composite ? attention_step(group)
                                                           : body_step(part, group);
      step.name = group.name;
      plan_.program.steps.push_back(std::move(step));
      plan_.groups.push_back(std::move(group));
      for (const Boundary& output : part.outputs) known_from_[output.value] = plan_.groups.size();
    }
    for (const std::string& output : graph_.parts().outputs) plan_.program.outputs[output] = view_of(output);
    for (const Node& node : graph_.parts().nodes) {
      if (const std::optional<graph::IndexUse> use = graph::index_use_of(graph_, node)) add_check(node, *use);
    }
    std::ranges::stable_sort(plan_.program.checks, {}, &ProgramPlan::Check::step);
    return std::move(plan_);
  }

 private:
  /// What the groups that run the same kernel share.
  struct SharedKernel {
    Lowered lowered;
    std::string schedule;
    std::shared_ptr<const KernelSource> source;
  };

  std::vector<Part> choose_parts() {
    std::vector<Part> parts = partition(primitives_, layouts_, options_);
    if (options_.folder.empty()) return parts;
    plan_.file_name = plan_file_name(graph_, options_);
    plan_.file_text = plan_file_text(graph_, parts);
    const std::filesystem::path path = options_.folder / plan_.file_name;
    if (std::error_code error; !std::filesystem::exists(path, error)) return parts;
    constexpr std::size_t most_bytes = 64 << 20;
    const auto file = std::make_shared<Source>(Source{path.string(), decode_text(read_file(path, most_bytes))});
    if (file->text == plan_.file_text) return parts;
    const WantedParts wanted(graph_, parts, file);
    return partition(primitives_, layouts_, options_, &wanted);
  }

  bool stores_nothing(const Boundary& output) const {
    const Node& node = *graph::producer_of(graph_, output.value);
    return graph::is_empty(graph_.type_of(graph::is_update(node) ? node.inputs[1] : output.value).shape);
  }

  int buffer_of(const std::string& base) {
    const Node* producer = graph::producer_of(graph_, base);
    if (producer != nullptr && graph::is_update(*producer)) return buffer_of(producer->inputs[0]);
    const auto [entry, is_new] = buffers_.try_emplace(base, static_cast<int>(buffers_.size()));
    if (is_new) {
      ProgramPlan::Buffer buffer{.type = graph_.type_of(base)};
      if (const Tensor* known = graph::known_value(graph_, base)) buffer.constant = *known;
      if (!buffer.constant && producer == nullptr) buffer.input = base;
      plan_.program.buffers.push_back(std::move(buffer));
    }
    return entry->second;
  }

  ProgramPlan::View view_of(const Operand& operand) {
    return {buffer_of(operand.base), operand.offset, operand.shape, operand.strides};
  }

  ProgramPlan::View view_of(const std::string& value) {
    const ValueLayout& layout = layouts_.at(value);
    const Dims& shape = graph_.type_of(value).shape;
    // A stride along an extent of 1 means nothing, and must not make the view look strided.
    Dims strides = dense_strides(shape);
    for (const int axis : non_unit_axes(shape)) strides[axis] = layout.strides[axis];
    return view_of({layout.base, layout.offset, shape, strides});
  }

  /// Adds a check of a node's indices or position, unless an equal one is there, as it is for each layer of a model
  /// after the first. Constant indices are checked now, if no shape involved is symbolic.
  void add_check(const Node& node, const graph::IndexUse& use) {
    const ProgramPlan::Check check{known_from_[layouts_.at(use.indices).base],
                                   view_of(use.indices),
                                   graph::describe_node(node),
                                   use.data,
                                   use.axis,
                                   use.rows};
    const auto is_same = [&](const ProgramPlan::Check& other) {
      return other.indices == check.indices && other.step == check.step && other.rows == check.rows &&
             other.data.shape[other.axis] == check.data.shape[check.axis];
    };
    if (std::ranges::any_of(plan_.program.checks, is_same)) return;
    const auto& [buffer, offset, shape, strides] = check.indices;
    const std::optional<Tensor>& constant = plan_.program.buffers[buffer].constant;
    if (!constant ||
        !std::ranges::all_of(std::array{use.data.shape, shape, strides, Dims{offset, use.rows}}, is_static)) {
      return plan_.program.checks.push_back(check);
    }
    const Tensor dense = constant->dense();
    check_indices(Tensor::wrap(dense.data<std::byte>() + offset.evaluate({}) * size_of(dense.type()), dense.type(),
                               evaluate(shape, {}), evaluate(strides, {})),
                  range_of(plan_.program, check, {}));
  }

  ProgramPlan::Step custom_step(Group& group) {
    const Node& node = group.nodes[0];
    ProgramPlan::Step step;
    if (graph::is_generator_op(node)) {
      plan_generator(graph_, options_.target, group, step);
    } else {
      group.name = node.op;
      group.kind = "custom";
      step.call = call_of(node, plan_.program.device);
    }
    for (const std::string& input : node.inputs) step.inputs.push_back(view_of(input));
    for (const std::string& output : node.outputs) step.outputs.push_back(view_of(output));
    return step;
  }

  ProgramPlan::Step attention_step(Group& group) {
    const AttentionBody body = attention_body(graph_, layouts_, group.nodes[0], options_.target);
    group.kind = "attention";
    group.name = kernel_name(graph_, layouts_, group, body.on_tensor_cores, options_);
    const std::string details = fmt::format("{} {}", static_cast<int>(body.hiding), body.fill);
    return kernel_step(
        group, body.operands, describe(body), details,
        [&] { return std::pair(lower_attention(body, options_.target), KernelSource{graph_, body}); },
        [&](ScheduleWriter& out, const Lowered&) { write_attention_schedule(out, body, options_); });
  }

  ProgramPlan::Step body_step(const Part& part, Group& group) {
    Body body = body_of(graph_, layouts_, part, options_);
    for (const int index : varying_constants_[&part]) body.values[index].is_passed = true;
    group.kind = body.on_tensor_cores ? "tensor_core"
                 : body.has_matmul    ? "matmul"
                 : body.row_axes      ? "reduction"
                 : body.has_scan      ? "scan"
                                      : "pointwise";
    if (group.kind == "matmul") {
      const std::vector<int> axes = non_unit_axes(body.shape);
      for (std::size_t d = 0; d < axes.size() && d < (body.pads_rows ? 1U : 2U); ++d)
        group.may_need_guards |= !body.shape[axes[d]].constant();
    }
    if (body.on_tensor_cores) group.may_need_guards = has_ragged_rows(body);
    group.name = kernel_name(graph_, layouts_, group, body.on_tensor_cores, options_);
    const std::string alignments = alignments_of(body);
    ProgramPlan::Step step = kernel_step(
        group, operands_of(body), describe(body), details_of(body) + alignments,
        [&] {
          return std::pair(lower_body(body, options_.target, options_.fast_math),
                           KernelSource{graph_, body, alignments});
        },
        [&](ScheduleWriter& out, const Lowered& lowered) { out.include(schedule_of(body, lowered, options_)); });
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      const Node& node = *graph::producer_of(graph_, part.outputs[i].value);
      if (!graph::is_update(node) || body.outputs[i].position) continue;
      const ProgramPlan::View state = view_of(node.outputs[0]);
      step.store_offsets.push_back({i, view_of(node.inputs[2]), state.shape.back()});
    }
    return step;
  }

  /// Whether a matrix has a stride that is known to be no multiple of 16 bytes, which the fast tensor-core kernels
  /// need.
  static bool has_ragged_rows(const Body& body) {
    const auto is_ragged = [](const ValueLayout& layout, const TensorType& type) {
      return std::ranges::any_of(non_unit_axes(type.shape), [&](int axis) {
        const std::int64_t stride = layout.strides[axis].constant().value_or(0);
        return stride > 1 && stride * size_of(type.type) % 16 != 0;
      });
    };
    return std::ranges::any_of(
               body.values,
               [&](const Body::Value& value) { return value.argument && is_ragged(*value.argument, value.type); }) ||
           std::ranges::any_of(body.outputs, [&](const Body::Output& output) {
             return is_ragged(output.layout, body.values[output.value].type);
           });
  }

  bool on_cpu() const { return options_.target.api() == Target::Api::cpu; }

  std::string alignments_of(const Body& body) const {
    std::string text;
    for (const Body::Value& value : body.values) {
      if (!on_cpu() && value.argument) text += value.is_aligned() ? "a" : "u";
    }
    return text;
  }

  /// `define` and `write_schedule` are called only for the first of the groups that have the same comment, details and
  /// layouts.
  ProgramPlan::Step kernel_step(Group& group, const Operands& operands, const std::string& comment,
                                const std::string& details,
                                const std::function<std::pair<Lowered, KernelSource>()>& define,
                                const std::function<void(ScheduleWriter&, const Lowered&)>& write_schedule) {
    std::string key = comment + details;
    ProgramPlan::Step step;
    for (const Operand& input : operands.inputs) step.inputs.push_back(view_of(input));
    for (const Operand& output : operands.outputs) step.outputs.push_back(view_of(output));
    for (const auto* views : {&step.inputs, &step.outputs}) {
      for (const ProgramPlan::View& view : *views)
        key += graph::describe_dims(view.shape) + graph::describe_dims(view.strides);
    }
    for (const auto* views : {&step.inputs, &step.outputs}) {
      for (const ProgramPlan::View& view : *views) {
        if (!std::ranges::all_of(view.strides, fits_index))
          fail(Error::bad_graph, "node {}: a kernel's strides must be under 2^31, but are {}",
               group.nodes.back().outputs[0], graph::describe_dims(view.strides));
        group.may_need_guards |= !on_cpu() && !fits_index(product(view.shape));
      }
    }
    step.may_be_zero = extents_that_may_be_zero(graph_, group.nodes, step.outputs);
    // With an extent that is always 0, the variant is the only kernel.
    const bool is_variant = graph::is_empty(step.may_be_zero);
    if (is_variant) step.may_be_zero.clear();
    auto known = definitions_.find(key);
    if (known == definitions_.end()) {
      ScheduleWriter out;
      out.include(comment);
      out.require({on_cpu() ? "cpu" : "gpu"});
      auto [lowered, source] = with_our_errors(define);
      if (is_variant) {
        lowered.algorithm = empty_variant_of(lowered.algorithm);
        if (options_.fast_math) out.on("").add("fast_math");
        write_plain_schedule(out, lowered.algorithm, options_.target);
      } else {
        write_schedule(out, lowered);
      }
      known = definitions_
                  .emplace(key, SharedKernel{lowered, out.text(), std::make_shared<KernelSource>(std::move(source))})
                  .first;
    }
    const auto& [lowered, schedule, source] = known->second;
    group.fingerprint = lowered.algorithm.state().fingerprint + group.kind + source->alignments;
    group.algorithm = lowered.algorithm;
    group.schedule = schedule;
    group.source = source;
    step.symbols = lowered.symbols;
    step.starts_early = starts_early(step);
    return step;
  }

  /// Counts the bytes that a group moves, and those that fusion saves: unfused, each op of the original graph would
  /// write its result and read its own operands.
  void count_bytes(const Part& part, Group& group) const {
    std::map<std::string, int> made;
    for (const auto& [position, access] : part.members) {
      for (const std::string& output : graph_.parts().nodes[position].outputs)
        made[output] = primitives_.origins[position];
    }
    std::set<std::string> together, written;
    std::set<std::pair<std::string, int>> read;
    Dim updated;
    for (const Boundary& output : part.outputs) {
      const Node& node = *graph::producer_of(graph_, output.value);
      if (graph::is_update(node)) {
        updated = updated + bytes_of(graph_.type_of(node.inputs[1]));
      } else {
        together.insert(output.value);
      }
    }
    written = together;
    for (const auto& [position, access] : part.members) {
      for (const std::string& input : graph_.parts().nodes[position].inputs) {
        const auto maker = made.find(layouts_.at(input).base);
        if (is_immediate(graph_, input) || graph::is_state(graph_, input) ||
            (maker != made.end() && maker->second == primitives_.origins[position]))
          continue;
        read.emplace(input, primitives_.origins[position]);
        maker == made.end() ? together.insert(input) : written.insert(maker->first);
      }
    }
    Dim apart;
    for (const std::string& value : together) group.bytes_moved = group.bytes_moved + bytes_of(graph_.type_of(value));
    for (const std::string& value : written) apart = apart + bytes_of(graph_.type_of(value));
    for (const auto& [value, origin] : read) apart = apart + bytes_of(graph_.type_of(value));
    group.bytes_saved = apart - group.bytes_moved;
    group.bytes_moved = group.bytes_moved + updated;
  }

  const PlanOptions& options_;
  const Primitives primitives_;
  const Graph& graph_ = primitives_.graph;
  const Layouts layouts_;
  std::map<std::string, int> buffers_;
  std::map<const Part*, std::set<int>> varying_constants_;
  std::map<std::string, std::size_t> known_from_;  ///< For a stored value, the step after the one that writes it.
  std::unordered_map<std::string, SharedKernel> definitions_;
  Plan plan_;
};

}  // namespace

Plan plan_graph(const Graph& graph, const PlanOptions& options) { return GraphPlanner(graph, options).plan(); }

}  // namespace weft::fusion
