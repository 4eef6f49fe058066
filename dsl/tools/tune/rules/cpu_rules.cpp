#include <algorithm>

#include "dsl/tools/tune/rules/cpu_loops.h"
#include "dsl/tools/tune/rules/rules.h"

namespace weft::tune {
namespace {

class CpuRules {
 public:
  CpuRules(const Outline& outline, const ScheduleContext& context, Chooser& chooser)
      : outline_(outline),
        chooser_(chooser),
        can_stream_(context.features.contains("x86")),
        placer_(outline, chooser.size("thrift", {2, 6, 12, 24, 64, 256}, 12)),
        nests_(outline.nodes.size()) {}

  std::string write() && {
    for (int i = static_cast<int>(outline_.nodes.size()) - 1; i >= 0; --i) {
      if (outline_.nodes[i].kind == FuncNode::Kind::input) {
        prefetch(i);
      } else {
        write_node(i);
      }
    }
    return bindings_ + out_.text();
  }

 private:
  std::vector<int> allowed_places(int i) const {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    if (node.is_output) return {gene(Place::root)};
    // After an rfactor it is the partial results that read an operand, so a wrapper for the reduction has no reader.
    const bool is_orphan = node.kind == FuncNode::Kind::staging && factored_.contains(usage.reader);
    if (!node.is_bounded || is_orphan) return {gene(Place::inlined)};
    std::vector<int> places;
    if (!placer_.must_be_stored(i)) places.push_back(gene(Place::inlined));
    for (const Place place : {Place::block, Place::row, Place::sliding, Place::tile}) {
      if (usage.root < 0 || place < usage.least || nests_[usage.root].loop_at(place).empty()) continue;
      const Nest& root = nests_[usage.root];
      if (place == Place::sliding && (!root.slides || root.tile.empty() || !node.updates.empty())) continue;
      if (place == Place::sliding && (usage.find(Role::y) < 0 || !usage.overlaps_y)) continue;
      if (place == Place::row && root.row == root.block && usage.least == Place::block) continue;
      places.push_back(gene(place));
    }
    places.push_back(gene(Place::root));
    return places;
  }

  /// The best level for a Func that is stored. `choose_place` moves it outwards if that level is not allowed.
  Place suited_place(int i) {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    if (usage.root < 0 || usage.is_downsampled || node.is_extern) return Place::root;
    const bool has_x = usage.find(Role::x) >= 0, has_y = usage.find(Role::y) >= 0;
    if (!has_x && !has_y) return Place::root;
    if (has_x && !usage.has_fixed_size && node.points() * 100 < outline_.nodes[usage.root].points()) return Place::root;
    const int fusion =
        chooser_.option("fusion", {gene(Place::block), gene(Place::sliding), gene(Place::tile), gene(Place::root)},
                        gene(Place::sliding));
    if (fusion == gene(Place::root)) return Place::root;
    if (!has_y)
      return nests_[usage.root].roles == std::vector{Role::x} ? Place::block
             : usage.is_operand                               ? Place::tile
                                                              : Place::root;
    // A sliding window needs a region of constant size that moves with y.
    if (usage.overlaps_y) return usage.has_fixed_size ? static_cast<Place>(fusion) : Place::tile;
    const bool lacks_channels = nests_[usage.root].splits_channels && usage.find(Role::channel) < 0;
    if (has_x && usage.has_fixed_size && !usage.overlaps_x && !lacks_channels) return Place::block;
    return fusion == gene(Place::tile) ? Place::tile : Place::row;
  }

  Place usual_place(int i) {
    const FuncNode& node = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    if (node.kind == FuncNode::Kind::result) {
      const FuncNode& sum = outline_.nodes[node.reads[0].node];
      const bool has_blocks = sum.updates.back().is_in_place && axes_of(sum).y >= 0 &&
                              !reads_along_reduction(outline_, sum, static_cast<int>(sum.updates.size()));
      return has_blocks && suited_place(i) == Place::root ? Place::root : Place::inlined;
    }
    const bool can_nest = usage.root >= 0 && !nests_[usage.root].block.empty();
    if (usage.is_operand && can_nest && !placer_.must_be_stored(i) && is_operand(i)) {
      // A histogram's update cannot be vectorised, but computing a block of its operand beforehand can be.
      if (!outline_.nodes[usage.reader].updates.back().is_in_place) return Place::block;
      const bool is_panel = usage.find(Role::x) >= 0 && usage.find(Role::y) < 0 && placer_.reuse(i) >= 16;
      if (is_panel && chooser_.flag("pack", true)) return Place::tile;
    }
    if (!placer_.is_worth_storing(i)) return Place::inlined;
    const int reader = usage.reader;
    if (reader >= 0 && outline_.nodes[reader].kind == FuncNode::Kind::result && usage.root == reader)
      return Place::block;
    return suited_place(i);
  }

  /// Whether an update reads this node itself, and storing it would save arithmetic or serve many reads.
  bool is_operand(int i) const {
    const FuncNode& reader = outline_.nodes[placer_.usage(i).reader];
    const FuncNode& node = outline_.nodes[i];
    const bool is_bare =
        node.kind == FuncNode::Kind::staging && outline_.nodes[node.reads[0].node].kind == FuncNode::Kind::input;
    return std::ranges::any_of(reader.reads, [&](const Read& read) { return read.node == i && read.stage > 0; }) &&
           (!is_bare || placer_.reuse(i) >= 16);
  }

