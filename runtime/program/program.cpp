#include <fmt/ranges.h>
#include <weft/program.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory_resource>
#include <mutex>
#include <tuple>

#include "runtime/cuda/index_checks.h"
#include "runtime/cuda/strided_copy.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/program/pooled_memory.h"
#include "runtime/program/program_layout.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/overlap.h"
#include "runtime/tensor/shape.h"

namespace weft {

struct Program::State {
  ProgramPlan plan;                     ///< Its constants are dense, and on the device.
  std::map<std::string, int> inputs;    ///< Each one's buffer.
  std::vector<std::size_t> alignments;  ///< What the kernels ask of each buffer's address.
  std::vector<std::byte*> addresses;    ///< Of each buffer that is a constant.
  std::vector<std::pair<DimValues, Program>> specialized;

  mutable std::mutex mutex;
  mutable std::deque<std::shared_ptr<const ProgramLayout>> layouts;  ///< For the latest shapes, the newest first.
};

namespace {

using State = Program::State;

constexpr std::size_t kept_layouts = 16;
constexpr std::size_t gpu_alignment = 16;

/// Steps pass their arguments by position, so a signature that does not match would be a wild access.
void check_step(State& state, const ProgramPlan::Step& step) {
  const Signature& signature = manifest_of(*step.kernel).signature;
  auto input = step.inputs.begin(), output = step.outputs.begin();
  const auto count = [&](Argument::Kind kind) { return std::ranges::count(signature, kind, &Argument::kind); };
  bool matches = count(Argument::Kind::input) == std::ssize(step.inputs) &&
                 count(Argument::Kind::scalar) == std::ssize(step.symbols) + std::ssize(step.scalars) &&
                 count(Argument::Kind::output) == std::ssize(step.outputs) &&
                 step.kernel->device() == state.plan.device;
  for (auto argument = signature.begin(); matches && argument != signature.end(); ++argument) {
    if (argument->kind == Argument::Kind::scalar) {
      matches = step.is_generator || argument->type == DType::i32;
      continue;
    }
    const ProgramPlan::View& view = argument->kind == Argument::Kind::input ? *input++ : *output++;
    matches =
        argument->type == state.plan.buffers[view.buffer].type.type && argument->dimensions.size() == view.shape.size();
    state.alignments[view.buffer] = std::max<std::size_t>(state.alignments[view.buffer], argument->alignment);
  }
  if (!matches) fail_internal("the kernel {} does not take the arguments of its step", step.name);
}

/// A mapped checkpoint may hold its floats at any address. Planned kernels on the CPU load from there as well as from
/// anywhere, so such weights are not copied in each call. Users' code, and the checks of indices, need whole elements.
std::size_t least_alignment(const ProgramPlan& plan, int buffer) {
  if (plan.device == Device::cuda) return gpu_alignment;
  const auto& [type, input, constant] = plan.buffers[buffer];
  const bool is_only_read = !input.empty() && !plan.states.contains(input) && !plan.outputs.contains(input);
  return is_only_read && is_float(type.type) ? 1 : size_of(type.type);
}

bool is_aligned(const Tensor& tensor, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(tensor.data()) % alignment == 0;
}

/// An empty tensor needs no memory, and frameworks often give it none.
bool lacks_memory(const Tensor& tensor) { return tensor.data() == nullptr && tensor.size() > 0; }

bool suits(const State& state, int buffer, const Tensor& tensor) {
  if (tensor.device() != state.plan.device) return false;
  return tensor.is_dense() && !lacks_memory(tensor) && is_aligned(tensor, state.alignments[buffer]);
}

void require_suits(const State& state, int buffer, const std::string& name, const Tensor& tensor, const char* hint) {
  if (suits(state, buffer, tensor)) return;
  throw Error(Error::bad_tensor,
              fmt::format("{} must be dense, on the {} and at a multiple of {} bytes, and this {} is not", name,
                          state.plan.device == Device::cpu ? "CPU" : "GPU", state.alignments[buffer], describe(tensor)),
              fmt::format("{}", hint));
}

/// Fills a new dense tensor, and returns it. On a GPU the copy may still be queued in the default stream.
Tensor filled(Tensor to, const Tensor& from) {
  if (to.size() == 0) return to;
  const std::size_t width = size_of(to.type());
  if (to.device() == Device::cuda && from.device() == Device::cuda && is_aligned(from, width)) {
    cuda::copy_to_dense(to.data(), from.data(), width, from.shape(), from.strides(), nullptr);
  } else {
    to.copy_from(from.device() == Device::cpu && to.device() == Device::cuda ? from.dense() : from);
  }
  return to;
}

/// Whether the tensors include the inputs for which a layout was made.
bool fits(const State& state, const ProgramLayout& layout, const Tensors& given) {
  return std::ranges::all_of(state.inputs, [&](const auto& input) {
    const auto found = given.find(input.first);
    return found != given.end() && !lacks_memory(found->second) &&
           found->second.type() == state.plan.buffers[input.second].type.type &&
           found->second.shape() == layout.shapes[input.second];
  });
}

/// Checks the indices that arrive as inputs on the CPU, before they are copied to the device, where the steps would
/// check them.
void check_host_indices(const State& state, const ProgramLayout& layout, const Tensors& given) {
  for (const auto& [step, view, range] : layout.checks) {
    const std::string& input = state.plan.buffers[view.buffer].input;
    if (step > 0 || input.empty() || given.at(input).device() != Device::cpu) continue;
    const Tensor dense = given.at(input).dense();
    check_indices(Tensor::wrap(dense.data<std::byte>() + view.offset, view.type, view.shape, view.strides), range);
  }
}

/// Refuses arguments that overlap one which is written. Those are the states, and each output that is not an input.
void check_arguments_apart(const State& state, const Tensors& arguments) {
  std::array<std::byte, 4096> storage;
  std::pmr::monotonic_buffer_resource memory(storage.data(), storage.size());
  std::pmr::vector<CallBuffer> buffers(&memory);
  buffers.reserve(arguments.size());
  for (const auto& [name, tensor] : arguments) {
    buffers.push_back({name, &tensor, !state.inputs.contains(name) || state.plan.states.contains(name)});
  }
  check_no_overlap(buffers);
}

/// Checks the inputs. Outputs are among the tensors only if `allows_outputs`.
std::shared_ptr<const ProgramLayout> layout_for(const State& state, const Tensors& given, bool allows_outputs) {
  const auto is_output = [&](const Tensors::value_type& entry) {
    return allows_outputs && state.plan.outputs.contains(entry.first) && !state.inputs.contains(entry.first);
  };
  std::shared_ptr<const ProgramLayout> layout;
  if (given.size() == state.inputs.size() + std::ranges::count_if(given, is_output)) {
    const std::lock_guard lock(state.mutex);
    const auto found = std::ranges::find_if(state.layouts, [&](const auto& kept) { return fits(state, *kept, given); });
    if (found != state.layouts.end()) layout = *found;
  }
  if (!layout) {
    Tensors inputs = given;
    std::erase_if(inputs, is_output);
    layout = std::make_shared<const ProgramLayout>(lay_out_program(state.plan, state.plan.bind(inputs)));
    for (const auto& [name, tensor] : inputs) {
      if (lacks_memory(tensor)) fail(Error::bad_tensor, "the input {} has no elements", name);
    }
    const std::lock_guard lock(state.mutex);
    state.layouts.push_front(layout);
    if (state.layouts.size() > kept_layouts) state.layouts.pop_back();
  }
  return layout;
}

void check_output(const State& state, const std::string& name, const ProgramLayout::View& view, const Tensor& tensor) {
  if (tensor.type() != view.type || tensor.shape() != view.shape) {
    fail(Error::bad_tensor, "the output {} is {}, but for these inputs it must be {}", name, describe(tensor),
         describe(view.type, view.shape));
  }
  require_suits(state, view.buffer, name, tensor, "an output cannot be copied, so leave it for prepare to allocate");
}

/// The Program that takes a call in place of the general one, if any does.
const Program* specialized_for(const State& state, const ProgramLayout& layout) {
  const auto found = std::ranges::find_if(
      state.specialized, [&](const auto& candidate) { return std::ranges::includes(layout.dims, candidate.first); });
  return found == state.specialized.end() ? nullptr : &found->second;
}

/// The copies of constants that a Program's plans share, by address and layout. Each entry keeps its original alive, so
/// that no other tensor can take that address.
using Uploads = std::map<std::tuple<void*, DType, Shape, Shape>, std::pair<Tensor, Tensor>>;

std::shared_ptr<State> make_state(ProgramPlan plan, Uploads& uploads) {
  auto state = std::make_shared<State>();
  state->plan = std::move(plan);
  const Device device = state->plan.device;
  for (int i = 0; i < std::ssize(state->plan.buffers); ++i)
    state->alignments.push_back(least_alignment(state->plan, i));
  for (const ProgramPlan::Step& step : state->plan.steps) {
    if (step.kernel) check_step(*state, step);
    if (step.kernel && !step.is_generator) continue;
    for (const ProgramPlan::View& view : step.inputs)
      state->alignments[view.buffer] =
          std::max(state->alignments[view.buffer], size_of(state->plan.buffers[view.buffer].type.type));
  }
  for (int i = 0; i < std::ssize(state->plan.buffers); ++i) {
    auto& [type, input, constant] = state->plan.buffers[i];
    if (!input.empty()) state->inputs[input] = i;
    if (constant && !suits(*state, i, *constant)) {
      auto& [original, copy] = uploads[{constant->data(), constant->type(), constant->shape(), constant->strides()}];
      original = *constant;
      if (!suits(*state, i, copy)) copy = filled(Tensor(original.type(), original.shape(), device), original);
      constant = copy;
    }
    state->addresses.push_back(constant ? constant->data<std::byte>() : nullptr);
  }
  // For the spare buffer that empty views have.
  state->alignments.push_back(1);
  state->addresses.push_back(nullptr);
  if (device == Device::cuda && !state->plan.checks.empty()) cuda::prepare_index_checks();
  return state;
}

/// The addresses of one call. For a program of ordinary size they do not touch the heap.
struct Addresses {
  explicit Addresses(const State& state) : buffers(state.addresses.begin(), state.addresses.end(), &memory) {
    outputs.reserve(state.plan.outputs.size());
  }

