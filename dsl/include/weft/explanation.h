#pragma once

// What `explain` finds, as plain values. Counts are doubles, which are whole and exact up to 2^53.

#include <weft/tensor_core_facts.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

struct Range {
  std::int64_t min = 0;
  std::int64_t extent = 0;

  bool operator==(const Range&) const = default;
};

/// The extent of a dimension that is indexed by data with no bound.
inline constexpr std::int64_t unbounded_extent = std::int64_t{1} << 32;

/// The innermost dimension first, as everywhere in this file.
using Region = std::vector<Range>;

double volume_of(const Region& region);

struct Storage {
  double bytes = 0;                   ///< Of the largest allocation. 0 for an inlined Func, and for an output.
  std::vector<std::int64_t> extents;  ///< After folding and alignment.
  std::string per;                    ///< One for each "run", "tile", "thread" or GPU "block".
  std::string fits;                   ///< "registers", "L1", "L2", "L3" or "memory"; on a GPU "shared" or "global".
  double copies = 0;                  ///< The most that exist at once.
};

struct FuncCounts {
  std::string name;
  std::vector<std::string> vars;
  std::vector<std::string> reads;  ///< Funcs and inputs.
  bool is_output = false;
  bool is_inlined = false;
  Region region;            ///< What the outputs need of it.
  Region tile_region;       ///< What one tile of the output needs of it. Empty if nothing.
  std::string computed_at;  ///< "inline", "root", or a loop such as "blur_y.xo".
  std::string stored_at;    ///< The same, or "output". Empty if it is inlined.
  /// Over the pure definition and all updates. An inlined Func counts once for each call.
  double points_computed = 0;
  double recompute = 0;   ///< Points computed over output points.
  double redundancy = 1;  ///< Points computed over those that its region takes.
  double ops = 0;         ///< In its own definitions, as written, over the whole run.
  Storage storage;
  double parallel_tasks = 1;  ///< The iterations of the innermost parallel loop around it; on a GPU, threads.
};

struct InputCounts {
  std::string name;
  Region region;
  Region tile_region;
  double bytes = 0;  ///< Of the region.
};

struct GpuLaunch {
  std::string func;
  int stage = 0;                    ///< 0 for the pure definition, and i + 1 for update i.
  std::vector<std::int64_t> grid;   ///< x, y and z.
  std::vector<std::int64_t> block;  ///< x, y and z.
  double shared_bytes = 0;
  double count = 0;  ///< How often it is launched in one run.
};

/// One line of a printed loop nest.
struct LoopLine {
  int depth = 0;
  std::string keyword;  ///< "for", "parallel", "store", "produce", "if" and so on. Empty where a point is computed.
  std::string text;     ///< The rest.
  std::string func;     ///< The Func that the line belongs to.
};

/// A choice that is legal but slow.
struct Warning {
  /// "recompute", "strided", "tiny_tasks", "serial", "no_slide", "no_fold" or "guarded".
  std::string kind;
  std::string func;
  std::string message;
  std::string hint;
  std::string remedy;    ///< Lines that end the warning if they are added to the schedule. It may be empty.
  std::string location;  ///< "file:line:column", or empty if the schedule has no directive.
  std::string text;      ///< All of these with the schedule's line, ready to print.
};

struct Explanation {
  std::vector<InputCounts> inputs;
  std::vector<FuncCounts> funcs;  ///< Producers first.
  double output_points = 0;       ///< Of the largest output.
  /// Arithmetic on the definitions as written, an inlined Func once for each call, with no index arithmetic or casts.
  double ops_per_output = 0;
  /// The same on the lowered code, where equal expressions are shared, among unrolled copies too.
  double ops_after_cse = 0;
  /// Inputs read and outputs written once, and a round trip for each Func whose storage is beyond a core's caches.
  double bytes_moved = 0;
  double bytes_accessed = 0;  ///< By all loads and stores, wherever they are served.
  double peak_bytes = 0;      ///< The most intermediate storage at one time.
  double argument_bytes = 0;  ///< The inputs and outputs, which are not part of the peak.
  /// What the counts put one run at, on a typical processor or GPU. It is good only for its order of magnitude.
  double seconds = 0;
  std::string tile_loop;  ///< The output's loop of which one iteration is the tile. Empty if there is none.
  std::vector<GpuLaunch> launches;
  std::vector<tensor_core::Facts> tensor_cores;  ///< The kernels that this size runs.
  std::vector<LoopLine> loops;
  std::vector<Warning> warnings;
  bool guarded = false;        ///< Whether this size runs the guarded variant, which is then the one counted.
  bool has_long_sums = false;  ///< Whether this size takes some sum in blocks, which the counts leave out.
  bool approximate = false;    ///< Whether some loops depend on the data, blend their tails, or had to be sampled.

  /// Throws if there is no such Func.
  const FuncCounts& func(const std::string& name) const;
  /// The one with the most points.
  const FuncCounts& main_output() const;
};

}  // namespace weft
