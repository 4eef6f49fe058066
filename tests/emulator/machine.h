#pragma once

#include <cstddef>
#include <cstdint>

/// A model of the GPU, on which tensor-core kernels run where there is none. It is written from the PTX manual, and
/// makes hazards show: warps run far out of step, a copy spoils its target when it starts and lands as late as it may,
/// and wgmma and TMA stores read shared memory as late as they may.
namespace weft::emulator {

enum class Element { f16, bf16, tf32, e4m3, e5m2, s8, u8 };
/// The types of a product's operands. Its sums are i32 if those are integers, and otherwise f32.
struct Elements {
  Element a, b;
};

// Threads

int thread_index();
int block_index();
int block_count();
int cluster_size();
void sync_warp();
void sync_block();
void sync_cluster();
std::uint32_t shuffle(std::uint32_t value, int lane);

// Memory

inline constexpr std::uint32_t shared_base = 1024;

/// Checks the range and its alignment. A `rank` of -1 is this block.
void* shared(std::uint32_t address, std::size_t bytes, int rank = -1);

void load_global(void* to, std::uint64_t from, int bytes);
void copy_async(std::uint32_t to, std::uint64_t from, int bytes);
void load_matrices(std::uint32_t* to, std::uint32_t row, bool transpose);
void store_matrices(std::uint32_t row, const std::uint32_t* from);
void tma_load(std::uint32_t to, const void* map, const int* at, std::uint32_t barrier, unsigned blocks);
void tma_store(const void* map, const int* at, std::uint32_t from);

/// Each thread has these queues of late work, in groups.
enum class Queue { copies, boxes, wgmmas };
void commit(Queue queue);
void wait_for(Queue queue, int pending);

void init_barrier(std::uint32_t barrier, int arrivals);
void arrive(std::uint32_t barrier, int rank, int expected_bytes);
void arrive_after_copies(std::uint32_t barrier);
void wait(std::uint32_t barrier, std::uint32_t parity);

// Arithmetic

float widen(Element type, std::uint32_t bits);
std::uint32_t narrow(Element type, float value);
void mma(Elements types, void* sums, const std::uint32_t* a, const std::uint32_t* b);

struct WgmmaOperand {
  std::uint64_t descriptor;
  bool k_major;
};
void wgmma(Elements types, int columns, void* sums, WgmmaOperand a, WgmmaOperand b, bool accumulate);
void wgmma_from_registers(Element type, int columns, float* sums, const std::uint32_t* a, WgmmaOperand b,
                          bool accumulate);

}  // namespace weft::emulator
