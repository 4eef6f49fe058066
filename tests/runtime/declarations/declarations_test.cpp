// Weft declares the parts of CUDA's driver and of NVRTC that it uses, so that it builds without the Toolkit. This
// holds each declaration against the Toolkit's own. The program links neither those libraries nor Weft's runtime.

// With this, cuda.h declares every version of a function under the name that the driver exports.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>
#include <doctest/doctest.h>
#include <nvrtc.h>

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "dsl/kernel/tensor_core/emit/nvrtc_api.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/matrix_arguments.h"

namespace weft::cuda {
namespace {

std::vector<std::string> requested_symbols;

}  // namespace

/// Stands in for the runtime's, so that making a Driver tells the names of its functions in order.
void* find_symbol(const char* name) {
  requested_symbols.emplace_back(name);
  return nullptr;
}

namespace {

template <class T>
constexpr bool is_number = std::is_integral_v<T> || std::is_enum_v<T>;

/// Whether a value of our type can stand for one of theirs. `void` stands for anything that is pointed to, a handle
/// for a handle, and a pointer for a device's address.
template <class Ours, class Theirs>
constexpr bool can_stand_for() {
  using A = std::remove_cv_t<Ours>;
  using B = std::remove_cv_t<Theirs>;
  if constexpr (std::is_same_v<A, B> || std::is_void_v<A>) {
    return true;
  } else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    return can_stand_for<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
  } else if constexpr (std::is_pointer_v<A>) {
    return std::is_same_v<B, CUdeviceptr>;
  } else if constexpr (is_number<A> && is_number<B>) {
    return sizeof(A) == sizeof(B);
  } else {
    return std::is_class_v<A> && std::is_class_v<B>;
  }
}

static_assert(!can_stand_for<int*, std::size_t*>() && !can_stand_for<int, CUstream>() && !can_stand_for<int, float>());

template <class Ours, class Theirs>
constexpr bool matches = false;
template <template <class...> class Wrapper, class... Ours, class Status, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool matches<Wrapper<Ours...>, Status(Theirs...)> =
    can_stand_for<Result, Status>() && (can_stand_for<Ours, Theirs>() && ...);

template <auto ours, auto theirs>
constexpr bool are_equal = static_cast<long long>(ours) == static_cast<long long>(theirs);

TEST_CASE("every function of the driver has the name and the parameters that cuda.h gives it") {
  const Driver api;
  std::vector<std::string> expected;
#define CHECK_FUNCTION(member, symbol)                                  \
  static_assert(matches<decltype(api.member), decltype(symbol)>);       \
  CHECK(offsetof(Driver, member) == expected.size() * sizeof api.init); \
  expected.emplace_back(#symbol)
  CHECK_FUNCTION(init, cuInit);
  CHECK_FUNCTION(get_version, cuDriverGetVersion);
  CHECK_FUNCTION(get_error_name, cuGetErrorName);
  CHECK_FUNCTION(get_error_string, cuGetErrorString);
  CHECK_FUNCTION(device_get_count, cuDeviceGetCount);
  CHECK_FUNCTION(device_get, cuDeviceGet);
  CHECK_FUNCTION(device_get_name, cuDeviceGetName);
  CHECK_FUNCTION(device_total_memory, cuDeviceTotalMem_v2);
  CHECK_FUNCTION(device_get_attribute, cuDeviceGetAttribute);
  CHECK_FUNCTION(primary_context_retain, cuDevicePrimaryCtxRetain);
  CHECK_FUNCTION(context_get_current, cuCtxGetCurrent);
  CHECK_FUNCTION(context_push, cuCtxPushCurrent_v2);
  CHECK_FUNCTION(context_pop, cuCtxPopCurrent_v2);
  CHECK_FUNCTION(context_get_device, cuCtxGetDevice);
  CHECK_FUNCTION(context_get_id, cuCtxGetId);
  CHECK_FUNCTION(mem_alloc, cuMemAlloc_v2);
  CHECK_FUNCTION(mem_host_alloc, cuMemHostAlloc);
  CHECK_FUNCTION(mem_free, cuMemFree_v2);
  CHECK_FUNCTION(copy_to_device, cuMemcpyHtoD_v2);
  CHECK_FUNCTION(copy_to_device_async, cuMemcpyHtoDAsync_v2);
  CHECK_FUNCTION(copy_to_host, cuMemcpyDtoH_v2);
  CHECK_FUNCTION(copy_on_device_async, cuMemcpyDtoDAsync_v2);
  CHECK_FUNCTION(stream_create, cuStreamCreate);
  CHECK_FUNCTION(stream_destroy, cuStreamDestroy_v2);
  CHECK_FUNCTION(stream_synchronize, cuStreamSynchronize);
  CHECK_FUNCTION(stream_get_id, cuStreamGetId);
  CHECK_FUNCTION(event_create, cuEventCreate);
  CHECK_FUNCTION(event_destroy, cuEventDestroy_v2);
  CHECK_FUNCTION(event_record, cuEventRecord);
  CHECK_FUNCTION(event_synchronize, cuEventSynchronize);
  CHECK_FUNCTION(event_elapsed_time, cuEventElapsedTime);
  CHECK_FUNCTION(begin_capture, cuStreamBeginCapture_v2);
  CHECK_FUNCTION(end_capture, cuStreamEndCapture);
  CHECK_FUNCTION(get_capture_info, cuStreamGetCaptureInfo_v2);
  CHECK_FUNCTION(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  CHECK_FUNCTION(graph_instantiate, cuGraphInstantiateWithFlags);
  CHECK_FUNCTION(graph_launch, cuGraphLaunch);
  CHECK_FUNCTION(graph_destroy, cuGraphDestroy);
  CHECK_FUNCTION(graph_exec_destroy, cuGraphExecDestroy);
  CHECK_FUNCTION(user_object_create, cuUserObjectCreate);
  CHECK_FUNCTION(graph_retain_user_object, cuGraphRetainUserObject);
  CHECK_FUNCTION(module_load, cuModuleLoadData);
  CHECK_FUNCTION(module_load_with_options, cuModuleLoadDataEx);
  CHECK_FUNCTION(module_unload, cuModuleUnload);
  CHECK_FUNCTION(module_get_function, cuModuleGetFunction);
  CHECK_FUNCTION(function_set_attribute, cuFuncSetAttribute);
  CHECK_FUNCTION(max_active_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor);
  CHECK_FUNCTION(max_active_clusters, cuOccupancyMaxActiveClusters);
  CHECK_FUNCTION(launch, cuLaunchKernelEx);
  CHECK_FUNCTION(plain_launch, cuLaunchKernel);
  CHECK_FUNCTION(tensor_map_encode, cuTensorMapEncodeTiled);
#undef CHECK_FUNCTION
  CHECK(requested_symbols == expected);
}

TEST_CASE("every function of NVRTC has the name and the parameters that nvrtc.h gives it") {
#define CHECK_FUNCTION(ours, symbol)                                          \
  static_assert(matches<std::remove_cv_t<decltype(ours)>, decltype(symbol)>); \
  CHECK(std::string((ours).name) == #symbol)
  CHECK_FUNCTION(nvrtc::version, nvrtcVersion);
  CHECK_FUNCTION(nvrtc::create_program, nvrtcCreateProgram);
  CHECK_FUNCTION(nvrtc::compile_program, nvrtcCompileProgram);
  CHECK_FUNCTION(nvrtc::destroy_program, nvrtcDestroyProgram);
  CHECK_FUNCTION(nvrtc::program_log.size, nvrtcGetProgramLogSize);
  CHECK_FUNCTION(nvrtc::program_log.bytes, nvrtcGetProgramLog);
  CHECK_FUNCTION(nvrtc::cubin.size, nvrtcGetCUBINSize);
  CHECK_FUNCTION(nvrtc::cubin.bytes, nvrtcGetCUBIN);
  CHECK_FUNCTION(nvrtc::ptx.size, nvrtcGetPTXSize);
  CHECK_FUNCTION(nvrtc::ptx.bytes, nvrtcGetPTX);
#undef CHECK_FUNCTION
}

static_assert(are_equal<nvrtc::success, NVRTC_SUCCESS>);
static_assert(are_equal<nvrtc::invalid_option, NVRTC_ERROR_INVALID_OPTION>);
static_assert(are_equal<success, CUDA_SUCCESS>);
static_assert(are_equal<out_of_memory, CUDA_ERROR_OUT_OF_MEMORY>);
static_assert(are_equal<not_initialized, CUDA_ERROR_NOT_INITIALIZED>);
static_assert(are_equal<stub_library, CUDA_ERROR_STUB_LIBRARY>);
static_assert(are_equal<invalid_context, CUDA_ERROR_INVALID_CONTEXT>);
static_assert(are_equal<context_is_destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED>);
static_assert(are_equal<mapped_to_device, CU_MEMHOSTALLOC_DEVICEMAP>);
static_assert(are_equal<no_destructor_sync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC>);
static_assert(are_equal<move_reference, CU_GRAPH_USER_OBJECT_MOVE>);
static_assert(are_equal<Attribute::multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT>);
static_assert(are_equal<Attribute::capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR>);
static_assert(are_equal<Attribute::capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR>);
static_assert(are_equal<Attribute::block_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN>);
static_assert(are_equal<CaptureMode::global, CU_STREAM_CAPTURE_MODE_GLOBAL>);
static_assert(are_equal<CaptureMode::thread_local_only, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL>);
static_assert(are_equal<CaptureMode::relaxed, CU_STREAM_CAPTURE_MODE_RELAXED>);
static_assert(are_equal<CaptureStatus::none, CU_STREAM_CAPTURE_STATUS_NONE>);
static_assert(are_equal<CaptureStatus::active, CU_STREAM_CAPTURE_STATUS_ACTIVE>);
static_assert(are_equal<CaptureStatus::invalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED>);
static_assert(are_equal<FunctionAttribute::dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES>);
static_assert(are_equal<LaunchAttribute::Id::ignored, CU_LAUNCH_ATTRIBUTE_IGNORE>);
static_assert(are_equal<LaunchAttribute::Id::cluster_size, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION>);
static_assert(are_equal<LaunchAttribute::Id::dependent_launch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION>);
static_assert(are_equal<TensorMapType::u8, CU_TENSOR_MAP_DATA_TYPE_UINT8>);
static_assert(are_equal<TensorMapType::u16, CU_TENSOR_MAP_DATA_TYPE_UINT16>);
static_assert(are_equal<TensorMapType::u32, CU_TENSOR_MAP_DATA_TYPE_UINT32>);
static_assert(are_equal<TensorMapType::tf32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32>);
static_assert(are_equal<TensorMapInterleave::none, CU_TENSOR_MAP_INTERLEAVE_NONE>);
static_assert(are_equal<TensorMapSwizzle::none, CU_TENSOR_MAP_SWIZZLE_NONE>);
static_assert(are_equal<TensorMapSwizzle::bytes_32, CU_TENSOR_MAP_SWIZZLE_32B>);
static_assert(are_equal<TensorMapSwizzle::bytes_64, CU_TENSOR_MAP_SWIZZLE_64B>);
static_assert(are_equal<TensorMapSwizzle::bytes_128, CU_TENSOR_MAP_SWIZZLE_128B>);
static_assert(are_equal<TensorMapPromotion::bytes_256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B>);
static_assert(are_equal<TensorMapFill::zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE>);

static_assert(sizeof(matrix::TensorMap) == sizeof(CUtensorMap));
static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
static_assert(sizeof(LaunchConfig) == sizeof(CUlaunchConfig));
static_assert(offsetof(LaunchConfig, blocks) == offsetof(CUlaunchConfig, gridDimX));
static_assert(offsetof(LaunchConfig, threads) == offsetof(CUlaunchConfig, blockDimX));
static_assert(offsetof(LaunchConfig, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(offsetof(LaunchConfig, attribute_count) == offsetof(CUlaunchConfig, numAttrs));

}  // namespace
}  // namespace weft::cuda
