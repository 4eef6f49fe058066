#include <opencv2/core/utility.hpp>
#include <opencv2/imgproc.hpp>

#include "bench/cpu/bands.h"
#include "bench/cpu/cases.h"
#include "bench/harness/harness.h"
#include "bench/harness/subject.h"

namespace weft::bench {
namespace {

constexpr double epsilon = 1e-5;

/// A filter from one band to another. OpenCV reads the rows around a band from the image that it is a view of.
using Filter = void (*)(const cv::Mat& from, const cv::Mat& to);

void sep_filter(const cv::Mat& from, const cv::Mat& to) {
  const cv::Matx31f taps = cv::Matx31f::all(1.0F / 3);
  cv::sepFilter2D(from, to, CV_32F, taps, taps, {-1, -1}, 0, cv::BORDER_REPLICATE);
}

void box_filter(const cv::Mat& from, const cv::Mat& to) {
  cv::boxFilter(from, to, CV_32F, {3, 3}, {-1, -1}, /*normalize=*/true, cv::BORDER_REPLICATE);
}

void blur_bytes(const cv::Mat& from, const cv::Mat& to) { cv::blur(from, to, {3, 3}, {-1, -1}, cv::BORDER_REPLICATE); }

constexpr int sigma = 10;

void gaussian_blur(const cv::Mat& from, const cv::Mat& to) {
  cv::GaussianBlur(from, to, {6 * sigma + 1, 6 * sigma + 1}, sigma, sigma, cv::BORDER_REPLICATE);
}

void filter_in_bands(Filter filter, const Tensor& from, const Tensor& to) {
  const auto view = [](const Tensor& image) {
    const int channels = image.rank() == 3 ? static_cast<int>(image.shape()[2]) : 1;
    return cv::Mat(static_cast<int>(image.shape()[0]), static_cast<int>(image.shape()[1]),
                   CV_MAKETYPE(image.type() == DType::u8 ? CV_8U : CV_32F, channels), image.data());
  };
  const cv::Mat source = view(from);
  const cv::Mat result = view(to);
  for_each_band(source.rows,
                [&](int begin, int end) { filter(source.rowRange(begin, end), result.rowRange(begin, end)); });
}

/// Several passes of a filter. OpenCV repeats the edges of each pass and Weft only those of the input, so each pass
/// after the first leaves one more pixel at the border out of the check.
Peer opencv_peer(const std::string& name, Filter filter, int passes, const Tensor& input, const Tensor& ours,
                 double factor = 1.5) {
  const Tensor buffers[] = {Tensor(input.type(), input.shape()), Tensor(input.type(), input.shape())};
  const auto work = [=] {
    for (int i = 0; i < passes; ++i) filter_in_bands(filter, i == 0 ? input : buffers[(i - 1) % 2], buffers[i % 2]);
  };
  const auto inside = [border = passes - 1](const Tensor& image) {
    return image.slice(0, border, image.shape()[0] - 2 * border).slice(1, border, image.shape()[1] - 2 * border);
  };
  work();
  check_against(name, inside(ours), inside(buffers[(passes - 1) % 2]), epsilon);
  return {name, host_sampler(work), speed_at_least(factor)};
}

Contest blur() {
  const Subject subject("blur", {8192, 8192});
  return {subject.sampler(),
          {{"threaded copy", subject.plain_copy(), time_at_most(1.4)},
           opencv_peer("sepFilter2D", sep_filter, 1, subject["input"], subject["blur_y"])}};
}

Contest box_chain() {
  const Subject subject("box_chain", {2048, 2048});
  return {subject.sampler(),
          {opencv_peer("4 sepFilter2D", sep_filter, 4, subject["input"], subject["output"]),
           opencv_peer("4 boxFilter", box_filter, 4, subject["input"], subject["output"])}};
}

Contest photograph() {
  const Subject subject("blur", {6000, 4000, 3}, {.type = DType::u8}, Layout::interleaved);
  return {subject.sampler(), {opencv_peer("blur", blur_bytes, 1, subject["input"], subject["blur_y"], 2)}};
}

Contest gaussian() {
  const Tensor scalar(DType::f32, {});
  scalar.set({}, sigma);
  const Subject subject("gaussian", {2048, 2048}, {}, Layout::planar, {{"sigma", scalar}});
  return {subject.sampler(), {opencv_peer("GaussianBlur", gaussian_blur, 1, subject["input"], subject["output"], 2.5)}};
}

}  // namespace

void add_stencil_cases() {
  cv::setNumThreads(1);  // The bands are the parallelism.
  add_contest("blur/8192x8192", blur);
  add_contest("box_chain/2048x2048", box_chain);
  add_contest("blur/6000x4000x3/u8/interleaved", photograph);
  add_contest("gaussian/2048x2048", gaussian);
}

std::string describe_opencv() { return "OpenCV " + cv::getVersionString(); }

}  // namespace weft::bench
