#include "kernels/sort.h"

#include "steps/axes.h"

namespace minitorch {
namespace {

// `positions` has the shape of `values`, but along `dim` only some places, from `start` on.
class Argsort : public Step {
 public:
  Argsort(const Place& values, int dim, bool descending, int64_t start, const Place& positions) {
    const AtLeastVector from(values), to(positions);
    expect(dim >= 0 && dim < from.rank() && to.rank() == from.rank() &&
               is_contiguous(positions, Element::int64),
           "the positions are contiguous, and have the dimension");
    expect(from.shape[dim] >> 32 == 0 && start >= 0 && start <= from.shape[dim] - to.shape[dim],
           "the places lie within a line");
    for (int i = 0; i < from.rank(); ++i) {
      expect(i == dim || from.shape[i] == to.shape[i], "each line has its positions");
      if (i != dim) axes_.push_back({from.shape[i], to.strides[i], from.strides[i], 0});
    }
    axes_ = merged(axes_, 0), is_empty_ = !positions.spec->numel;
    const IndexAxis line = {from.shape[dim], to.strides[dim], from.strides[dim], 0};
    sort_ = {values.spec->element, axes_.data(), int(axes_.size()),    line,
             descending,           start,        start + to.shape[dim]};
    values_ = reads(values), positions_ = writes(positions);
    work *= 4;
  }

  void run(const Frame& frame) const override {
    if (is_empty_) return;
    sorting_kernels().argsort(sort_, frame.at<char>(values_), frame.at<int64_t>(positions_));
  }

 private:
  Axes axes_;
  Sort sort_;
  bool is_empty_;
  int values_, positions_;
};

// boundaries (..., length), or a vector that serves all; values and places (..., count).
class SearchSorted : public Step {
 public:
  SearchSorted(const Place& boundaries, const Place& values, bool right, const Place& places) {
    const Spec &sorted = *boundaries.spec, &given = *values.spec;
    expect(sorted.is_contiguous && is_contiguous(values, sorted.element) &&
               is_contiguous(places, Element::int64) && places.spec->shape == given.shape,
           "the operands are contiguous, and each value has a place");
    expect(sorted.rank() == 1 ||
               (sorted.rank() > 1 && given.rank() == sorted.rank() &&
                std::equal(sorted.shape.begin(), sorted.shape.end() - 1, given.shape.begin())),
           "each row of values has its boundaries");
    const int64_t count = sorted.rank() == 1 ? given.numel : given.shape.back();
    search_ = {sorted.element, count ? given.numel / count : 0, sorted.shape.back(), count, right};
    boundaries_ = reads(boundaries), values_ = reads(values), places_ = writes(places);
  }

  void run(const Frame& frame) const override {
    sorting_kernels().search(search_, frame.at<char>(boundaries_), frame.at<char>(values_),
                             frame.at<int64_t>(places_));
  }

 private:
  Search search_;
  int boundaries_, values_, places_;
};

const Submodule sort_steps("steps", [](py::module_& m) {
  add_step<Argsort, Place, int, bool, int64_t, Place>(m, "argsort");
  add_step<SearchSorted, Place, Place, bool, Place>(m, "searchsorted");
});

}  // namespace
}  // namespace minitorch
