#pragma once

#include <string>
#include <vector>

#include "dsl/graph/codegen/body.h"
#include "dsl/graph/codegen/scan.h"
#include "dsl/kernel/autoschedule/choices.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft::fusion {

/// A loop of the outputs.
struct Loop {
  std::string var;
  Dim extent;
  int axis;  ///< Of the body's shape, or -1.
};

/// The outputs' loops, the innermost first, divided into those within a row and those over rows. If there is no
/// reduction, the innermost loop counts as the row.
struct Loops {
  std::vector<Loop> within;
  std::vector<Loop> rows;

  std::vector<Loop> all() const;
};

Loops loops_of(const Body& body);
/// The loops of a pointwise output with this shape.
std::vector<Loop> loops_of(const Dims& shape);
/// The loops of the pure definition of a level of a scan.
std::vector<Loop> loops_of(const BlockedScan& scan, const BlockedScan::Level& level);
double size_of(const std::vector<Loop>& loops);
std::vector<std::string> vars_of(const std::vector<Loop>& loops);

/// `.reorder(...)` of these, if there are several.
Chain reorder(const std::vector<std::string>& vars);

/// Directives that fuse adjacent loops, given innermost first, into one called `name`.
Chain fuse_into(const std::string& name, const std::vector<std::string>& vars);

/// Gives each output these calls, and makes them share their loops down to `innermost`.
void for_outputs(ScheduleWriter& out, const Body& body, const Chain& calls, const std::string& innermost);

/// The values that are invariant along a row, and that a reduction or a value which varies along the row reads. If
/// these and the reductions are computed once for each row, nothing invariant is computed again at each point.
std::vector<const Body::Value*> row_values(const Body& body);

/// The Vars of a reduction's `<name>_partial` over its terms, or nothing if a schedule cannot name them all.
std::vector<std::string> reduction_vars(const Body::Value& reduction);

/// Two reductions with lanes that can share their loops, as the products of one vector with two matrices can: they have
/// the same shapes, and neither depends on the other. It is empty unless the body has exactly such a pair.
std::vector<const Body::Value*> sibling_reductions(const Body& body);

std::vector<const Body::Value*> matmuls_of(const Body& body);

using rules::power_of_two_within;

/// These write the directives for a body's algorithm. The caller writes `fast_math`.
void write_cpu_schedule(ScheduleWriter& out, const Body& body, const Target& target);
void write_gpu_schedule(ScheduleWriter& out, const Body& body, const Target& target);
/// The same by the rules of `auto`, which alone know the Funcs of a staged op.
void write_ruled_schedule(ScheduleWriter& out, const Body& body, const Lowered& lowered, const PlanOptions& options);

}  // namespace weft::fusion
