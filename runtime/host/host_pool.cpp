// The allocator behind halide_malloc. It keeps freed blocks, because faulting fresh pages in can cost more than the
// computation that fills them.

#include "runtime/host/host_pool.h"

#include <HalideRuntime.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/host/physical_memory.h"
#include "runtime/host/size_class.h"

namespace weft {
namespace {

constexpr std::size_t alignment = 128;
constexpr std::size_t overread = 64;  // Halide may read a little past the end.
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t small_classes = size_class(huge_page).index;

/// The header that precedes the caller's bytes in each allocation.
struct alignas(alignment) Block {
  SizeClass size;        ///< Includes this header.
  void* mapping;         ///< The start of the mmap that holds a big block.
  std::size_t reserved;  ///< The bytes that the first user asked for. The rest of the size class may never be touched.
  Block* next = nullptr;
};

bool is_big(const SizeClass& size) { return size.index >= small_classes; }

Block* take_from_system(const SizeClass& size, std::size_t reserved) {
  if (!is_big(size)) {
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, size.bytes) == 0 ? new (memory) Block{size, nullptr, reserved} : nullptr;
  }
  // Only the reserved bytes have to fit, so MAP_NORESERVE keeps the whole size class from counting as committed.
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* mapping = mmap(nullptr, size.bytes + huge_page, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  void* start = static_cast<std::byte*>(mapping) + -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
  madvise(start, size.bytes, MADV_HUGEPAGE);
  return new (start) Block{size, mapping, reserved};
}

void return_to_system(Block* list) {
  while (list != nullptr) {
    Block* block = std::exchange(list, list->next);
    unreserve_memory(block->reserved);
    if (is_big(block->size)) {
      munmap(block->mapping, block->size.bytes + huge_page);
    } else {
      std::free(block);
    }
  }
}

/// Free lists of small blocks. Each thread has its own cache, so that parallel loops do not contend for one lock.
class alignas(alignment) ThreadCache {
 public:
  Block* take(const SizeClass& size) {
    const std::lock_guard lock(mutex_);
    Block* block = free_lists_[size.index];
    if (block == nullptr) return nullptr;
    free_lists_[size.index] = block->next;
    bytes_ -= size.bytes;
    return block;
  }

  void put(Block* block) {
    const std::lock_guard lock(mutex_);
    // Emptying a full cache keeps sizes that are no longer in use from crowding out the current ones.
    if (bytes_ + block->size.bytes > max_bytes) drop_blocks();
    block->next = std::exchange(free_lists_[block->size.index], block);
    bytes_ += block->size.bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    drop_blocks();
  }

 private:
  void drop_blocks() {
    for (Block*& list : free_lists_) return_to_system(std::exchange(list, nullptr));
    bytes_ = 0;
  }

  static constexpr std::size_t max_bytes = std::size_t{32} << 20;
  std::mutex mutex_;
  std::array<Block*, small_classes> free_lists_{};
  std::size_t bytes_ = 0;
};

/// Idle big blocks, the most recently used first.
class BigBlocks {
 public:
  Block* take(const SizeClass& size) {
    const std::lock_guard lock(mutex_);
    for (Block** link = &first_; *link != nullptr; link = &(*link)->next) {
      if ((*link)->size.index == size.index) return std::exchange(*link, (*link)->next);
    }
    return nullptr;
  }

  void put(Block* block) {
    static const std::size_t max_bytes = std::min<std::size_t>(std::size_t{4} << 30, physical_memory() / 4);
    {
      const std::lock_guard lock(mutex_);
      block->next = std::exchange(first_, block);
    }
    trim(max_bytes);
  }

  void trim(std::size_t bytes_to_keep) {
    std::unique_lock lock(mutex_);
    Block** link = &first_;
    for (; *link != nullptr && (*link)->size.bytes <= bytes_to_keep; link = &(*link)->next) {
      bytes_to_keep -= (*link)->size.bytes;
    }
    Block* rest = std::exchange(*link, nullptr);
    lock.unlock();
    return_to_system(rest);
  }

 private:
  std::mutex mutex_;
  Block* first_ = nullptr;
};

// These run no constructor or destructor, so a program's own static objects can allocate safely.
constinit std::array<ThreadCache, 64> thread_caches;
constinit BigBlocks big_blocks;

ThreadCache& this_thread_cache() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t index = threads++ % thread_caches.size();
  return thread_caches[index];
}

Block* take_idle(const SizeClass& size) {
  if (is_big(size)) return big_blocks.take(size);
  if (Block* block = this_thread_cache().take(size)) return block;
  // The last run may have freed its blocks on another thread.
  for (ThreadCache& cache : thread_caches) {
    if (Block* block = cache.take(size)) return block;
  }
  return nullptr;
}

Block* take_new(const SizeClass& size, std::size_t bytes) {
  if (!reserve_memory_or_trim(bytes)) return nullptr;
  Block* block = take_from_system(size, bytes);
  if (block == nullptr) {
    release_idle_host_memory();
    block = take_from_system(size, bytes);
  }
  if (block == nullptr) unreserve_memory(bytes);
  return block;
}

void* allocate(std::size_t bytes) {
  if (bytes > max_block_bytes) return nullptr;
  const SizeClass size = size_class(sizeof(Block) + bytes + overread);
  Block* block = take_idle(size);
  if (block == nullptr) block = take_new(size, bytes);
  return block != nullptr ? block + 1 : nullptr;
}

void deallocate(void* memory) {
  if (memory == nullptr) return;
  Block* block = static_cast<Block*>(memory) - 1;
  if (is_big(block->size)) {
    big_blocks.put(block);
  } else {
    this_thread_cache().put(block);
  }
}

}  // namespace

void release_idle_host_memory() {
  big_blocks.trim(0);
  for (ThreadCache& cache : thread_caches) cache.clear();
}

bool reserve_memory_or_trim(std::size_t bytes) {
  if (reserve_memory(bytes)) return true;
  release_idle_host_memory();
  return reserve_memory(bytes);
}

}  // namespace weft

// These replace Halide's weak defaults, so halide_set_custom_malloc still works. Kernels report a null as an error.

void* halide_default_malloc(void* /*user_context*/, std::size_t bytes) { return weft::allocate(bytes); }

void halide_default_free(void* /*user_context*/, void* memory) { weft::deallocate(memory); }
