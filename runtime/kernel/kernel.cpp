#include <HalideRuntime.h>
#include <weft/kernel.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/cuda/driver.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/kernel/layout.h"
#include "runtime/kernel/library.h"
#include "runtime/kernel/manifest_reading.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// Another compilation of a kernel, which is loaded when a call first needs it.
class LazyVariant {
 public:
  const Kernel& load(const std::function<Kernel()>& compile) {
    if (!is_loaded_) {
      const std::lock_guard lock(mutex_);
      if (!kernel_) kernel_ = compile();
      is_loaded_ = true;
    }
    return *kernel_;
  }

  const Kernel* loaded() const { return is_loaded_ ? &*kernel_ : nullptr; }

 private:
  std::mutex mutex_;
  std::optional<Kernel> kernel_;
  std::atomic<bool> is_loaded_ = false;
};

}  // namespace

struct Kernel::State {
  State(Manifest manifest_in, KernelHooks hooks_in) : manifest(std::move(manifest_in)), hooks(std::move(hooks_in)) {}

  const Manifest manifest;
  const KernelHooks hooks;
  std::optional<Library> library;
  Entry entry = nullptr;
  Launcher launcher;  ///< Set for a delegating kernel, which has no entry point.
  const GpuApi api = gpu_api_of(manifest.target);
  BufferRules rules{
      .device = manifest.device, .allows_negative_strides = api == GpuApi::none, .reads_outputs = hooks.reads_outputs};

  LazyVariant guarded;
  LazyVariant long_sums;

  /// A launcher may run a graph, which accepts empty tensors, so the check is left to the launcher.
  std::int64_t least_extent() const { return launcher ? 0 : 1; }
};

namespace {

/// Returns the variant that an entry's return code asks for, loading it if necessary, or null.
const Kernel* variant_for(Kernel::State& state, int code) {
  if (code == needs_guarded_variant && state.hooks.guarded) return &state.guarded.load(state.hooks.guarded);
  if (code == needs_long_variant && state.hooks.long_sums) return &state.long_sums.load(state.hooks.long_sums);
  return nullptr;
}

Error::Code code_of(int halide_code) {
  switch (halide_code) {
    // These mean that the buffers were handed over wrongly, which no input can cause.
    case halide_error_code_bad_type:
    case halide_error_code_bad_dimensions:
    case halide_error_code_buffer_argument_is_null:
    case halide_error_code_host_is_null:
    case halide_error_code_host_and_device_dirty:
    case halide_error_code_incompatible_device_interface:
    case halide_error_code_internal_error: return Error::internal;
    case halide_error_code_out_of_memory:
    case halide_error_code_device_malloc_failed: return Error::memory_limit;
    default: return Error::bad_tensor;
  }
}

[[noreturn]] void fail_call(const Kernel::State& state, const CallResult& result) {
  const std::string& pipeline = state.manifest.pipeline;
  if (result.error) throw result.error->within(pipeline);
  if (state.hooks.diagnose) state.hooks.diagnose(result.code, result.message);
  if (result.code == needs_guarded_variant) {
    fail(Error::bad_tensor, "{}: a buffer is smaller than the schedule's tiles, and this kernel has no guarded variant",
         pipeline);
  }
  const std::string cause = result.message.empty() ? fmt::format("failed with code {}", result.code) : result.message;
  const bool is_too_large = result.code == halide_error_code_buffer_extents_too_large;
  throw Error(code_of(result.code), pipeline + ": " + cause,
              is_too_large ? "use a schedule that computes in tiles and fuses fewer loops, or work in parts" : "");
}

}  // namespace

Kernel load_kernel(const std::filesystem::path& folder, KernelHooks hooks) {
  const auto state = std::make_shared<Kernel::State>(read_manifest_in(folder, parse_manifest), std::move(hooks));
  const Library& library = state->library.emplace(folder / "kernel.so");
  state->entry = reinterpret_cast<Entry>(library.symbol(state->manifest.entry + "_argv"));
  return Kernel(state);
}

Kernel linked_kernel(const Manifest& manifest, Entry entry, Entry guarded) {
  KernelHooks hooks;
  if (guarded != nullptr) hooks.guarded = [=] { return linked_kernel(manifest, guarded, nullptr); };
  const auto state = std::make_shared<Kernel::State>(manifest, hooks);
  state->entry = entry;
  state->rules.remedy = "";
  return Kernel(state);
}

