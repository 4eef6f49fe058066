#include "dsl/tools/tune/device_lock.h"

#include <fcntl.h>
#include <sched.h>
#include <weft/progress.h>

#include <cstring>
#include <filesystem>
#include <thread>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

/// Each processor is a byte of the file, and each GPU one beyond those.
std::vector<off_t> bytes_of(Target::Api api) {
  if (api == Target::Api::cuda) return {CPU_SETSIZE + cuda::device_facts().bus_address};
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) != 0) fail("cannot list the processors: {}", std::strerror(errno));
  std::vector<off_t> bytes;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &usable)) bytes.push_back(processor);
  }
  return bytes;
}

std::filesystem::path lock_path() {
  return std::filesystem::temp_directory_path() / fmt::format("weft-devices-{}.lock", getuid());
}

}  // namespace

DeviceLock::DeviceLock(Target::Api api, const std::function<bool()>& is_interrupted)
    : file_(open(lock_path().c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) {
  const ProgressStep step("waiting for another search on this device");
  // All take their bytes in rising order, so no two wait for each other.
  for (const off_t byte : bytes_of(api)) {
    const flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    while (!file_ || fcntl(file_.get(), F_OFD_SETLK, &range) != 0) {
      if (!file_ || (errno != EAGAIN && errno != EACCES))
        fail(Error::cannot_write, "cannot lock {}", lock_path().string());
      if (is_interrupted && is_interrupted()) fail(Error::interrupted, "interrupted while waiting for the device");
      Interruption::check();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
}

}  // namespace weft::tune
