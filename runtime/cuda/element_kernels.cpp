#include "runtime/cuda/element_kernels.h"

#include <fmt/format.h>

#include <cstddef>

namespace weft::cuda {

// The thread splits its linear index into coordinates, from the innermost axis outwards, until the quotient is zero.
std::string find_element_ptx(std::size_t rank) {
  std::string ptx = R"(
  .reg .u32 block, threads, thread;
  .reg .b64 element, index, rest, word, extent, stride, source;
  .reg .pred test;
  mov.u32 block, %ctaid.x;
  mov.u32 threads, %ntid.x;
  mov.u32 thread, %tid.x;
  cvt.u64.u32 element, thread;
  mad.wide.u32 element, block, threads, element;
  ld.param.u64 word, [count];
  setp.ge.u64 test, element, word;
  @test ret;
  mov.b64 index, element;
  ld.param.u64 source, [first];)";
  for (std::size_t axis = 0; axis < rank; ++axis) {
    ptx += fmt::format(R"(
  setp.eq.u64 test, index, 0;
  @test bra found;
  ld.param.u64 extent, [axes+{}];
  ld.param.u64 stride, [axes+{}];
  div.u64 rest, index, extent;
  mul.lo.u64 word, rest, extent;
  sub.u64 word, index, word;
  mad.lo.u64 source, word, stride, source;
  mov.b64 index, rest;)",
                       axis * sizeof(ViewAxis), axis * sizeof(ViewAxis) + offsetof(ViewAxis, stride));
  }
  return ptx + "\nfound:";
}

}  // namespace weft::cuda
