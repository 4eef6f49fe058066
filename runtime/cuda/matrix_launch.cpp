#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

#include "runtime/cuda/hook_support.h"
#include "runtime/cuda/matrix_choice.h"
#include "runtime/support/fail.h"

namespace weft::matrix {
namespace {

/// Leaves room for a cluster's tiles past the edge, in 32-bit coordinates.
constexpr long long max_extent = std::numeric_limits<int>::max() - 4096;

/// TMA moves elements as bits unless it is to round them, so it needs only their width.
cuda::TensorMapType map_type_of(const ViewUse& use) {
  if (use.round_to_tf32 != 0) return cuda::TensorMapType::tf32;
  switch (use.element_bytes) {
    case 1: return cuda::TensorMapType::u8;
    case 2: return cuda::TensorMapType::u16;
    case 4: return cuda::TensorMapType::u32;
    default: fail_internal("a tensor map cannot have elements of {} bytes", use.element_bytes);
  }
}

void encode(TensorMap& map, const LaunchArguments& call, const View& view, const ViewUse& use) {
  const Axes axes = axes_of(call, view, use);
  std::array<std::uint64_t, 4> extents{}, strides{};
  for (int axis = 0; axis < 4; ++axis) {
    extents[axis] = axes.strides[axis] == 0 ? 1 : axes.extents[axis];
    strides[axis] = extents[axis] == 1 ? 16 : axes.strides[axis] * use.element_bytes;
  }
  const std::array<unsigned, 4> box = {use.box[0], use.box[1], 1, 1}, steps = {1, 1, 1, 1};
  const auto swizzle = static_cast<cuda::TensorMapSwizzle>(std::bit_width(use.swizzle_bytes / 32));
  cuda::driver().tensor_map_encode(&map, map_type_of(use), 4, reinterpret_cast<void*>(view.address), extents.data(),
                                   &strides[1], box.data(), steps.data(), cuda::TensorMapInterleave::none, swizzle,
                                   cuda::TensorMapPromotion::bytes_256, cuda::TensorMapFill::zeros);
}

using Maps = std::array<TensorMap, max_tensor_maps + max_operands>;

/// Encodes a launch's tensor maps, in the order that `TensorMaps` describes.
Maps maps_for(const LaunchArguments& call, std::span<const ViewUse> uses) {
  Maps maps{};
  const auto count = std::ranges::count_if(uses, [](const ViewUse& use) { return use.box[0] != 0; });
  for (int i = 0; i < count; ++i) {
    const View& view = call.views[i];
    if (view.address == 0) continue;
    ViewUse use = uses[i];
    encode(maps.at(i), call, view, use);
    if (call.heads || use.shape == ViewUse::Shape::m_by_n || use.transposed != 0) continue;
    use.box[1] = axes_of(call, view, use).extents[1] % use.box[1];
    if (use.box[1] != 0) encode(maps.at(count + i), call, view, use);
  }
  return maps;
}

/// The launch configuration for one cluster, together with the attributes that it points to.
struct Launch {
  Launch(const Package& package, const Variant& variant) {
    using Id = cuda::LaunchAttribute::Id;
    if (variant.cluster > 1) attributes[config.attribute_count++] = {Id::cluster_size, {variant.cluster, 1, 1}};
    if (package.architecture >= 90) attributes[config.attribute_count++] = {Id::dependent_launch, {1}};
    config.blocks[0] = variant.cluster;
    config.threads[0] = variant.threads;
    config.shared_bytes = variant.shared_bytes;
  }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() = default;

