#include "runtime/support/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Every running process, by its parent.
std::multimap<pid_t, pid_t> list_processes() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    pid_t process = 0, parent = 0;
    if (!(std::istringstream(entry->path().filename()) >> process)) continue;
    std::ifstream file(entry->path() / "stat");
    std::string line;
    std::getline(file, line, '\0');
    // The state and the parent follow the program's name, which is in parentheses and may hold any character.
    char state = 0;
    if (std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent && state != 'Z') {
      children.emplace(parent, process);
    }
  }
  return children;
}

void reap_children() {
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
}

}  // namespace

std::set<pid_t> descendants(const std::set<pid_t>& spared) {
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return {};
  const std::multimap<pid_t, pid_t> children = list_processes();
  std::set<pid_t> found;
  for (std::vector<pid_t> parents = {getpid()}; !parents.empty();) {
    auto [child, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (; child != last; ++child) {
      if (!spared.contains(child->second) && found.insert(child->second).second) parents.push_back(child->second);
    }
  }
  return found;
}

void end_descendants(const std::set<pid_t>& spared) {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  // As a subreaper, this process adopts orphaned descendants, which would otherwise pass to init.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Clock::time_point start = Clock::now();
  std::set<pid_t> asked;
  for (std::set<pid_t> left = descendants(spared); !left.empty() && Clock::now() < start + 3s;
       left = descendants(spared)) {
    for (const pid_t process : left) {
      // SIGTERM comes first, and only once, so that a compiler can remove its own temporary files.
      if (asked.insert(process).second) kill(process, SIGTERM);
      kill(process, Clock::now() < start + 500ms ? SIGCONT : SIGKILL);
    }
    std::this_thread::sleep_for(5ms);
  }
  reap_children();
}

}  // namespace weft
