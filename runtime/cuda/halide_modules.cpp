#include "runtime/cuda/halide_modules.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cuda/dependent_launch.h"
#include "runtime/cuda/driver.h"

namespace weft::cuda {
namespace {

/// The handle that Halide gets in place of a CUmodule. Halide caches modules by the context's handle, which survives a
/// reset and may be reused by a later context. So this reloads its PTX whenever the context's id has changed.
class HalideModule {
 public:
  HalideModule(std::string ptx, std::vector<int> options, std::vector<void*> values)
      : ptx_(std::move(ptx)), options_(std::move(options)), values_(std::move(values)) {}

  /// Gives the driver's module for the current context, and with a name also that function of it.
  Result find(Module* module, const char* name = nullptr, KernelFunction* function = nullptr) {
    unsigned long long context = 0;
    if (const Result result = driver().context_get_id.unchecked(nullptr, &context); result != success) return result;
    const std::lock_guard lock(mutex_);
    if (module_ == nullptr || context != context_) {
      module_ = nullptr;
      const Result result = driver().module_load_with_options.unchecked(&module_, ptx_.c_str(), options_.size(),
                                                                        options_.data(), values_.data());
      if (result != success) return result;
      context_ = context;
      functions_.clear();
    }
    *module = module_;
    if (name == nullptr) return success;
    auto known = functions_.find(std::string_view(name));
    if (known == functions_.end()) {
      if (const Result result = driver().module_get_function.unchecked(function, module_, name); result != success)
        return result;
      known = functions_.emplace(name, *function).first;
    }
    *function = known->second;
    return success;
  }

 private:
  std::string ptx_;
  std::vector<int> options_;
  std::vector<void*> values_;
  std::mutex mutex_;
  Module module_ = nullptr;
  unsigned long long context_ = 0;
  std::map<std::string, KernelFunction, std::less<>> functions_;  ///< Halide asks again for each launch.
};

Result load_module(HalideModule** handle, const char* ptx, unsigned count, const int* options, void* const* values) {
  auto own =
      std::make_unique<HalideModule>(uses_dependent_launch() ? with_read_ahead(with_grid_dependency_waits(ptx)) : ptx,
                                     std::vector(options, options + count), std::vector(values, values + count));
  Module module = nullptr;
  const Result result = own->find(&module);
  if (result == success) *handle = own.release();
  return result;
}

Result get_function(KernelFunction* function, HalideModule* handle, const char* name) {
  Module module = nullptr;
  return handle->find(&module, name, function);
}

Result unload_module(HalideModule* handle) {
  const std::unique_ptr<HalideModule> own(handle);
  Module module = nullptr;
  const Result result = own->find(&module);
  return result != success ? result : driver().module_unload.unchecked(module);
}

Result launch_kernel(KernelFunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                     unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Stream stream,
                     void** arguments, void** extra) {
  // A kernel must opt in to more than 48 KiB. Asking for all that there is keeps concurrent launches from racing.
  if (shared_bytes > 48 << 10) {
    const Result result = driver().function_set_attribute.unchecked(
        function, FunctionAttribute::dynamic_shared_bytes, static_cast<int>(device_facts().block_shared_bytes));
    if (result != success) return result;
  }
  // A kernel that was loaded for a dependent launch has one more parameter in any launch. Halide ends its arguments
  // with a null, and the driver reads only as many as the kernel has.
  matrix::ReadAhead ahead = take_read_ahead(1LL * blocks_x * blocks_y);
  void** const end = std::ranges::find(arguments, std::unreachable_sentinel, nullptr);
  *end = &ahead;
  if (!uses_dependent_launch()) {
    return driver().plain_launch.unchecked(function, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z,
                                           shared_bytes, stream, arguments, extra);
  }
  const LaunchAttribute dependent{LaunchAttribute::Id::dependent_launch, {1}};
  const LaunchConfig config{
      {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes, stream, &dependent, 1};
  return driver().launch.unchecked(&config, function, arguments, extra);
}

}  // namespace

void* symbol_for_halide(const char* name) {
  void* symbol = find_symbol(name);
  if (symbol == nullptr) return nullptr;
  const std::string_view wanted = name;
  if (wanted == "cuModuleLoadDataEx") return reinterpret_cast<void*>(&load_module);
  if (wanted == "cuModuleGetFunction") return reinterpret_cast<void*>(&get_function);
  if (wanted == "cuModuleUnload") return reinterpret_cast<void*>(&unload_module);
  return wanted == "cuLaunchKernel" ? reinterpret_cast<void*>(&launch_kernel) : symbol;
}

}  // namespace weft::cuda
