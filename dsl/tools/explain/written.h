#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/tools/explain/arguments.h"

namespace weft {

/// The points of each stage of each Func: its pure definition, then its updates.
using StagePoints = std::map<std::string, std::vector<double>>;

/// An algorithm's definitions as they are written. Lowering rewrites them in place, so this keeps a copy.
class Written {
 public:
  Written(const FuncGraph& graph, const ArgumentValues& arguments);

  /// The bounding box of what the given regions need, of every Func and input that they read, inlined or not.
  std::map<std::string, Region> regions_for(std::map<std::string, Region> wanted) const;

  /// The points that each stage takes to cover a region once.
  std::vector<double> least_points(const std::string& func, const Region& region) const;

  struct Work {
    double points = 0;
    double operations = 0;  ///< In the Func's own definitions.
  };

  /// The work of every Func, given the points of those that have loops. Each call of an inlined Func is a point.
  std::map<std::string, Work> work_for(const StagePoints& points) const;

  /// The arithmetic in a Func's own definitions, at so many points of each.
  double operations(const std::string& func, const std::vector<double>& points) const;

 private:
  struct Stage {
    std::vector<Expr> args;
    std::vector<Expr> values;
    Expr predicate;
    std::map<std::string, Range> domain;  ///< Of its RVars.
  };
  struct Definitions {
    std::string name;
    std::vector<std::string> vars;
    std::vector<Stage> stages;
    bool is_inlined = false;
  };

  const Definitions& find(const std::string& func) const;

  const ArgumentValues& arguments_;
  std::vector<ir::Function> owners_;  ///< A call may hold its Func only weakly.
  std::vector<Definitions> funcs_;    ///< Consumers first.
  ir::FuncValueBounds value_bounds_;
};

}  // namespace weft
