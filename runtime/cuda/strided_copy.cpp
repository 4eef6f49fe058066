#include "runtime/cuda/strided_copy.h"

#include <array>
#include <cstdint>
#include <string>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/element_kernels.h"
#include "runtime/support/fail.h"

namespace weft::cuda {
namespace {

/// Each thread moves one element.
std::string copy_ptx() {
  std::string moves;
  for (const int width : {1, 2, 4, 8}) {
    moves += fmt::format(R"(
  setp.eq.u64 test, size, {0};
  @test ld.global.u{1} word, [source];
  @test st.global.u{1} [place], word;)",
                         width, 8 * width);
  }
  return fmt::format(R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry copy_to_dense(.param .u64 to, .param .u64 first, .param .u64 count, .param .u64 width,
                              .param .align 8 .b8 axes[{}]) {{{}
  .reg .u64 size, place;
  ld.param.u64 size, [width];
  ld.param.u64 place, [to];
  mad.lo.u64 place, element, size, place;{}
  ret;
}})",
                     max_copied_rank * sizeof(ViewAxis), find_element_ptx(max_copied_rank), moves);
}

}  // namespace

void copy_to_dense(void* to, const void* from, std::size_t width, const Shape& shape, const Shape& strides,
                   Stream stream) {
  if (shape.size() > max_copied_rank) fail_internal("cannot copy a view of rank {} on the GPU", shape.size());
  std::array<ViewAxis, max_copied_rank> axes{};
  std::size_t rank = 0;
  std::int64_t count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    count *= shape[axis];
    const std::int64_t stride = strides[axis] * static_cast<std::int64_t>(width);
    if (rank > 0 && stride == axes[rank - 1].extent * axes[rank - 1].stride) {
      axes[rank - 1].extent *= shape[axis];
    } else {
      axes[rank++] = {shape[axis], stride};
    }
  }
  if (rank == 0 || (rank == 1 && axes[0].stride == static_cast<std::int64_t>(width))) {
    return driver().copy_on_device_async(to, from, count * width, stream);
  }

  static const std::string& ptx = *new std::string(copy_ptx());  // Never destroyed, for calls at exit.
  const KernelFunction kernel = own_function(ptx.c_str(), "copy_to_dense");
  constexpr unsigned threads = 256;
  const LaunchConfig config{.blocks = {static_cast<unsigned>((count + threads - 1) / threads), 1, 1},
                            .threads = {threads, 1, 1},
                            .stream = stream};
  const void* const arguments[] = {&to, &from, &count, &width, axes.data()};
  driver().launch(&config, kernel, arguments, nullptr);
}

}  // namespace weft::cuda
