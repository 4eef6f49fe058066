#include <algorithm>

#include "dsl/tools/tune/rules/gpu_loops.h"
#include "dsl/tools/tune/rules/rules.h"

namespace weft::tune {
namespace {

bool uses_tf32(const Outline& outline, const FuncNode& product) {
  return product.matrix_directive == "tensor_core" && std::ranges::any_of(product.reads, [&](const Read& read) {
           return read.stage > 0 && outline.nodes[read.node].element_bytes > 2;
         });
}

class GpuRules {
 public:
  GpuRules(const Outline& outline, const ScheduleContext& context, Chooser& chooser)
      : outline_(outline),
        context_(context),
        chooser_(chooser),
        placer_(outline, chooser.size("thrift", {6, 12, 24, 64, 256}, 12)),
        loops_(out_, outline, placer_, chooser),
        grids_(outline.nodes.size()) {}

  std::string write() && {
    for (int i = 0; i < std::ssize(outline_.nodes); ++i) take_matrix_kernel(i);
    for (int i = static_cast<int>(outline_.nodes.size()) - 1; i >= 0; --i) {
      if (outline_.nodes[i].kind != FuncNode::Kind::input) write_node(i);
    }
    write_alignment();
    return bindings_ + out_.text();
  }

 private:
  std::string name(const std::string& loop, const char* suffix) const { return outline_.new_name(loop + suffix); }

  void take_matrix_kernel(int i) {
    const FuncNode& node = outline_.nodes[i];
    if (node.matrix_directive.empty()) return;
    if (uses_tf32(outline_, node) && !chooser_.fast_math()) return;
    if (!chooser_.flag("tensor_cores", true, 0.01)) return;
    write_matrix_kernel(out_.on(node.name), node, context_, chooser_);
    in_kernels_.insert(node.matrix_members.begin(), node.matrix_members.end());
  }

  Place choose_place(int i) {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    if (node.is_output || node.is_extern) return Place::root;
    if (!node.is_bounded || node.kind == FuncNode::Kind::result) return Place::inlined;
    const bool can_nest = usage.root >= 0 && !grids_[usage.root].thread.empty() && usage.find(Role::x) >= 0;
    const bool has_loops = usage.is_operand && usage.find(Role::y) < 0;
    // An inlined operand may also read a vector, and an input may have readers in other kernels.
    const bool is_tiled = usage.root >= 0 && node.dimensions.size() >= 2 && steps_.contains(usage.reader);
    if (is_tiled && usage.is_operand && node.kind == FuncNode::Kind::staging) return Place::row;
    std::vector<int> places;
    if (!placer_.must_be_stored(i)) places.push_back(gene(Place::inlined));
    if (can_nest && !has_loops && usage.least == Place::block && usage.has_fixed_size)
      places.push_back(gene(Place::block));
    if (can_nest && !has_loops) places.push_back(gene(Place::tile));
    places.push_back(gene(Place::root));
    int usual = gene(Place::inlined);
    if (placer_.is_worth_storing(i)) {
      usual = !can_nest || usage.is_downsampled
                  ? gene(Place::root)
                  : chooser_.option("fusion", {gene(Place::block), gene(Place::tile), gene(Place::root)},
                                    gene(Place::block));
    }
    const double weight = placer_.weight(i) * (usual != gene(Place::inlined) || placer_.saving(i) > 0 ? 1 : 0.1);
    if (usual == gene(Place::inlined) && in_kernels_.contains(usage.reader)) return Place::inlined;
    return static_cast<Place>(
        chooser_.option(node.name + ".place", places, *std::ranges::lower_bound(places, usual), weight));
  }

  /// Schedules a matmul for a whole block. Each thread keeps its accumulators in registers, while tiles of the operands
  /// pass through shared memory.
  void write_block_product(Chain& calls, int i, const Grid& grid, const std::string& x, const std::string& y) {
    const FuncNode& node = outline_.nodes[i];
    const std::string& k = node.updates[0].reductions[0].name;
    const int steps = steps_[i] = chooser_.size(node.name + ".steps", {8, 16, 32}, 16);
    calls.add("store_in", "Register")
        .add("bound_storage", x, grid.across * grid.lanes)
        .add("bound_storage", y, grid.down * grid.rows);
    calls.add("reorder", loops_.cut(calls, grid, x, y, {}), x, y);
    Chain& update = out_.on(update_of(node.name));
    update.add("split", k, k, name(k, "i"), steps);
    update.add("reorder", loops_.cut(update, grid, x, y, {name(k, "i")}), k, x, y).add("unroll", name(k, "i"));
  }

