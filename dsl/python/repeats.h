#pragma once

#include <weft/kernel.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dsl/python/arrays.h"
#include "runtime/kernel/repeatable_launch.h"

namespace weft::python {

/// A call's arguments, if each is a Python number or a PyTorch tensor.
struct CallLayout {
  /// Its key is empty if they are not.
  CallLayout(const nb::args& positional, const nb::kwargs& named);

  Shape key;                        ///< All that a kernel's checks depend on, but the addresses.
  std::vector<nb::handle> tensors;  ///< In the call's order.
  std::vector<void*> addresses;     ///< Of those.
  std::optional<int> gpu;

 private:
  bool add(nb::handle argument);
};

/// Launches again what an earlier call launched, if only the addresses differ. The checks of extents and strides take
/// longer than a launch on a GPU does. The GIL guards it.
class Repeats {
 public:
  /// Returns the results, or an invalid object if the call must take the usual way.
  nb::object call(const CallLayout& layout) const;

  /// Hears of a call that took the usual way, and keeps it if it can be repeated and is likely to be.
  void note(const CallLayout& layout, const Kernel& kernel, const Arrays& given);

 private:
  struct Repeat {
    /// One for each argument of the kernel. A buffer is one of the call's tensors, or else is allocated.
    struct Source {
      int tensor = -1;
      nb::object allocate;
      bool is_output = false;
    };

    RepeatableLaunch launch;
    std::vector<Source> sources;
  };

  std::map<Shape, std::shared_ptr<const Repeat>> repeats_;  ///< Null for a layout that has come once, or cannot repeat.
};

}  // namespace weft::python
