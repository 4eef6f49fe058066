#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/enumerations.h"
#include "dsl/kernel/apply/loop_editor.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using ir::ForType;

const Term* tail_of(const DirectiveCall& call, std::size_t dimension = 0) {
  if (!call.has("tail")) return nullptr;
  const Term& tail = call["tail"];
  return tail.kind == Term::Kind::list ? &tail.operands.at(dimension) : &tail;
}

/// The arguments of tile and gpu_tile, as lists whichever form they took.
struct Tiling {
  std::vector<Term> vars, outers, inners, factors;
};

Tiling tiling_of(const DirectiveCall& call) {
  if (call.has("vars")) {
    return {call["vars"].operands, call[call.has("outers") ? "outers" : "vars"].operands, call["inners"].operands,
            call["factors"].operands};
  }
  Tiling tiling;
  for (const std::string axis : {"x", "y", "z"}) {
    if (!call.has(axis.c_str())) break;
    tiling.vars.push_back(call[axis.c_str()]);
    tiling.outers.push_back(call[(call.has("xo") ? axis + "o" : axis).c_str()]);
    tiling.inners.push_back(call[(axis + "i").c_str()]);
    tiling.factors.push_back(call[(axis + "_factor").c_str()]);
  }
  return tiling;
}

Tiling tile(DirectiveCall& call) {
  Tiling tiling = tiling_of(call);
  LoopEditor editor(call);
  for (std::size_t i = 0; i < tiling.vars.size(); ++i) {
    editor.split(tiling.vars[i], tiling.outers[i], tiling.inners[i], tiling.factors[i], tail_of(call, i));
  }
  std::vector<Term> order = tiling.inners;
  order.insert(order.end(), tiling.outers.begin(), tiling.outers.end());
  editor.reorder(order);
  return tiling;
}

void mark_all(DirectiveCall& call, const std::vector<Term>& vars, ForType type) {
  for (const Term& var : vars) LoopEditor(call).mark(var, type);
}

/// With a factor this splits first. `parallel` then marks the outer loop, and `vectorize` and `unroll` the inner one.
void split_and_mark(DirectiveCall& call, ForType type, const char* role) {
  LoopEditor editor(call);
  const Term& var = call["var"];
  if (!call.has("factor")) return editor.mark(var, type);
  if (ir::is_parallel(type)) editor.check_race(var);  // Before the split, so that an error names the user's loop.
  const Term inner = editor.unused_name(var, role);
  editor.split(var, var, inner, call["factor"], tail_of(call));
  editor.mark(type == ForType::Parallel ? var : inner, type);
}

void gpu_tile(DirectiveCall& call) {
  const Tiling tiling = tile(call);
  mark_all(call, tiling.outers, ForType::GPUBlock);
  mark_all(call, tiling.inners, ForType::GPUThread);
}

void gpu(DirectiveCall& call) {
  const std::vector<Term>& vars = call["vars"].operands;
  const auto middle = vars.begin() + vars.size() / 2;
  mark_all(call, {vars.begin(), middle}, ForType::GPUBlock);
  mark_all(call, {middle, vars.end()}, ForType::GPUThread);
}

void gpu_single_thread(DirectiveCall& call) {
  LoopEditor editor(call);
  const Span& span = call.directive.span;
  const Term outermost{.kind = Term::Kind::name, .text = Halide::Var::outermost().name(), .span = span};
  for (const auto& [role, type] : {std::pair{"thread", ForType::GPUThread}, {"block", ForType::GPUBlock}}) {
    const Term loop = editor.unused_name(outermost, role);
    editor.split(outermost, outermost, loop, Term{.integer = 1, .span = span}, nullptr);
    editor.mark(loop, type);
  }
}

void partition_each(DirectiveCall& call, Halide::Partition policy) {
  for (const Term& var : call["vars"].operands) LoopEditor(call).partition(var, policy);
}

/// Whether `producer` is one of the Funcs in `direct`, or is called by them at any depth.
bool reads(const std::vector<ir::Function>& direct, const ir::Function& producer) {
  const std::vector<ir::Function> all = reachable_funcs(direct);
  return std::ranges::count(all, producer.name(), &ir::Function::name) > 0;
}

void prefetch(DirectiveCall& call) {
  const StageRef stage = call.stage();
  const ir::Function source = call.state.func(call["func"]);
  const Halide::Parameter* input = input_read_by(source);
  const auto var = [&](const char* name) { return Halide::VarOrRVar(loop_name(stage.func, call[name]), false); };
  const Expr offset = call.has("offset") ? call.state.int32(call["offset"]) : Expr(1);
  const auto strategy = prefetch_strategies.value(call.has("strategy") ? call["strategy"].text : "GuardWithIf");
  if (input) {
    stage.halide().prefetch(*input, var("at"), var("from"), offset, strategy);
  } else {
    stage.halide().prefetch(Halide::Func(source), var("at"), var("from"), offset, strategy);
  }
  call.state.final_checks.emplace_back([=, &state = call.state, arguments = call.arguments] {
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
    if (!input && is_inlined(source, state.scheduled.graph)) {
      refuse(span, fmt::format("{} is inlined, so it has no memory to prefetch", source.name()),
             "prefetch the input that it reads, or place it with compute_root");
    }
  });
}

