#include "dsl/kernel/analysis/machine.h"

#include <weft/device.h>

#include <fstream>
#include <string>

namespace weft {

Machine this_machine() {
  Machine machine{.threads = thread_count()};
  // sysconf would give the sum of all the last-level caches on some processors.
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    int level = 0;
    long kibibytes = 0;
    std::string type;
    if (!(std::ifstream(folder + "/level") >> level)) return machine;
    std::ifstream(folder + "/type") >> type;
    std::ifstream(folder + "/size") >> kibibytes;
    if (type == "Instruction" || kibibytes <= 0 || level > 3) continue;
    (level == 1 ? machine.l1_bytes : level == 2 ? machine.l2_bytes : machine.l3_bytes) = 1024.0 * kibibytes;
  }
}

}  // namespace weft
