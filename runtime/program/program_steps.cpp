// Runs the steps of one call, once the addresses of its inputs and outputs are known.

#include <algorithm>
#include <array>
#include <memory_resource>
#include <optional>

#include "runtime/cuda/context.h"
#include "runtime/cuda/dependent_launch.h"
#include "runtime/cuda/index_checks.h"
#include "runtime/cuda/strided_copy.h"
#include "runtime/host/spinning_pool.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/program/pooled_memory.h"
#include "runtime/program/program_layout.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

using View = ProgramLayout::View;

struct Call {
  Device device;
  std::span<std::byte*> buffers;
  Stream stream;

  std::byte* address_of(const View& view) const { return buffers[view.buffer] + view.offset; }
  Tensor wrap(const View& view) const {
    return Tensor::wrap(address_of(view), view.type, view.shape, view.strides, device);
  }
};

void launch_kernel(const Call& call, const ProgramLayout::Step& step) {
  const Signature& signature = manifest_of(*step.kernel).signature;
  std::array<std::byte, 1024> storage;
  std::pmr::monotonic_buffer_resource memory(storage.data(), storage.size());
  std::pmr::vector<RawArgument> arguments(&memory);
  arguments.reserve(signature.size());
  const View *input = step.inputs.data(), *output = step.outputs.data();
  const std::uint64_t* scalar = step.scalars.data();
  for (const Argument& argument : signature) {
    if (argument.kind == Argument::Kind::scalar) {
      arguments.push_back({&argument, const_cast<std::uint64_t*>(scalar++), Device::cpu, nullptr});
    } else {
      const View& view = argument.kind == Argument::Kind::input ? *input++ : *output++;
      arguments.push_back({&argument, call.address_of(view), call.device, view.dimensions.data()});
    }
  }
  for (const auto& [index, position, row_bytes] : step.store_offsets) {
    std::int64_t row = 0;
    load_as_integer(position.type, call.address_of(position), &row, 1);
    arguments[step.inputs.size() + step.scalars.size() + index].data =
        call.address_of(step.outputs[index]) + row * row_bytes;
  }
  launch_raw(*step.kernel, arguments, call.stream);
}

void run_check(const Call& call, const ProgramLayout::Check& check) {
  const View& view = check.indices;
  if (call.device == Device::cpu) return check_indices(call.wrap(view), check.range);
  cuda::queue_index_check(call.address_of(view), view.shape, view.strides, check.range, call.stream);
}

std::vector<Tensor> wrap_all(const Call& call, const std::vector<View>& views) {
  std::vector<Tensor> tensors;
  tensors.reserve(views.size());
  for (const View& view : views) tensors.push_back(call.wrap(view));
  return tensors;
}

void copy_out(const Call& call, const View& view, std::byte* to) {
  if (std::ranges::count(view.shape, 0) > 0) return;
  if (call.device == Device::cuda) {
    cuda::copy_to_dense(to, call.address_of(view), size_of(view.type), view.shape, view.strides, call.stream);
  } else {
    Tensor::wrap(to, view.type, view.shape, dense_strides(view.shape)).copy_from(call.wrap(view));
  }
}

}  // namespace

void run_steps(const ProgramPlan& plan, const ProgramLayout& layout, std::span<std::byte*> buffers,
               std::span<std::byte* const> outputs, Stream stream) {
  std::optional<cuda::ContextScope> context;
  if (plan.device == Device::cuda) context.emplace();
  const PooledMemory scratch(layout.scratch_bytes, plan.device, stream);
  for (const auto& [buffer, offset] : layout.scratch) buffers[buffer] = scratch.data() + offset;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (layout.outputs[i].is_in_place) buffers[layout.outputs[i].view.buffer] = outputs[i];
  }

  std::optional<SpinningPoolScope> spinning_pool;
  if (plan.device == Device::cpu) spinning_pool.emplace();
  const Call call{plan.device, buffers, stream};
  auto check = layout.checks.begin();
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    for (; check != layout.checks.end() && check->step == i; ++check) run_check(call, *check);
    const ProgramLayout::Step& step = layout.steps[i];
    if (step.kernel) {
      std::optional<cuda::DependentLaunchScope> dependent_launch;
      if (plan.device == Device::cuda && plan.steps[i].starts_early) {
        dependent_launch.emplace();
        for (const auto& [buffer, offset, bytes] : step.read_ahead)
          dependent_launch->read_ahead({buffers[buffer] + offset, bytes});
      }
      launch_kernel(call, step);
    } else if (!step.is_skipped) {
      plan.steps[i].call(wrap_all(call, step.inputs), wrap_all(call, step.outputs), stream);
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!layout.outputs[i].is_in_place && outputs[i] != nullptr) copy_out(call, layout.outputs[i].view, outputs[i]);
  }
}

}  // namespace weft
