#pragma once

#include <weft/device.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/cuda/context.h"

/// The part of CUDA's driver API that Weft uses, declared here so that it builds without the CUDA Toolkit.
/// tests/runtime/declarations checks every declaration against the Toolkit's headers.
namespace weft::cuda {

/// A `CUresult`.
using Result = int;
inline constexpr Result success = 0;
inline constexpr Result out_of_memory = 2;
inline constexpr Result not_initialized = 3;
inline constexpr Result stub_library = 34;
inline constexpr Result invalid_context = 201;
inline constexpr Result context_is_destroyed = 709;

// Flags of cuMemHostAlloc, cuUserObjectCreate and cuGraphRetainUserObject.
inline constexpr unsigned mapped_to_device = 2;
inline constexpr unsigned no_destructor_sync = 1;
inline constexpr unsigned move_reference = 1;

using Event = struct EventTag*;
using Graph = struct GraphTag*;
using GraphExec = struct GraphExecTag*;
using KernelFunction = struct KernelFunctionTag*;
using Module = struct ModuleTag*;
using UserObject = struct UserObjectTag*;

/// A `CUdeviceptr`, which is passed as a pointer is.
using Address = void*;
static_assert(sizeof(Address) == sizeof(std::uint64_t));

enum class Attribute {
  multiprocessors = 16,
  pci_bus = 33,
  pci_device = 34,
  pci_domain = 50,
  capability_major = 75,
  capability_minor = 76,
  block_shared_bytes = 97
};
enum class CaptureMode { global, thread_local_only, relaxed };
enum class CaptureStatus { none, active, invalidated };
enum class FunctionAttribute { dynamic_shared_bytes = 8 };
enum class TensorMapType { u8 = 0, u16 = 1, u32 = 2, tf32 = 11 };
enum class TensorMapInterleave { none };
enum class TensorMapSwizzle { none, bytes_32, bytes_64, bytes_128 };
enum class TensorMapPromotion { bytes_256 = 3 };
enum class TensorMapFill { zeros };

/// A `CUlaunchAttribute`.
struct LaunchAttribute {
  enum class Id { ignored = 0, cluster_size = 4, dependent_launch = 6 } id;
  alignas(8) unsigned value[16];
};

/// A `CUlaunchConfig`.
struct LaunchConfig {
  unsigned blocks[3] = {1, 1, 1};
  unsigned threads[3] = {1, 1, 1};
  unsigned shared_bytes = 0;
  Stream stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

/// Throws an Error that names the call and the driver's error, unless it succeeded.
void check(Result result, const char* call);

/// The same, for a call without which there is no usable GPU. The Error is of kind `no_gpu`.
void check_start(Result result, const char* call);

/// A symbol of libcuda.so.1, or null. Throws an Error of kind `no_gpu` if the library does not load.
void* find_symbol(const char* name);

[[noreturn]] void fail_missing(const char* name);

/// A function of the driver, called in whatever context is current. If the driver is too old to have it, only a call of
/// it fails.
template <class... Args>
class PlainFunction {
 public:
  explicit PlainFunction(const char* name) : name_(name), pointer_(reinterpret_cast<Pointer>(find_symbol(name))) {}

  void operator()(Args... args) const { check(unchecked(args...), name_); }

  Result unchecked(Args... args) const {
    if (pointer_ == nullptr) fail_missing(name_);
    return pointer_(args...);
  }

 private:
  using Pointer = Result (*)(Args...);
  const char* name_;
  Pointer pointer_;
};

/// A function of the driver that is called in Weft's context.
template <class... Args>
class Function {
 public:
  explicit Function(const char* name) : plain_(name) {}

  void operator()(Args... args) const {
    const ContextScope scope;
    plain_(args...);
  }

  Result unchecked(Args... args) const {
    const ContextScope scope;
    return plain_.unchecked(args...);
  }

 private:
  PlainFunction<Args...> plain_;
};

/// To add a function, add a line. Give the exported name, which cuda.h often hides behind a macro, with its `_v2`.
struct Driver {
  PlainFunction<unsigned> init{"cuInit"};
  PlainFunction<int*> get_version{"cuDriverGetVersion"};
  PlainFunction<Result, const char**> get_error_name{"cuGetErrorName"};
  PlainFunction<Result, const char**> get_error_string{"cuGetErrorString"};
  PlainFunction<int*> device_get_count{"cuDeviceGetCount"};
  PlainFunction<int*, int> device_get{"cuDeviceGet"};
  PlainFunction<char*, int, int> device_get_name{"cuDeviceGetName"};
  PlainFunction<std::size_t*, int> device_total_memory{"cuDeviceTotalMem_v2"};
  PlainFunction<int*, Attribute, int> device_get_attribute{"cuDeviceGetAttribute"};
  PlainFunction<Context*, int> primary_context_retain{"cuDevicePrimaryCtxRetain"};
  PlainFunction<Context*> context_get_current{"cuCtxGetCurrent"};
  PlainFunction<Context> context_push{"cuCtxPushCurrent_v2"};
  PlainFunction<Context*> context_pop{"cuCtxPopCurrent_v2"};
  PlainFunction<int*> context_get_device{"cuCtxGetDevice"};
  PlainFunction<Context, unsigned long long*> context_get_id{"cuCtxGetId"};

