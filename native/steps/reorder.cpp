#include "kernels/reorder.h"

#include "steps/blocked_step.h"

namespace minitorch {
namespace {

// Between blocked values and plain ones, which are (batch, channels, pixels) with any strides.
class ReorderBlocks : public Step {
 public:
  ReorderBlocks(bool packs, const Place& blocked, const Place& plain)
      : packs_(packs), itemsize_(plain.spec->itemsize) {
    const Spec &lanes = *blocked.spec, &spec = *plain.spec;
    expect(spec.rank() == 3 && lanes.element == spec.element && lanes.is_contiguous &&
               lanes.shape == blocked_shape(spec.shape[0], spec.shape[1], spatial_of(blocked)) &&
               pixels_of(blocked) == spec.shape[2],
           "the two formats hold the same values");
    problem_ = {spec.shape[0],   spec.shape[1],   spec.shape[2],
                spec.strides[0], spec.strides[1], spec.strides[2]};
    source_ = reads(packs ? plain : blocked), target_ = writes(packs ? blocked : plain);
  }

  void run(const Frame& frame) const override {
    const auto move = [&]<class T>(T) {
      const ReorderPasses<T>& passes = reorder_kernels();
      (packs_ ? passes.to_blocked : passes.to_plain)(problem_, frame.at<T>(source_),
                                                     frame.at<T>(target_));
    };
    itemsize_ == 4   ? move(float{})
    : itemsize_ == 2 ? move(uint16_t{})
    : itemsize_ == 1 ? move(uint8_t{})
                     : move(uint64_t{});
  }

 private:
  bool packs_;
  int itemsize_, source_, target_;
  Reorder problem_;
};

const Submodule reorder_steps("steps", [](py::module_& m) {
  add_step<ReorderBlocks, bool, Place, Place>(m, "reorder");
});

}  // namespace
}  // namespace minitorch
