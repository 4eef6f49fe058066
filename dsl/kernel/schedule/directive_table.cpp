#include "dsl/kernel/schedule/directive_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

ParamSpec var(std::string_view name = "var") { return {name, ParamKind::var}; }
ParamSpec new_var(std::string_view name) { return {name, ParamKind::new_var}; }
ParamSpec new_vars(std::string_view name) { return {name, ParamKind::new_vars}; }
ParamSpec size(std::string_view name) { return {name, ParamKind::size}; }
ParamSpec integer(std::string_view name) { return {name, ParamKind::integer}; }

ParamSpec vars(std::vector<std::size_t> counts = {}) {
  return {.name = "vars", .kind = ParamKind::vars, .counts = std::move(counts)};
}

ParamSpec optional(ParamSpec param) {
  param.optional = true;
  return param;
}

std::vector<DirectiveSpec> make_table() {
  const ParamSpec func{"func", ParamKind::func};
  const ParamSpec funcs{"funcs", ParamKind::funcs};
  const ParamSpec stage{"stage", ParamKind::stage};
  const ParamSpec level{"level", ParamKind::level};
  const ParamSpec factors{"factors", ParamKind::sizes};
  const ParamSpec aligns{"aligns", ParamKind::var_choices, "LoopAlignStrategy"};
  const ParamSpec align = optional({"align", ParamKind::choice, "LoopAlignStrategy"});
  const ParamSpec tail = optional({"tail", ParamKind::choice, "TailStrategy"});
  const ParamSpec tails = optional({"tail", ParamKind::choices, "TailStrategy"});
  const ParamSpec api = optional({"api", ParamKind::choice, "DeviceAPI"});
  const ParamSpec family = optional({"family", ParamKind::choice, "Instruction"});
  const ParamSpec on = optional({"on", ParamKind::flag});
  const ParamSpec x = var("x"), y = var("y"), z = var("z");
  const ParamSpec xo = new_var("xo"), yo = new_var("yo"), zo = new_var("zo");
  const ParamSpec xi = new_var("xi"), yi = new_var("yi"), zi = new_var("zi");
  const ParamSpec x_factor = size("x_factor"), y_factor = size("y_factor"), z_factor = size("z_factor");

  using Overloads = std::vector<std::vector<ParamSpec>>;
  const Overloads no_arguments(1);
  const Overloads whole_or_split = {{var()}, {var(), size("factor"), tail}};
  const Overloads at_level = {{func, var()}, {level}};
  const SubjectKind on_stage = SubjectKind::stage, on_func = SubjectKind::func, on_product = SubjectKind::product;
  const SubjectKind on_buffer = SubjectKind::buffer, on_dimension = SubjectKind::dimension;

  // clang-format off
  return {
      {"split", on_stage, {{var(), new_var("outer"), new_var("inner"), size("factor"), tail}},
       "Replaces a loop with an outer one and an inner one of `factor` iterations."},
      {"fuse", on_stage, {{var("inner"), var("outer"), new_var("fused")}}, "Replaces two loops with one."},
      {"rename", on_stage, {{var(), new_var("name")}}, "Gives a loop a new name."},
      {"reorder", on_stage, {{vars()}}, "Orders loops, innermost first."},
      {"serial", on_stage, {{var()}}, "Runs a loop's iterations one after another."},
      {"parallel", on_stage, whole_or_split,
       "Runs a loop on the thread pool. With `factor`, each task takes that many iterations."},
      {"vectorize", on_stage, whole_or_split,
       "Vectorizes a whole loop of constant extent, or splits off vectors of `factor` lanes."},
      {"unroll", on_stage, whole_or_split,
       "Unrolls a loop of constant extent, or splits off `factor` iterations and unrolls those."},
      {"tile", on_stage,
       {{x, y, xo, yo, xi, yi, x_factor, y_factor, tail},
        {x, y, xi, yi, x_factor, y_factor, tail},
        {vars(), new_vars("outers"), new_vars("inners"), factors, tails},
        {vars(), new_vars("inners"), factors, tails}},
       "Splits several loops and puts the inner ones innermost. Unnamed outer loops keep the old names."},
      {"partition", on_stage, {{var(), {"policy", ParamKind::choice, "Partition"}}},
       "Controls loop partitioning, which peels off a loop's edges so that its middle needs no boundary tests."},
      {"never_partition", on_stage, {{vars()}}, "Never partitions these loops."},
      {"always_partition", on_stage, {{vars()}}, "Requires that these loops be partitioned."},
      {"never_partition_all", on_stage, no_arguments, "Never partitions any loop of the stage."},
      {"always_partition_all", on_stage, no_arguments, "Requires that every loop of the stage be partitioned."},
      {"gpu_blocks", on_stage, {{vars({1, 2, 3}), api}}, "Maps one to three loops to the GPU's blocks."},
      {"gpu_threads", on_stage, {{vars({1, 2, 3}), api}}, "Maps one to three loops to a block's threads."},
      {"gpu_lanes", on_stage, {{var(), api}}, "Maps a loop to a warp's lanes."},
      {"gpu_single_thread", on_stage, {{api}}, "Runs the stage on one GPU thread."},
      {"gpu", on_stage, {{vars({2, 4, 6}), api}},
       "Maps the first half of two, four or six loops to blocks and the second half to threads."},
      {"gpu_tile", on_stage,
       {{x, xo, xi, x_factor, tail, api},
        {x, xi, x_factor, tail, api},
        {x, y, xo, yo, xi, yi, x_factor, y_factor, tail, api},
        {x, y, xi, yi, x_factor, y_factor, tail, api},
        {x, y, z, xo, yo, zo, xi, yi, zi, x_factor, y_factor, z_factor, tail, api},
        {x, y, z, xi, yi, zi, x_factor, y_factor, z_factor, tail, api}},
       "Tiles one to three loops, with a block for each tile and a thread for each point."},
      {"atomic", on_stage, {{optional({"override", ParamKind::flag})}},
       "Makes an update's stores atomic, so that its reduction loops may be parallel or vectorized."},
      {.name = "stream_stores", .subject = on_stage, .overloads = no_arguments,
       .doc = "Uses non-temporal stores, which bypass the cache, on x86. It suits a result much larger than the cache.",
       .is_wefts_own = true},
      {"prefetch", on_stage,
       {{func, var("at"), var("from"), optional(integer("offset")),
         optional({"strategy", ParamKind::choice, "PrefetchBoundStrategy"})}},
       "In loop `at`, prefetches the part of `func` that will be read `offset` iterations of `from` later."},
      {"compute_with", on_stage, {{stage, var(), align}, {stage, var(), aligns}, {level, align}, {level, aligns}},
       "Fuses this stage's loops with another stage's, from the outermost down to `var`."},
      {.name = "specialize", .subject = on_stage, .overloads = {{{"condition", ParamKind::condition}}},
       .doc = "Makes a copy of the stage, with a schedule of its own, that runs when the condition holds.",
       .makes_result = true},
      {"specialize_fail", on_stage, {{{"message", ParamKind::text}}},
       "Fails at run time when no specialization's condition holds."},
      {.name = "rfactor", .subject = on_stage,
       .overloads = {{var(), new_var("name")}, {{"pairs", ParamKind::var_pairs}}},
       .doc = "Makes a Func of an update's partial results, in which each given reduction loop is a pure Var.",
       .makes_result = true},
      {.name = "split_scan", .subject = on_stage,
       .overloads = {{{"sizes", ParamKind::sizes}}},
       .doc = "[Splits a scan](schedules.md#scans) or a linear recurrence into chunks that can run side by side, with a "
              "level for each size.",
       .is_wefts_own = true},
      {"unscheduled", on_stage, no_arguments, "Says that an update is meant to keep its default loops."},

      {"compute_root", on_func, no_arguments, "Computes all of the Func once, before its consumers."},
      {"compute_inline", on_func, no_arguments, "Computes each value where it is used, which is the default."},
      {"compute_at", on_func, at_level, "Computes what one iteration of a consumer's loop needs, in that iteration."},
      {"store_at", on_func, at_level,
       "Stores the Func at a loop outside its compute level, so that the loops between them can reuse values as a "
       "sliding window."},
      {"hoist_storage", on_func, at_level,
       "Moves the allocation out to a loop. Unlike `store_at`, it reuses no values."},
      {"store_root", on_func, no_arguments, "Stores the Func outside all loops."},
      {"hoist_storage_root", on_func, no_arguments, "Moves the allocation outside all loops."},
      {"store_in", on_func, {{{"memory", ParamKind::choice, "MemoryType"}}}, "Chooses the kind of memory."},
      {"reorder_storage", on_func, {{vars()}}, "Orders dimensions in memory, innermost first."},
      {"align_storage", on_func, {{var(), size("alignment")}},
       "Pads a dimension's storage to a multiple of `alignment` elements."},
      {"bound_storage", on_func, {{var(), size("extent")}}, "Allocates exactly `extent` elements along a dimension."},
      {"fold_storage", on_func, {{var(), size("extent"), optional({"forward", ParamKind::flag})}},
       "Stores a dimension in a circular buffer of `extent` elements."},
      {"bound", on_func, {{var(), integer("min"), size("extent")}}, "Fixes the range computed along a dimension, in place of any earlier bound."},
      {"bound_extent", on_func, {{var(), size("extent")}}, "Fixes the extent computed along a dimension."},
      {"align_bounds", on_func, {{var(), size("modulus"), optional(integer("remainder"))}},
       "Widens the range computed to start at `remainder` modulo `modulus` and span a multiple of `modulus`."},
      {"align_extent", on_func, {{var(), size("modulus")}}, "Widens the extent computed to a multiple of `modulus`."},
      {"async", on_func, no_arguments, "Computes the Func on another thread, alongside its consumer."},
      {"ring_buffer", on_func, {{size("extent")}},
       "Keeps `extent` copies of hoisted storage, so that an `async` producer can run ahead."},
      {"memoize", on_func, no_arguments, "Caches the Func's values between runs."},
      {.name = "gpu_window", .subject = on_func,
       .overloads = {{x, y, size("columns"), size("rows"), optional(size("ahead"))}},
       .doc = "Computes the Func, and all before it that are not at root, in a "
              "[sliding window](stencils.md#a-sliding-window-on-a-gpu). A warp walks down `rows` rows, with `columns` "
              "elements in each lane, and loads `ahead` rows early.",
       .is_wefts_own = true},
      {.name = "in", .subject = on_func, .overloads = {{}, {funcs}},
       .doc = "Makes a wrapper Func that copies this one. The given consumers, or all of them, read the wrapper "
              "instead.",
       .makes_result = true},
      {.name = "clone_in", .subject = on_func, .overloads = {{funcs}},
       .doc = "Makes a Func with the same definition, which the given consumers read instead. An output may name "
              "itself: the clone then takes its updates, and can be computed inside its loops.",
       .makes_result = true},
      {.name = "fast_math", .subject = on_func, .overloads = no_arguments,
       .doc = "Allows FMA, reciprocals, approximate functions and reordered float sums.",
       .applies_to_pipeline = true, .is_wefts_own = true},
      {.name = "any_size", .subject = on_func, .overloads = no_arguments,
       .doc = "Lets the [guarded variant](schedules.md#every-size-works) ignore the tail strategies that are named, so "
              "that they rule out no size.",
       .applies_to_pipeline = true, .is_wefts_own = true},

      {"tensor_core", on_product, {{family}, {size("m"), size("n"), size("k"), family}},
       "Computes the product and its epilogue, the pointwise Funcs after it, in one kernel. A block computes an `m` "
       "by `n` output tile, `k` reduction elements at a time. With no tile, each launch picks one from the shape."},
      {"flash_attention", on_product, {{family}, {size("queries"), size("keys"), family}},
       "Computes the scores, the softmax, the weighted sum and the epilogue of an "
       "[attention](tensor-cores.md#attention) in one kernel, without storing the scores. Call it on the weighted "
       "sum. A block takes `queries` rows, and `keys` keys at a time. With no tile, each launch picks one from the "
       "shape."},
      {"warps", on_product, {{size("count"), optional({"policy", ParamKind::choice, "WarpPolicy"})}},
       "Divides a block's tile among `count` warps."},
      {"swizzle", on_product, {{{"operand", ParamKind::func}, {"mode", ParamKind::choice, "Swizzle"}}},
       "Chooses the swizzled layout of an operand's tile in shared memory."},
      {"pipeline", on_product,
       {{size("stages")}, {{"stage", ParamKind::integers}, optional({"order", ParamKind::integers})}},
       "Keeps `stages` tiles of each operand in shared memory, so that copies overlap the multiply. On mma.sync, "
       "lists may instead give the pipeline stage and the order of the three steps: copy a, copy b and multiply."},
      {"group_tiles", on_product, {{size("rows")}},
       "Orders the tiles in groups of `rows` tile rows, so that nearby blocks share operands in the L2 cache."},
      {"warp_specialize", on_product, {{optional({"form", ParamKind::choice, "Consumers"}), optional(size("teams"))}},
       "On wgmma, chooses whether the consumer warps cooperate on one tile, or form `teams` consumer groups that "
       "each take their own tile in turn."},
      {"cluster", on_product, {{size("m"), size("n")}},
       "On wgmma, forms thread block clusters of `m` by `n` blocks, which load each shared operand once."},
      {"split_k", on_product, {{size("parts")}},
       "On wgmma, or for attention on mma.sync, divides each tile's reduction among `parts` blocks. One of them runs "
       "the epilogue on the total."},
      {"persistent", on_product, {{on}},
       "On wgmma, launches only as many blocks as can run at once, and has each block loop over tiles."},
      {"fast_accumulate", on_product, {{on}},
       "For 8-bit floats, leaves the whole sum to the tensor cores, which keep fewer bits than f32."},
      {"tma_store", on_product, {{on}, {size("columns"), size("slots")}},
       "On wgmma, stores the output with TMA through shared memory, where each warp has `slots` buffers of 16 rows "
       "by `columns`."},

      {"set_host_alignment", on_buffer, {{size("bytes")}}, "Requires the buffer's address to be a multiple of `bytes`."},

      {"set_min", on_dimension, {{integer("min")}}, "Requires the dimension to start at `min`."},
      {"set_extent", on_dimension, {{size("extent")}}, "Requires the dimension to have this extent."},
      {"set_stride", on_dimension, {{integer("stride")}}, "Requires the dimension to have this stride, in elements."},
      {"set_bounds", on_dimension, {{integer("min"), size("extent")}}, "Requires both the start and the extent."},
  };
  // clang-format on
}

}  // namespace

