#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <utility>

#include "runtime/cuda/hook_support.h"
#include "runtime/cuda/matrix_images.h"
#include "runtime/cuda/matrix_maps.h"
#include "runtime/cuda/pool.h"
#include "runtime/support/fail.h"

namespace weft::matrix {
namespace {

/// Leaves room for a cluster's tiles past the edge, in 32-bit coordinates.
constexpr long long max_extent = std::numeric_limits<int>::max() - 4096;

std::span<const Variant> variants_of(const Package& package) {
  return {reinterpret_cast<const Variant*>(&package + 1), package.variants};
}

std::span<const ViewUse> uses_of(const Package& package) {
  return {reinterpret_cast<const ViewUse*>(variants_of(package).data() + package.variants),
          std::size_t{package.variants} * package.views};
}

/// One product's kernels, with the scratch memory that passes between them.
class ProductLaunch {
 public:
  ProductLaunch(const Package& package, const Choice& choice, const long long* words, Stream stream)
      : package_(package),
        choice_(choice),
        variant_(variants_of(package)[choice.variant]),
        uses_(uses_of(package).subspan(choice.variant * package.views, package.views)),
        stream_(stream) {
    std::copy_n(words, package.words, words_.begin());
  }

  void run() {
    try {
      queue();
    } catch (...) {
      give_back();
      throw;
    }
    give_back();
  }

 private:
  void queue() {
    const LaunchArguments call(words_.data(), uses_);
    const Problem& problem = call.problem;
    const long long tiles = count_tiles(call, variant_) * choice_.parts;
    if (std::max({problem.m * (call.heads ? call.heads->group : 1), problem.n, problem.k, tiles * variant_.cluster}) >
        max_extent) {
      fail("a product of {}×{}×{} in {} tiles is too large: each must be at most {}", problem.m, problem.n, problem.k,
           tiles, max_extent);
    }
    if (choice_.packed != 0) pack(call);
    auto& given = *reinterpret_cast<Problem*>(words_.data());
    if (package_.row_words > 0) return reduce_rows(call, given, tiles);
    given.parts = choice_.parts;
    if (choice_.parts > 1) given.scratch = borrow(choice_.parts * part_bytes(call, variant_));
    const Maps maps = maps_for(call, uses_.first(variant_.maps));
    launch_image(package_, variant_, tiles, words_.data(), maps.data(), stream_);
    if (choice_.parts == 1) return;
    if (call.heads) {
      // The same kernel merges the parts, when their number is negative.
      given.parts = -choice_.parts;
      return launch_image(package_, variant_, tiles / choice_.parts * merging_blocks, words_.data(), maps.data(),
                          stream_);
    }
    const long long threads = part_bytes(call, variant_) / variant_.sum_bytes / 4;
    launch_helper(package_.finisher, (threads + helper_threads - 1) / helper_threads, words_.data());
  }

  /// See kernels/rows.cuh in the compiler.
  void reduce_rows(const LaunchArguments& call, Problem& problem, long long tiles) {
    const long long rows = problem.m * problem.batch[0] * problem.batch[1];
    problem.parts = (problem.n + variant_.row_columns - 1) / variant_.row_columns;
    if (problem.parts > 1) problem.scratch = borrow(problem.parts * rows * package_.row_words * 4);
    const Maps maps = maps_for(call, uses_.first(variant_.maps));
    if (tiles > 0) launch_image(package_, variant_, tiles, words_.data(), maps.data(), stream_);
    if (problem.parts == 1) return;
    launch_helper(package_.finisher, (4 * rows + helper_threads - 1) / helper_threads, words_.data());
    problem.parts = -1;
    if (tiles > 0 && variant_.passes > 1) launch_image(package_, variant_, tiles, words_.data(), maps.data(), stream_);
  }

  void give_back() {
    while (borrowed_ > 0) cuda::release(scratch_.at(--borrowed_), stream_);
  }

