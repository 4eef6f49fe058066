#pragma once

// What the rules need to know of an algorithm at one size, without Halide's types.

#include <weft/algorithm.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/analysis/problem.h"
#include "dsl/kernel/autoschedule/indices.h"

namespace weft::rules {

/// The reads of one node by one stage that have the same slopes.
struct Read {
  int node = 0;
  Indices indices;
  double sites = 1;  ///< How many different elements one point reads.
};

/// A pure definition or an update. Its loops are numbered with all the Func's dimensions first, and then `reductions`.
struct Stage {
  std::vector<int> dimensions;   ///< Those that it loops over.
  std::vector<Loop> reductions;  ///< Innermost first.
  Indices writes;
  std::vector<Read> calls;      ///< As they are written.
  double operations = 0;        ///< Of its own definition, for each point.
  bool is_commutative = false;  ///< Whether its steps may run in any order, apart from rounding.
  bool can_factor = false;      ///< Whether `rfactor` takes it too.
  bool can_be_atomic = false;
  bool has_masks = false;      ///< Whether it is an update that combines comparisons.
  bool has_predicate = false;  ///< Whether `where` leaves some of its terms out.
  bool has_quads = false;      ///< Whether its first reduction is over four adjacent bytes, for one instruction to sum.
  bool only_chooses = false;   ///< Whether it is an argmax or the like, which no order makes round.

  /// Of a stage that `split_scan` takes.
  struct Scan {
    int dimension = 0;
    int values = 1;  ///< In each of its steps.
    bool rounds = false;
    std::optional<std::pair<std::int64_t, std::int64_t>> range;  ///< See `weft::Scan`.
  };
  std::optional<Scan> scan;

  std::vector<Read> reads;  ///< Of what is stored, through the Funcs that are inlined.
  double work = 0;          ///< The operations and the reads of those too.

  std::size_t loops() const { return writes.size() + reductions.size(); }
  double terms() const;
  std::vector<std::string> reduction_names() const;
};

/// A Func or an input.
struct Node {
  enum class Kind {
    func,
    input,
    external,  ///< An extern stage.
    copy,      ///< A wrapper that stores an operand in another order.
    panel,     ///< A wrapper that packs a product's operand, if a tile suits that.
    lanes,     ///< Partial results that are computed side by side.
    scan,      ///< A scan that is to be split, after which it is pure.
    parts,     ///< Partial results that different threads or blocks compute.
  };

  Kind kind = Kind::func;
  std::string name;
  std::string binding;  ///< For a wrapper, the statement that makes it.
  std::vector<Loop> dimensions;
  std::vector<Stage> stages;
  std::vector<double> strides;  ///< Of an input or an output.
  int innermost = 0;            ///< The dimension that is innermost in storage.
  int lane = -1;                ///< The dimension of partial results, for `Kind::lanes`.
  int own_lanes = 1;            ///< How many of those one thread of a GPU should have.
  /// Of a buffer, the elements in the widest access that each row is known to suit, or 0 if only a call can tell.
  int alignment = 0;
  std::vector<std::string> twins;  ///< Other outputs of the same shape, whose calls it has, and which share its loops.
  int element_bytes = 4;
  int narrowest_bytes = 4;  ///< Of the types that it computes in.
  bool is_float = false;
  bool is_output = false;
  bool is_stored = false;
  bool needs_root = false;  ///< Whether an extern stage or a matrix kernel reads it.
  bool is_defined = true;   ///< Whether it does not start from `undef`.
  bool can_be_wrapped = true;
  bool is_trimmed = false;    ///< Whether its readers' predicates spare a part of it, if it is computed in their loops.
  bool has_few_rows = false;  ///< Whether it is a product that should take all its rows for each few columns.
  bool is_bounded = true;     ///< Whether its region is finite. If not, it can only be inlined.
  bool decides_index = false;             ///< Whether its rounding can change where something is read or written.
  bool may_round = false;                 ///< Whether it has `fast_math`.
  bool asks_to_round = false;             ///< Whether it is to get `fast_math` only if its sum is split.
  std::string matrix_directive;           ///< "tensor_core" or "flash_attention", if either matches it.
  std::set<std::string> matrix_members;   ///< The Funcs that the kernel of that directive computes.
  std::set<std::string> matrix_operands;  ///< Those that it needs stored.
  bool has_wide_operands = false;         ///< Whether tensor cores would round them.
  bool is_on_tensor_cores = false;

