// Copies between tensors with any strides, on any devices.

#include <weft/tensor.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <span>

#include "runtime/cuda/memory.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/interleave.h"

namespace weft {
namespace {

/// A block of this many elements stays in the first-level cache on both sides.
constexpr std::int64_t block_elements = 2048;
/// A contiguous run of this many bytes is worth a call to memcpy, or to the GPU's driver.
constexpr std::size_t long_host_run = 64;
constexpr std::size_t long_device_run = std::size_t{64} << 10;

/// One loop of a copy, with its strides in bytes.
struct Loop {
  std::int64_t extent, to_stride, from_stride;
};

/// The fewest loops that make the copy, in the destination's memory order. There is at least one.
std::vector<Loop> plan_loops(const Tensor& to, const Tensor& from) {
  const auto width = static_cast<std::int64_t>(size_of(to.type()));
  std::vector<Loop> axes;
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (to.shape()[axis] == 1) continue;
    axes.push_back({to.shape()[axis], to.strides()[axis] * width, from.strides()[axis] * width});
  }
  if (axes.empty()) return {{1, width, width}};
  std::ranges::sort(axes, std::greater<>(), [](const Loop& loop) { return std::abs(loop.to_stride); });

  std::vector<Loop> loops;
  for (Loop loop : axes) {
    if (!loops.empty() && loops.back().to_stride == loop.extent * loop.to_stride &&
        loops.back().from_stride == loop.extent * loop.from_stride) {
      loop.extent *= loops.back().extent;
      loops.pop_back();
    }
    loops.push_back(loop);
  }
  return loops;
}

/// Calls `body` with both addresses at each step of the loops outside the innermost.
template <class Body>
void for_each_row(std::span<const Loop> loops, char* to, const char* from, const Body& body) {
  if (loops.size() == 1) return body(to, from);
  const Loop outer = loops.front();
  for (std::int64_t i = 0; i < outer.extent; ++i) {
    for_each_row(loops.subspan(1), to + i * outer.to_stride, from + i * outer.from_stride, body);
  }
}

/// Halves the longest loop until the block is small, which suits the cache whatever the two layouts are.
template <class Word>
void copy_blocks(std::vector<Loop>& loops, char* to, const char* from) {
  std::int64_t elements = 1;
  for (const Loop& loop : loops) elements *= loop.extent;
  // Among equals, the innermost.
  Loop& longest = *std::ranges::max_element(loops.rbegin(), loops.rend(), {}, &Loop::extent);
  const Loop whole = longest;

  if (elements > block_elements) {
    const std::int64_t half = whole.extent / 2;
    longest.extent = half;
    copy_blocks<Word>(loops, to, from);
    longest.extent = whole.extent - half;
    copy_blocks<Word>(loops, to + half * whole.to_stride, from + half * whole.from_stride);
    longest = whole;
    return;
  }
  // A short innermost loop, such as one over an image's channels, would be mostly overhead.
  Loop& innermost = loops.back().extent < 16 ? longest : loops.back();
  std::swap(innermost, loops.back());
  for_each_row(loops, to, from, [&row = loops.back()](char* row_to, const char* row_from) {
    const auto [extent, to_stride, from_stride] = row;
    for (std::int64_t i = 0; i < extent; ++i) {
      std::memcpy(row_to + i * to_stride, row_from + i * from_stride, sizeof(Word));
    }
  });
  std::swap(innermost, loops.back());
}

/// Makes the copy if it takes long rows of pixels to or from planes, and says whether it did.
bool copy_as_pixels(std::vector<Loop> loops, std::int64_t width, char* to, const char* from) {
  constexpr std::int64_t long_row = 64;
  for (const bool to_planes : {false, true}) {
    const auto packed = to_planes ? &Loop::from_stride : &Loop::to_stride;
    const auto planar = to_planes ? &Loop::to_stride : &Loop::from_stride;
    const auto channels = std::ranges::find(loops, width, packed), pixels = std::ranges::find(loops, width, planar);
    if (channels == loops.end() || pixels == loops.end() || channels->extent > PixelRun::most_channels) continue;
    if (width > 4 || (*pixels).*packed != channels->extent * width || pixels->extent < long_row) continue;
    const PixelRun run{static_cast<std::size_t>(width), channels->extent, pixels->extent, (*channels).*planar,
                       to_planes};
    channels->extent = pixels->extent = 1;
    loops.emplace_back();  // It stands for the run, which is the innermost loop.
    for_each_row(loops, to, from, [&](char* run_to, const char* run_from) { copy_pixels(run, run_to, run_from); });
    return true;
  }
  return false;
}

/// The memory from a tensor's lowest element to its highest, gaps included.
struct Footprint {
  char* begin;
  char* end;

