#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include <array>
#include <string>

#include "runtime/fail.h"

namespace weft {
namespace cuda {
namespace {

constexpr Result stub_library = 34;

[[noreturn]] void fail_no_gpu(const std::string& reason) { throw Error("no CUDA GPU: " + reason, Error::Kind::no_gpu); }

void* open_library() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail_no_gpu(fmt::format("NVIDIA's driver does not load ({})", dlerror()));
  return library;
}

std::string error_text(Result result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  Function<Result, const char**>("cuGetErrorName").unchecked(result, &name);
  Function<Result, const char**>("cuGetErrorString").unchecked(result, &meaning);
  return name != nullptr && meaning != nullptr ? fmt::format("{} ({})", name, meaning)
                                               : fmt::format("error {}", result);
}

void check_start(Result result, const char* call) {
  if (result == stub_library) fail_no_gpu("libcuda.so.1 is the CUDA Toolkit's stub, not a driver");
  if (result != success) fail_no_gpu(fmt::format("{} failed with {}", call, error_text(result)));
}

Driver open_driver() {
  Driver api;
  check_start(api.init.unchecked(0), "cuInit");
  int devices = 0;
  check_start(api.device_get_count.unchecked(&devices), "cuDeviceGetCount");
  if (devices == 0) fail_no_gpu("the driver sees no device");
  check_start(api.device_get.unchecked(&api.device, 0), "cuDeviceGet");
  check_start(api.primary_context_retain.unchecked(&api.context, api.device), "cuDevicePrimaryCtxRetain");
  return api;
}

GpuInfo query_gpu() {
  const Driver& api = driver();
  const auto attribute = [&](Attribute which) {
    int value = 0;
    api.device_get_attribute(&value, which, api.device);
    return value;
  };
  std::array<char, 256> name{};
  api.device_get_name(name.data(), name.size() - 1, api.device);
  return {.name = name.data(),
          .compute_capability = 10 * attribute(Attribute::capability_major) + attribute(Attribute::capability_minor),
          .multiprocessors = attribute(Attribute::multiprocessors)};
}

}  // namespace

void check(Result result, const char* call) {
  if (result != success) fail("CUDA: {} failed with {}", call, error_text(result));
}

void* find_symbol(const char* name) {
  static void* const library = open_library();
  return dlsym(library, name);
}

void fail_missing(const char* name) {
  fail_no_gpu(fmt::format("the driver lacks {}; Weft needs one for CUDA 12 or later", name));
}

const Driver& driver() {
  static const Driver api = open_driver();
  Context current = nullptr;
  api.context_get_current(&current);
  if (current != api.context) api.context_set_current(api.context);
  return api;
}

KernelFunction load_function(const void* image, const char* name) {
  Module module = nullptr;
  driver().module_load(&module, image);
  KernelFunction function = nullptr;
  driver().module_get_function(&function, module, name);
  return function;
}

}  // namespace cuda

bool has_gpu() {
  static const bool found = [] {
    try {
      cuda::driver();
      return true;
    } catch (const Error&) {
      return false;
    }
  }();
  return found;
}

const GpuInfo& gpu_info() {
  static const GpuInfo info = cuda::query_gpu();
  return info;
}

void synchronize(Stream stream) { cuda::driver().stream_synchronize(stream); }

}  // namespace weft
