#include <fmt/ranges.h>
#include <weft/dispatch.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/ir/inputs.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// A graph with its inputs' types and fixed shapes, and what has been decided and compiled for it.
struct Entry {
  struct Slot {
    std::mutex mutex;  ///< Held during the compile, so that racing threads wait for its result.
    std::optional<Program> program;
    bool fell_back = false;
  };

  Entry(std::string key_in, Graph typed_in) : key(std::move(key_in)), typed(std::move(typed_in)) {}

  const std::string key;
  const Graph typed;
  std::mutex decisions_mutex;
  std::map<Shape, std::shared_ptr<const FusionDecision>> decisions;  ///< By `extents_of` the inputs.
  std::array<Slot, 2> slots;                                         ///< Op by op, and fused.
  std::atomic<bool> has_program = false;
};

/// The graph's key, followed by the types and shapes that the graph leaves to its input tensors. It visits no node.
std::string key_of(const Graph& graph, const Tensors& tensors) {
  std::string key = graph.key();
  if (graph.is_typed()) return key;
  std::vector<const GraphInput*> inputs;
  inputs.reserve(graph.parts().inputs.size());
  for (const GraphInput& input : graph.parts().inputs) inputs.push_back(&input);
  std::ranges::sort(inputs, {}, &GraphInput::name);
  for (const GraphInput* input : inputs) {
    const auto tensor = tensors.find(input->name);
    if (tensor == tensors.end()) return key + " incomplete";  // No entry has this key, and typing will refuse them.
    key += ' ';
    if (!input->type) key += to_string(tensor->second.type());
    if (!input->shape) fmt::format_to(std::back_inserter(key), "[{}]", fmt::join(tensor->second.shape(), ","));
  }
  return key;
}

Shape extents_of(const Tensors& inputs) {
  Shape extents;
  extents.reserve(4 * inputs.size());
  for (const auto& [name, tensor] : inputs) extents.insert(extents.end(), tensor.shape().begin(), tensor.shape().end());
  return extents;
}

}  // namespace

struct Dispatcher::State {
  explicit State(DispatchOptions options_in) : options(std::move(options_in)) {}

  std::shared_ptr<Entry> find(const std::string& key);
  std::shared_ptr<Entry> entry_for(const Graph& graph, const Tensors& inputs);
  std::shared_ptr<const FusionDecision> decide(Entry& entry, const Tensors& inputs) const;
  void fill(Entry::Slot& slot, const Graph& typed, const Tensors& inputs, bool fuse) const;
  Program program_in(Entry& entry, const Tensors& inputs);
  void trim(const Entry& latest);

  const DispatchOptions options;
  std::atomic<std::uint64_t> hits = 0;
  std::atomic<std::uint64_t> misses = 0;

  std::mutex mutex;                           ///< For the two containers.
  std::list<std::shared_ptr<Entry>> entries;  ///< The most recently used first.
  std::unordered_map<std::string, std::list<std::shared_ptr<Entry>>::iterator> places;
};

/// Expects the mutex to be held.
std::shared_ptr<Entry> Dispatcher::State::find(const std::string& key) {
  const auto place = places.find(key);
  if (place == places.end()) return nullptr;
  entries.splice(entries.begin(), entries, place->second);
  return entries.front();
}

std::shared_ptr<Entry> Dispatcher::State::entry_for(const Graph& graph, const Tensors& inputs) {
  std::string key = key_of(graph, inputs);
  std::unique_lock lock(mutex);
  if (std::shared_ptr<Entry> entry = find(key)) return entry;
  lock.unlock();
  auto entry = std::make_shared<Entry>(std::move(key), graph.typed_for(inputs));
  if (!options.enable_cache) return entry;
  lock.lock();
  if (std::shared_ptr<Entry> quicker = find(entry->key)) return quicker;
  entries.push_front(entry);
  places.emplace(entry->key, entries.begin());
  return entry;
}

/// Runs after a miss. Drops the latest entry if it got no Program, and then the oldest entries beyond the capacity.
void Dispatcher::State::trim(const Entry& latest) {
  std::list<std::shared_ptr<Entry>> dropped;  // Unloaded once the lock is released.
  const std::lock_guard lock(mutex);
  const auto drop = [&](auto place) {
    places.erase((*place)->key);
    dropped.splice(dropped.end(), entries, place);
  };
  const auto place = places.find(latest.key);
  // Besides the cache and this call, another thread may hold the entry, and may yet fill it.
  if (!latest.has_program && place != places.end() && place->second->get() == &latest &&
      place->second->use_count() <= 2) {
    drop(place->second);
  }
  while (entries.size() > options.cache_capacity) drop(std::prev(entries.end()));
}