Kernel delegating_kernel(const Manifest& manifest, Launcher launcher) {
  // The launcher is opaque, so assume that it may read its outputs.
  const auto state = std::make_shared<Kernel::State>(manifest, KernelHooks{.reads_outputs = true});
  state->launcher = std::move(launcher);
  state->rules.remedy = "";
  return Kernel(state);
}

const Manifest& manifest_of(const Kernel& kernel) { return kernel.state().manifest; }

Kernel compile_guarded_variant(const Kernel& kernel) { return kernel.state().hooks.guarded(); }

void load_guarded_variant(const Kernel& kernel) { variant_for(kernel.state(), needs_guarded_variant); }

bool has_run_guarded(const Kernel& kernel) {
  const Kernel* long_sums = kernel.state().long_sums.loaded();
  return kernel.state().guarded.loaded() != nullptr || (long_sums != nullptr && has_run_guarded(*long_sums));
}

void compile_long_variant(const Kernel& kernel) {
  if (kernel.state().hooks.long_sums) kernel.state().hooks.long_sums();
}

/// Halide loads its device code before it checks a call, so this makes one whose buffers have the wrong types.
void load_device_code(const Kernel& kernel) {
  const Kernel::State& state = kernel.state();
  std::vector<Argument> mistyped = state.manifest.signature;
  std::size_t rank = 0;
  for (const Argument& argument : mistyped) rank = std::max(rank, argument.dimensions.size());
  const std::vector<halide_dimension_t> dimensions(rank, {0, 1, 1});
  std::uint64_t zero = 0;
  std::vector<RawArgument> arguments;
  for (Argument& argument : mistyped) {
    argument.type = argument.type == DType::u8 ? DType::u16 : DType::u8;
    arguments.push_back({&argument, &zero, Device::cpu, dimensions.data()});
  }
  call_entry(state.entry, state.api, arguments, nullptr);
}

bool has_run_variant(const Kernel& kernel) {
  return kernel.state().guarded.loaded() != nullptr || kernel.state().long_sums.loaded() != nullptr;
}

Tensors prepare_arguments(const Kernel& kernel, const Tensors& given, const Labels& labels,
                          const Allocator& allocator) {
  CallBinding binding(manifest_of(kernel).signature, given, labels, kernel.state().least_extent());
  if (kernel.device() == Device::cuda) cuda::driver();  // Reports a missing GPU before any error about a tensor.
  return lay_out(binding, kernel.state().rules, allocator);
}

Device Kernel::device() const { return state_->manifest.device; }

Tensors Kernel::prepare(const Tensors& given) const { return prepare_arguments(*this, given, {}); }

Tensors Kernel::prepare(const Tensors& given, const Allocator& allocator) const {
  return prepare_arguments(*this, given, {}, allocator);
}

void Kernel::launch(const Tensors& arguments, Stream stream) const {
  const Labels no_labels;
  CallBinding binding(state_->manifest.signature, arguments, no_labels, state_->least_extent());
  check_layout(binding, state_->rules);
  if (state_->launcher) return state_->launcher(binding, stream);
  const CallResult result = call_entry(state_->entry, state_->api, binding, stream);
  if (const Kernel* variant = variant_for(*state_, result.code)) {
    variant->launch(arguments, stream);
  } else if (result.code != 0) {
    fail_call(*state_, result);
  }
}

void launch_raw(const Kernel& kernel, std::span<const RawArgument> arguments, Stream stream) {
  Kernel::State& state = kernel.state();
  const CallResult result = call_entry(state.entry, state.api, arguments, stream);
  if (const Kernel* variant = variant_for(state, result.code)) {
    launch_raw(*variant, arguments, stream);
  } else if (result.code != 0) {
    fail_call(state, result);
  }
}

Tensors Kernel::run(const Tensors& inputs) const {
  const Tensors arguments = prepare(inputs);
  launch(arguments);
  if (device() == Device::cuda) synchronize();
  Tensors outputs;
  for (const Argument& argument : state_->manifest.signature) {
    if (argument.kind == Argument::Kind::output) outputs.emplace(argument.name, arguments.at(argument.name));
  }
  return outputs;
}

}  // namespace weft
