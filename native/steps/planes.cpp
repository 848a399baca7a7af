#include "kernels/planes.h"

#include <pybind11/numpy.h>

#include <numeric>

#include "core/step.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"
#include "steps/windows.h"

namespace minitorch {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Owns an AxisMap, which many plans may share.
class Links {
 public:
  Links(int64_t input, Array<int64_t> begins, Array<int64_t> ends,
        std::optional<Array<int64_t>> sources, std::optional<Array<double>> weights,
        std::optional<Array<double>> divisors) {
    if (sources) sources_.assign(sources->data(), sources->data() + sources->size());
    if (weights) weights_.assign(weights->data(), weights->data() + weights->size());
    const int64_t output = begins.size(), count = sources ? sources->size() : input;
    expect(input >= 0 && ends.size() == output && (!divisors || divisors->size() == output) &&
               (!weights || weights->size() == count),
           "each output has a row, and each link a weight");
    for (const int64_t source : sources_) expect(source >= 0 && source < input, "a source exists");
    int64_t links = 0;
    rows_.reserve(output);
    for (int64_t i = 0; i < output; ++i) {
      const int64_t begin = begins.data()[i], end = ends.data()[i];
      expect(0 <= begin && begin <= end && end <= count, "a row is a range of links");
      rows_.push_back({begin, end, divisors ? divisors->data()[i] : 1});
      links += end - begin;
    }
    map = {input,
           output,
           links,
           rows_.data(),
           sources ? sources_.data() : nullptr,
           weights ? weights_.data() : nullptr};
  }
  Links(const Links&) = delete;

  size_t bytes() const {
    return rows_.size() * sizeof(AxisMap::Row) + 8 * (sources_.size() + weights_.size());
  }

  AxisMap map;

 private:
  std::vector<AxisMap::Row> rows_;
  std::vector<int64_t> sources_;
  std::vector<double> weights_;
};

// Both are contiguous, and both float32 or both float64.
Element common_float(const Spec& a, const Spec& b) {
  expect((a.element == Element::float32 || a.element == Element::float64) &&
             a.element == b.element && a.is_contiguous && b.is_contiguous,
         "the images are contiguous floats of one dtype");
  return a.element;
}

template <class Body>
void with_kernels(Element element, const Body& body) {
  element == Element::float32 ? body(planes_kernels().floats) : body(planes_kernels().doubles);
}

// Maps some dimensions, one after the other. Those before them all count the images.
class MapAxes : public Step {
 public:
  using Axes = std::vector<std::pair<size_t, std::shared_ptr<Links>>>;

  MapAxes(const Place& target, const Place& source, const Axes& axes)
      : element_(common_float(*target.spec, *source.spec)),
        target_(writes(target)),
        source_(reads(source)) {
    expect(!axes.empty(), "there is an axis");
    Shape shape = source.spec->shape;
    const size_t leading = std::ranges::min(axes, {}, &Axes::value_type::first).first;
    const auto size = [&](size_t begin, size_t end) {
      const double product =
          std::reduce(&shape[0] + begin, &shape[0] + end, 1.0, std::multiplies());
      expect(product < 0x1p53, "each pass has a result that memory could hold");
      return int64_t(product);
    };
    for (const auto& [dim, links] : axes) {
      expect(links && dim < shape.size() && shape[dim] == links->map.input, "the links fit");
      if (passes_.empty()) images_ = size(0, leading), input_ = size(leading, shape.size());
      shape[dim] = links->map.output;
      if (!target.spec->numel) continue;
      size(0, shape.size());
      const Pass& pass =
          passes_.emplace_back(links, size(leading, dim), size(dim + 1, shape.size()));
      largest_ = std::max(largest_, output_);
      output_ = size(leading, shape.size());
      cost_ += 0.2 * pass.outer * pass.inner * (links->map.links + links->map.output);
    }
    expect(shape == target.spec->shape, "the links lead to the target");
    work += std::min(1e9, cost_ * images_);
  }