  Function<Address*, std::size_t> mem_alloc{"cuMemAlloc_v2"};
  Function<void**, std::size_t, unsigned> mem_host_alloc{"cuMemHostAlloc"};
  Function<Address> mem_free{"cuMemFree_v2"};
  Function<Address, const void*, std::size_t> copy_to_device{"cuMemcpyHtoD_v2"};
  Function<Address, const void*, std::size_t, Stream> copy_to_device_async{"cuMemcpyHtoDAsync_v2"};
  Function<void*, const void*, std::size_t> copy_to_host{"cuMemcpyDtoH_v2"};
  Function<Address, const void*, std::size_t, Stream> copy_on_device_async{"cuMemcpyDtoDAsync_v2"};

  Function<Stream*, unsigned> stream_create{"cuStreamCreate"};
  Function<Stream> stream_destroy{"cuStreamDestroy_v2"};
  Function<Stream> stream_synchronize{"cuStreamSynchronize"};
  Function<Stream, unsigned long long*> stream_get_id{"cuStreamGetId"};

  Function<Event*, unsigned> event_create{"cuEventCreate"};
  Function<Event> event_destroy{"cuEventDestroy_v2"};
  Function<Event, Stream> event_record{"cuEventRecord"};
  Function<Event> event_synchronize{"cuEventSynchronize"};
  Function<float*, Event, Event> event_elapsed_time{"cuEventElapsedTime"};

  Function<Stream, CaptureMode> begin_capture{"cuStreamBeginCapture_v2"};
  Function<Stream, Graph*> end_capture{"cuStreamEndCapture"};
  Function<Stream, CaptureStatus*, std::uint64_t*, Graph*, const void**, std::size_t*> get_capture_info{
      "cuStreamGetCaptureInfo_v2"};
  Function<CaptureMode*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  Function<GraphExec*, Graph, unsigned long long> graph_instantiate{"cuGraphInstantiateWithFlags"};
  Function<GraphExec, Stream> graph_launch{"cuGraphLaunch"};
  Function<Graph> graph_destroy{"cuGraphDestroy"};
  Function<GraphExec> graph_exec_destroy{"cuGraphExecDestroy"};
  Function<UserObject*, void*, void (*)(void*), unsigned, unsigned> user_object_create{"cuUserObjectCreate"};
  Function<Graph, UserObject, unsigned, unsigned> graph_retain_user_object{"cuGraphRetainUserObject"};

  Function<Module*, const void*> module_load{"cuModuleLoadData"};
  PlainFunction<Module*, const void*, unsigned, int*, void**> module_load_with_options{"cuModuleLoadDataEx"};
  PlainFunction<Module> module_unload{"cuModuleUnload"};
  PlainFunction<KernelFunction*, Module, const char*> module_get_function{"cuModuleGetFunction"};
  Function<KernelFunction, FunctionAttribute, int> function_set_attribute{"cuFuncSetAttribute"};
  Function<int*, KernelFunction, int, std::size_t> max_active_blocks{"cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  Function<int*, KernelFunction, const LaunchConfig*> max_active_clusters{"cuOccupancyMaxActiveClusters"};
  Function<const LaunchConfig*, KernelFunction, const void* const*, void**> launch{"cuLaunchKernelEx"};
  /// The grid, the block, the shared memory, the stream and the arguments.
  PlainFunction<KernelFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**,
                void**>
      plain_launch{"cuLaunchKernel"};
  /// The map, and its type, rank, address, extents, strides, box and steps.
  Function<void*, TensorMapType, unsigned, Address, const std::uint64_t*, const std::uint64_t*, const unsigned*,
           const unsigned*, TensorMapInterleave, TensorMapSwizzle, TensorMapPromotion, TensorMapFill>
      tensor_map_encode{"cuTensorMapEncodeTiled"};
};

/// The functions of a driver that may not have started. Throws an Error of kind `no_gpu` if the library does not load.
const Driver& unstarted_driver();

/// Starts the driver on first use. Throws an Error of kind `no_gpu`, with the reason, if there is no usable GPU.
const Driver& driver();

/// The oldest release of CUDA whose driver Weft can use.
inline constexpr int oldest_release = 12;

/// The latest release of CUDA that the driver supports, as 12080 for 12.8, or nothing if there is no driver. Asking
/// does not start the driver.
std::optional<int> driver_version();

/// Returns a kernel from the runtime's own PTX, which is loaded once in each context.
KernelFunction own_function(const char* ptx, const char* name);

/// Loads a cubin or PTX for the life of the process, since a captured graph may use it at any time.
KernelFunction load_function(const void* image, const char* name);

/// Runs `action(driver())` and ignores its failure: a destructor cannot report that the context is lost.
template <class Action>
void clean_up(const Action& action) noexcept {
  try {
    action(driver());
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace weft::cuda