void compute_with(DirectiveCall& call) {
  ApplyState& state = call.state;
  const StageRef stage = call.stage();
  const Halide::LoopLevel level = call.has("level")
                                      ? state.level(call["level"])
                                      : state.level(call["stage"], call["var"], state.stage(call["stage"]).index);
  if (!call.has("aligns")) {
    stage.halide().compute_with(level, loop_alignments.value(call.has("align") ? call["align"].text : "Auto"));
    return;
  }
  std::vector<std::pair<Halide::VarOrRVar, Halide::LoopAlignStrategy>> aligns;
  for (const Term& pair : call["aligns"].operands) {
    aligns.emplace_back(Halide::VarOrRVar(loop_name(stage.func, pair.operands[0]), false),
                        loop_alignments.value(pair.operands[1].text));
    state.final_checks.emplace_back([stage, var = pair.operands[0]] { find_loop(stage, var); });
  }
  stage.halide().compute_with(level, aligns);
}

void atomic(DirectiveCall& call) {
  const StageRef stage = call.stage();
  if (stage.index == 0) {
    refuse(call.directive.span, fmt::format("the pure definition of {} has no race to prevent", stage.name()),
           fmt::format("call atomic on an update, as in {}.update().atomic()", stage.name()));
  }
  if (call.has("override") && call["override"].integer != 0) {
    if (laws_of(stage.func, stage.definition) != ReductionLaws::commutative)
      refuse_reordering(stage, call["override"].span);
  }
  // LoopEditor::check_race decides which updates may run at once, and knows some that Halide does not.
  stage.halide().atomic(/*override_associativity_test=*/true);
}

void stream_stores(DirectiveCall& call) {
  ScheduledGraph& scheduled = call.state.scheduled;
  if (scheduled.target.api() != Target::Api::cpu || halide_target(scheduled.target).arch != Halide::Target::X86) {
    refuse(call.directive.span, "stream_stores needs an x86 CPU target", "put it under if (target.has_feature(x86))");
  }
  const StageRef stage = call.stage();
  if (stage.index > 0 || stage.func.has_extern_definition()) {
    refuse(call.directive.span, fmt::format("{} is not a pure definition, so it cannot stream", stage.name()),
           "stream the stores of a Func that is written once");
  }
  const auto same = [&](const ir::Definition& other) { return other.same_as(stage.definition); };
  if (std::ranges::none_of(scheduled.streamed, same)) scheduled.streamed.push_back(stage.definition);
}

void guard_splits(const ir::Function& func) {
  for (ir::Definition branch : definitions_of(func)) {
    for (ir::Split& split : branch.schedule().splits()) {
      if (split.split_type == ir::Split::SplitVar) split.tail = Halide::TailStrategy::GuardWithIf;
    }
  }
}

/// Waits for the whole schedule, since splits may follow it.
void any_size(DirectiveCall& call) {
  const std::string only = call.directive.subject.text.empty() ? "" : call.func().name();
  if (call.state.scheduled.tails == Tails::fast) return;
  call.state.final_checks.emplace_back([&graph = call.state.scheduled.graph, only] {
    for (const ir::Function& func : graph.funcs) {
      if (only.empty() || func.name() == only) guard_splits(func);
    }
  });
}

}  // namespace

Handlers loop_directives() {
  using Halide::Partition;
  return {
      {"split",
       [](DirectiveCall& c) { LoopEditor(c).split(c["var"], c["outer"], c["inner"], c["factor"], tail_of(c)); }},
      {"fuse", [](DirectiveCall& c) { LoopEditor(c).fuse(c["inner"], c["outer"], c["fused"]); }},
      {"rename", [](DirectiveCall& c) { LoopEditor(c).rename(c["var"], c["name"]); }},
      {"reorder", [](DirectiveCall& c) { LoopEditor(c).reorder(c["vars"].operands); }},
      {"tile", tile},
      {"serial", [](DirectiveCall& c) { LoopEditor(c).mark(c["var"], ForType::Serial); }},
      {"parallel", [](DirectiveCall& c) { split_and_mark(c, ForType::Parallel, "task"); }},
      {"vectorize", [](DirectiveCall& c) { split_and_mark(c, ForType::Vectorized, "vector"); }},
      {"unroll", [](DirectiveCall& c) { split_and_mark(c, ForType::Unrolled, "unroll"); }},
      {"partition", [](DirectiveCall& c) { LoopEditor(c).partition(c["var"], partitions.value(c["policy"].text)); }},
      {"never_partition", [](DirectiveCall& c) { partition_each(c, Partition::Never); }},
      {"always_partition", [](DirectiveCall& c) { partition_each(c, Partition::Always); }},
      {"never_partition_all", [](DirectiveCall& c) { c.stage().halide().never_partition_all(); }},
      {"always_partition_all", [](DirectiveCall& c) { c.stage().halide().always_partition_all(); }},
      {"gpu_blocks", [](DirectiveCall& c) { mark_all(c, c["vars"].operands, ForType::GPUBlock); }},
      {"gpu_threads", [](DirectiveCall& c) { mark_all(c, c["vars"].operands, ForType::GPUThread); }},
      {"gpu_lanes", [](DirectiveCall& c) { LoopEditor(c).mark(c["var"], ForType::GPULane); }},
      {"gpu_single_thread", gpu_single_thread},
      {"gpu", gpu},
      {"gpu_tile", gpu_tile},
      {"atomic", atomic},
      {"stream_stores", stream_stores},
      {"any_size", any_size},
      {"prefetch", prefetch},
      {"compute_with", compute_with},
      {"unscheduled", [](DirectiveCall& c) { c.stage().halide().unscheduled(); }},
  };
}

}  // namespace weft
