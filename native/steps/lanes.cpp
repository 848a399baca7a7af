// Steps on the values of a blocked tensor, (images, blocks, *spatial, 16).
#include "core/step.h"
#include "kernels/normalization.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

class OnLanes : public Step {
 public:
  void run(const Frame& frame) const override {
    parallel_ranges(rows, nanoseconds / rows,
                    [&](int64_t begin, int64_t end) { run_part(frame, {begin, end, rows}); });
  }

 protected:
  explicit OnLanes(const Place& values) : spec_(*values.spec) {
    expect(spec_.rank() >= 3 && spec_.shape.back() == kBlock, "the values are in blocks");
    can_wait = true, nanoseconds = 0.1 * spec_.numel;
    rows = std::max<int64_t>(spec_.numel / kBlock, 1);
  }

  // Each row has an equal share of the place.
  int dense(const Place& place, Element element, int64_t count, bool is_written = false) {
    const Spec& spec = *place.spec;
    expect(spec.element == element && spec.is_contiguous && spec.numel == count,
           "an operand is contiguous, with the right dtype and size");
    const int use = is_written ? writes(place) : reads(place);
    uses[use].bands = {rows, spec.bytes()};
    return use;
  }
  int lanes(const Place& place, bool is_written = false) {
    return dense(place, Element::float32, spec_.numel, is_written);
  }
  int bits(const Place& place, bool is_written = false) {
    return dense(place, Element::int16, spec_.numel / kBlock, is_written);
  }

  const Spec& spec_;  // `uses` keeps it
};

// A bit for each value, which is set unless that is at most zero.
class FindPositive : public OnLanes {
 public:
  FindPositive(const Place& signs, const Place& values)
      : OnLanes(values), signs_(bits(signs, true)), values_(lanes(values)) {}

  void run_part(const Frame& frame, Part part) const override {
    const auto [begin, end] = part.of(spec_.numel / kBlock);
    normalization_kernels().find_positive(frame.at<float>(values_) + begin * kBlock, end - begin,
                                          frame.at<Signs>(signs_) + begin);
  }

 private:
  int signs_, values_;
};

// The values, and zero where such a bit is clear.
class WherePositive : public OnLanes {
 public:
  WherePositive(bool add, const Place& target, const Place& signs, const Place& values)
      : OnLanes(values),
        target_(lanes(target, true)),
        signs_(bits(signs)),
        values_(lanes(values)),
        add_(add) {}

  void run_part(const Frame& frame, Part part) const override {
    const auto [begin, end] = part.of(spec_.numel / kBlock);
    normalization_kernels().where_positive(frame.at<float>(values_) + begin * kBlock,
                                           frame.at<Signs>(signs_) + begin, end - begin,
                                           {frame.at<float>(target_) + begin * kBlock, add_});
  }

 private:
  int target_, signs_, values_;
  bool add_;
};

// The first pass of batch norm's gradient. `sums` is (groups of images, blocks, stretches, 2, 16):
// a plane is cut into stretches, or a group has several images. `mean` has one for each channel.
class GradientSums : public OnLanes {
 public:
  GradientSums(const Place& sums, const Place& grad, const Place& input, const Place& mean)
      : OnLanes(grad) {
    const Shape& shape = sums.spec->shape;
    expect(spec_.numel && sums.spec->numel && shape.size() == 5, "there is something to sum");
    images_ = {spec_.shape[0], mean.spec->numel, rows / spec_.shape[0] / spec_.shape[1]};
    groups_ = shape[0], stretches_ = shape[2];
    const bool spans_images = groups_ < images_.batch;
    expect(blocks_of(images_.channels) == spec_.shape[1] && images_.batch % groups_ == 0 &&
               images_.pixels % stretches_ == 0 && (!spans_images || stretches_ == 1),
           "the sums share the pixels evenly");
    count_ = groups_ * spec_.shape[1] * stretches_, rows = spans_images ? groups_ : count_;
    sums_ = dense(sums, Element::float64, count_ * 2 * kBlock, true);
    const Element element = spec_.element == Element::bfloat16 ? spec_.element : Element::float32;
    grad_ = dense(grad, element, spec_.numel), input_ = dense(input, element, spec_.numel);
    mean_ = dense(mean, Element::float32, images_.channels), uses[mean_].bands = {};
  }

  void run_part(const Frame& frame, Part part) const override {
    int64_t begin, end;
    std::tie(begin, end) = part.of(count_);
    const auto sum = [&]<class T>(const NormPasses<T>& passes) {
      passes.gradient_sums(images_, groups_, stretches_, begin, end, frame.at<T>(grad_),
                           frame.at<T>(input_), frame.at<float>(mean_), frame.at<double>(sums_));
    };
    spec_.element == Element::float32 ? sum.operator()<float>(normalization_kernels())
                                      : sum.operator()<uint16_t>(normalization_kernels());
  }

 private:
  Images images_;
  int64_t groups_, stretches_, count_;
  int sums_, grad_, input_, mean_;
};

const Submodule lane_steps("steps", [](py::module_& m) {
  add_step<FindPositive, Place, Place>(m, "find_positive");
  add_step<WherePositive, bool, Place, Place, Place>(m, "where_positive");
  add_step<GradientSums, Place, Place, Place, Place>(m, "gradient_sums");
});

}  // namespace
}  // namespace minitorch