std::span<const DirectiveSpec> directive_table() {
  static const std::vector<DirectiveSpec> table = make_table();
  return table;
}

std::span<const RefusedCall> refused_calls() {
  constexpr std::string_view prints = "it prints as the kernel runs, and a schedule changes only speed";
  constexpr std::string_view explain = "remove it; `weft explain` shows what is computed and where";
  constexpr std::string_view describes = "estimates describe the algorithm, not its schedule";
  constexpr std::string_view move = "move it to the generator";
  constexpr std::string_view copies = "copies between host and device are made where they are needed";
  constexpr std::string_view stage = "remove it, or stage the data with in()";
  static constexpr RefusedCall table[] = {
      {"allow_race_conditions", "a race can change the answer", "use atomic() or rfactor() on a reduction"},
      {"hexagon", "Weft has no Hexagon target", "remove it"},
      {"trace_loads", prints, explain},
      {"trace_stores", prints, explain},
      {"trace_realizations", prints, explain},
      {"add_trace_tag", prints, explain},
      {"debug_to_file", "a schedule may not write files", "make the Func an output of the generator"},
      {"set_estimate", describes, move},
      {"set_estimates", describes, move},
      {"copy_to_device", copies, stage},
      {"copy_to_host", copies, stage},
      {"no_profiling", "profiling is chosen for a whole run", "remove it"},
  };
  return table;
}

