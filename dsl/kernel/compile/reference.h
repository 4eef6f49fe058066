#pragma once

#include <weft/compile.h>

namespace weft {

/// What other schedules are checked against: every Func at root, on the CPU, with exact floats. Its loops over pure
/// Vars are vectorised and parallel, which changes no bit.
Kernel compile_reference(const Algorithm& algorithm);

/// The ε to which one output of a kernel with this `epsilon` is held. It is 0 for integers that are not made from
/// converted floats, as an index is not: rounding may move a value, but must not choose another winner.
double epsilon_of_output(const Algorithm& algorithm, const std::string& output, double epsilon);

/// Its schedule. A Func whose region has no bound, since the data says where it is read, stays inline.
Schedule reference_schedule(const Algorithm& algorithm);

}  // namespace weft