  void write_operand(Chain& calls, int i) {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    const Grid& grid = grids_[usage.root];
    const FuncNode& product = outline_.nodes[usage.reader];
    calls.add("compute_at", product.name, product.updates[0].reductions[0].name);
    const std::string &first = node.dimensions[0].name, &second = node.dimensions[1].name;
    const auto side = [&](int d) {
      return usage.roles[d] == Role::x   ? grid.across * grid.lanes
             : usage.roles[d] == Role::y ? grid.down * grid.rows
                                         : steps_.at(usage.reader);
    };
    // Storing the reduction's dimension outermost puts the values that a thread reads at one step side by side.
    const bool is_transposed = usage.roles[0] == Role::none;
    if (is_transposed) calls.add("reorder_storage", second, first);
    calls.add("bound_storage", first, side(0)).add("bound_storage", second, side(1) + (is_transposed ? 4 : 0));
    const std::string x = name("tx", ""), y = name("ty", ""), pass = name("pass", "");
    calls.add("tile", first, second, x, y, side(0), side(1), "GuardWithIf");
    if (grid.lanes > 1) calls.add("vectorize", x, grid.lanes);
    calls.add("fuse", x, y, pass).add("split", pass, pass, x, grid.across * grid.down, "GuardWithIf");
    calls.add("split", x, y, x, grid.across).add("reorder", pass, x, y).add("unroll", pass).add("gpu_threads", x, y);
  }

  /// Whether the node is a single sum whose operands are each indexed by the reduction and by one axis of the root.
  bool is_block_product(int i) const {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    if (node.updates.size() != 1 || !node.updates[0].is_in_place || node.updates[0].reductions.size() != 1)
      return false;
    if (usage.find(Role::y) < 0 || usage.overlaps_x || usage.overlaps_y) return false;
    return std::ranges::all_of(node.reads, [&](const Read& read) {
      const auto is_axis = [&](const Index& index) {
        return index.is_same && index.dimension >= 0 && usage.roles[index.dimension] != Role::none;
      };
      return read.stage == 1 && read.sites == 1 && read.indices.size() >= 2 &&
             ((read.indices[0].follows_reduction && is_axis(read.indices[1])) ||
              (read.indices[1].follows_reduction && is_axis(read.indices[0])));
    });
  }

  void write_nested(Chain& calls, int i, Place place) {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    const Grid& grid = grids_[usage.root];
    calls.add("compute_at", outline_.nodes[usage.root].name, place == Place::block ? grid.thread : grid.block);
    const int across = usage.find(Role::x), down = usage.find(Role::y);
    if (place == Place::tile && is_block_product(i)) {
      return write_block_product(calls, i, grid, node.dimensions[across].name, node.dimensions[down].name);
    }
    for (int stage = 0; stage <= std::ssize(node.updates); ++stage) {
      Chain& own = stage == 0 ? calls : out_.on(update_of(node.name, stage - 1));
      std::vector<std::string> loops, terms = node.reduction_names(stage);
      for (const int d : {across, down}) {
        if (d >= 0 && (stage == 0 || std::ranges::count(node.updates[stage - 1].dimensions, d) > 0))
          loops.push_back(node.dimensions[d].name);
      }
      if (place == Place::block) {
        if (!terms.empty() && !loops.empty()) own.add("reorder", loops, terms);
        for (const std::string& loop : loops) own.add("unroll", loop);
      } else if (!loops.empty()) {
        // The tile and its halo may have more points than the block has threads, so the threads loop over it.
        std::vector<std::string> threads;
        for (const std::string& loop : loops) {
          threads.push_back(name(loop, "i"));
          own.add("split", loop, loop, threads.back(), threads.size() == 1 ? grid.across : grid.down, "GuardWithIf");
        }
        terms.insert(terms.end(), loops.begin(), loops.end());
        own.add("reorder", terms, threads).add("gpu_threads", threads);
      }
    }
  }

