// Batch and group norm on blocked values. All else is float32.
#include "kernels/normalization.h"
#include "steps/blocked_step.h"

namespace minitorch {
namespace {

class OnImages : public BlockedStep {
 protected:
  OnImages(const Place& x, int64_t channels)
      : BlockedStep(x),
        shape_(blocked_shape(x.spec->rank() ? x.spec->shape[0] : 0, channels, spatial_of(x))),
        images_{shape_[0], channels, pixels_of(x)},
        input_(input(x, shape_, element_)) {}

  void with_norm_passes(const auto& body) const {
    with_passes<NormPasses>(normalization_kernels(), body);
  }

  const Shape shape_;
  const Images images_;
  const int input_;
};

// Batch norm has no groups, and its mean and invstd are (channels,). Group norm's are (batch,
// groups).
class ChannelNorm : public OnImages {
 protected:
  ChannelNorm(const Place& x, int64_t channels, int64_t groups, const MaybePlace& weight,
              const Place& mean, const Place& invstd, bool is_backward)
      : OnImages(x, channels), groups_(groups), weight_(parameter(weight)) {
    expect(groups == 0 || (groups > 0 && channels > 0 && channels % groups == 0),
           "the groups divide the channels");
    const Shape shape = groups ? Shape{images_.batch, groups} : Shape{channels};
    const auto statistic = [&](const Place& place) {
      return is_backward ? input(place, shape, Element::float32)
                         : result(place, shape, Element::float32);
    };
    mean_ = statistic(mean), invstd_ = statistic(invstd);
  }

  int parameter(const MaybePlace& place) {
    return input(place, {images_.channels}, Element::float32);
  }

  const int64_t groups_;
  int weight_, mean_, invstd_;
};

// Batch norm's `output` is (blocks, 3, 16): the terms of a formula that is yet to be applied.
// Training updates the running statistics that are not None; evaluation reads both.
class NormalizeBlocks : public ChannelNorm {
 public:
  NormalizeBlocks(const Place& x, int64_t channels, int64_t groups, const MaybePlace& weight,
                  const MaybePlace& bias, const Place& output, const Place& mean,
                  const Place& invstd, py::handle eps, const MaybePlace& running_mean,
                  const MaybePlace& running_variance, py::handle momentum, bool training)
      : ChannelNorm(x, channels, groups, weight, mean, invstd, false),
        eps_(takes(eps)),
        momentum_(takes(momentum)),
        training_(training),
        bias_(parameter(bias)) {
    output_ = groups ? result(output, shape_, element_)
                     : result(output, {shape_[1], 3, kBlock}, Element::float32);
    expect(training || (running_mean && running_variance), "evaluation has running statistics");
    const auto running = [&](const MaybePlace& place) {
      return training ? result(place, {channels}, Element::float32) : parameter(place);
    };
    running_mean_ = running(running_mean), running_variance_ = running(running_variance);
  }

  void run(const Frame& frame) const override {
    const auto floats = [&](int use) { return frame.at<float>(use); };
    with_norm_passes([&]<class T>(const NormPasses<T>& passes) {
      const NormForwardOf<T> arrays = {
          frame.at<T>(input_), floats(weight_),
          floats(bias_),       groups_ ? frame.at<T>(output_) : nullptr,
          floats(mean_),       floats(invstd_),
          frame[eps_].real};
      if (groups_) return passes.group_forward(images_, groups_, arrays);
      const RunningStatistics running = {floats(running_mean_), floats(running_variance_),
                                         frame[momentum_].real};
      passes.batch_forward(images_, arrays, frame.at<Scaling>(output_), running, training_);
    });
  }

 private:
  Scalar eps_, momentum_;
  bool training_;
  int bias_, output_, running_mean_, running_variance_;
};

// The targets are for the input, the weight and the bias. Batch norm takes the `sums` that the step
// `gradient_sums` has written.
class NormalizeBlocksBackward : public ChannelNorm {
 public:
  NormalizeBlocksBackward(const Place& grad, const Place& x, int64_t channels, int64_t groups,
                          const MaybePlace& weight, const Place& mean, const Place& invstd,
                          const std::array<Requested, 3>& targets, const MaybePlace& sums,
                          bool training)
      : ChannelNorm(x, channels, groups, weight, mean, invstd, true),
        training_(training),
        grad_(input(grad, shape_, element_)),
        to_input_(target(targets[0], shape_, element_)),
        to_weight_(target(targets[1], {channels}, Element::float32)),
        to_bias_(target(targets[2], {channels}, Element::float32)) {
    if (groups) return;
    expect(sums && sums->spec->rank() == 5, "batch norm has partial sums");
    cut_ = sums->spec->shape;
    sums_ = input(sums, {cut_[0], shape_[1], cut_[2], 2, kBlock}, Element::float64);
  }

  void run(const Frame& frame) const override {
    const auto floats = [&](int use) { return frame.at<float>(use); };
    with_norm_passes([&]<class T>(const NormPasses<T>& passes) {
      const NormBackwardOf<T> arrays = {frame.at<T>(grad_),
                                        frame.at<T>(input_),
                                        floats(weight_),
                                        floats(mean_),
                                        floats(invstd_),
                                        to_input_.in<T>(frame),
                                        to_weight_.in<float>(frame),
                                        to_bias_.in<float>(frame)};
      if (groups_) return passes.group_backward(images_, groups_, arrays);
      passes.batch_backward(images_, arrays, cut_[0], cut_[2], frame.at<double>(sums_), training_);
    });
  }

 private:
  bool training_;
  int grad_, sums_ = -1;
  Target to_input_, to_weight_, to_bias_;
  Shape cut_;
};

// `sums` is (batch, channels).
class SpatialSum : public OnImages {
 public:
  SpatialSum(int64_t channels, const Place& sums, const Place& x)
      : OnImages(x, channels), sums_(result(sums, {images_.batch, channels}, Element::float32)) {}

  void run(const Frame& frame) const override {
    with_norm_passes([&]<class T>(const NormPasses<T>& passes) {
      passes.spatial_sum(images_, frame.at<T>(input_), frame.at<float>(sums_));
    });
  }

 private:
  int sums_;
};

const Submodule channel_norm_steps("steps", [](py::module_& m) {
  add_step<NormalizeBlocks, Place, int64_t, int64_t, MaybePlace, MaybePlace, Place, Place, Place,
           py::handle, MaybePlace, MaybePlace, py::handle, bool>(m, "normalize_blocks");
  add_step<NormalizeBlocksBackward, Place, Place, int64_t, int64_t, MaybePlace, Place, Place,
           std::array<Requested, 3>, MaybePlace, bool>(m, "normalize_blocks_backward");
  add_step<SpatialSum, int64_t, Place, Place>(m, "spatial_sum");
});

}  // namespace
}  // namespace minitorch