  Place choose_place(int i) {
    const FuncNode& node = outline_.nodes[i];
    const std::vector<int> places = allowed_places(i);
    if (places.size() == 1) return static_cast<Place>(places[0]);
    const int usual = *std::ranges::lower_bound(places, gene(usual_place(i)));
    const bool is_promising = usual != gene(Place::inlined) || placer_.saving(i) > 0 || placer_.reuse(i) > 16;
    const double weight = placer_.weight(i) * (is_promising ? 1.5 : placer_.reuse(i) > 1.5 ? 0.3 : 0.1);
    return static_cast<Place>(chooser_.option(node.name + ".place", places, usual, weight));
  }

  void write_node(int i) {
    const FuncNode& node = outline_.nodes[i];
    const Place place = choose_place(i);
    if (place == Place::inlined) return placer_.settle(i, place);
    bindings_ = node.binding + bindings_;
    Chain& calls = out_.on(node.name);
    CpuLoops loops(out_, outline_, placer_, chooser_, i);
    if (place == Place::root) {
      if (!node.is_output) calls.add("compute_root");
      if (!node.is_extern) nests_[i] = loops.as_root(calls, can_stream_);
    } else {
      const int root = placer_.usage(i).root;
      if (place == Place::sliding) calls.add("store_at", outline_.nodes[root].name, nests_[root].tile);
      calls.add("compute_at", outline_.nodes[root].name, nests_[root].loop_at(place));
      if (!node.is_extern) loops.as_nested(calls, place, nests_[root]);
    }
    if (loops.is_factored()) factored_.insert(i);
    placer_.settle(i, place, nests_[i].roles, static_cast<int>(node.updates.size()));
  }

  void prefetch(int i) {
    const FuncNode& input = outline_.nodes[i];
    const Usage& usage = placer_.usage(i);
    if (usage.root < 0 || input.bytes() < 4 * outline_.machine.l2_bytes || usage.is_operand) return;
    const Nest& nest = nests_[usage.root];
    if (nest.block == nest.row || usage.least > Place::row || !outline_.nodes[usage.root].updates.empty()) return;
    enum Ahead { none, next_rows, along_row, in_next_rows };
    std::vector<int> ways = {none, next_rows};
    if (usage.least == Place::block) ways = {none, along_row, in_next_rows};
    const int way = chooser_.option(input.name + ".prefetch", ways, none, 0.7);
    if (way == none) return;
    const int ahead = way == along_row ? chooser_.size(input.name + ".blocks_ahead", {4, 8, 16, 32}, 16, 0.5)
                                       : chooser_.size(input.name + ".rows_ahead", {1, 2, 4}, 1, 0.5);
    const std::string &at = way == next_rows ? nest.row : nest.block, &from = way == along_row ? nest.block : nest.row;
    out_.on(outline_.nodes[usage.root].name).add("prefetch", input.name, at, from, ahead);
  }

  const Outline& outline_;
  Chooser& chooser_;
  const bool can_stream_;
  Placer placer_;
  std::vector<Nest> nests_;
  std::set<int> factored_;
  std::string bindings_;
  ScheduleWriter out_;
};

}  // namespace

std::string write_cpu(const Outline& outline, const ScheduleContext& context, Chooser& chooser) {
  return CpuRules(outline, context, chooser).write();
}

std::vector<Genes> cpu_seeds(const Outline& outline) {
  const auto is_product = [&](const FuncNode& node) {
    return !node.updates.empty() && node.updates.back().is_in_place && axes_of(node).y >= 0 &&
           node.points_of(static_cast<int>(node.updates.size())) >= 16 * node.points();
  };
  std::vector<Genes> seeds;
  if (std::ranges::any_of(outline.nodes, is_product)) {
    // Twelve accumulators fit AVX2's sixteen registers, and twenty-four fit AVX-512's thirty-two.
    const int scale = outline.vector_bytes == 64 ? 2 : 1;
    seeds = {{{"rows", 6}, {"vectors", 2 * scale}, {"width", 1}, {"height", whole}},
             {{"rows", 4 * scale}, {"vectors", 3}, {"width", 1}, {"height", whole}},
             {{"rows", 4}, {"vectors", 2}, {"width", 256}, {"height", 64}, {"pack", 0}}};
  }
  const std::vector<Genes> for_any = {
      {},
      {{"rows", 4}, {"height", 128}},
      {{"fusion", gene(Place::tile)}, {"width", 256}, {"height", 32}, {"vectors", 2}},
      {{"rows", 2}, {"vectors", 2}, {"stream", 1}},
      {{"thrift", 256}, {"rows", 4}, {"vectors", 2}},
      {{"thrift", 6}, {"vectors", 2}, {"stream", 1}},
      {{"fusion", gene(Place::tile)}, {"thrift", 24}, {"height", 16}, {"rows", 2}, {"vectors", 2}},
      {{"rows", 8}, {"height", 128}},
      {{"thrift", 24}, {"vectors", 2}},
      {{"fusion", gene(Place::root)}, {"vectors", 2}},
  };
  seeds.insert(seeds.end(), for_any.begin(), for_any.end());
  return seeds;
}

}  // namespace weft::tune
