#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/enumerations.h"
#include "dsl/kernel/apply/loop_editor.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using ir::ForType;

const Term* tail_of(const Step& step, std::size_t dimension = 0) {
  if (!step.has("tail")) return nullptr;
  const Term& tail = step["tail"];
  return tail.kind == Term::Kind::list ? &tail.operands.at(dimension) : &tail;
}

/// The arguments of tile and gpu_tile, as lists whichever form they took.
struct Tiling {
  std::vector<Term> vars, outers, inners, factors;
};

Tiling tiling_of(const Step& step) {
  if (step.has("vars")) {
    return {step["vars"].operands, step[step.has("outers") ? "outers" : "vars"].operands, step["inners"].operands,
            step["factors"].operands};
  }
  Tiling tiling;
  for (const std::string axis : {"x", "y", "z"}) {
    if (!step.has(axis.c_str())) break;
    tiling.vars.push_back(step[axis.c_str()]);
    tiling.outers.push_back(step[(step.has("xo") ? axis + "o" : axis).c_str()]);
    tiling.inners.push_back(step[(axis + "i").c_str()]);
    tiling.factors.push_back(step[(axis + "_factor").c_str()]);
  }
  return tiling;
}

Tiling tile(Step& step) {
  Tiling tiling = tiling_of(step);
  LoopEditor editor(step);
  for (std::size_t i = 0; i < tiling.vars.size(); ++i) {
    editor.split(tiling.vars[i], tiling.outers[i], tiling.inners[i], tiling.factors[i], tail_of(step, i));
  }
  std::vector<Term> order = tiling.inners;
  order.insert(order.end(), tiling.outers.begin(), tiling.outers.end());
  editor.reorder(order);
  return tiling;
}

void mark_all(Step& step, const std::vector<Term>& vars, ForType type) {
  for (const Term& var : vars) LoopEditor(step).mark(var, type);
}

/// With a factor this splits first. `parallel` then marks the outer loop, and `vectorize` and `unroll` the inner one.
void split_and_mark(Step& step, ForType type, const char* role) {
  LoopEditor editor(step);
  const Term& var = step["var"];
  if (!step.has("factor")) return editor.mark(var, type);
  if (ir::is_parallel(type)) editor.check_race(var);  // Before the split, so that an error names the user's loop.
  const Term inner = editor.unused_name(var, role);
  editor.split(var, var, inner, step["factor"], tail_of(step));
  editor.mark(type == ForType::Parallel ? var : inner, type);
}

void gpu_tile(Step& step) {
  const Tiling tiling = tile(step);
  mark_all(step, tiling.outers, ForType::GPUBlock);
  mark_all(step, tiling.inners, ForType::GPUThread);
}

void gpu(Step& step) {
  const std::vector<Term>& vars = step["vars"].operands;
  const auto middle = vars.begin() + vars.size() / 2;
  mark_all(step, {vars.begin(), middle}, ForType::GPUBlock);
  mark_all(step, {middle, vars.end()}, ForType::GPUThread);
}

void gpu_single_thread(Step& step) {
  LoopEditor editor(step);
  const Span& span = step.directive.span;
  const Term outermost{.kind = Term::Kind::name, .text = Halide::Var::outermost().name(), .span = span};
  for (const auto& [role, type] : {std::pair{"thread", ForType::GPUThread}, {"block", ForType::GPUBlock}}) {
    const Term loop = editor.unused_name(outermost, role);
    editor.split(outermost, outermost, loop, Term{.integer = 1, .span = span}, nullptr);
    editor.mark(loop, type);
  }
}

void partition_each(Step& step, Halide::Partition policy) {
  for (const Term& var : step["vars"].operands) LoopEditor(step).partition(var, policy);
}

/// Whether `producer` is one of the Funcs in `direct`, or is called by them at any depth.
bool reads(const std::vector<ir::Function>& direct, const ir::Function& producer) {
  const std::vector<ir::Function> all = reachable_funcs(direct);
  return std::ranges::count(all, producer.name(), &ir::Function::name) > 0;
}

void prefetch(Step& step) {
  const StageRef stage = step.stage();
  const ir::Function source = step.binding.func(step["func"]);
  const Halide::Parameter* input = input_read_by(source);
  const auto var = [&](const char* name) { return Halide::VarOrRVar(loop_name(stage.func, step[name]), false); };
  const Expr offset = step.has("offset") ? step.binding.int32(step["offset"]) : Expr(1);
  const auto strategy = prefetch_strategies.value(step.has("strategy") ? step["strategy"].text : "GuardWithIf");
  if (input) {
    stage.halide().prefetch(*input, var("at"), var("from"), offset, strategy);
  } else {
    stage.halide().prefetch(Halide::Func(source), var("at"), var("from"), offset, strategy);
  }
  step.binding.final_checks.emplace_back([=, &binding = step.binding, arguments = step.arguments] {
    const auto position = [&](const char* name) {
      const std::vector<ir::Dim>& loops = stage.definition.schedule().dims();
      return std::ranges::find(loops, find_loop(stage, arguments.at(name)).var, &ir::Dim::var) - loops.begin();
    };
    if (position("from") < position("at")) {
      refuse(arguments.at("from").span,
             fmt::format("{} is inside {}", to_string(arguments.at("from")), to_string(arguments.at("at"))),
             "prefetch ahead in the same loop or in one around it");
    }
    const Span& span = arguments.at("func").span;
    if (!reads(callees(stage.definition, stage.func.name()), source) && !source.same_as(stage.func)) {
      refuse(span, fmt::format("{} does not read {}", stage.name(), arguments.at("func").text),
             "prefetch what it reads");
    }
    if (!input && is_inlined(source, binding.scheduled.graph)) {
      refuse(span, fmt::format("{} is inlined, so it has no memory to prefetch", source.name()),
             "prefetch the input that it reads, or place it with compute_root");
    }
  });
}

