#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/emulator/machine.h"

/// The emulator's own side of the machine.
namespace weft::emulator {

struct Barrier {
  int arrivals = 0, awaited = 0, awaited_bytes = 0;
  std::uint32_t phase = 0;
};

/// What a `CUtensorMap` holds here.
struct TensorMap {
  std::byte* address;
  std::array<std::uint64_t, 4> extents, strides;
  std::array<std::uint32_t, 2> box;
  std::uint32_t element_bytes, swizzle_bytes;
  bool rounds_to_tf32;
};

struct LaunchShape {
  unsigned blocks, threads, shared_bytes, cluster;
};

/// Runs `kernel` on every thread, a cluster at a time.
void run_grid(const LaunchShape& shape, const std::function<void()>& kernel);

/// Ends the process, as the kernel has done what a GPU would not allow.
[[noreturn]] void fault(const std::string& what);

int block_rank();
Barrier& barrier_at(std::uint32_t address, int rank);
void block_until(const std::function<bool()>& ready);

/// Waits for the warp, and has one lane call `action` with every lane's `operands`.
void with_warp(void* operands, const std::function<void(const std::array<void*, 32>&)>& action);

/// Adds to the open group of one of this thread's queues.
void defer(Queue queue, std::function<void()> work);
/// Removes all the work from one of this thread's queues.
std::vector<std::function<void()>> take_deferred(Queue queue);
/// Does the work at some time of its own, in no order.
void start_in_background(std::function<void()> work);

/// Faults unless the range is inside one allocation.
void check_global(const void* address, std::size_t bytes);

}  // namespace weft::emulator