  std::array<cuda::LaunchAttribute, 2> attributes{};
  cuda::LaunchConfig config{.attributes = attributes.data()};
};

struct Loaded {
  cuda::KernelFunction function = nullptr;
  int resident_clusters = 0;  ///< How many the GPU holds at once.
};

std::span<const Variant> variants_of(const Package& package) {
  return {reinterpret_cast<const Variant*>(&package + 1), package.variants};
}

std::span<const ViewUse> uses_of(const Package& package) {
  return {reinterpret_cast<const ViewUse*>(variants_of(package).data() + package.variants),
          std::size_t{package.variants} * package.views};
}

/// A driver loads a cubin from any NVRTC of its major release, but cannot compile PTX from a later NVRTC than itself.
void check_driver(const Package& package, bool is_cubin) {
  if (package.version < 3) return;
  const std::span uses = uses_of(package);
  const Toolkit& toolkit = *reinterpret_cast<const Toolkit*>(uses.data() + uses.size());
  const Toolkit needed{toolkit.major, is_cubin ? 0 : toolkit.minor};
  const auto version = static_cast<std::uint32_t>(cuda::driver_version().value_or(0));
  if (version >= 1000 * needed.major + 10 * needed.minor) return;
  throw Error(
      Error::missing_dependency,
      fmt::format("this tensor-core kernel needs a driver for CUDA {}.{} or later, and this one is for CUDA {}.{}",
                  needed.major, needed.minor, version / 1000, version % 1000 / 10),
      fmt::format("update the driver, or compile with WEFT_NVRTC set to the libnvrtc.so of CUDA {}.{}", version / 1000,
                  version % 1000 / 10));
}

Loaded load(const Package& package, const Variant& variant) {
  const auto capability = static_cast<std::uint32_t>(gpu_info().compute_capability);
  if (capability < package.architecture || (capability > package.architecture && variant.ptx == 0)) {
    throw Error(Error::bad_argument,
                fmt::format("this tensor-core kernel was compiled for sm_{}{}, and the GPU is sm_{}",
                            package.architecture, variant.ptx == 0 ? "a" : "", capability),
                "compile it with no --arch");
  }
  // A cubin runs on the later GPUs of its generation, but for Jetson's sm_87 and sm_101.
  const bool native = capability == package.architecture ||
                      (capability / 10 == package.architecture / 10 && capability != 87 && capability != 101);
  check_driver(package, native);
  const char* image = reinterpret_cast<const char*>(&package) + (native ? variant.cubin : variant.ptx);
  Loaded loaded{cuda::load_function(image, entry_name)};
  const cuda::Driver& driver = cuda::driver();
  driver.function_set_attribute(loaded.function, cuda::FunctionAttribute::dynamic_shared_bytes,
                                static_cast<int>(variant.shared_bytes));
  if (variant.cluster > 1) {
    Launch launch(package, variant);
    launch.config.attribute_count = 1;
    driver.max_active_clusters(&loaded.resident_clusters, loaded.function, &launch.config);
  } else {
    driver.max_active_blocks(&loaded.resident_clusters, loaded.function, static_cast<int>(variant.threads),
                             variant.shared_bytes);
    loaded.resident_clusters *= gpu_info().multiprocessors;
  }
  if (loaded.resident_clusters == 0) fail("{} has no room for a block of this tensor-core kernel", gpu_info().name);
  return loaded;
}

Loaded load_once(const Package& package, const Variant& variant) {
  static std::mutex mutex;
  // Never destroyed, since a program may call a kernel while it exits.
  static auto& known = *new std::map<std::tuple<std::uint64_t, std::uint64_t, std::uint32_t>, Loaded>;
  const std::lock_guard lock(mutex);
  Loaded& loaded = known[{cuda::context_id(), package.id, variant.cubin}];
  if (loaded.function == nullptr) loaded = load(package, variant);
  return loaded;
}

/// Returns false if no variant fits.
bool launch(const Package& package, const long long* words, Stream stream) {
  if (package.version > package_version) {
    fail("this tensor-core kernel has format {}, and this runtime reads {}", package.version, package_version);
  }
  const std::span variants = variants_of(package);
  const std::span all_uses = uses_of(package);
  const LaunchArguments call(words, all_uses.first(package.views));
  const Problem& problem = call.problem;
  if (std::min({problem.m, problem.n, problem.batch[0], problem.batch[1]}) <= 0) return true;
  if (call.heads && call.heads->size > max_head_size) {
    throw Error(Error::bad_argument,
                fmt::format("flash_attention takes heads of up to {} elements, and these have {}", max_head_size,
                            call.heads->size),
                "use a schedule without it");
  }

  const cuda::DeviceFacts& device = cuda::device_facts();
  const auto chosen = choose_variant(variants, all_uses, words, device.info.multiprocessors, device.block_shared_bytes);
  if (!chosen) return false;
  const Variant& variant = variants[*chosen];
  const std::span uses = all_uses.subspan(*chosen * package.views, package.views);
  const long long tiles = count_tiles(call, variant);
  if (std::max({problem.m * (call.heads ? call.heads->group : 1), problem.n, problem.k, tiles * variant.cluster}) >
      max_extent) {
    fail("a product of {}×{}×{} in {} tiles is too large: each must be at most {}", problem.m, problem.n, problem.k,
         tiles, max_extent);
  }

  const Maps maps = maps_for(call, uses);
  const Loaded loaded = load_once(package, variant);
  Launch launch(package, variant);
  launch.config.stream = stream;
  launch.config.blocks[0] *= variant.persistent != 0 ? std::min<long long>(tiles, loaded.resident_clusters) : tiles;
  const void* const arguments[] = {words, maps.data()};
  cuda::driver().launch(&launch.config, loaded.function, arguments, nullptr);
  return true;
}

}  // namespace
}  // namespace weft::matrix

extern "C" int weft_launch_tensor_core(void* user_context, const halide_buffer_t* package, const long long* words) {
  using namespace weft;
  bool launched = true;
  const int code = cuda::report_failure(user_context, [&] {
    const cuda::ContextScope scope;
    launched = matrix::launch(*reinterpret_cast<const matrix::Package*>(package->host), words,
                              cuda::current_stream(user_context));
  });
  return launched ? code : matrix::no_variant_fits;
}