  std::size_t bytes() const { return end - begin; }
};

Footprint footprint_of(const Tensor& tensor) {
  const auto width = static_cast<std::int64_t>(size_of(tensor.type()));
  Footprint footprint{tensor.data<char>(), tensor.data<char>() + width};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * width;
    (reach < 0 ? footprint.begin : footprint.end) += reach;
  }
  return footprint;
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const Footprint first = footprint_of(a), second = footprint_of(b);
  return a.device() == b.device() && std::less<>()(first.begin, second.end) && std::less<>()(second.begin, first.end);
}

/// A host copy of a GPU tensor with the same strides. It holds the gaps too, so it can be written back whole.
Tensor mirror_on_host(const Tensor& tensor) {
  const Footprint footprint = footprint_of(tensor);
  const auto storage = std::make_shared<Tensor>(DType::u8, Shape{static_cast<std::int64_t>(footprint.bytes())});
  cuda::copy(storage->data(), Device::cpu, footprint.begin, Device::cuda, footprint.bytes());
  return Tensor::wrap(storage->data<char>() + (tensor.data<char>() - footprint.begin), tensor.type(), tensor.shape(),
                      tensor.strides(), Device::cpu, storage);
}

void copy_through_host(const Tensor& to, const Tensor& from) {
  if (from.device() == Device::cuda) return to.copy_from(mirror_on_host(from));
  const Tensor mirror = mirror_on_host(to);
  mirror.copy_from(from);
  const Footprint footprint = footprint_of(to);
  cuda::copy(footprint.begin, Device::cuda, footprint_of(mirror).begin, Device::cpu, footprint.bytes());
}

}  // namespace

void Tensor::copy_from(const Tensor& source) const {
  if (type_ != source.type_ || shape_ != source.shape_) {
    fail("cannot copy {} into {}: the types and shapes must match", describe(source), describe(*this));
  }
  if (size() == 0) return;
  if (!data_ || !source.data_) fail("cannot copy {}: a tensor has no memory", describe(source));
  if (may_overlap(*this, source)) {
    const Tensor spare(type_, shape_, device_);
    spare.copy_from(source);
    return copy_from(spare);
  }

  std::vector<Loop> loops = plan_loops(*this, source);
  const bool on_host = device_ == Device::cpu && source.device_ == Device::cpu;
  const auto width = static_cast<std::int64_t>(size_of(type_));
  const Loop row = loops.back();
  const std::size_t run = row.to_stride == width && row.from_stride == width ? row.extent * width : 0;

  if (run == bytes() || run >= (on_host ? long_host_run : long_device_run)) {
    for_each_row(loops, data<char>(), source.data<char>(), [&](char* to, const char* from) {
      if (on_host) {
        std::memcpy(to, from, run);
      } else {
        cuda::copy(to, device_, from, source.device_, run);
      }
    });
  } else if (on_host) {
    if (copy_as_pixels(loops, width, data<char>(), source.data<char>())) return;
    with_word_type(type_, [&]<class Word>(Word) { copy_blocks<Word>(loops, data<char>(), source.data<char>()); });
  } else {
    copy_through_host(*this, source);
  }
}

}  // namespace weft
