#include "dsl/tools/explain/remedies.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/algorithm/schedule_lines.h"

namespace weft {
namespace {

const ir::Function& func_of(const WarningContext& context, const std::string& name) {
  return *context.nest.scheduled.graph.find(name);
}

/// A statement with these directives for the loop's stage. Outputs that share their loops need one each.
std::string line_for(const WarningContext& context, const NamedLoop& loop, const std::string& directives) {
  std::string text;
  for (const std::string& member : context.nest.members(loop.name.func))
    text += fmt::format("{}{}.{};", text.empty() ? "" : " ", stage_text(member, loop.name.stage), directives);
  return text;
}

std::string new_loop(const WarningContext& context, const NamedLoop& loop, const std::string& role) {
  return new_loop_text(func_of(context, loop.name.func), loop.name.stage, loop.var, role);
}

/// The loops around a statement that have several iterations, the innermost first.
std::vector<NamedLoop> loops_around(const WarningContext& context, const NestStatement* statement) {
  std::vector<NamedLoop> loops;
  for (const NestStatement* loop : statement->loops()) {
    if (loop->extents[0] > 1) loops.emplace_back(context.nest, loop);
  }
  return loops;
}

/// `verb` is "compute" or "store". A null `level` is root.
std::string placement(const std::string& verb, const NamedLoop* level) {
  return level ? fmt::format(".{}_at({}, {})", verb, level->name.func, level->var) : fmt::format(".{}_root()", verb);
}

/// The directive that runs a loop in parallel, in groups if each of its iterations has little `work`.
std::string parallel_in_groups(const NamedLoop& loop, double work) {
  const double group = std::exp2(std::ceil(std::log2(4 * tiny_task / std::max(work, 1e-3))));
  const bool is_grouped = work < tiny_task && group < static_cast<double>(loop.extent);
  return fmt::format("parallel({}{})", loop.var, is_grouped ? fmt::format(", {:.0f}", group) : "");
}

/// A window that is stored outside a parallel loop would be a race, so each task gets a strip with its own.
Remedy share_loop(const WarningContext& context, const NestStatement* statement, double work) {
  const NamedLoop loop(context.nest, statement);
  const std::string strip = new_loop(context, loop, "strip");
  std::string windows;
  for (const SlidingWindow& window : windows_of(context.executions)) {
    if (!window.realize->contains(*statement) || !statement->contains(*window.loop)) continue;
    windows += fmt::format(" {}.store_at({}, {});", window.func, loop.name.func, strip);
  }
  if (windows.empty()) {
    return {fmt::format("run {} in parallel", loop.var),
            line_for(context, loop, parallel_in_groups(loop, work / statement->runs))};
  }
  const std::int64_t rows = std::max<std::int64_t>(loop.extent / (2 * std::int64_t{context.machine.threads}), 1);
  return {
      fmt::format("split {} into parallel strips, and store the sliding Funcs at each", loop.var),
      line_for(context, loop, fmt::format("split({0}, {1}, {0}, {2}).parallel({1})", loop.var, strip, rows)) + windows};
}

void add_rfactors(const WarningContext& context, const NamedLoop& loop, bool on_gpu, Advice& advice) {
  const std::string outer = new_loop(context, loop, "outer"), part = new_loop(context, loop, "part");
  const std::string tile = fmt::format(".gpu_tile({0}, {0}_thread, 64)", part);
  const std::int64_t parts = on_gpu ? 1024 : 4 * context.machine.threads;
  const std::string line =
      fmt::format("{}.split({}, {}, {}, {}).rfactor({}, {}).compute_root(){};", loop.stage, loop.var, outer,
                  new_loop(context, loop, "inner"), std::clamp<std::int64_t>(loop.extent / parts, 1, 1 << 20), outer,
                  part, on_gpu ? tile + ".update()" + tile : fmt::format(".update().parallel({})", part));
  const std::string words = fmt::format("reduce parts of {} in parallel", loop.var);
  advice.remedies.push_back({words, line});
  advice.remedies.push_back(
      {words + ", which rounds differently", fmt::format("{}.fast_math(); {}", loop.name.func, line)});
}

}  // namespace

std::vector<SlidingWindow> windows_of(const ExecutionCounts& executions) {
  std::vector<SlidingWindow> windows;
  for (const NestStatement* realize : executions.running<ir::Realize>()) {
    SlidingWindow window{realize->as<ir::Realize>()->name, realize};
    int first_stage = -1;
    for (int position = realize->position; position <= realize->last; ++position) {
      const NestStatement& statement = executions.statements[position];
      if (statement.runs == 0) continue;
      if (const auto* provide = statement.as<ir::Provide>(); provide && provide->name == window.func) {
        if (first_stage < 0) first_stage = stage_of(provide);
        if (stage_of(provide) == first_stage) window.points += statement.runs;
      }
      if (const auto* node = statement.as<ir::ProducerConsumer>(); !node || node->name != window.func) continue;
      window.productions += statement.runs;
      window.needed_points += statement.region_points;
      for (const NestStatement* loop : statement.loops()) {
        if (!window.loop && realize->contains(*loop) && loop->extents[0] > 1) window.loop = loop;
      }
    }
    if (window.loop && window.points > 0) windows.push_back(window);
  }
  return windows;
}

NamedLoop::NamedLoop(const LoopNest& nest, const NestStatement* loop)
    : name(*parse_loop_name(loop->as<ir::For>()->name)),
      stage(stage_text(name.func, name.stage)),
      extent(loop->extents[0]),
      type(loop->as<ir::For>()->for_type) {
  const ir::Function& func = *nest.scheduled.graph.find(name.func);
  var = spelling(name.var, func);
  if (func.has_extern_definition()) return;
  for (const ir::Definition& branch : branches_of(stages_of(func)[name.stage])) {
    for (const ir::Dim& dim : branch.schedule().dims())
      is_reduction |= leaf_name(dim.var) == name.var && !dim.is_pure();
    for (const ir::Split& split : branch.schedule().splits())
      is_fused |= split.split_type == ir::Split::FuseVars && leaf_name(split.old_var) == name.var;
  }
}

Advice advise_on_recompute(const WarningContext& context, const FuncCounts& func) {
  if (func.is_output || func.computed_at == "root")
    return {{}, "split or vectorise it by a factor that is no larger than its extent"};
  Advice advice{{},
                func.is_inlined ? "give it storage, at a loop that encloses all its uses" : "make the tiles larger"};
  const bool has_store_level = context.nest.scheduled.origins.find(func.name, {"store_at", "store_root"}) != nullptr;
  const auto move_to = [&](const NamedLoop* level) {
    return func.name + placement("compute", level) + (has_store_level ? placement("store", level) : "") + ";";
  };
  for (const NestStatement* producer : context.executions.running<ir::ProducerConsumer>()) {
    if (producer->as<ir::ProducerConsumer>()->name != func.name || func.computed_at == "innermost") continue;
    const std::vector<NamedLoop> loops = loops_around(context, producer);
    if (loops.size() < 2) continue;
    advice.remedies = {{"compute it further out", move_to(&loops[1])}};
    if (!has_store_level)
      advice.remedies.push_back(
          {"store it further out, so that it slides", func.name + placement("store", &loops[1]) + ";"});
  }
  const bool on_gpu = context.nest.scheduled.target.api() != Target::Api::cpu;
  const ir::Function* lowered = context.nest.scheduled.graph.find(func.name);
  if (on_gpu && lowered) advice.remedies.push_back({"compute it once, in a kernel of its own", gpu_lines(*lowered)});
  advice.remedies.push_back({"compute it once", move_to(nullptr)});
  return advice;
}

Advice advise_on_stride(const WarningContext& context, const StridedAccess& access) {
  const NamedLoop loop(context.nest, access.loop);
  Advice advice{{},
                fmt::format("no simple change makes every access of this stage dense, so keep the rows of {} that one "
                            "tile crosses few enough to stay in the cache",
                            access.buffer)};
  if (access.dense_loop) {
    const NamedLoop dense(context.nest, access.dense_loop);
    const std::string reorder = fmt::format("reorder({}, {})", dense.var, loop.var);
    const auto add = [&](const std::string& words, const std::string& directives) {
      advice.remedies.push_back({fmt::format(fmt::runtime(words), dense.var), line_for(context, loop, directives)});
    };
    if (is_gpu_loop(loop.type)) {
      add("make {} the first dimension of the threads", reorder);
    } else if (loop.type == ir::ForType::Vectorized) {
      add("vectorise along {}", fmt::format("serial({}).{}.vectorize({}, 8)", loop.var, reorder, dense.var));
    } else {
      add("make {} the innermost loop", reorder);
      add("tile the loops, so that the rows along {} stay in the cache",
          fmt::format("tile({}, {}, {}, {}, 32, 32)", loop.var, dense.var, new_loop(context, loop, "inner"),
                      new_loop(context, dense, "inner")));
    }
  }
  // The caller lays out the inputs and the outputs.
  const ir::Function* buffer = context.nest.scheduled.graph.find(access.buffer);
  if (!buffer || context.nest.scheduled.graph.is_output(*buffer)) return advice;
  std::vector<Remedy> layouts;
  for (std::size_t d = 0; d < buffer->args().size(); ++d) {
    std::vector<std::string> order = buffer->args();
    if (order[d] == buffer->schedule().storage_dims()[0].var) continue;
    std::swap(order[0], order[d]);
    layouts.push_back({fmt::format("store {} along {}", access.buffer, order[0]),
                       fmt::format("{}.reorder_storage({});", access.buffer, fmt::join(order, ", "))});
  }
  // A layout that the schedule has chosen is the likelier mistake.
  const bool is_chosen = context.nest.scheduled.origins.find(access.buffer, {"reorder_storage"}) != nullptr;
  advice.remedies.insert(is_chosen ? advice.remedies.begin() : advice.remedies.end(), layouts.begin(), layouts.end());
  return advice;
}

Advice advise_on_tiny_tasks(const WarningContext& context, const NestStatement* loop, double work) {
  const NamedLoop tiny(context.nest, loop);
  const std::string serial = fmt::format("serial({})", tiny.var);
  if (loop->parallel_loop())
    return {{{"leave the threads to the parallel loop around it", line_for(context, tiny, serial)}},
            "remove this parallel"};
  Advice advice{{}, "give each task more work, or remove this parallel"};
  advice.remedies.push_back(
      {"group the iterations", line_for(context, tiny, serial + "." + parallel_in_groups(tiny, work / loop->runs))});
  for (const NestStatement* outer : loop->loops()) {
    if (outer->extents[0] < 2) continue;
    const Remedy shared = share_loop(context, outer, work);
    advice.remedies.push_back(
        {"make an outer loop parallel in its place", line_for(context, tiny, serial) + " " + shared.lines});
  }
  return advice;
}

Advice advise_on_serial(const WarningContext& context, const NestStatement* provide, double work) {
  const bool on_gpu = context.nest.scheduled.target.api() != Target::Api::cpu;
  // The outermost loop that is long enough is the best, and a short one is the last resort.
  std::vector<const NestStatement*> loops = provide->loops();
  const NamedLoop outermost(context.nest, loops.back());
  std::ranges::reverse(loops);
  std::erase_if(loops, [](const NestStatement* loop) {
    return loop->extents[0] < 2 || loop->as<ir::For>()->for_type != ir::ForType::Serial;
  });
  std::ranges::stable_partition(loops, [](const NestStatement* loop) { return loop->extents[0] >= 8; });

  Advice advice;
  if (on_gpu && !provide->gpu_kernel())
    advice.remedies.push_back({"spread it over the GPU", gpu_lines(func_of(context, outermost.name.func))});
  Advice regrouped{{}, "none of its loops is long enough to share among threads at this size"};
  for (const NestStatement* statement : loops) {
    const NamedLoop loop(context.nest, statement);
    if (!loop.is_reduction) {
      advice.otherwise = fmt::format("the steps of {} are independent, so give them to {}", loop.var,
                                     on_gpu ? "GPU threads" : "parallel tasks, each with storage of its own");
      if (!on_gpu) advice.remedies.push_back(share_loop(context, statement, work));
      // Inside a reduction it would start its tasks at every step.
      const std::vector<NamedLoop> outer = loops_around(context, statement);
      for (const NamedLoop& around : std::views::reverse(outer)) {
        if (on_gpu || !around.is_reduction || around.stage != loop.stage) continue;
        const std::string directives = fmt::format("reorder({}, {}).{}", around.var, loop.var,
                                                   parallel_in_groups(loop, work / static_cast<double>(loop.extent)));
        advice.remedies.insert(
            advice.remedies.end() - 1,
            {fmt::format("run {} in parallel, outside the reduction", loop.var), line_for(context, loop, directives)});
        break;
      }
    } else if (regrouped.remedies.empty()) {
      add_rfactors(context, loop, on_gpu, regrouped);
      regrouped.otherwise = fmt::format(
          "the steps of {} cannot be regrouped, so only a longer loop over a pure Var could be shared", loop.var);
    }
  }
  advice.remedies.insert(advice.remedies.end(), regrouped.remedies.begin(), regrouped.remedies.end());
  if (advice.otherwise.empty()) advice.otherwise = regrouped.otherwise;
  return advice;
}

Advice advise_on_sliding(const WarningContext& context, const SlidingWindow& window) {
  const NamedLoop loop(context.nest, window.loop);
  const std::string rule =
      loop.is_fused
          ? fmt::format("a window cannot slide along a fused loop, so do not fuse {}", loop.var)
          : "a window slides along one serial loop for each dimension, which must step steadily along it alone";
  Advice advice{{}, rule};
  const std::vector<NamedLoop> around = loops_around(context, window.loop),
                               stored = loops_around(context, window.realize);
  if (around.size() > stored.size()) {
    advice.remedies.push_back(
        {fmt::format("store it just outside {}", loop.var), window.func + placement("store", around.data()) + ";"});
  }
  const NamedLoop* level = stored.empty() ? nullptr : stored.data();
  advice.remedies.push_back({rule + "; or compute it once, where it is stored",
                             window.func + placement("compute", level) + placement("store", level) + ";"});
  return advice;
}

Advice advise_on_folding(const WarningContext& context, const SlidingWindow& window) {
  Advice advice{
      {}, "Halide folds only a window of constant size that moves one way, in a dimension that is not vectorised"};
  std::vector<NamedLoop> levels = loops_around(context, window.loop);
  levels.erase(levels.end() - std::ssize(loops_around(context, window.realize)), levels.end());
  levels.emplace_back(context.nest, window.loop);
  for (const NamedLoop& level : levels)
    advice.remedies.push_back(
        {advice.otherwise + "; store less of it", window.func + placement("store", &level) + ";"});
  return advice;
}

}  // namespace weft