  unsigned long long borrow(long long bytes) {
    void* address = cuda::acquire(bytes, stream_);
    scratch_.at(borrowed_++) = address;
    return reinterpret_cast<std::uintptr_t>(address);
  }

  void launch_helper(const Image& image, long long blocks, const void* arguments) const {
    const TensorMap unused{};
    launch_image(package_, {.image = image, .threads = helper_threads, .cluster = 1}, blocks, arguments, &unused,
                 stream_);
  }

  /// Copies the chosen operands into aligned rows, and points their views at the copies.
  void pack(const LaunchArguments& call) {
    Packing packing{};
    long long blocks = 0;
    for (int i = 0; i < max_operands; ++i) {
      if ((choice_.packed >> i & 1) == 0) continue;
      View& view = reinterpret_cast<View*>(reinterpret_cast<Problem*>(words_.data()) + 1)[i];
      const Axes axes = axes_of(call, view, uses_[i]);
      const long long row_bytes = packed_row_bytes(axes, uses_[i]), bytes = row_bytes * packed_rows(axes);
      Packing::Operand& operand = packing.operands[packing.count++];
      operand = {.from = view.address,
                 .to = borrow(bytes),
                 .row_chunks = static_cast<unsigned>(row_bytes / 16),
                 .chunks = static_cast<unsigned>(bytes / 16),
                 .first_block = static_cast<unsigned>(blocks)};
      std::array<long long, 4> strides = {1, row_bytes / uses_[i].element_bytes};
      long long next = strides[1] * axes.extents[1];
      for (int axis = 0; axis < 4; ++axis) {
        const bool is_broadcast = axis > 1 && axes.strides.at(axis) == 0;
        operand.extents[axis] = is_broadcast ? 1 : axes.extents.at(axis);
        operand.strides[axis] = axes.strides.at(axis);
        if (axis > 1 && !is_broadcast) strides.at(axis) = std::exchange(next, next * axes.extents.at(axis));
      }
      if (uses_[i].transposed != 0) std::swap(strides[0], strides[1]);
      view = {operand.to, strides[1], strides[0], {strides[2], strides[3]}};
      constexpr long long block_chunks = static_cast<long long>(helper_threads) * packed_chunks;
      blocks += (operand.chunks + block_chunks - 1) / block_chunks;
    }
    launch_helper(package_.packer, blocks, &packing);
  }

  const Package& package_;
  const Choice choice_;
  const Variant& variant_;
  const std::span<const ViewUse> uses_;
  Stream stream_;
  std::array<long long, max_argument_words> words_;
  std::array<void*, max_operands + 1> scratch_{};
  int borrowed_ = 0;
};

/// Returns false if no variant fits.
bool launch(const Package& package, const long long* words, Stream stream) {
  if (package.version != package_version) {
    throw Error(Error::bad_argument,
                fmt::format("this tensor-core kernel has format {}, and this runtime reads {}", package.version,
                            package_version),
                "build the pipeline again, with the Weft whose runtime the program loads");
  }
  const std::span uses = uses_of(package);
  const LaunchArguments call(words, uses.first(package.views));
  const Problem& problem = call.problem;
  // Rows with no columns still have statistics.
  if (std::min({problem.m, problem.n + package.row_words, problem.batch[0], problem.batch[1]}) <= 0) return true;
  if (call.heads && call.heads->size > max_head_size) {
    throw Error(Error::bad_argument,
                fmt::format("flash_attention takes heads of up to {} elements, and these have {}", max_head_size,
                            call.heads->size),
                "use a schedule without it");
  }
  const cuda::DeviceFacts& device = cuda::device_facts();
  const std::optional<Choice> choice =
      choose_variant(variants_of(package), uses, words, device.info.multiprocessors, device.block_shared_bytes);
  if (choice) ProductLaunch(package, *choice, words, stream).run();
  return choice.has_value();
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
