#pragma once

#include <HalideRuntime.h>

#include <cstdint>

/// The tensor-core kernels of one product, as the compiler embeds them in a pipeline: a Package, its Variants, the
/// ViewUses of each variant in turn, and then the images.
namespace weft::matrix {

inline constexpr std::uint32_t package_version = 6;
inline constexpr int max_tensor_maps = 16;  ///< Apart from the trimmed ones.
inline constexpr int max_operands = 3;
/// A kernel's parameters may take 4 KiB, of which tensor maps can take half.
inline constexpr int max_argument_words = 240;
inline constexpr int max_head_size = 256;
inline constexpr const char* entry_name = "tensor_core_product";

/// Where a compiled kernel starts in the package. Both are 0 if there is none.
struct Image {
  std::uint32_t cubin;
  std::uint32_t ptx;  ///< For later architectures, or 0 if the kernel has instructions that they lack.
};

/// The release of CUDA whose NVRTC made the images.
struct Toolkit {
  std::uint32_t major, minor;
};

struct Package {
  std::uint64_t id;  ///< A hash of the rest, since a library's address may be used again by another.
  std::uint32_t version = package_version;
  std::uint32_t architecture;  ///< 90 for sm_90 and for sm_90a.
  std::uint32_t variants;
  std::uint32_t views;
  std::uint32_t words;      ///< The size of the kernels' `Arguments`.
  std::uint32_t row_words;  ///< The size of a row's statistics, if the epilogue reduces rows.
  Toolkit toolkit;
  Image packer;    ///< Copies operands into aligned rows.
  Image finisher;  ///< Adds the parts of k, and runs the epilogue. Or it merges the statistics of rows.
};

/// A rough model of a kernel's time on one multiprocessor, which only has to rank kernels for one shape.
struct Cost {
  float launch_cycles, tile_cycles;
  float multiply_cycles, load_cycles;  ///< Of one step, in which they overlap, with the whole GPU at work.
  float waiting_cycles;                ///< The least that a step takes, where loads are few steps ahead of their use.
  float resident_blocks;               ///< How many blocks of one multiprocessor can wait at once, if they do.
};

/// One compiled kernel. A launch takes the cheapest one whose requirements the views meet.
struct Variant {
  Image image;
  std::uint32_t threads, shared_bytes;
  std::uint32_t cluster;  ///< The number of blocks in a cluster.
  std::uint32_t m, n, k;  ///< What a cluster multiplies in a step.
  std::uint32_t persistent;
  std::uint32_t maps;         ///< The number of views that have a place among its tensor maps.
  std::uint32_t is_fallback;  ///< If so, it runs only where no other kind fits.
  std::uint32_t sum_bytes;    ///< If a launch may cut k into parts, the bytes of an output's sums. Otherwise 0.
  std::uint32_t row_columns;  ///< If it reduces rows, how many columns each warp has. Otherwise 0.
  std::uint32_t passes;       ///< How often it multiplies if a row is longer than that.
  Cost cost;
};

/// What a kernel needs of one view.
struct ViewUse {
  enum class Shape : std::uint32_t { m_by_k, n_by_k, m_by_n, queries, keys, values };
  Shape shape;
  std::uint32_t element_bytes;
  /// The address, the strides and the length of a contiguous run must be multiples of this many bytes. 0 allows any.
  std::uint32_t alignment;
  std::uint32_t transposed;  ///< Whether a column is contiguous, rather than a row.
  std::uint32_t box[2];      ///< Elements along the contiguous axis and the other, or 0 if there is no tensor map.
  std::uint32_t swizzle_bytes;
  std::uint32_t round_to_tf32;
  std::uint32_t needs_regular;  ///< Whether its bit in `Problem::irregular` must be clear.
  std::uint32_t may_pack;       ///< Whether a copy may stand in for a view that is not aligned.
  std::uint32_t chosen_batch;   ///< 1 or 2 if the kernel computes its own coordinate along that batch. Otherwise 0.
};

/// What a launch returns when no variant can take the views.
inline constexpr int no_variant_fits = -7002;

}  // namespace weft::matrix

/// Queues a product on the call's stream. `words` are its `matrix::Arguments`.
extern "C" int weft_launch_tensor_core(void* user_context, const halide_buffer_t* package, const long long* words);
