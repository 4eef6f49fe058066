#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/analysis/arguments.h"

namespace weft {

/// The points of each stage of each Func: its pure definition, then its updates.
using StagePoints = std::map<std::string, std::vector<double>>;

/// A copy of an algorithm's definitions as the user wrote them, taken because lowering rewrites them in place.
class SourceDefinitions {
 public:
  SourceDefinitions(const FuncGraph& graph, const ArgumentValues& arguments);

  /// Bounds inference: returns the bounding box that the given regions need of every Func and input, inlined or not.
  std::map<std::string, Region> regions_for(std::map<std::string, Region> wanted) const;

  /// The points that each stage takes to cover a region once.
  std::vector<double> least_points(const std::string& func, const Region& region) const;

  struct Work {
    double points = 0;
    double operations = 0;  ///< In the Func's own definitions.
  };

  /// The work of every Func, given the points of those that have loops. Each call of an inlined Func is a point.
  std::map<std::string, Work> work_for(const StagePoints& points) const;

  /// The operations in a Func's own definitions, given the number of points that each stage computes.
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
  std::vector<ir::Function> owners_;  ///< Keeps the Funcs alive, since a call may be a weak reference.
  std::vector<Definitions> funcs_;    ///< Consumers first.
  ir::FuncValueBounds value_bounds_;
};

}  // namespace weft
