#include "runtime/kernel/entry_call.h"

#include <HalideRuntimeCuda.h>
#include <HalideRuntimeOpenCL.h>
#include <weft/error.h>

#include <memory_resource>
#include <mutex>
#include <optional>

#include "runtime/cuda/driver.h"
#include "runtime/kernel/call_context.h"
#include "runtime/tensor/element_type.h"

namespace weft {
namespace {

/// Halide's OpenCL initialisation aborts if two threads enter it at once.
void start_opencl() {
  static std::mutex mutex;
  static bool started = false;
  const std::lock_guard lock(mutex);
  if (started) return;
  CallContext context(nullptr);
  started = halide_device_sync_global(&context, halide_opencl_device_interface()) == 0;
  if (!started) throw Error("no OpenCL device: " + context.message(), Error::Kind::no_gpu);
}

halide_buffer_t* make_buffer(const RawArgument& raw, GpuApi api, std::pmr::polymorphic_allocator<> memory) {
  auto* buffer = memory.new_object<halide_buffer_t>();
  buffer->type = buffer_type(raw.argument->type);
  buffer->dimensions = static_cast<int>(raw.argument->dimensions.size());
  buffer->dim = memory.allocate_object<halide_dimension_t>(buffer->dimensions);
  std::uninitialized_copy_n(raw.dimensions, buffer->dimensions, buffer->dim);
  if (raw.device == Device::cuda) {
    buffer->device = reinterpret_cast<std::uintptr_t>(raw.data);
    buffer->device_interface = halide_cuda_device_interface();
    buffer->set_device_dirty();
  } else {
    buffer->host = static_cast<std::uint8_t*>(raw.data);
    buffer->set_host_dirty(api != GpuApi::none);
  }
  return buffer;
}

/// Copies the outputs of a successful call back to the host. Whatever the result, it frees Halide's device copies.
int finish_staging(int code, std::span<const RawArgument> arguments, void* const* pointers, CallContext& context) {
  for (const RawArgument& raw : arguments) {
    void* pointer = *pointers++;
    if (raw.argument->kind == Argument::Kind::scalar || raw.device != Device::cpu) continue;
    auto* buffer = static_cast<halide_buffer_t*>(pointer);
    if (buffer->device == 0) continue;
    if (code == 0 && raw.argument->kind == Argument::Kind::output) code = halide_copy_to_host(&context, buffer);
    // In a stream, a copy from or to page-locked memory may still be under way.
    if (code == 0) code = halide_device_sync(&context, buffer);
    halide_device_free(&context, buffer);
  }
  return code;
}

}  // namespace

halide_type_t buffer_type(DType type) { return element_type(type).halide.value(); }

GpuApi gpu_api_of(const std::string& target) {
  const auto has = [&](const std::string& feature) {
    return ("-" + target + "-").find("-" + feature + "-") != std::string::npos;
  };
  if (has("cuda")) return GpuApi::cuda;
  return has("opencl") ? GpuApi::opencl : GpuApi::none;
}

CallResult call_entry(Entry entry, GpuApi api, const CallBinding& binding, Stream stream) {
  std::array<std::byte, 4096> storage;
  std::pmr::monotonic_buffer_resource memory(storage.data(), storage.size());
  std::pmr::vector<RawArgument> arguments(&memory);
  arguments.reserve(binding.arguments().size());
  for (const BoundArgument& bound : binding.arguments()) {
    auto* dimensions = std::pmr::polymorphic_allocator<halide_dimension_t>(&memory).allocate(bound.count());
    for (int d = 0; d < bound.count(); ++d) {
      const BoundDimension& dimension = bound.dimensions[d];
      std::construct_at(dimensions + d, *dimension.min, *dimension.extent, *dimension.stride);
    }
    arguments.push_back({bound.argument, bound.tensor->data(), bound.tensor->device(), dimensions});
  }
  return call_entry(entry, api, arguments, stream);
}

CallResult call_entry(Entry entry, GpuApi api, std::span<const RawArgument> arguments, Stream stream) {
  std::optional<cuda::ContextScope> scope;
  if (api == GpuApi::cuda) scope.emplace();
  if (api == GpuApi::opencl) start_opencl();

  std::array<std::byte, 4096> storage;
  std::pmr::monotonic_buffer_resource memory(storage.data(), storage.size());
  CallContext context(stream);
  void* user_context = &context;
  std::pmr::vector<void*> pointers(&memory);
  pointers.reserve(1 + arguments.size());
  pointers.push_back(static_cast<void*>(&user_context));
  for (const RawArgument& raw : arguments) {
    pointers.push_back(raw.argument->kind == Argument::Kind::scalar ? raw.data : make_buffer(raw, api, &memory));
  }

  int code = entry(pointers.data());
  if (api != GpuApi::none) code = finish_staging(code, arguments, pointers.data() + 1, context);
  if (code == 0) return {};
  return {code, context.message(), context.error()};
}

}  // namespace weft