  void write_node(int i) {
    const FuncNode& node = outline_.nodes[i];
    if (in_kernels_.contains(i)) return placer_.settle(i, Place::root, {}, /*nesting_stage=*/-1);
    const Place place = choose_place(i);
    if (place == Place::inlined) return placer_.settle(i, place);
    bindings_ = node.binding + bindings_;
    Chain& calls = out_.on(node.name);
    if (place == Place::root && !node.is_output) calls.add("compute_root");
    if (place == Place::root && !node.is_extern) {
      grids_[i] = loops_.write_grid(calls, i, 0);
      if (node.is_output && grids_[i].lanes > 1) widest_ = i;
      for (int stage = 1; stage <= std::ssize(node.updates); ++stage) {
        grids_[i] =
            loops_.factor(i, stage) ? Grid() : loops_.write_grid(out_.on(update_of(node.name, stage - 1)), i, stage);
      }
    }
    if (place == Place::row) write_operand(calls, i);
    if (place == Place::block || place == Place::tile) write_nested(calls, i, place);
    placer_.settle(i, place, grids_[i].roles, static_cast<int>(node.updates.size()));
  }

  /// Loads and stores are wide only where rows are known to be aligned.
  void write_alignment() {
    if (widest_ < 0 || !chooser_.flag("aligned", true)) return;
    const std::string aligned = name("aligned", "");
    bool is_declared = false;
    const auto also = [&](const std::string& test) {
      out_.assign(is_declared ? aligned : "Expr " + aligned, is_declared ? aligned + " && " + test : test);
      is_declared = true;
    };
    for (int i = 0; i < std::ssize(outline_.nodes); ++i) {
      const FuncNode& node = outline_.nodes[i];
      if ((node.kind != FuncNode::Kind::input && i != widest_) || node.dimensions.empty()) continue;
      out_.on(node.name).add("set_host_alignment", 16);
      also(fmt::format("{0}.dim(0).min() == 0 && {0}.dim(0).extent() % 4 == 0", node.name));
      for (std::size_t d = 1; d < node.dimensions.size(); ++d)
        also(fmt::format("{}.dim({}).stride() % 4 == 0", node.name, d));
    }
    out_.on(outline_.nodes[widest_].name).add("specialize", aligned);
  }

  const Outline& outline_;
  const ScheduleContext& context_;
  Chooser& chooser_;
  Placer placer_;
  ScheduleWriter out_;
  GpuLoops loops_;
  std::vector<Grid> grids_;
  std::set<int> in_kernels_;
  std::map<int, int> steps_;  ///< For each matmul of a whole block, the tile's size along the reduction.
  int widest_ = -1;           ///< The index of a vectorised output, or -1.
  std::string bindings_;
};

}  // namespace

std::string write_gpu(const Outline& outline, const ScheduleContext& context, Chooser& chooser) {
  return GpuRules(outline, context, chooser).write();
}

std::vector<Genes> gpu_seeds(const Outline& outline, const ScheduleContext& context) {
  std::vector<Genes> seeds;
  for (const FuncNode& node : outline.nodes) {
    if (node.matrix_directive.empty()) continue;
    // wgmma seldom accepts the layout of f32 operands, and a tile holds half as many of them as of 16-bit ones.
    ScheduleContext usable = context;
    if (uses_tf32(outline, node)) usable.features.erase("sm_90a");
    std::vector<Genes> own = matrix_seeds(node, usable, outline.machine.multiprocessors);
    for (Genes& genes : own) {
      if (uses_tf32(outline, node) && genes.contains(node.name + ".k")) genes[node.name + ".k"] /= 2;
    }
    seeds.resize(std::max(seeds.size(), own.size()));
    for (std::size_t i = 0; i < own.size(); ++i) seeds[i].insert(own[i].begin(), own[i].end());
  }
  const std::vector<Genes> for_any = {
      {{"lanes", 4}, {"rows", 4}, {"across", 64}, {"down", 1}},
      {},
      {{"fusion", gene(Place::tile)}, {"rows", 4}, {"across", 64}, {"down", 4}},
      {{"fusion", gene(Place::tile)}, {"lanes", 4}, {"rows", 8}, {"across", 32}, {"down", 8}},
      {{"fusion", gene(Place::root)}, {"rows", 8}, {"across", 64}, {"down", 4}},
      {{"thrift", 256}, {"lanes", 2}, {"rows", 2}},
  };
  seeds.insert(seeds.end(), for_any.begin(), for_any.end());
  return seeds;
}

}  // namespace weft::tune
