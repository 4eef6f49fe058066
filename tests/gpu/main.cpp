#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <weft/device.h>

#include <iostream>

int main(int argc, char** argv) {
  if (!weft::has_gpu()) {
    std::cout << "skipped: there is no CUDA GPU\n";
    return WEFT_SKIP_STATUS;
  }
  return doctest::Context(argc, argv).run();
}
