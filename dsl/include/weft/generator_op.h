#pragma once

#include <weft/cxx_options.h>
#include <weft/graph.h>
#include <weft/schedule.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft {

/// A Halide generator and its schedules, as an op. In a Program each node is one compiled kernel. The interpreter and
/// eager values run the same Funcs on the CPU, under the reference schedule.
///
/// A node's inputs and outputs are the generator's buffers, in its order. A tensor's last axis is dimension 0. Types
/// and ranks that the generator leaves open follow the node's inputs. An attribute sets the GeneratorParam or the
/// scalar input of the same name.
struct GeneratorOp {
  /// A name given to HALIDE_REGISTER_GENERATOR, or a C++ file as `FILE` or `FILE:GENERATOR`.
  std::string generator;
  /// A target uses the first whose `requires` statements hold.
  std::vector<ScheduleFile> schedules;
  /// Values for GeneratorParams, where a node has no attribute for them.
  std::map<std::string, std::string> params;
  /// The outputs' types. It may be left out if their shapes follow from the generator's inputs, and otherwise may read
  /// attributes that the generator lacks.
  std::function<std::vector<TensorType>(const std::vector<TensorType>& inputs, const Attributes& attrs)> infer;
  /// The folders that hold the headers of a generator's file.
  std::vector<std::string> includes;
  /// The other files and the libraries that it needs.
  CxxOptions cxx;
};

/// As for a CustomOp. An unknown generator or parameter is an Error.
void register_op(const std::string& name, GeneratorOp op);

}  // namespace weft
