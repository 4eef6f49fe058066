#pragma once

namespace weft {

/// While this object lives, the parallel loops that the calling thread starts run on a spinning thread pool, which
/// suits a sequence of short kernels. The workers spin between loops, and each starts on its own contiguous range of
/// tasks, so that it reads memory in order. One thread at a time can own the pool. Any other falls back to Halide's
/// pool, which hands out tasks one by one under a lock.
class SpinningPoolScope {
 public:
  SpinningPoolScope();
  SpinningPoolScope(const SpinningPoolScope&) = delete;
  SpinningPoolScope& operator=(const SpinningPoolScope&) = delete;
  ~SpinningPoolScope();

 private:
  bool owns_pool_ = false;
};

}  // namespace weft
