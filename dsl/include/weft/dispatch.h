#pragma once

#include <weft/graph.h>
#include <weft/passes.h>
#include <weft/program.h>
#include <weft/target.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace weft {

struct GraphOptions {
  Target target;
  bool enable_fusion = true;  ///< If not, each op is a kernel of its own.
  bool fast_math = false;     ///< For the passes and for the kernels.
  std::vector<std::string> passes = default_passes();
  bool always_fold_norm_weight = false;
  /// A folder. Each kernel's `<name>.sched` there is used if it is present, and written if it is not.
  std::filesystem::path schedules;
  /// Takes warnings, and a Dispatcher's debug messages, in place of standard error. Any thread may call it.
  std::function<void(const std::string& message)> log;
  /// Values of symbols that get kernels of their own, such as `{{{"tokens", 1}}}`. A call uses the first that fits.
  std::vector<DimValues> specializations;
  /// Counts the kernels as they are compiled, by one thread at a time. Not called if the cache has them all.
  std::function<void(int done, int total)> progress;
  /// Passes to leave out, whether they are among `passes` or among those that follow for the target.
  std::vector<std::string> disabled_passes;
  /// A part of `fast_math`: 16-bit floats are rounded only where they are stored or cast, products are added in any
  /// order and by FMA, and functions such as `exp` are approximate. Other arithmetic stays exact.
  bool relaxed_math = false;
  /// Likely values of symbols, for which the kernels' schedules are chosen. Any other counts as about 1,000.
  DimValues estimates;
};

/// The names of all the passes that `compile` runs with these options, in order.
std::vector<std::string> passes_for(const GraphOptions& options);

/// Rewrites a typed graph, cuts it into kernels and compiles them, or finds them in the cache on disk. Thread-safe.
Program compile(const Graph& graph, const GraphOptions& options = {});

struct FusionDecision {
  bool fuse = true;
  std::string reason;
};

/// Fuses if some op's result could stay out of memory. `graph` is typed, and `dims` has its symbols' values.
FusionDecision default_heuristic(const Graph& graph, const DimValues& dims);

struct DispatchOptions : GraphOptions {
  bool enable_cache = true;  ///< Keeps Programs in memory. Kernels are cached on disk in any case.
  /// If compiling fails, warns and runs the ops one by one under their planned schedules.
  bool fallback_on_error = true;
  bool debug = false;                ///< Logs each decision and its reason.
  std::size_t cache_capacity = 256;  ///< Past this many entries, the least recently used goes.
  /// Its answer is remembered for each graph and shapes. Any thread may call it.
  std::function<FusionDecision(const Graph& graph, const DimValues& dims)> heuristic = default_heuristic;
  /// If positive, each kernel is tuned for so long at the first call's sizes. The winner is kept in the cache on disk.
  double tune_seconds = 0;
};

struct CacheStats {
  std::size_t size = 0;
  std::vector<std::string> keys;  ///< The most recently used first.
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;  ///< The calls that made a Program.
};

/// Runs graphs, and compiles each when it first meets it with these types and fixed shapes. Thread-safe.
class Dispatcher {
 public:
  explicit Dispatcher(DispatchOptions options = {});
  Dispatcher(Dispatcher&&) noexcept;
  Dispatcher& operator=(Dispatcher&&) noexcept;
  ~Dispatcher();

  /// As `Program::run`. What the graph leaves open of its inputs follows these tensors.
  Tensors dispatch(const Graph& graph, const Tensors& inputs);
  /// The Program that `dispatch` runs on these inputs.
  Program program_for(const Graph& graph, const Tensors& inputs);

  /// Forgets the Programs and the counts. The kernels on disk stay.
  void clear_cache();
  CacheStats cache_stats() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// These use one Dispatcher for the whole process, with the default options.
Tensors dispatch(const Graph& graph, const Tensors& inputs);
void clear_cache();
CacheStats cache_stats();

}  // namespace weft
