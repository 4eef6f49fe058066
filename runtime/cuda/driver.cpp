#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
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
  return api;
}

const Driver& opened_driver() {
  static const Driver api = open_driver();
  return api;
}

std::atomic<bool> follows_caller = false;

Context primary_context(int ordinal) {
  const Driver& api = opened_driver();
  int device = 0;
  Context context = nullptr;
  check_start(api.device_get.unchecked(&device, ordinal), "cuDeviceGet");
  check_start(api.primary_context_retain.unchecked(&context, device), "cuDevicePrimaryCtxRetain");
  return context;
}

Context context_if_any() {
  Context current = nullptr;
  opened_driver().context_get_current(&current);
  return current;
}

int current_device() {
  int device = 0;
  if (follows_caller) driver().context_get_device(&device);
  return device;
}

GpuInfo query_gpu(int device) {
  const Driver& api = driver();
  const auto attribute = [&](Attribute which) {
    int value = 0;
    api.device_get_attribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  api.device_get_name(name.data(), name.size() - 1, device);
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
  const Driver& api = opened_driver();
  const Context current = context_if_any();
  if (follows_caller && current != nullptr) return api;
  static const Context primary = primary_context(0);
  if (current != primary) api.context_set_current(primary);
  return api;
}

void follow_callers_context() { follows_caller = true; }

void enter_device(int device) {
  if (context_if_any() == nullptr) opened_driver().context_set_current(primary_context(device));
  if (const int current = current_device(); current != device) {
    fail("the tensors are on GPU {}, but the current CUDA context is on GPU {}", device, current);
  }
}

Context current_context() {
  driver();
  return context_if_any();
}

std::uint64_t context_id() {
  unsigned long long id = 0;
  if (follows_caller) driver().context_get_id(current_context(), &id);
  return id;
}

KernelFunction own_function(const char* ptx, const char* name) {
  static std::mutex mutex;
  // Never destroyed, since a program may call a kernel while it exits.
  static auto& loaded = *new std::map<std::pair<std::uint64_t, const char*>, KernelFunction>;
  const std::lock_guard lock(mutex);
  KernelFunction& function = loaded[{context_id(), ptx}];
  if (function == nullptr) function = load_function(ptx, name);
  return function;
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
  static std::mutex mutex;
  static auto& known = *new std::map<int, GpuInfo>;  // Never destroyed, for calls at exit.
  const int device = cuda::current_device();
  const std::lock_guard lock(mutex);
  if (!known.contains(device)) known.emplace(device, cuda::query_gpu(device));
  return known.at(device);
}

void synchronize(Stream stream) { cuda::driver().stream_synchronize(stream); }

}  // namespace weft
