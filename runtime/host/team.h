#pragma once

namespace weft {

/// While this lives, the parallel loops that the calling thread starts go to a team of threads made for a run of
/// short kernels. They poll between loops, and each takes its own stretch of a loop, so that it reads memory in order.
/// Halide's pool, which shares tasks out one by one under a lock, serves any caller that finds the team taken.
class TeamScope {
 public:
  TeamScope();
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;
  ~TeamScope();

 private:
  bool leads_ = false;
};

}  // namespace weft
