#include "runtime/tensor/overlap.h"

#include <HalideRuntimeCuda.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "runtime/kernel/call_context.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// Wide enough for the reach of any extents and strides.
using Bytes = __int128_t;

/// The addresses of a tensor's first and last bytes.
struct Hull {
  Bytes first, last;
};

Hull hull_of(const Tensor& tensor) {
  const Bytes width = size_of(tensor.type()), start = reinterpret_cast<std::uintptr_t>(tensor.data());
  Hull hull{start, start + width - 1};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const Bytes reach = width * tensor.strides()[axis] * (tensor.shape()[axis] - 1);
    (reach < 0 ? hull.first : hull.last) += reach;
  }
  return hull;
}

/// Finds whether some steps along the tensors' axes add up to a distance. It takes the longest step first, of which
/// the shorter ones leave only a few counts to try in any usual layout.
class StepSearch {
 public:
  StepSearch(const Tensor& a, const Tensor& b) {
    std::map<Bytes, Bytes> counts;
    for (const Tensor* tensor : {&a, &b}) {
      const Bytes width = size_of(tensor->type());
      counts[1] += width - 1;
      for (int axis = 0; axis < tensor->rank(); ++axis) {
        const Bytes stride = tensor->strides()[axis];
        if (stride != 0) counts[width * (stride < 0 ? -stride : stride)] += tensor->shape()[axis] - 1;
      }
    }
    for (const auto& [length, count] : counts) {
      // Steps that leave no gap between those of a longer one make one run with it.
      if (!steps_.empty() && length % steps_.back().length == 0 &&
          length <= steps_.back().length * (steps_.back().count + 1)) {
        steps_.back().count += count * (length / steps_.back().length);
      } else if (count > 0) {
        steps_.push_back({length, count});
      }
    }
  }

  bool may_reach(Bytes distance) { return may_reach(distance, steps_.size()); }

 private:
  struct Step {
    Bytes length, count;
  };

  bool may_reach(Bytes distance, std::size_t kinds) {
    if (kinds == 0) return distance == 0;
    if (--tries_left_ < 0) return true;
    Bytes rest = 0;
    for (std::size_t i = 0; i + 1 < kinds; ++i) rest += steps_[i].length * steps_[i].count;
    const auto [length, count] = steps_[kinds - 1];
    for (Bytes taken = std::min(count, distance / length); taken >= 0 && distance - taken * length <= rest; --taken) {
      if (may_reach(distance - taken * length, kinds - 1)) return true;
    }
    return false;
  }

  std::vector<Step> steps_;  ///< The shortest first.
  int tries_left_ = 1 << 20;
};

Tensor view_of(const halide_buffer_t& buffer, void* data, Device device) {
  Shape shape = {buffer.type.bytes()}, strides = {1};
  for (int d = 0; d < buffer.dimensions; ++d) {
    shape.push_back(std::max(buffer.dim[d].extent, 0));
    strides.push_back(std::int64_t{buffer.dim[d].stride} * buffer.type.bytes());
  }
  return Tensor::wrap(data, DType::u8, shape, strides, device);
}

}  // namespace

bool share_memory(const Tensor& a, const Tensor& b) {
  if (a.device() != b.device() || a.size() == 0 || b.size() == 0) return false;
  const Hull of_a = hull_of(a), of_b = hull_of(b);
  if (of_a.last < of_b.first || of_b.last < of_a.first) return false;
  // Steps up from the first byte of one meet steps down from the last byte of the other.
  return StepSearch(a, b).may_reach(of_b.last - of_a.first);
}

void check_no_overlap(std::span<CallBuffer> buffers) {
  std::ranges::sort(buffers, {}, [](const CallBuffer& buffer) { return hull_of(*buffer.tensor).first; });
  for (auto low = buffers.begin(); low != buffers.end(); ++low) {
    const Bytes end = hull_of(*low->tensor).last;
    for (auto high = low + 1; high != buffers.end() && hull_of(*high->tensor).first <= end; ++high) {
      if (!(low->is_written || high->is_written) || !share_memory(*low->tensor, *high->tensor)) continue;
      throw Error(Error::bad_tensor,
                  fmt::format("{} is written, and overlaps {} in memory", (high->is_written ? high : low)->name,
                              (high->is_written ? low : high)->name),
                  "give it memory of its own");
    }
  }
}

void check_no_overlap(std::span<const char* const> names, const halide_buffer_t* const* buffers, std::size_t inputs) {
  std::deque<Tensor> views;
  std::vector<CallBuffer> all;
  for (std::size_t i = 0; i < names.size(); ++i) {
    // The pipeline itself refuses a null buffer, and a bounds query has no memory.
    const halide_buffer_t* buffer = buffers[i];
    if (buffer == nullptr) continue;
    const auto add = [&](void* data, Device device) {
      if (data != nullptr) all.push_back({names[i], &views.emplace_back(view_of(*buffer, data, device)), i >= inputs});
    };
    add(buffer->host, Device::cpu);
    if (buffer->device_interface == halide_cuda_device_interface()) {
      add(reinterpret_cast<void*>(buffer->device), Device::cuda);
    }
  }
  check_no_overlap(all);
}

}  // namespace weft

int weft_check_no_overlap(void* user_context, int count, int inputs, const char* const* names,
                          const halide_buffer_t* const* buffers) {
  return weft::CallContext::guard(user_context, halide_error_code_generic_error, [&] {
    weft::check_no_overlap({names, static_cast<std::size_t>(count)}, buffers, inputs);
  });
}
