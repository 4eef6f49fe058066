// Prints a row of a blurred dot, by a built-in generator and a shipped schedule, and then its square, by a graph.

#include <weft/compile.h>
#include <weft/dispatch.h>
#include <weft/trace.h>

#include <cstdio>

int main() {
  const weft::Tensor dot(weft::DType::f32, {5, 5, 1});
  for (int i = 0; i < 25; ++i) dot.data<float>()[i] = i == 12 ? 27 : 0;
  const weft::Kernel kernel =
      weft::compile(weft::Algorithm("blur"), weft::ScheduleFile::read(SCHEDULES "/blur/strips.sched"));
  const weft::Tensor blurred = kernel.run({{"input", dot}}).at("blur_y").dense();

  weft::Tracer tracer;
  const weft::Value x = tracer.input("x", {weft::DType::f32, {5, 5, 1}});
  const weft::Tensor squared = weft::dispatch(tracer.finish({{"y", x * x}}), {{"x", blurred}}).at("y");

  for (const weft::Tensor& tensor : {blurred, squared}) {
    for (int column = 0; column < 5; ++column) std::printf("%g ", tensor.get({2, column, 0}));
  }
}
