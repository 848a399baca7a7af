// Steps that move the pixels or the channels of blocked values.
#include "kernels/pooling.h"

#include <pybind11/numpy.h>

#include "kernels/resample.h"
#include "steps/blocked_step.h"

namespace minitorch {
namespace {

// From `source` to `output`, which differ in their spatial sizes alone. Backward, they are the
// gradients of the output and of the input. Only then may the step add.
class PixelMove : public BlockedStep {
 protected:
  PixelMove(const Place& source, const std::pair<Place, bool>& output, bool is_backward)
      : BlockedStep(source),
        is_backward_(is_backward),
        input_sizes_(spatial_of(source)),
        output_sizes_(spatial_of(output.first)),
        batch_(source.spec->shape[0]),
        blocks_(source.spec->shape[1]) {
    expect(is_backward || !output.second, "only a gradient is added");
    source_ = input(source, source.spec->shape, element_);
    target_ = target(output, shape_with(output_sizes_), element_);
    if (is_backward) std::swap(input_sizes_, output_sizes_);
  }

  Shape shape_with(const Shape& sizes) const {
    return blocked_shape(batch_, blocks_ * kBlock, sizes);
  }
  bool is_empty() const { return batch_ == 0 || blocks_ == 0; }

  Pooling pooling_by(const WindowSizes& sizes) const {
    expect(sizes[0] == input_sizes_ && sizes[1] == output_sizes_,
           "the window has the values' sizes");
    const Window window = make_window(sizes);
    if (std::accumulate(sizes[2].begin(), sizes[2].end(), 1.0, std::multiplies()) > INT32_MAX) {
      throw py::value_error("the window has too many taps");
    }
    return {batch_, blocks_, window};
  }

  int64_t real(int64_t channels) const {
    expect(channels >= 0 && blocks_of(channels) == blocks_, "the channels fill the blocks");
    return channels;
  }

  const bool is_backward_;
  Shape input_sizes_, output_sizes_;  // of the forward pass
  const int64_t batch_, blocks_;
  int source_;
  Target target_;
};

// `taps` has the output's shape, and tells which tap won, numbered row by row through the window:
// uint8 for windows of up to 256 taps, and int32 beyond.
class MaxPoolBlocks : public PixelMove {
 public:
  MaxPoolBlocks(const Place& source, const std::pair<Place, bool>& output, bool is_backward,
                const Place& taps, int64_t channels, const WindowSizes& window)
      : PixelMove(source, output, is_backward),
        pooling_(pooling_by(window)),
        channels_(real(channels)) {
    const bool are_narrow = taps_of(pooling_.window) <= kMostNarrowTaps;
    const Element element = are_narrow ? Element::uint8 : Element::int32;
    const Shape shape = shape_with(output_sizes_);
    (are_narrow ? narrow_ : wide_) =
        is_backward ? input(taps, shape, element) : result(taps, shape, element);
  }

  void run(const Frame& frame) const override {
    if (is_empty()) return;
    const Winners winners = {frame.at<uint8_t>(narrow_), frame.at<int32_t>(wide_)};
    with_passes<PoolingPasses>(pooling_kernels(), [&]<class T>(const PoolingPasses<T>& passes) {
      const T* source = frame.at<T>(source_);
      if (is_backward_) return passes.max_backward(pooling_, source, winners, target_.in<T>(frame));
      passes.max_forward(pooling_, channels_, source, frame.at<T>(target_.use), winners);
    });
  }

 private:
  Pooling pooling_;
  int64_t channels_;
  int narrow_ = -1, wide_ = -1;
};

// Without a window it is adaptive. `divisor` is PyTorch's divisor_override, or 0 for none.
class AverageBlocks : public PixelMove {
 public:
  AverageBlocks(const Place& source, const std::pair<Place, bool>& output, bool is_backward,
                const std::optional<WindowSizes>& window, bool counts_padding, int64_t divisor)
      : PixelMove(source, output, is_backward) {
    const Shape ones(input_sizes_.size(), 1), zeros(input_sizes_.size(), 0);
    expect(window || !std::ranges::count(input_sizes_, 0), "there is something to average");
    pooling_ = pooling_by(
        window.value_or(WindowSizes{input_sizes_, output_sizes_, ones, ones, zeros, ones}));
    pooling_.adaptive = !window, pooling_.count_padding = counts_padding,
    pooling_.divisor = divisor;
  }

