#include "runtime/cuda/pool.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/host/size_class.h"
#include "runtime/support/fail.h"

namespace weft::cuda {
namespace {

/// Who may take an idle block without waiting for the work that last used it.
struct Owner {
  enum class Kind { anyone, stream, capture };
  Kind kind = Kind::anyone;
  std::uint64_t id = 0;     ///< Unlike handles, the ids of streams and captures are never used again.
  Stream branch = nullptr;  ///< A capture can branch into streams that run side by side.
  Graph graph = nullptr;

  bool operator==(const Owner&) const = default;
};

struct Block {
  void* address;
  std::size_t bytes;
  std::uint64_t context;
  Owner owner;
  bool is_lent;
};

/// The driver is never called under the mutex, since it may be waiting for `on_graph_death`.
struct Pool {
  std::mutex mutex;
  std::vector<Block> blocks;

  Block* find(void* address) {
    const auto block = std::ranges::find(blocks, address, &Block::address);
    return block == blocks.end() ? nullptr : &*block;
  }
};

/// Never destroyed: graphs and buffers may die after static destructors have run.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

/// Allows this thread the calls that would otherwise spoil a capture in progress.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().exchange_capture_mode(&other_mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    clean_up([&](const Driver& api) { api.exchange_capture_mode(&other_mode_); });
  }

 private:
  CaptureMode other_mode_ = CaptureMode::relaxed;
};

Owner owner_of(Stream stream) {
  const Driver& api = driver();
  CaptureStatus status = CaptureStatus::none;
  Owner capture{.kind = Owner::Kind::capture, .branch = stream};
  api.get_capture_info(stream, &status, &capture.id, &capture.graph, nullptr, nullptr);
  if (status == CaptureStatus::active) return capture;
  if (status == CaptureStatus::invalidated) fail("CUDA: an earlier error has spoilt the capture of this stream");
  unsigned long long id = 0;
  api.stream_get_id(stream, &id);
  return {.kind = Owner::Kind::stream, .id = id};
}

/// Runs on a thread of the driver's, once the graph and its executables are destroyed and their launches are over.
void on_graph_death(void* address) {
  const std::lock_guard lock(pool().mutex);
  if (Block* block = pool().find(address)) block->owner = {};
}

void give_to_graph(void* address, Graph graph) {
  UserObject object = nullptr;
  driver().user_object_create(&object, address, on_graph_death, 1, no_destructor_sync);
  driver().graph_retain_user_object(graph, object, 1, move_reference);
}

/// Lends `taker` an idle block of `holder`'s, if there is one.
void* take_idle(std::size_t bytes, const Owner& holder, const Owner& taker) {
  const std::uint64_t context = context_id();
  const std::lock_guard lock(pool().mutex);
  for (Block& block : pool().blocks) {
    if (block.is_lent || block.bytes != bytes || block.context != context || block.owner != holder) continue;
    block.is_lent = true;
    block.owner = taker;
    return block.address;
  }
  return nullptr;
}

void free_idle_blocks() {
  const std::uint64_t context = context_id();
  std::vector<Block> idle;
  {
    const std::lock_guard lock(pool().mutex);
    const auto tail = std::ranges::partition(pool().blocks, [&](const Block& block) {
      return block.is_lent || block.context != context || block.owner.kind == Owner::Kind::capture;
    });
    idle.assign(tail.begin(), tail.end());
    pool().blocks.erase(tail.begin(), tail.end());
  }
  // Freeing waits for the queued work that may still use them.
  for (const Block& block : idle) free_to_driver(block.address);
}

[[noreturn]] void fail_full(std::size_t bytes) {
  fail(Error::memory_limit, "the GPU is out of memory: cannot allocate {} bytes", bytes);
}

}  // namespace

void* acquire(std::size_t bytes, Stream stream) {
  if (bytes > max_block_bytes) fail_full(bytes);
  bytes = size_class(bytes).bytes;
  const Owner owner = owner_of(stream);
  if (void* address = take_idle(bytes, owner, owner)) return address;

  void* address = take_idle(bytes, Owner{}, owner);
  if (address == nullptr) {
    address = allocate_from_driver(bytes);
    const std::uint64_t context = context_id();
    const std::lock_guard lock(pool().mutex);
    // Any block recorded at the same address was freed when its context was destroyed or reset.
    std::erase_if(pool().blocks, [&](const Block& block) { return block.address == address; });
    pool().blocks.push_back({.address = address, .bytes = bytes, .context = context, .owner = owner, .is_lent = true});
  }
  if (owner.kind == Owner::Kind::capture) give_to_graph(address, owner.graph);
  return address;
}

void release(void* address, Stream stream) {
  std::unique_lock lock(pool().mutex);
  Block* block = pool().find(address);
  if (block != nullptr && block->owner.kind == Owner::Kind::capture) {
    block->owner.branch = stream;
    block->is_lent = false;
    return;
  }
  lock.unlock();
  if (block == nullptr) return free_to_driver(address);

  const Owner owner = owner_of(stream);
  lock.lock();
  block = pool().find(address);  // Other threads may have moved it.
  block->owner = owner;
  block->is_lent = false;
  lock.unlock();
  if (owner.kind == Owner::Kind::capture) give_to_graph(address, owner.graph);
}

void share_idle_blocks(Stream stream) {
  driver().stream_synchronize(stream);
  const Owner owner = owner_of(stream);
  const std::lock_guard lock(pool().mutex);
  for (Block& block : pool().blocks) {
    if (!block.is_lent && block.owner == owner) block.owner = {};
  }
}

void release_idle_blocks() {
  std::unique_lock lock(pool().mutex);
  if (pool().blocks.empty()) return;
  lock.unlock();
  free_idle_blocks();
}

void* allocate_from_driver(std::size_t bytes) {
  // The driver refuses 0, and a kernel may load the whole aligned 16 bytes around the last element.
  bytes = (bytes / 16 + 1) * 16;
  const RelaxedCapture relaxed;
  void* address = nullptr;
  Result result = driver().mem_alloc.unchecked(&address, bytes);
  if (result == out_of_memory) {
    free_idle_blocks();
    result = driver().mem_alloc.unchecked(&address, bytes);
  }
  if (result == out_of_memory) fail_full(bytes);
  check(result, "cuMemAlloc");
  return address;
}

void free_to_driver(void* address) noexcept {
  clean_up([&](const Driver& api) {
    const RelaxedCapture relaxed;
    api.mem_free(address);
  });
}

}  // namespace weft::cuda