  std::array<std::byte, 2048> storage;
  std::pmr::monotonic_buffer_resource memory{storage.data(), storage.size()};
  std::pmr::vector<std::byte*> buffers;
  std::pmr::vector<std::byte*> outputs{&memory};
};

Tensors prepare_with(const State& state, const Tensors& given, bool copies_states, const Allocator& allocator) {
  using enum BufferRequest::Contents;
  const auto layout = layout_for(state, given, /*allows_outputs=*/true);
  if (const Program* other = specialized_for(state, *layout))
    return copies_states ? other->prepare(given) : other->prepare(given, allocator);
  check_host_indices(state, *layout, given);
  Tensors arguments = given;
  for (const auto& [name, buffer] : state.inputs) {
    Tensor& input = arguments.at(name);
    if (!copies_states && state.plan.states.contains(name))
      require_suits(state, buffer, name, input, "it is updated in place, so it cannot be copied");
    if (!suits(state, buffer, input))
      input = allocator({name, input.type(), input.shape(), dense_strides(input.shape()), copy_of_given});
  }
  auto output = layout->outputs.begin();
  for (const auto& [name, planned] : state.plan.outputs) {
    const ProgramLayout::View& view = output++->view;
    if (!arguments.contains(name))
      arguments.emplace(name, allocator({name, view.type, view.shape, dense_strides(view.shape), any}));
    check_output(state, name, view, arguments.at(name));
  }
  check_arguments_apart(state, arguments);
  return arguments;
}

}  // namespace

Program make_program(ProgramPlan plan, std::vector<SpecializedPlan> specialized) {
  Uploads uploads;
  const std::shared_ptr<State> state = make_state(std::move(plan), uploads);
  for (SpecializedPlan& other : specialized) {
    state->specialized.emplace_back(other.dims, Program(make_state(std::move(other.plan), uploads)));
  }
  return Program(state);
}

Device Program::device() const { return state_->plan.device; }

int Program::kernel_count() const {
  return static_cast<int>(
      std::ranges::count_if(state_->plan.steps, [](const ProgramPlan::Step& step) { return step.kernel.has_value(); }));
}

Tensors Program::run(const Tensors& inputs) const {
  const auto layout = layout_for(*state_, inputs, /*allows_outputs=*/false);
  if (const Program* other = specialized_for(*state_, *layout)) return other->run(inputs);
  if (!state_->plan.states.empty()) check_arguments_apart(*state_, inputs);
  if (device() != Device::cpu) check_host_indices(*state_, *layout, inputs);
  Addresses addresses(*state_);
  Tensors copies;
  for (const auto& [name, buffer] : state_->inputs) {
    const Tensor* input = &inputs.at(name);
    if (!suits(*state_, buffer, *input)) {
      input = &(copies[name] = filled(pooled_tensor(input->type(), input->shape(), device()), *input));
    }
    addresses.buffers[buffer] = input->data<std::byte>();
  }
  Tensors outputs;
  for (const auto& [name, planned] : state_->plan.outputs) {
    const ProgramLayout::View& view = layout->outputs[outputs.size()].view;
    const auto added = outputs.emplace_hint(outputs.end(), name, pooled_tensor(view.type, view.shape, device()));
    addresses.outputs.push_back(added->second.data<std::byte>());
  }
  run_steps(state_->plan, *layout, addresses.buffers, addresses.outputs, nullptr);
  if (device() == Device::cuda) synchronize();
  for (const std::string& name : state_->plan.states) {
    if (copies.contains(name)) inputs.at(name).copy_from(copies.at(name));
  }
  return outputs;
}

Tensors Program::prepare(const Tensors& given) const {
  Tensors arguments = prepare_with(*state_, given, /*copies_states=*/true, [&](const BufferRequest& request) {
    const Tensor buffer(request.type, request.shape, device());
    return request.contents == BufferRequest::Contents::any ? buffer : filled(buffer, given.at(request.name));
  });
  if (device() == Device::cuda) synchronize();  // The launch may go to any stream.
  return arguments;
}

Tensors Program::prepare(const Tensors& given, const Allocator& allocator) const {
  return prepare_with(*state_, given, /*copies_states=*/false, allocator);
}

void Program::launch(const Tensors& arguments, Stream stream) const {
  const auto layout = layout_for(*state_, arguments, /*allows_outputs=*/true);
  if (const Program* other = specialized_for(*state_, *layout)) return other->launch(arguments, stream);
  Addresses addresses(*state_);
  for (const auto& [name, buffer] : state_->inputs) {
    const Tensor& input = arguments.at(name);
    require_suits(*state_, buffer, name, input, "prepare the arguments first");
    addresses.buffers[buffer] = input.data<std::byte>();
  }
  for (const auto& [name, planned] : state_->plan.outputs) {
    const auto given = arguments.find(name);
    if (given == arguments.end())
      throw Error(Error::bad_tensor, fmt::format("the output {} is missing", name), "prepare the arguments first");
    check_output(*state_, name, layout->outputs[addresses.outputs.size()].view, given->second);
    addresses.outputs.push_back(state_->inputs.contains(name) ? nullptr : given->second.data<std::byte>());
  }
  check_arguments_apart(*state_, arguments);
  run_steps(state_->plan, *layout, addresses.buffers, addresses.outputs, stream);
}

}  // namespace weft