  void run(const Frame& frame) const override {
    if (is_empty()) return;
    with_passes<PoolingPasses>(pooling_kernels(), [&]<class T>(const PoolingPasses<T>& passes) {
      const T* source = frame.at<T>(source_);
      if (is_backward_) return passes.average_backward(pooling_, source, target_.in<T>(frame));
      passes.average_forward(pooling_, source, frame.at<T>(target_.use));
    });
  }

 private:
  Pooling pooling_;
};

// Each spatial axis has a table of the forward pass, (indices, weights), both (output size, taps).
// An index names an input position, or is -1 for the fill value. Weights of None are ones.
class ResampleBlocks : public PixelMove {
 public:
  template <class T>
  using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
  using Tables = std::vector<std::pair<Array<int64_t>, std::optional<Array<float>>>>;

  ResampleBlocks(const Place& source, const std::pair<Place, bool>& output, bool is_backward,
                 const Tables& tables, int64_t channels, py::handle fill)
      : PixelMove(source, output, is_backward), channels_(real(channels)), fill_(takes(fill)) {
    const size_t rank = tables.size();
    expect(input_sizes_.size() == rank && output_sizes_.size() == rank, "each axis has a table");
    ResampleAxis axes[3];
    for (size_t i = 0; i < rank; ++i) {
      const auto& [indices, weights] = tables[i];
      expect(indices.ndim() == 2 && indices.shape(0) == output_sizes_[i] && indices.shape(1) > 0 &&
                 (!weights || weights->size() == indices.size()),
             "a table is (output size, taps)");
      indices_[i].assign(indices.data(), indices.data() + indices.size());
      if (weights) weights_[i].assign(weights->data(), weights->data() + weights->size());
      for (const int64_t index : indices_[i]) {
        expect(index >= kFillIndex && index < input_sizes_[i], "an index lies inside the input");
      }
      axes[3 - rank + i] = {input_sizes_[i], output_sizes_[i], indices.shape(1), indices_[i].data(),
                            weights ? weights_[i].data() : nullptr};
    }
    problem_ = {batch_, blocks_, axes[0], axes[1], axes[2]};
  }

  void run(const Frame& frame) const override {
    if (is_empty()) return;
    with_passes<ResamplePasses>(resample_kernels(), [&]<class T>(const ResamplePasses<T>& passes) {
      const T* source = frame.at<T>(source_);
      if (is_backward_) return passes.backward(problem_, source, target_.in<T>(frame));
      passes.forward(problem_, channels_, frame[fill_].real, source, frame.at<T>(target_.use));
    });
  }

 private:
  std::vector<int64_t> indices_[3];
  std::vector<float> weights_[3];
  Resample problem_;
  int64_t channels_;
  Scalar fill_;
};

// Between float32 values that differ only in their blocks. It also zeroes the lanes after the last
// channel in its block. So fill a target in rising order of channels, and its padding ends up zero.
class CopyChannels : public BlockedStep {
 public:
  CopyChannels(const Place& to, int64_t target_first, const Place& source, int64_t source_first,
               int64_t count)
      : BlockedStep(source) {
    const Shape sizes = spatial_of(source), &from = source.spec->shape;
    expect(spatial_of(to) == sizes, "the source and the target have the same pixels");
    problem_ = {from[0],      pixels_of(source), count,       from[1],
                source_first, to.spec->shape[1], target_first};
    const int64_t room = problem_.target_blocks * kBlock;
    expect(std::min({count, source_first, target_first}) >= 0 &&
               source_first <= from[1] * kBlock - count && target_first <= room - count,
           "the channels lie inside the source and the target");
    source_ = input(source, from, Element::float32);
    target_ = result(to, blocked_shape(from[0], room, sizes), Element::float32);
  }

  void run(const Frame& frame) const override {
    if (problem_.count == 0) return;
    resample_kernels().copy_channels(problem_, frame.at<float>(source_), frame.at<float>(target_));
  }

 private:
  ChannelCopy problem_;
  int source_, target_;
};

const Submodule pooling_steps("steps", [](py::module_& m) {
  using Written = std::pair<Place, bool>;
  add_step<MaxPoolBlocks, Place, Written, bool, Place, int64_t, WindowSizes>(m, "max_pool_blocks");
  add_step<AverageBlocks, Place, Written, bool, std::optional<WindowSizes>, bool, int64_t>(
      m, "average_blocks");
  add_step<ResampleBlocks, Place, Written, bool, ResampleBlocks::Tables, int64_t, py::handle>(
      m, "resample_blocks");
  add_step<CopyChannels, Place, int64_t, Place, int64_t, int64_t>(m, "copy_channels");
});

}  // namespace
}  // namespace minitorch
