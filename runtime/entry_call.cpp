#include "runtime/entry_call.h"

#include <HalideRuntimeCuda.h>
#include <HalideRuntimeOpenCL.h>
#include <weft/error.h>

#include <memory_resource>
#include <mutex>

#include "runtime/call_context.h"
#include "runtime/cuda/driver.h"

namespace weft {
namespace {

halide_type_t halide_type(DType type) {
  const int bits = static_cast<int>(8 * size_of(type));
  switch (type) {
    case DType::boolean: return halide_type_t(halide_type_uint, 1);
    case DType::bf16: return halide_type_t(halide_type_bfloat, bits);
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64: return halide_type_t(halide_type_uint, bits);
    default: return halide_type_t(is_float(type) ? halide_type_float : halide_type_int, bits);
  }
}

/// Halide's own start of OpenCL aborts if two threads enter it at once.
void start_opencl() {
  static std::mutex mutex;
  static bool started = false;
  const std::lock_guard lock(mutex);
  if (started) return;
  CallContext context(nullptr);
  started = halide_device_sync_global(&context, halide_opencl_device_interface()) == 0;
  if (!started) throw Error("no OpenCL device: " + context.message(), Error::Kind::no_gpu);
}

halide_buffer_t* make_buffer(const BoundArgument& bound, GpuApi api, std::pmr::polymorphic_allocator<> memory) {
  auto* buffer = memory.new_object<halide_buffer_t>();
  buffer->type = halide_type(bound.argument->type);
  buffer->dimensions = bound.count();
  buffer->dim = memory.allocate_object<halide_dimension_t>(bound.count());
  for (int d = 0; d < bound.count(); ++d) {
    const BoundDimension& dimension = bound.dimensions[d];
    std::construct_at(buffer->dim + d, *dimension.min, *dimension.extent, *dimension.stride);
  }
  if (bound.tensor->device() == Device::cuda) {
    buffer->device = reinterpret_cast<std::uintptr_t>(bound.tensor->data());
    buffer->device_interface = halide_cuda_device_interface();
    buffer->set_device_dirty();
  } else {
    buffer->host = bound.tensor->data<std::uint8_t>();
    buffer->set_host_dirty(api != GpuApi::none);
  }
  return buffer;
}

/// Brings the outputs of a successful call back to the host, and frees what Halide put on the device for any call.
int finish_staging(int code, const CallBinding& binding, void* const* pointers, CallContext& context) {
  for (const BoundArgument& bound : binding.arguments()) {
    void* pointer = *pointers++;
    if (bound.is(Argument::Kind::scalar) || bound.tensor->device() != Device::cpu) continue;
    auto* buffer = static_cast<halide_buffer_t*>(pointer);
    if (buffer->device == 0) continue;
    if (code == 0 && bound.is(Argument::Kind::output)) code = halide_copy_to_host(&context, buffer);
    // In a stream, a copy from or to page-locked memory may still be under way.
    if (code == 0) code = halide_device_sync(&context, buffer);
    halide_device_free(&context, buffer);
  }
  return code;
}

}  // namespace

GpuApi gpu_api_of(const std::string& target) {
  const auto has = [&](const std::string& feature) {
    return ("-" + target + "-").find("-" + feature + "-") != std::string::npos;
  };
  if (has("cuda")) return GpuApi::cuda;
  return has("opencl") ? GpuApi::opencl : GpuApi::none;
}

CallResult call_entry(Entry entry, GpuApi api, const CallBinding& binding, Stream stream) {
  if (api == GpuApi::cuda) cuda::driver();
  if (api == GpuApi::opencl) start_opencl();

  std::array<std::byte, 4096> storage;
  std::pmr::monotonic_buffer_resource memory(storage.data(), storage.size());
  CallContext context(stream);
  void* user_context = &context;
  std::pmr::vector<void*> pointers(&memory);
  pointers.reserve(1 + binding.arguments().size());
  pointers.push_back(static_cast<void*>(&user_context));
  for (const BoundArgument& bound : binding.arguments()) {
    pointers.push_back(bound.is(Argument::Kind::scalar) ? bound.tensor->data() : make_buffer(bound, api, &memory));
  }

  int code = entry(pointers.data());
  if (api != GpuApi::none) code = finish_staging(code, binding, pointers.data() + 1, context);
  if (code == 0) return {};
  return {code, context.message()};
}

}  // namespace weft
