#include "kernels/elements.h"
#include "kernels/elementwise.h"
#include "runtime/pool.h"
#include "steps/broadcast.h"

namespace minitorch {
namespace {

// `source` is a place or a number, which is broadcast and cast.
class Copy : public Step {
 public:
  Copy(const Place& target, py::handle source) : to_(target.spec->element) {
    const Spec& whole = *target.spec;
    Shape strides(whole.rank());
    if (is_place(source)) {
      const Place place = source.cast<Place>();
      strides = broadcast_strides(*place.spec, whole);
      from_ = place.spec->element, source_ = reads(place);
    } else {
      const py::handle example =
          PyTuple_Check(source.ptr()) ? py::handle(py::tuple(borrow(source.ptr()))[1]) : source;
      from_ = PyFloat_Check(example.ptr()) ? Element::float64 : Element::int64;
      number_ = takes(source);
    }
    target_ = writes(target);
    for (int dim = 0; dim < whole.rank(); ++dim) {
      if (whole.shape[dim] != 1)
        dims_.push_back({whole.shape[dim], whole.strides[dim], strides[dim]});
    }
    std::ranges::stable_sort(dims_, {}, &Dim::to);
    std::vector<Dim> merged = {dims_.empty() ? Dim{1, 1, 1} : dims_[0]};
    for (size_t i = 1; i < dims_.size(); ++i) {
      Dim& last = merged.back();
      if (dims_[i].to == last.to * last.size && dims_[i].from == last.from * last.size) {
        last.size *= dims_[i].size;
      } else {
        merged.push_back(dims_[i]);
      }
    }
    dims_ = merged, count_ = whole.numel;
    is_serial_ = whole.may_overlap;
  }

  void run(const Frame& frame) const override {
    const Number number = source_ < 0 ? frame[number_] : Number{};
    const void* const value = from_ == Element::float64 ? (const void*)&number.real : &number.whole;
    with_type(to_, [&]<class To>(To) {
      with_type(from_, [&]<class From>(From) {
        const From* source =
            source_ < 0 ? static_cast<const From*>(value) : frame.at<From>(source_);
        parallel_ranges(count_, is_serial_ ? 0 : 0.3, [&](int64_t begin, int64_t end) {
          copy_range(frame.at<To>(target_), source, begin, end);
        });
      });
    });
  }

 private:
  struct Dim {
    int64_t size, to, from;
  };

  template <class To, class From>
  void copy_range(To* target, const From* source, int64_t begin, int64_t end) const {
    const Dim row = dims_[0];
    while (begin < end) {
      To* to = target;
      const From* from = source;
      int64_t rest = begin;
      for (const Dim& dim : dims_) {
        to += rest % dim.size * dim.to, from += rest % dim.size * dim.from;
        rest /= dim.size;
      }
      const int64_t count = std::min(row.size - begin % row.size, end - begin);
      if (std::is_same_v<To, From> && row.to == 1 && row.from == 1) {
        std::memmove(to, from, count * sizeof(To));
      } else if (row.to == 1 && row.from == 0) {
        std::fill_n(to, count, cast<To>(*from));
      } else {
        for (int64_t i = 0; i < count; ++i) to[i * row.to] = cast<To>(from[i * row.from]);
      }
      begin += count;
    }
  }

  Element to_, from_;
  int target_, source_ = -1;
  Scalar number_;
  std::vector<Dim> dims_;  // the innermost first
  int64_t count_;
  bool is_serial_;
};

const Submodule copy_steps("steps",
                           [](py::module_& m) { add_step<Copy, Place, py::handle>(m, "copy"); });

}  // namespace
}  // namespace minitorch
