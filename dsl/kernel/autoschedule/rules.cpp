#include "dsl/kernel/autoschedule/rules.h"

#include <weft/error.h>

#include <algorithm>

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/autoschedule/forms.h"
#include "dsl/kernel/autoschedule/groups.h"
#include "dsl/kernel/autoschedule/pins.h"
#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

/// A Func that decides an index stays exact, since one rounding there can move the answer by a whole step.
bool has_fragile_func(const Outline& outline) {
  return std::ranges::any_of(outline.nodes, [](const Node& node) {
    return node.decides_index && node.is_float && node.kind != Node::Kind::input;
  });
}

bool has_arithmetic(const Node& node) {
  return std::ranges::any_of(node.stages, [](const Stage& stage) { return stage.operations > 0; });
}

void write_groups(Draft& draft) {
  std::set<int> placed;
  for (int i = static_cast<int>(draft.outline.nodes.size()) - 1; i >= 0; --i) {
    const Node& node = draft[i];
    if (!node.is_stored || placed.contains(i) || node.kind == Node::Kind::input || node.is_on_tensor_cores) continue;
    if (node.kind == Node::Kind::external) {
      if (!node.is_output) draft.loops.on(node.name).add("compute_root");
      continue;
    }
    draft.loops.include("\n");
    if (!node.binding.empty()) draft.forms.include(node.binding);
    const bool is_pinned = draft.outline.has_pinned_loops(node);
    if (const int scan = is_pinned ? -1 : write_scan_group(draft, i); scan >= 0) {
      placed.insert(scan);
      continue;
    }
    const std::vector<int> nested = (is_pinned                               ? write_pinned_group
                                     : draft.outline.api == Target::Api::cpu ? write_cpu_group
                                                                             : write_gpu_group)(draft, i);
    placed.insert(nested.begin(), nested.end());
  }
}

}  // namespace

std::string allow_fast_math(const Outline& outline) {
  std::vector<std::string> names;
  for (const Node& node : outline.nodes) {
    if (!node.decides_index && has_arithmetic(node)) names.push_back(node.name);
  }
  ScheduleWriter out;
  if (!has_fragile_func(outline)) {
    out.on("").add("fast_math");
  } else if (!names.empty()) {
    out.comment("The Funcs that decide an index stay exact.");
    out.on_each(outline.new_name("func"), names).add("fast_math");
  }
  return out.text();
}

std::string write_schedule(const Outline& outline, Chooser& chooser) {
  Draft draft(outline, chooser);
  const bool fast_math = chooser.fast_math();
  if (fast_math) draft.forms.include(allow_fast_math(outline));
  for (Node& node : draft.outline.nodes) node.may_round |= fast_math && !node.decides_index;
  write_matrix_kernels(draft);
  const bool is_plain = chooser.shared("plain", 0) == 1;
  if (!is_plain) separate_output_sums(draft);
  choose_stored(draft.outline, chooser);
  trace_reads(draft.outline);
  if (!is_plain) {
    turn_products(draft);
    turn_tables(draft);
    choose_split_scans(draft);
    factor_reductions(draft);
    stage_operands(draft);
    trace_reads(draft.outline);
  }
  if (!write_small_outputs(draft)) write_groups(draft);
  return draft.text();
}

std::string usual_schedule(const Algorithm& algorithm, const Target& target, const Outline& outline, bool fast_math,
                           const std::string& opening) {
  const auto write = [&](const Genes& genes) {
    Chooser chooser(genes, fast_math);
    return opening + write_schedule(outline, chooser);
  };
  // Only the directives themselves know all that they take.
  for (const Genes& genes : {Genes(), Genes{{"window", 0}}, Genes{{"window", 0}, {"tensor_cores", 0}}}) {
    std::string text = write(genes);
    try {
      apply_schedule(algorithm, ScheduleFile::parse(text).evaluate(outline.context), target);
      return text;
    } catch (const Error&) {
      if (outline.api != Target::Api::cuda) break;
    }
  }
  return write({{"window", 0}, {"tensor_cores", 0}, {"plain", 1}, {"fusion", gene(Place::root)}});
}

std::vector<Genes> seeds_for(const Outline& outline) {
  constexpr int tile = gene(Place::tile), root = gene(Place::root);
  if (outline.api == Target::Api::cpu) return {{}};
  std::vector<Genes> seeds = matrix_seeds(outline);
  if (seeds.empty()) seeds.emplace_back();
  seeds.insert(seeds.end(), {{{"window", 0}, {"lanes", 4}, {"rows", 4}, {"across", 64}, {"down", 1}},
                             {{"window", 0}, {"fusion", tile}, {"rows", 4}, {"across", 64}, {"down", 4}},
                             {{"window", 0}, {"fusion", tile}, {"lanes", 4}, {"rows", 8}, {"across", 32}, {"down", 8}},
                             {{"window", 0}, {"fusion", root}, {"rows", 8}, {"across", 64}, {"down", 4}},
                             {{"window", 0}, {"thrift", 256}, {"lanes", 2}, {"rows", 2}},
                             {{"window", 0}, {"thrift", 32}, {"channels", 1}, {"lanes", 2}, {"rows", 2}},
                             {{"window", 0}, {"fusion", root}, {"thrift", 32}, {"channels", 1}, {"rows", 2}}});
  return seeds;
}

std::vector<Genes> moves_for(const Outline& outline) {
  if (outline.api != Target::Api::cpu)
    return {{{"strip", 24}}, {{"channels", 1}}, {{"thrift", 32}}, {{"strip", 16}}, {{"rows", 2}}, {{"thrift", 6}}};
  return {{{"vectors", 1}},
          {{"thrift", 32}},
          {{"turned", 1}},
          {{"rows", 4}},
          {{"stream", 1}},
          {{"fusion", gene(Place::tile)}},
          {{"vectors", 2}},
          {{"rows", 2}},
          {{"height", 128}},
          {{"aligned", 0}},
          {{"height", 16}},
          {{"rows", 3}},
          {{"thrift", 6}},
          {{"width", 256}, {"height", 32}},
          {{"vectors", 4}},
          {{"thrift", 256}},
          {{"fusion", gene(Place::root)}}};
}

}  // namespace weft::rules