  void run(const Frame& frame) const override {
    if (passes_.empty()) return;
    with_kernels(element_, [&]<class T>(const PlaneKernelsOf<T>& kernels) {
      // A few images at a time, so that what lies between the passes stays in the cache.
      const int64_t group = std::min(images_, ceil_div(1 << 15, largest_ + output_));
      const auto map_groups = [&](int64_t begin, int64_t end) {
        const Scratch between(group * largest_ * sizeof(T) * std::min<int>(passes_.size() - 1, 2));
        for (int64_t first = begin * group; first < end * group; first += group) {
          const T* from = frame.at<T>(source_) + first * input_;
          for (size_t i = 0; i < passes_.size(); ++i) {
            T* const to = i + 1 < passes_.size() ? between.as<T>() + i % 2 * group * largest_
                                                 : frame.at<T>(target_) + first * output_;
            const auto& [links, outer, inner] = passes_[i];
            kernels.map_axis(links->map, std::min(group, images_ - first) * outer, inner, from, to);
            from = to;
          }
        }
      };
      const int64_t groups = ceil_div(images_, group);
      if (groups < 4 * num_threads()) return map_groups(0, groups);  // the passes share the threads
      parallel_ranges(groups, group * cost_, map_groups);
    });
  }

 private:
  struct Pass {
    Pass(std::shared_ptr<Links> links, int64_t outer, int64_t inner)
        : links(std::move(links)), outer(outer), inner(inner) {}
    std::shared_ptr<Links> links;
    int64_t outer, inner;
  };

  Element element_;
  int target_, source_;
  std::vector<Pass> passes_;
  int64_t images_ = 0;
  int64_t input_ = 0, largest_ = 0, output_ = 0;  // of one image: before, between and after
  double cost_ = 0;
};

// The forward pass writes `pooled` and `taps`. The backward one reads them, and writes `images`.
class MaxPool : public Step {
 public:
  MaxPool(const Place& images, const Place& pooled, const Place& taps, const WindowSizes& window,
          bool is_backward)
      : element_(common_float(*images.spec, *pooled.spec)),
        window_(make_window(window)),
        is_backward_(is_backward) {
    const Shape &large = images.spec->shape, &small = pooled.spec->shape;
    expect(large.size() > 2 && small.size() > 2 && large[0] == small[0] && large[1] == small[1] &&
               Shape(large.begin() + 2, large.end()) == window[0] &&
               Shape(small.begin() + 2, small.end()) == window[1],
           "the window leads from the images to the result");
    expect(
        taps.spec->shape == small && taps.spec->element == Element::int32 &&
            taps.spec->is_contiguous &&
            1.0 * window_.depth.kernel * window_.height.kernel * window_.width.kernel <= INT32_MAX,
        "each result has a contiguous int32 tap");
    planes_ = large[0] * large[1];
    images_ = is_backward ? writes(images) : reads(images);
    pooled_ = is_backward ? reads(pooled) : writes(pooled);
    taps_ = is_backward ? reads(taps) : writes(taps);
  }

  void run(const Frame& frame) const override {
    with_kernels(element_, [&]<class T>(const PlaneKernelsOf<T>& kernels) {
      T *const images = frame.at<T>(images_), *const pooled = frame.at<T>(pooled_);
      int32_t* const taps = frame.at<int32_t>(taps_);
      is_backward_ ? kernels.max_backward(window_, planes_, pooled, taps, images)
                   : kernels.max_forward(window_, planes_, images, pooled, taps);
    });
  }

 private:
  Element element_;
  Window window_;
  bool is_backward_;
  int64_t planes_;
  int images_, pooled_, taps_;
};

const Submodule plane_steps("steps", [](py::module_& m) {
  py::class_<Links, std::shared_ptr<Links>>(m, "Links")
      .def(py::init<int64_t, Array<int64_t>, Array<int64_t>, std::optional<Array<int64_t>>,
                    std::optional<Array<double>>, std::optional<Array<double>>>())
      .def_property_readonly("nbytes", &Links::bytes);
  add_step<MapAxes, Place, Place, MapAxes::Axes>(m, "map_axes");
  add_step<MaxPool, Place, Place, Place, WindowSizes, bool>(m, "max_pool");
});

}  // namespace
}  // namespace minitorch