  int rank() const { return static_cast<int>(dimensions.size()); }
  /// One of a stage's loops, by its number.
  const Loop& loop(const Stage& stage, int number) const {
    return number < rank() ? dimensions[number] : stage.reductions[number - rank()];
  }
  /// The stage that takes the most steps.
  const Stage& main_stage() const;
  /// Whether it has updates, and its main one loops over every dimension, as scans and histograms do not.
  bool is_reduction() const;
  /// Whether every stage does, so that a wrapper can take its points one block at a time.
  bool is_in_place() const;
  /// Whether a stage loops over every dimension.
  bool is_in_place(const Stage& stage) const { return stage.dimensions.size() == dimensions.size(); }
  bool is_wrapper() const { return kind == Kind::copy || kind == Kind::panel; }
  bool may_reorder(const Stage& stage) const {
    return stage.is_commutative && (!is_float || may_round || stage.only_chooses);
  }

  std::vector<double> extents() const;
  double points() const;
  double points_of(const Stage& stage) const;
  double bytes() const { return points() * element_bytes; }
  double stride(int dimension) const;
  /// Of all its stages.
  double work() const;
};

/// What a partial schedule has settled of a Func. See pins.h.
struct Pin {
  struct Loop {
    std::string name;
    double extent = 1;
    std::vector<double> box;  ///< The extents of the Func that one iteration covers.
    bool is_open = false;     ///< Whether it is over pure Vars, and no directive says how it runs.
    int dimension = -1;       ///< The one along which it takes single steps, if any.
  };
  struct Stage {
    std::vector<Loop> loops;  ///< Innermost first.
    bool has_vectors = false;
    bool has_threads = false;  ///< On the CPU or on a GPU.
  };
  enum class Place { open, inlined, root, nested };

  Place place = Place::open;
  std::vector<Stage> stages;  ///< None, if the rules are still to write its loops.
  bool is_movable = false;    ///< Whether the rules may put it inside another Func's loops.
  std::string root;           ///< For `nested`, the Func at root in which it lies, however deep.
  std::string root_loop;      ///< The loop of that Func.
  std::set<std::string> directives;
};

struct Outline {
  std::vector<Node> nodes;      ///< Producers first.
  std::set<std::string> taken;  ///< Names that a schedule cannot give to anything new.
  Target::Api api = Target::Api::cpu;
  ScheduleContext context;
  Machine machine;
  /// Less work than this, in operations on single elements, is not worth handing to another thread of the CPU.
  double least_parallel_work = 1 << 18;
  bool has_clamps = false;          ///< Whether some read is clamped, as a boundary condition does.
  bool guards_tails = false;        ///< Whether small sizes must run well without the guarded variant.
  std::map<std::string, Pin> pins;  ///< By the node's name.

  const Pin* pin_of(const Node& node) const { return pins.contains(node.name) ? &pins.at(node.name) : nullptr; }
  /// Whether a partial schedule has written its loops, so that the rules must not reshape it.
  bool has_pinned_loops(const Node& node) const { return pin_of(node) != nullptr && !pin_of(node)->stages.empty(); }
  /// Whether it is at root without a directive from the rules.
  bool is_at_root(const Node& node) const {
    return node.is_output || (pin_of(node) != nullptr && pin_of(node)->place == Pin::Place::root);
  }
  /// Whether a split of this loop needs `GuardWithIf`.
  bool guards(const Loop& loop) const { return guards_tails && !loop.is_constant; }
  /// Makes an identifier of `wanted`, and appends underscores until it is neither taken nor reserved.
  std::string new_name(std::string wanted) const;
  /// Puts a node before the one at this place.
  void insert(int place, Node node);
};

/// What the planner knows of a graph's kernel, and its Funcs do not say.
struct Premises {
  std::string opening;          ///< The statements that every schedule must start with.
  bool on_tensor_cores = true;  ///< If not, no node gets a `matrix_directive`.
  bool guards_tails = false;    ///< As in Outline.
  bool is_step = false;         ///< Whether it runs in a Program, whose threads spin between the steps.
  bool all_may_round = false;
  /// These set the fields of Node, by its name.
  std::map<std::string, int> alignments;
  std::set<std::string> may_round;
  std::set<std::string> asks_to_round;
};

Outline outline_of(const Algorithm& algorithm, const Target& target, const ScheduleContext& context,
                   const Problem& problem, const Premises& premises = {});

}  // namespace weft::rules
