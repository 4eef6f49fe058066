#include "runtime/bundle/embedded/support.h"

#include <HalideRuntimeCuda.h>
#include <pthread.h>
#include <weft/memory.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "runtime/bundle/bundle.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/index_checks.h"
#include "runtime/host/processor.h"
#include "runtime/kernel/call_context.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/program/linked_program.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/dlpack.h"
#include "runtime/tensor/overlap.h"

namespace weft {
namespace {

thread_local std::string last_error;
/// The GPU of this thread's last call, for a wait that has no current context.
thread_local std::optional<int> last_gpu;

/// The first of the bundle's targets that this processor supports.
struct SelectedTarget {
  Manifest manifest;
  const char* program = weft_bundle_programs;

  bool is_graph() const { return *program != '\0'; }
  bool uses_cuda() const { return gpu_api_of(manifest.target) == GpuApi::cuda; }
};

SelectedTarget select_target() {
  cuda::follow_callers_context();
  // A forked child would inherit Halide's thread pool without its threads, and crash when it joined them at exit. So
  // the pool is shut down before the host forks, and the next call restarts it.
  pthread_atfork([] { CallContext::run_if_idle(halide_shutdown_thread_pool); }, nullptr, nullptr);
  const BundleManifest bundle = parse_bundle_manifest(weft_bundle_manifest);
  SelectedTarget selected;
  for (const Manifest& target : bundle.targets) {
    selected.manifest = target;
    if (missing_feature(target.target).empty()) return selected;
    if (selected.is_graph()) selected.program += std::strlen(selected.program) + 1;
  }
  fail(Error::missing_dependency, "{} was compiled for {}, and this processor lacks {}", bundle.name,
       selected.manifest.target, missing_feature(selected.manifest.target));
}

/// The statics in this file are never destroyed, because a program may call a bundle while it exits.
const SelectedTarget& selected() {
  static const SelectedTarget& instance = *new SelectedTarget(select_target());
  return instance;
}

const weft_bundle_kernel& code_of(const Manifest& manifest) {
  const weft_bundle_kernel* kernel = weft_bundle_kernels;
  while (kernel->entry != manifest.entry) ++kernel;
  return *kernel;
}

Kernel link(const Manifest& manifest) {
  return linked_kernel(manifest, code_of(manifest).fast, code_of(manifest).guarded);
}

/// A graph's constants live in one CUDA context, so a graph gets a separate Kernel for each context.
const Kernel& kernel() {
  static std::mutex mutex;
  static auto& kernels = *new std::map<std::uint64_t, Kernel>;
  const SelectedTarget& own = selected();
  const std::uint64_t context = own.is_graph() && own.uses_cuda() ? cuda::context_id() : 0;
  const std::lock_guard lock(mutex);
  if (!kernels.contains(context)) {
    kernels.emplace(context, own.is_graph() ? link_program(own.program, own.manifest, weft_bundle_constants, link)
                                            : link(own.manifest));
  }
  return kernels.at(context);
}

/// Runs `action`, and turns what it throws into a status and a message.
template <class Action>
int status_of(const Action& action) noexcept {
  try {
    action();
    return 0;
  } catch (const Error& error) {
    last_error = error.what();
    return static_cast<int>(error.kind());
  } catch (const std::exception& error) {
    last_error = error.what();
    return static_cast<int>(Error::Kind::internal);
  }
}

void call_dlpack(void** pointers, Stream stream) {
  Tensors arguments;
  std::optional<int> gpu;
  for (const Argument& argument : selected().manifest.signature) {
    void* pointer = *pointers++;
    if (argument.kind == Argument::Kind::scalar) {
      arguments.emplace(argument.name, Tensor::wrap(pointer, argument.type, {}, {}));
      continue;
    }
    const auto* view = static_cast<const dlpack::View*>(pointer);
    arguments.emplace(argument.name, dlpack::wrap(view, argument.name));
    if (view->device_type != dlpack::DeviceType::cuda) continue;
    if (gpu.value_or(view->device_id) != view->device_id) {
      fail(Error::bad_tensor, "{} is on GPU {}, and an earlier argument on GPU {}", argument.name, view->device_id,
           *gpu);
    }
    gpu = view->device_id;
  }
  std::optional<cuda::ContextScope> scope;
  if (gpu && selected().uses_cuda()) scope.emplace(*gpu);
  last_gpu = gpu;
  kernel().launch(arguments, stream);
}

void wait_for(Stream stream) {
  if (!selected().uses_cuda()) return;
  cuda::Context current = nullptr;
  cuda::driver().context_get_current(&current);
  const cuda::ContextScope scope(current == nullptr ? last_gpu : std::nullopt);
  synchronize(stream);
}

void check_halide_buffers(void** pointers) {
  std::vector<const char*> names;
  std::vector<const halide_buffer_t*> buffers;
  std::size_t inputs = 0;
  for (const Argument& argument : selected().manifest.signature) {
    const void* pointer = *pointers++;
    if (argument.kind == Argument::Kind::scalar) continue;
    names.push_back(argument.name.c_str());
    buffers.push_back(static_cast<const halide_buffer_t*>(pointer));
    inputs += argument.kind == Argument::Kind::input ? 1 : 0;
  }
  check_no_overlap(names, buffers.data(), inputs);
}

/// Calls Halide's own function, which checks its buffers, moves them to the GPU and answers bounds queries.
int call_pipeline(void** pointers) {
  const Manifest& manifest = selected().manifest;
  CallContext context(nullptr);
  void* user_context = &context;
  std::vector<void*> arguments = {static_cast<void*>(&user_context)};
  arguments.insert(arguments.end(), pointers, pointers + manifest.signature.size());
  // A bounds query goes to the guarded variant, because the fast one would round the region up to whole tiles.
  const bool is_query = std::ranges::any_of(manifest.signature, [&](const Argument& argument) {
    const auto* buffer = static_cast<const halide_buffer_t*>(pointers[&argument - manifest.signature.data()]);
    return argument.kind != Argument::Kind::scalar && buffer != nullptr && buffer->is_bounds_query();
  });
  int code = is_query ? needs_guarded_variant : code_of(manifest).fast(arguments.data());
  if (code == needs_guarded_variant) code = code_of(manifest).guarded(arguments.data());
  if (code != 0) last_error = context.message();
  return code;
}

Tensor wrap_buffer(halide_buffer_t* buffer, const Argument& argument, Device device) {
  if (buffer == nullptr) fail(Error::bad_tensor, "{} is null", argument.name);
  if (buffer->type != buffer_type(argument.type))
    fail(Error::bad_tensor, "the type of {} must be {}", argument.name, to_string(argument.type));
  Shape shape, strides;
  for (int d = buffer->dimensions - 1; d >= 0; --d) {
    shape.push_back(buffer->dim[d].extent);
    strides.push_back(buffer->dim[d].stride);
  }
  if (buffer->number_of_elements() == 0) return Tensor::wrap(nullptr, argument.type, shape, strides, device);
  if (buffer->host == nullptr && buffer->device == 0)
    fail(Error::bad_tensor, "{} has no elements, and a graph answers no bounds query", argument.name);
  CallContext context(nullptr);
  const int code = device == Device::cuda ? halide_copy_to_device(&context, buffer, halide_cuda_device_interface())
                                          : halide_copy_to_host(&context, buffer);
  if (code != 0) fail(Error::bad_tensor, "{}: {}", argument.name, context.message());
  void* data = device == Device::cuda ? reinterpret_cast<void*>(buffer->device) : buffer->host;
  return Tensor::wrap(data, argument.type, shape, strides, device);
}

void call_graph(void** pointers) {
  const Manifest& manifest = selected().manifest;
  const auto buffer = [&](std::size_t i) { return static_cast<halide_buffer_t*>(pointers[i]); };
  Tensors arguments;
  for (std::size_t i = 0; i < manifest.signature.size(); ++i) {
    arguments.emplace(manifest.signature[i].name, wrap_buffer(buffer(i), manifest.signature[i], manifest.device));
  }
  kernel().launch(arguments);
  // The caller synchronises through Halide's copy to the host, which cannot report a bad index, so check them here.
  if (manifest.device == Device::cuda) cuda::wait_for_index_checks(nullptr);
  for (std::size_t i = 0; i < manifest.signature.size(); ++i) {
    const Argument& argument = manifest.signature[i];
    const bool is_written = argument.kind == Argument::Kind::output || argument.is_updated;
    if (!is_written || buffer(i)->number_of_elements() == 0) continue;
    manifest.device == Device::cuda ? buffer(i)->set_device_dirty() : buffer(i)->set_host_dirty();
  }
}

/// A pipeline reuses Halide's metadata, without the user context. A graph's is built here, and has only buffers.
const halide_filter_metadata_t* make_metadata() {
  const Manifest& manifest = selected().manifest;
  auto* metadata =
      new halide_filter_metadata_t{halide_filter_metadata_t::VERSION, static_cast<int>(manifest.signature.size()),
                                   nullptr, manifest.target.c_str(), manifest.pipeline.c_str()};
  if (!selected().is_graph()) {
    metadata->arguments = code_of(manifest).metadata()->arguments + 1;
    return metadata;
  }
  auto* arguments = new halide_filter_argument_t[manifest.signature.size()]();
  metadata->arguments = arguments;
  for (const Argument& argument : manifest.signature) {
    *arguments++ = {argument.name.c_str(),
                    argument.kind == Argument::Kind::output ? halide_argument_kind_output_buffer
                                                            : halide_argument_kind_input_buffer,
                    static_cast<int>(argument.dimensions.size()), buffer_type(argument.type)};
  }
  return metadata;
}

}  // namespace
}  // namespace weft

