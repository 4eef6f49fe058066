#include "dsl/kernel/autoschedule/storage.h"

#include <algorithm>
#include <cmath>

namespace weft::rules {
namespace {

/// What a byte's round trip through a GPU's memory costs, in operations.
constexpr double gpu_byte = 32;
/// Fewer operations than this take a GPU less time than a barrier or a launch does.
constexpr double gpu_step = 1 << 22;
/// How much more a stencil's producer must save on a GPU, for a place in shared memory.
constexpr double gpu_barrier = 2.5;

/// Replaces the reads of an inlined node with its own. Returns the operations that they cost.
double substitute(const Outline& outline, std::vector<Read>& reads, std::size_t loops, int inlined) {
  double operations = 0;
  const auto others = std::ranges::stable_partition(reads, [&](const Read& read) { return read.node != inlined; });
  const std::vector<Read> replaced(others.begin(), others.end());
  reads.erase(others.begin(), others.end());
  for (const Read& read : replaced) {
    for (const Stage& stage : outline.nodes[inlined].stages) {
      const double times = read.sites * stage.terms();
      operations += times * stage.operations;
      for (const Read& call : stage.calls) {
        add_read(reads, {call.node, composed(call.indices, read.indices, stage.reductions, loops), times * call.sites});
      }
    }
  }
  return operations;
}

/// The cost of a point of each Func, with the Funcs that only it reads, each at one site.
std::vector<double> chain_costs(const Outline& outline) {
  std::vector<double> sites(outline.nodes.size()), costs(outline.nodes.size(), 1);
  for (const Node& node : outline.nodes) {
    for (const Stage& stage : node.stages) {
      for (const Read& call : stage.calls) sites[call.node] += call.sites;
    }
  }
  for (std::size_t i = 0; i < costs.size(); ++i) {
    const Node& node = outline.nodes[i];
    if (node.stages.size() != 1 || node.kind != Node::Kind::func) continue;
    costs[i] = node.stages[0].operations;
    for (const Read& call : node.stages[0].calls) {
      const double share = std::min(1.0, outline.nodes[call.node].points() / node.points());
      costs[i] += sites[call.node] == 1 ? std::max(1.0, share * costs[call.node]) : call.sites;
    }
  }
  return costs;
}

struct Reuse {
  double reads = 0;
  bool overlaps = false;  ///< Whether neighbouring points of a reader read the same element.
};

Reuse reuse_of(const Outline& outline, int place) {
  Reuse reuse;
  for (auto reader = outline.nodes.begin() + place + 1; reader != outline.nodes.end(); ++reader) {
    for (const Stage& stage : reader->stages) {
      for (const Read& read : stage.reads) {
        if (read.node != place) continue;
        // A read that no step of a reduction changes is made before its loops.
        const bool is_term =
            std::ranges::any_of(read.indices, [&](const Index& index) { return index.used >> reader->rank() != 0; });
        double reads = read.sites * reader->points_of(stage) / (is_term ? 1 : stage.terms());
        // Where a clamp holds a read at an edge, as in a concatenation, little is done with it.
        for (int d = 0; d < std::ssize(read.indices); ++d) {
          for (const int loop : stage.dimensions) {
            if (read.indices[d].follows(loop) && !read.indices[d].is_regular && read.indices[d].spread() == 0)
              reads *= std::min(1.0, outline.nodes[place].dimensions[d].extent / reader->dimensions[loop].extent);
          }
        }
        reuse.reads += reads;
        reuse.overlaps |= std::ranges::any_of(
            read.indices, [&](const Index& index) { return read.sites > 1 && index.used != 0 && index.spread() > 0; });
      }
    }
  }
  return reuse;
}

bool runs_in_order(const Node& node, const Stage& stage) {
  return !stage.reductions.empty() && !stage.is_commutative && !node.is_in_place(stage);
}

/// Whether a pure Func hands a scan's result to another scan with its rows and columns exchanged. Inlined, it would
/// make the second gather every term, and keep the first out of any tile.
bool turns_between_scans(const Outline& outline, int place) {
  const auto is_turned_scan = [&](const Read& call) {
    const Node& source = outline.nodes[call.node];
    return source.rank() > 1 && call.indices[0].follows(1) && call.indices[1].follows(0) &&
           std::ranges::any_of(source.stages, [&](const Stage& stage) { return runs_in_order(source, stage); });
  };
  const auto scans_it = [&](const Node& reader) {
    return std::ranges::any_of(reader.stages, [&](const Stage& stage) {
      return runs_in_order(reader, stage) && std::ranges::count(stage.reads, place, &Read::node) > 0;
    });
  };
  const Node& node = outline.nodes[place];
  return node.stages.size() == 1 && node.rank() > 1 && std::ranges::any_of(node.stages[0].calls, is_turned_scan) &&
         std::ranges::any_of(outline.nodes, scans_it);
}

}  // namespace

void add_read(std::vector<Read>& reads, Read read) {
  const auto is_alike = [&](const Read& other) {
    return other.node == read.node && have_same_slopes(other.indices, read.indices);
  };
  auto found = std::ranges::find_if(reads, is_alike);
  if (found == reads.end()) {
    found = reads.insert(found, std::move(read));
  } else {
    *found = {read.node, hull(found->indices, read.indices), found->sites + read.sites};
  }
  // Reads of the same element are made once.
  double box = 1;
  for (const Index& index : found->indices) box *= std::ceil(index.spread()) + 1;
  found->sites = std::min(found->sites, box);
}

void choose_stored(Outline& outline, Chooser& chooser) {
  const bool on_cpu = outline.api == Target::Api::cpu;
  const int usual_thrift = on_cpu ? 16 : 12;
  const double thrift = chooser.size("thrift", {2, 6, usual_thrift, 32, 64, 256}, usual_thrift);
  const std::vector<double> costs = chain_costs(outline);
  for (int i = static_cast<int>(outline.nodes.size()) - 1; i >= 0; --i) {
    Node& node = outline.nodes[i];
    if (node.kind == Node::Kind::input) continue;
    node.is_stored = node.is_output || node.needs_root || node.is_on_tensor_cores ||
                     node.kind == Node::Kind::external || node.kind == Node::Kind::lanes ||
                     (node.stages.size() > 1 && node.is_bounded);
    // A Func that only reindexes another, as a boundary condition does, leaves the storing to that one.
    const Stage& pure = node.stages[0];
    const bool reindexes = pure.operations == 0 && pure.calls.size() == 1 && pure.calls[0].sites == 1;
    if (const Pin* pin = outline.pin_of(node);
        pin != nullptr && (pin->place != Pin::Place::open || !pin->stages.empty())) {
      node.is_stored = pin->place != Pin::Place::inlined;
    } else if (!node.is_stored && node.is_bounded && on_cpu && turns_between_scans(outline, i)) {
      node.is_stored = node.needs_root = chooser.flag(node.name + ".stored", true);
    } else if (!node.is_stored && node.is_bounded && node.is_defined && !reindexes) {
      const auto [reads, overlaps] = reuse_of(outline, i);
      const double reuse = reads / node.points(), saving = (reuse - 1) * costs[i] - reuse;
      // A GPU keeps a stencil's values near its threads, but others go through memory.
      const bool is_near = on_cpu || overlaps;
      const bool folds_lanes = std::ranges::any_of(
          pure.calls, [&](const Read& call) { return outline.nodes[call.node].kind == Node::Kind::lanes; });
      // There it also takes a barrier, and leaves threads idle.
      const bool pays = is_near || folds_lanes ? saving > (overlaps && !on_cpu ? gpu_barrier * thrift : thrift)
                                               : saving > thrift + gpu_byte * node.element_bytes &&
                                                     costs[i] >= thrift && saving * node.points() > gpu_step;
      node.is_stored = saving > 0 && chooser.flag(node.name + ".stored", pays, std::min(0.3, saving / 40));
    }
    for (Stage& stage : node.stages) stage.reads = node.is_stored ? stage.calls : std::vector<Read>();
    for (auto reader = outline.nodes.begin() + i + 1; reader != outline.nodes.end() && !node.is_stored; ++reader) {
      for (Stage& stage : reader->stages) substitute(outline, stage.reads, stage.loops(), i);
    }
  }
}

void trace_reads(Outline& outline) {
  for (int i = 0; i < std::ssize(outline.nodes); ++i) {
    if (!outline.nodes[i].is_stored) continue;
    for (Stage& stage : outline.nodes[i].stages) {
      stage.reads = stage.calls;
      stage.work = 1 + stage.operations;
      for (int j = i - 1; j >= 0; --j)
        stage.work += outline.nodes[j].is_stored ? 0 : substitute(outline, stage.reads, stage.loops(), j);
      for (const Read& read : stage.reads) stage.work += read.sites;
    }
  }
}

double bytes_read_again(const Outline& outline, const Node& node) {
  const Stage& own = node.main_stage();
  double bytes = 0;
  for (const Read& read : own.reads) {
    const Node& operand = outline.nodes[read.node];
    const auto reads_too = [&](const Node& other) {
      return &other != &node && other.is_stored && !other.stages.empty() &&
             std::ranges::count(other.main_stage().reads, read.node, &Read::node) > 0;
    };
    const bool is_term = operand.points() * 2 > node.points_of(own) && uses(read.indices, node.rank());
    if (is_term && std::ranges::any_of(outline.nodes, reads_too))
      bytes = std::max(bytes, operand.element_bytes * own.terms());
  }
  return bytes;
}

bool has_one_read(const Outline& outline, int place) {
  std::ptrdiff_t reads = 0;
  for (const Node& node : outline.nodes) {
    for (const Stage& stage : node.stages)
      reads += node.is_stored ? std::ranges::count(stage.reads, place, &Read::node) : 0;
  }
  return reads == 1;
}

std::vector<Read> reads_of(const Outline& outline, const Stage& stage, const Read& call) {
  std::vector<Read> reads = {call};
  for (int i = call.node; i >= 0; --i) {
    if (!outline.nodes[i].is_stored) substitute(outline, reads, stage.loops(), i);
  }
  return reads;
}

}  // namespace weft::rules
