// Reads a partial schedule into an Outline's pins.

#include "dsl/kernel/autoschedule/pins.h"

#include <algorithm>
#include <cmath>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/lexer.h"
#include "dsl/kernel/schedule/term.h"

namespace weft::rules {
namespace {

std::string spelt(const std::string& name) { return to_string(name_term(name)); }

/// The Func of a subject such as `f.update(0)`, or of a level such as `LoopLevel(f, x)`.
Term func_of(const Term& term) { return term.operands.empty() ? term : func_of(term.operands[0]); }

bool is_placement(const std::string& directive) {
  return directive == "compute_root" || directive == "compute_at" || directive == "compute_inline";
}

bool is_on_product(const std::string& directive) { return find_directive(directive)->subject == SubjectKind::product; }

/// Whether a directive has a meaning only for a Func that has loops of its own.
bool needs_loops(const std::string& directive) {
  const SubjectKind subject = find_directive(directive)->subject;
  return (subject == SubjectKind::stage || subject == SubjectKind::func) && !is_placement(directive) &&
         directive != "fast_math" && directive != "any_size" && directive != "in" && directive != "clone_in";
}

/// Some steps along one of a Func's dimensions, or along a reduction if that is -1. A fused loop has several.
struct Run {
  int dimension = -1;
  double extent = 1;
  double step = 1;
};

std::map<std::string, std::vector<Run>> runs_of(const ir::Function& func, const ir::StageSchedule& schedule,
                                                const Node& node) {
  std::map<std::string, std::vector<Run>> runs;
  for (int d = 0; d < node.rank(); ++d) runs[func.args()[d]] = {{d, node.dimensions[d].extent}};
  for (const ir::Split& split : schedule.splits()) {
    if (split.split_type == ir::Split::FuseVars) {
      std::vector<Run> both = runs[split.inner];
      std::ranges::copy(runs[split.outer], std::back_inserter(both));
      runs[split.old_var] = both;
      continue;
    }
    std::vector<Run> outer = runs[split.old_var], inner;
    if (split.split_type == ir::Split::SplitVar) {
      auto factor = static_cast<double>(ir::as_const_int(split.factor).value_or(8));
      for (Run& run : outer) {
        const double taken = std::min(factor, run.extent);
        inner.push_back({run.dimension, taken, run.step});
        run = {run.dimension, std::ceil(run.extent / taken), run.step * taken};
        factor = std::ceil(factor / taken);
      }
      runs[split.inner] = inner;
    }
    runs[split.outer] = outer;
  }
  return runs;
}

Pin::Stage stage_of(const ScheduledGraph& scheduled, const ir::Function& func, const ir::Definition& definition,
                    const Node& node) {
  auto runs = runs_of(func, definition.schedule(), node);
  Pin::Stage stage;
  std::vector<double> box(node.rank(), 1);
  for (const ir::Dim& dim : definition.schedule().dims()) {
    if (dim.var == Halide::Var::outermost().name()) continue;
    stage.has_vectors |= dim.for_type == ir::ForType::Vectorized;
    stage.has_threads |= dim.for_type == ir::ForType::Parallel || is_gpu_loop(dim.for_type);
    Pin::Loop& loop = stage.loops.emplace_back(Pin::Loop{.name = spelt(spelling(dim.var, func)), .box = box});
    loop.is_open = !dim.is_rvar() && dim.for_type == ir::ForType::Serial &&
                   scheduled.origins.find(func.name(), {"serial"}, leaf_name(dim.var)) == nullptr;
    for (const Run& run : runs[dim.var]) {
      loop.extent *= run.extent;
      box[run.dimension] += (run.extent - 1) * run.step;
      if (run.step == 1 && runs[dim.var].size() == 1) loop.dimension = run.dimension;
    }
  }
  return stage;
}

class Pinner {
 public:
  Pinner(Outline& outline, const Schedule& schedule) : outline_(outline), completed_(schedule) {
    for (const Directive& directive : schedule.directives) {
      const Term func = func_of(directive.subject);
      if (needs_loops(directive.name)) shaped_.insert(to_string(func));
      if (directive.name == "compute_at" || directive.name == "store_at" || directive.name == "compute_with")
        hosts_.insert(to_string(func_of(directive.arguments[0])));
      if (directive.name != "fast_math") directives_[to_string(func)].insert(directive.name);
    }
    // Until the rules have placed a Func, its loops could not be applied.
    for (const Node& node : outline.nodes) {
      const bool has_loops = shaped_.contains(node.name) || hosts_.contains(node.name);
      if (!has_loops || node.kind == Node::Kind::input || node.is_output || has(node, is_placement) ||
          has(node, is_on_product))
        continue;
      const Schedule at_root = ScheduleFile::parse(node.name + ".compute_root();").evaluate();
      completed_.directives.push_back(at_root.directives.front());
    }
  }

