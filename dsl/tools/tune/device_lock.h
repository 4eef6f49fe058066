#pragma once

#include <weft/target.h>

#include <functional>

#include "runtime/support/descriptor.h"

namespace weft::tune {

/// While it lives, no other of this user's, in any thread or process, has the same GPU or any of the same processors. A
/// process that dies gives its locks up.
class DeviceLock {
 public:
  /// Waits for its turn. Throws if it is interrupted first.
  DeviceLock(Target::Api api, const std::function<bool()>& is_interrupted);

 private:
  Descriptor file_;
};

}  // namespace weft::tune
