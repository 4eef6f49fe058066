#include "runtime/host/cgroup_limits.h"

#include <doctest/doctest.h>

#include <cmath>

#include "runtime/io/file.h"

namespace weft {
namespace {

/// A stand-in for the files that Linux shows a process.
struct System {
  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text + "\n");
  }
  CgroupLimits limits() const { return read_cgroup_limits(root.path()); }

  TempDir root;
};

TEST_CASE_FIXTURE(System, "with no control groups there is no limit") {
  CHECK(std::isinf(limits().memory));
  CHECK(std::isinf(limits().processors));
}

TEST_CASE_FIXTURE(System, "the least limit of nested groups holds, in version 2") {
  put("proc/self/mountinfo",
      "20 1 8:1 / / rw - ext4 /dev/sda rw\n"
      R"(30 20 0:26 / /my\040groups rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate)");
  put("proc/self/cgroup", "0::/pod/job: 1");
  put("my groups/pod/memory.max", "3000");
  put("my groups/pod/cpu.max", "max 100000");
  put("my groups/pod/job: 1/memory.max", "max");
  put("my groups/pod/job: 1/memory.swap.max", "0");
  put("my groups/pod/job: 1/cpu.max", "150000 100000");
  put("my groups/other/memory.max", "10");
  CHECK(limits().memory == 3000);
  CHECK(limits().swap == 0);
  CHECK(limits().processors == 1.5);

  // In a namespace of its own, a container's group is the root.
  put("proc/self/cgroup", "0::/");
  put("my groups/memory.max", "8589934592");
  CHECK(limits().memory == 0x1p33);
  CHECK(std::isinf(limits().processors));
}

TEST_CASE_FIXTURE(System, "a container that mounts only its own groups is read, in version 1") {
  put("proc/self/mountinfo",
      "31 20 0:27 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
      "32 20 0:28 /docker/a /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
      "33 20 0:27 /docker/b /neighbour ro - cgroup cgroup rw,memory");
  put("proc/self/cgroup", "4:memory:/docker/a/inner\n2:cpu,cpuacct:/docker/a\n0::/");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  put("sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "5000");
  put("sys/fs/cgroup/memory/inner/memory.memsw.limit_in_bytes", "6000");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  put("neighbour/memory.limit_in_bytes", "10");
  CHECK(limits().memory == 5000);
  CHECK(limits().memory_and_swap == 6000);
  CHECK(std::isinf(limits().processors));

  put("sys/fs/cgroup/memory/memory.stat", "cache 1\nhierarchical_memory_limit 4000\ntotal_rss 2");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  CHECK(limits().memory == 4000);
  CHECK(limits().processors == 0.5);
}

}  // namespace
}  // namespace weft