extern "C" {

int weft_bundle_call_halide(void** arguments) {
  using namespace weft;
  int code = 0;
  const int status = status_of([&] {
    check_halide_buffers(arguments);
    if (selected().is_graph()) return call_graph(arguments);
    code = call_pipeline(arguments);
  });
  if (status != 0) code = halide_error_code_generic_error;
  if (code != 0) halide_error(nullptr, last_error.c_str());
  return code;
}

int weft_bundle_call_dlpack(void** arguments, void* stream) {
  return weft::status_of([&] { weft::call_dlpack(arguments, stream); });
}

int weft_bundle_wait(void* stream) {
  return weft::status_of([&] { weft::wait_for(stream); });
}

const halide_filter_metadata_t* weft_bundle_metadata() {
  const halide_filter_metadata_t* metadata = nullptr;
  weft::status_of([&] {
    static const halide_filter_metadata_t* const made = weft::make_metadata();
    metadata = made;
  });
  return metadata;
}

const char* weft_bundle_error() { return weft::last_error.c_str(); }

const char* weft_bundle_target() {
  const char* target = nullptr;
  weft::status_of([&] { target = weft::selected().manifest.target.c_str(); });
  return target;
}

int weft_bundle_set_threads(int threads) {
  return weft::status_of([&] { weft::set_thread_count(threads); });
}

int weft_bundle_release_memory() { return weft::status_of(weft::release_idle_memory); }

}  // extern "C"