const DirectiveSpec* find_directive(std::string_view name) {
  const auto table = directive_table();
  const auto found = std::ranges::find(table, name, &DirectiveSpec::name);
  return found == table.end() ? nullptr : &*found;
}

const DirectiveSpec& spec_of(const Directive& directive) {
  if (const DirectiveSpec* spec = find_directive(directive.name)) return *spec;
  for (const RefusedCall& call : refused_calls()) {
    if (call.name == directive.name) {
      refuse(directive.span, fmt::format("{} is not allowed: {}", call.name, call.reason), std::string(call.remedy));
    }
  }
  std::vector<std::string> names;
  for (const DirectiveSpec& spec : directive_table()) names.emplace_back(spec.name);
  names.emplace_back("update");  // Not a directive, but written, and misspelt, like one.
  refuse(directive.span, "there is no directive called " + directive.name,
         suggest(directive.name, names, "directives"));
}

bool takes_loose_vars(const std::vector<ParamSpec>& overload, std::size_t index) {
  return overload[index].kind == ParamKind::vars && (index + 1 == overload.size() || overload[index + 1].optional);
}

std::string signature(const DirectiveSpec& spec, const std::vector<ParamSpec>& overload) {
  std::vector<std::string> params;
  for (std::size_t i = 0; i < overload.size(); ++i) {
    std::string text(overload[i].name);
    switch (overload[i].kind) {
      case ParamKind::vars:
      case ParamKind::new_vars:
      case ParamKind::sizes:
      case ParamKind::integers:
      case ParamKind::var_pairs:
      case ParamKind::var_choices: text = takes_loose_vars(overload, i) ? text + "..." : "{" + text + "...}"; break;
      default: break;
    }
    params.push_back(overload[i].optional ? "[" + text + "]" : text);
  }
  return fmt::format("{}({})", spec.name, fmt::join(params, ", "));
}

}  // namespace weft