  void pin(const Algorithm& algorithm, const Target& target) {
    // A GPU's target refuses a schedule that leaves it idle, as this one may until it is completed.
    const bool uses_gpu = std::ranges::any_of(completed_.directives, [](const Directive& directive) {
      return directive.name.starts_with("gpu_") || is_on_product(directive.name);
    });
    const bool suits_target = uses_gpu || target.api() == Target::Api::cpu;
    const ScheduledGraph scheduled = apply_schedule(algorithm, completed_, suits_target ? target : Target());
    std::set<std::string> in_kernels;
    for (const Node& node : outline_.nodes) {
      if (!has(node, is_on_product)) continue;
      outline_.pins[node.name].directives = directives_[node.name];
      in_kernels.insert(node.matrix_members.begin(), node.matrix_members.end());
    }
    for (const ir::Function& func : scheduled.graph.funcs) {
      const auto node = std::ranges::find(outline_.nodes, spelt(func.name()), &Node::name);
      if (node == outline_.nodes.end()) {
        // The outline lacks a Func that the schedule makes, so what that reads must stay outside all loops.
        for (const ir::Function& callee : callees(func)) outline_.pins[spelt(callee.name())].is_movable = false;
      } else if (node->kind == Node::Kind::func && !in_kernels.contains(node->name)) {
        node->may_round |= scheduled.fast_math.contains(func.name());
        pin_func(scheduled, func, *node);
      }
    }
  }

 private:
  bool has(const Node& node, bool (*test)(const std::string&)) {
    return std::ranges::any_of(directives_[node.name], test);
  }

  void pin_func(const ScheduledGraph& scheduled, const ir::Function& func, const Node& node) {
    const bool is_placed = has(node, is_placement), is_host = hosts_.contains(node.name);
    const auto is_twin_pinned = [&](const std::string& twin) {
      return shaped_.contains(twin) || hosts_.contains(twin);
    };
    const Halide::LoopLevel& level = func.schedule().compute_level();
    const bool is_nested = !level.is_inlined() && !level.is_root();
    if (std::ranges::any_of(node.twins, is_twin_pinned) || (!node.twins.empty() && is_twin_pinned(node.name))) {
      throw Error(Error::bad_argument, fmt::format("{} shares its loops with other outputs", node.name),
                  "pin only the Funcs before the outputs, or give the whole schedule with -s");
    }
    if (!is_placed && !is_host && !shaped_.contains(node.name)) return;
    Pin& pin = outline_.pins[node.name];
    pin.directives = directives_[node.name];
    pin.place = is_nested                           ? Pin::Place::nested
                : !is_placed && !node.is_output     ? Pin::Place::open
                : is_inlined(func, scheduled.graph) ? Pin::Place::inlined
                                                    : Pin::Place::root;
    pin.is_movable = pin.place == Pin::Place::open && !is_host && outline_.api == Target::Api::cpu;
    for (const ir::Function* inner = &func; is_nested && inner != nullptr;) {
      const Halide::LoopLevel& at = inner->schedule().compute_level();
      if (at.is_root() || at.is_inlined()) break;
      std::tie(pin.root, pin.root_loop) = std::pair(spelt(at.func()), spelt(at.var().name()));
      inner = scheduled.graph.find(at.func());
    }
    if (!is_nested && !is_host && !shaped_.contains(node.name)) return;
    for (const ir::Definition& stage : stages_of(func)) pin.stages.push_back(stage_of(scheduled, func, stage, node));
  }

  Outline& outline_;
  Schedule completed_;
  std::map<std::string, std::set<std::string>> directives_;  ///< By the Func that they are called on.
  std::set<std::string> shaped_;                             ///< The Funcs whose loops or storage it changes.
  std::set<std::string> hosts_;                              ///< Those at whose loops it places others.
};

}  // namespace

void add_pins(Outline& outline, const Algorithm& algorithm, const Target& target, const std::string& text,
              const Schedule& schedule) {
  const auto source = std::make_shared<const Source>(Source{"", text});
  for (const Token& token : tokenize(source)) {
    if (token.kind == Token::Kind::identifier) outline.taken.emplace(token.text);
  }
  Pinner(outline, schedule).pin(algorithm, target);
}

}  // namespace weft::rules