std::shared_ptr<const FusionDecision> Dispatcher::State::decide(Entry& entry, const Tensors& inputs) const {
  constexpr std::size_t max_decisions = 1024;
  Shape extents = extents_of(inputs);
  std::unique_lock lock(entry.decisions_mutex);
  if (const auto known = entry.decisions.find(extents); known != entry.decisions.end()) return known->second;
  lock.unlock();
  const DimValues dims = graph::check_inputs(entry.typed, inputs);
  const auto decision = std::make_shared<const FusionDecision>(
      options.enable_fusion ? options.heuristic(entry.typed, dims) : FusionDecision{false, "enable_fusion is off"});
  lock.lock();
  if (entry.decisions.size() >= max_decisions) entry.decisions.clear();
  return entry.decisions.emplace(std::move(extents), decision).first->second;
}

void Dispatcher::State::fill(Entry::Slot& slot, const Graph& typed, const Tensors& inputs, bool fuse) const {
  GraphOptions chosen = static_cast<const GraphOptions&>(options);
  chosen.enable_fusion = fuse;
  const Graph rewritten = rewrite_graph(typed, chosen);
  std::optional<TempDir> winners;
  if (options.tune_seconds > 0) {
    if (chosen.schedules.empty()) chosen.schedules = winners.emplace().path();
    tune_groups(rewritten, graph::check_inputs(typed, inputs), chosen, options.tune_seconds);
  }
  try {
    slot.program = compile_rewritten(typed, rewritten, chosen);
  } catch (const Error& error) {
    const bool has_other_way = fuse || !chosen.schedules.empty();
    if (!options.fallback_on_error || !has_other_way || error.kind() == Error::Kind::no_gpu) throw;
    chosen.enable_fusion = false;
    chosen.schedules.clear();
    slot.program = compile_rewritten(typed, rewritten, chosen);
    slot.fell_back = true;
    log_message(options, fmt::format("warning: running op by op, since compiling failed:\n{}", error.what()));
  }
}

Program Dispatcher::State::program_in(Entry& entry, const Tensors& inputs) {
  const std::shared_ptr<const FusionDecision> decision = decide(entry, inputs);
  Entry::Slot& slot = entry.slots[decision->fuse ? 1 : 0];
  std::unique_lock lock(slot.mutex);
  const bool is_hit = slot.program.has_value();
  if (!is_hit) fill(slot, entry.typed, inputs, decision->fuse);
  lock.unlock();  // A full slot never changes.
  ++(is_hit ? hits : misses);
  if (!is_hit) {
    entry.has_program = true;
    trim(entry);
  }
  if (options.debug) {
    const int kernels = slot.program->kernel_count();
    log_message(options,
                fmt::format("dispatch {}: {}, since {}; {} kernel{}; cache {}", entry.key,
                            decision->fuse && !slot.fell_back ? "fused" : "op by op",
                            slot.fell_back ? "compiling failed" : decision->reason, kernels, kernels == 1 ? "" : "s",
                            is_hit                 ? "hit"
                            : options.enable_cache ? "miss"
                                                   : "off"));
  }
  return *slot.program;
}

Dispatcher::Dispatcher(DispatchOptions options) {
  if (!options.heuristic) options.heuristic = default_heuristic;
  state_ = std::make_unique<State>(std::move(options));
}

Dispatcher::Dispatcher(Dispatcher&&) noexcept = default;
Dispatcher& Dispatcher::operator=(Dispatcher&&) noexcept = default;
Dispatcher::~Dispatcher() = default;

Program Dispatcher::program_for(const Graph& graph, const Tensors& inputs) {
  const std::shared_ptr<Entry> entry = state_->entry_for(graph, inputs);
  try {
    return state_->program_in(*entry, inputs);
  } catch (...) {
    state_->trim(*entry);
    throw;
  }
}

Tensors Dispatcher::dispatch(const Graph& graph, const Tensors& inputs) {
  return program_for(graph, inputs).run(inputs);
}

void Dispatcher::clear_cache() {
  std::list<std::shared_ptr<Entry>> dropped;
  const std::lock_guard lock(state_->mutex);
  dropped.swap(state_->entries);
  state_->places.clear();
  state_->hits = 0;
  state_->misses = 0;
}

CacheStats Dispatcher::cache_stats() const {
  CacheStats stats{.hits = state_->hits, .misses = state_->misses};
  const std::lock_guard lock(state_->mutex);
  for (const std::shared_ptr<Entry>& entry : state_->entries) {
    if (entry->has_program) stats.keys.push_back(entry->key);
  }
  stats.size = stats.keys.size();
  return stats;
}

namespace {

/// Never destroyed, since threads may dispatch, and the GPU's driver may be gone, while static objects die.
Dispatcher& default_dispatcher() {
  static Dispatcher& instance = *new Dispatcher;
  return instance;
}

}  // namespace

Tensors dispatch(const Graph& graph, const Tensors& inputs) { return default_dispatcher().dispatch(graph, inputs); }

void clear_cache() { default_dispatcher().clear_cache(); }

CacheStats cache_stats() { return default_dispatcher().cache_stats(); }

}  // namespace weft
