#include "dsl/kernel/autoschedule/groups.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

namespace weft::rules {
namespace {

class Gatherer {
 public:
  Gatherer(const Outline& outline, int root, bool is_wrapped)
      : outline_(outline),
        group_{root, is_wrapped},
        loops_(is_wrapped ? outline.nodes[root].rank() : outline.nodes[root].main_stage().loops()),
        needs_(root),
        is_shared_(root) {}

  Group gather() && {
    for (int i = static_cast<int>(outline_.nodes.size()) - 1; i >= 0; --i) {
      const Node& node = outline_.nodes[i];
      if (!node.is_stored) continue;
      if (i == group_.root) {
        add_root(node);
      } else if (i < group_.root && needs_[i] && !is_shared_[i] && can_nest(node)) {
        add_member(*needs_[i]);
      } else {
        for (const Stage& stage : node.stages) share(stage);
      }
    }
    return std::move(group_);
  }

 private:
  bool can_nest(const Node& node) const {
    const Pin* pin = outline_.pin_of(node);
    if (pin != nullptr && !pin->is_movable && pin->root != outline_.nodes[group_.root].name) return false;
    return !node.is_output && !node.needs_root && !node.is_on_tensor_cores &&
           (node.is_defined || outline_.api == Target::Api::cpu) && node.kind != Node::Kind::input &&
           node.kind != Node::Kind::external && node.kind != Node::Kind::parts;
  }

  void share(const Stage& stage) {
    for (const Read& read : stage.reads) {
      if (read.node < group_.root) is_shared_[read.node] = true;
    }
  }

  Member& need(int node, const Indices& footprint) {
    std::optional<Member>& known = needs_[node];
    if (!known) known = Member{node, footprint};
    known->footprint = hull(known->footprint, footprint);
    return *known;
  }

  void add_root(const Node& node) {
    if (group_.is_wrapped) return add_member({group_.root, identity(node.rank(), loops_)});
    for (const Stage& stage : node.stages) {
      if (&stage != &node.main_stage()) {
        share(stage);
        continue;
      }
      for (const Read& read : stage.reads) need(read.node, read.indices);
    }
  }

  void add_member(Member member) {
    const Node& node = outline_.nodes[member.node];
    for (const Stage& stage : node.stages)
      member.footprint = hull(member.footprint, composed(stage.writes, member.footprint, stage.reductions, loops_));
    for (const Stage& stage : node.stages) {
      for (const Read& read : stage.reads)
        need(read.node, composed(read.indices, member.footprint, stage.reductions, loops_))
            .readers.push_back(member.node);
    }
    group_.members.push_back(std::move(member));
  }

  const Outline& outline_;
  Group group_;
  const std::size_t loops_;
  std::vector<std::optional<Member>> needs_;
  std::vector<bool> is_shared_;  ///< Whether something outside the group reads a node.
};

}  // namespace

bool Member::is_regular() const { return std::ranges::all_of(footprint, &Index::is_regular); }

bool Member::is_bounded() const { return std::ranges::all_of(footprint, &Index::is_bounded); }

int Member::dimension_along(int of_root) const {
  const auto is_it = [&](const Index& index) { return index.follows(of_root) && index.spread() == 0; };
  const auto found = std::ranges::find_if(footprint, is_it);
  return found == footprint.end() ? -1 : static_cast<int>(found - footprint.begin());
}

Group group_of(const Outline& outline, int root, bool is_wrapped) {
  return Gatherer(outline, root, is_wrapped).gather();
}

std::set<int> stranded_by(const Outline& outline, const Group& group, const Member& member) {
  std::set<int> leaving = {member.node}, theirs, ours, both;
  const auto add_reads = [&](int node) {
    for (const Stage& stage : outline.nodes[node].stages) {
      for (const Read& read : stage.reads) (leaving.contains(node) ? theirs : ours).insert(read.node);
    }
  };
  add_reads(group.root);
  for (const Member& other : group.members) {
    if (theirs.contains(other.node) && !ours.contains(other.node)) leaving.insert(other.node);
    add_reads(other.node);
  }
  std::ranges::set_intersection(theirs, ours, std::inserter(both, both.end()));
  return both;
}

bool are_siblings(const Outline& outline, const Group& group, const Member& a, const Member& b) {
  // Members at one depth below the root cannot need each other, and pairs of them can form no cycle.
  std::map<int, int> depths;
  for (const Member& member : group.members) {
    for (const int reader : member.readers) depths[member.node] = std::max(depths[member.node], depths[reader] + 1);
  }
  const Node &first = outline.nodes[a.node], &second = outline.nodes[b.node];
  const auto steps_of = [](const Stage& stage) { return std::pair(stage.reduction_names(), stage.terms()); };
  return depths[a.node] == depths[b.node] && first.extents() == second.extents() &&
         first.innermost == second.innermost &&
         std::ranges::equal(first.dimensions, second.dimensions, {}, &Loop::name, &Loop::name) &&
         std::ranges::equal(first.stages, second.stages, {}, steps_of, steps_of) &&
         have_same_slopes(a.footprint, b.footprint);
}

std::vector<double> region_of(const Outline& outline, const Group& group, const Member& member,
                              const std::vector<double>& box) {
  const Node& root = outline.nodes[group.root];
  std::vector<double> region = outline.nodes[member.node].extents();
  for (std::size_t d = 0; d < region.size(); ++d) {
    const Index& index = member.footprint[d];
    double span = index.spread();
    for (std::size_t loop = 0; loop < index.slopes.size(); ++loop) {
      const double extent = loop < box.size() ? box[loop] : root.main_stage().reductions[loop - box.size()].extent;
      span += std::abs(index.slopes[loop]) * (extent - 1);
    }
    region[d] = std::min(region[d], std::ceil(span) + 1);
  }
  return region;
}

double count_of(const Node& root, const std::vector<double>& box) {
  double count = 1;
  for (int d = 0; d < root.rank(); ++d) count *= std::ceil(root.dimensions[d].extent / box[d]);
  return count;
}

double volume_of(const std::vector<double>& extents) {
  return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies());
}

Place least_place(const Member& member, const Places& places) {
  Place least = Place::block;
  for (const int reader : member.readers) {
    const Place place = places.at(reader);
    least = std::max(least, place == Place::sliding ? Place::row : place);
  }
  return least;
}

}  // namespace weft::rules