void compute_with(Step& step) {
  Binding& binding = step.binding;
  const StageRef stage = step.stage();
  const Halide::LoopLevel level = step.has("level")
                                      ? binding.level(step["level"])
                                      : binding.level(step["stage"], step["var"], binding.stage(step["stage"]).index);
  if (!step.has("aligns")) {
    stage.halide().compute_with(level, loop_alignments.value(step.has("align") ? step["align"].text : "Auto"));
    return;
  }
  std::vector<std::pair<Halide::VarOrRVar, Halide::LoopAlignStrategy>> aligns;
  for (const Term& pair : step["aligns"].operands) {
    aligns.emplace_back(Halide::VarOrRVar(loop_name(stage.func, pair.operands[0]), false),
                        loop_alignments.value(pair.operands[1].text));
    binding.final_checks.emplace_back([stage, var = pair.operands[0]] { find_loop(stage, var); });
  }
  stage.halide().compute_with(level, aligns);
}

void atomic(Step& step) {
  const StageRef stage = step.stage();
  if (stage.index == 0) {
    refuse(step.directive.span, fmt::format("the pure definition of {} has no race to prevent", stage.name()),
           fmt::format("call atomic on an update, as in {}.update().atomic()", stage.name()));
  }
  if (step.has("override") && step["override"].integer != 0) {
    if (freedom_of(stage.func, stage.definition) != Freedom::any) refuse_reordering(stage, step["override"].span);
  }
  // LoopEditor::check_race decides which updates may run at once, and knows some that Halide does not.
  stage.halide().atomic(/*override_associativity_test=*/true);
}

void stream_stores(Step& step) {
  ScheduledGraph& scheduled = step.binding.scheduled;
  if (scheduled.target.api() != Target::Api::cpu || halide_target(scheduled.target).arch != Halide::Target::X86) {
    refuse(step.directive.span, "stream_stores needs an x86 CPU target", "put it under if (target.has_feature(x86))");
  }
  const StageRef stage = step.stage();
  if (stage.index > 0 || stage.func.has_extern_definition()) {
    refuse(step.directive.span, fmt::format("{} is not a pure definition, so it cannot stream", stage.name()),
           "stream the stores of a Func that is written once");
  }
  const auto same = [&](const ir::Definition& other) { return other.same_as(stage.definition); };
  if (std::ranges::none_of(scheduled.streamed, same)) scheduled.streamed.push_back(stage.definition);
}

}  // namespace

Handlers loop_directives() {
  using Halide::Partition;
  return {
      {"split", [](Step& s) { LoopEditor(s).split(s["var"], s["outer"], s["inner"], s["factor"], tail_of(s)); }},
      {"fuse", [](Step& s) { LoopEditor(s).fuse(s["inner"], s["outer"], s["fused"]); }},
      {"rename", [](Step& s) { LoopEditor(s).rename(s["var"], s["name"]); }},
      {"reorder", [](Step& s) { LoopEditor(s).reorder(s["vars"].operands); }},
      {"tile", tile},
      {"serial", [](Step& s) { LoopEditor(s).mark(s["var"], ForType::Serial); }},
      {"parallel", [](Step& s) { split_and_mark(s, ForType::Parallel, "task"); }},
      {"vectorize", [](Step& s) { split_and_mark(s, ForType::Vectorized, "vector"); }},
      {"unroll", [](Step& s) { split_and_mark(s, ForType::Unrolled, "unroll"); }},
      {"partition", [](Step& s) { LoopEditor(s).partition(s["var"], partitions.value(s["policy"].text)); }},
      {"never_partition", [](Step& s) { partition_each(s, Partition::Never); }},
      {"always_partition", [](Step& s) { partition_each(s, Partition::Always); }},
      {"never_partition_all", [](Step& s) { s.stage().halide().never_partition_all(); }},
      {"always_partition_all", [](Step& s) { s.stage().halide().always_partition_all(); }},
      {"gpu_blocks", [](Step& s) { mark_all(s, s["vars"].operands, ForType::GPUBlock); }},
      {"gpu_threads", [](Step& s) { mark_all(s, s["vars"].operands, ForType::GPUThread); }},
      {"gpu_lanes", [](Step& s) { LoopEditor(s).mark(s["var"], ForType::GPULane); }},
      {"gpu_single_thread", gpu_single_thread},
      {"gpu", gpu},
      {"gpu_tile", gpu_tile},
      {"atomic", atomic},
      {"stream_stores", stream_stores},
      {"prefetch", prefetch},
      {"compute_with", compute_with},
      {"unscheduled", [](Step& s) { s.stage().halide().unscheduled(); }},
  };
}

}  // namespace weft
