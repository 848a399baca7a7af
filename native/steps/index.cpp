#include <cstring>

#include "runtime/allocator.h"
#include "steps/axes.h"

namespace minitorch {
namespace {

using Indices = std::vector<std::optional<Place>>;

Walk walk_of(const Axes& axes, int64_t size = 0, int64_t stride = 0, bool wraps = false,
             bool is_serial = false) {
  return {axes.data(), int(axes.size()), size, stride, wraps, is_serial};
}

// A loop that meets each element, but not its repeats, in the order of memory.
Axes over_values(const Spec& spec) {
  Axes axes;
  for (int dim = 0; dim < spec.rank(); ++dim) {
    if (spec.strides[dim]) axes.push_back({spec.shape[dim], 0, spec.strides[dim], 0});
  }
  std::ranges::sort(axes, std::greater(), &IndexAxis::table);
  return spec.numel ? merged(axes, 2) : Axes{{0}, {0}};
}

// Python words the error: see kernels/bounds.py.
template <class Value>
[[noreturn]] void complain(const std::string& caller, Value value, int dim, int64_t size) {
  const py::gil_scoped_acquire locked;
  refuse("stray_value", caller, value, dim, size);
}

// Reads the table into the dense operand or, with a way to combine, writes that into the table.
// An empty `caller` says that the indices were checked before, so a write need not look ahead.
class Indexed : public Step {
 public:
  // As a subscript does. There is an index, or None, for each of the table's leading dimensions.
  Indexed(const Place& table, const Indices& indices, const Place& dense,
          std::optional<int> combine, const std::string& caller, bool wraps)
      : Indexed(table, dense, combine, caller, wraps) {
    const Spec& whole = *table.spec;
    expect(int(indices.size()) <= whole.rank(), "each index has a dimension");
    Axes axes, picked;
    for (int dim = 0; dim < whole.rank(); ++dim) {
      if (dim >= int(indices.size()) || !indices[dim]) {
        axes.push_back({whole.shape[dim], 0, whole.strides[dim], 0});
        continue;
      }
      add_index(*indices[dim], dim, whole.shape[dim], whole.strides[dim]);
      const Shape& shape = indices[dim]->spec->shape;
      while (picked.size() < shape.size()) picked.insert(picked.begin(), IndexAxis{1, 0, 0, 0});
      for (int i = -shape.size(); i < 0; ++i) {
        if (shape.end()[i] != 1) picked.end()[i].size = shape.end()[i];
      }
    }
    expect(!indices_.empty(), "there is an index");
    is_unused_ = !points_of(picked);
    if (indices_.size() == 1) {
      broadcast(*indices.at(indices_[0].dim)->spec, picked, &IndexAxis::index);
    } else if (!is_unused_) {
      join_indices(indices, picked);
      size_ = whole.span, stride_ = 1;
    }
    const int first = indices_[0].dim, last = indices_.back().dim;
    axes.insert(axes.begin() + (last - first < int(indices_.size()) ? first : 0), picked.begin(),
                picked.end());
    broadcast(*dense.spec, axes, &IndexAxis::dense);
    finish(axes);
  }

  // As `gather` does. The index has the loop's shape, and the others may be larger.
  Indexed(const Place& table, int dim, const Place& index, const Place& dense,
          std::optional<int> combine, const std::string& caller)
      : Indexed(table, dense, combine, caller, false) {
    const AtLeastVector whole(table), loop(index), part(dense);
    const bool is_number = !dense.spec->rank();
    expect(dim >= 0 && dim < whole.rank() && loop.rank() == whole.rank() &&
               (is_number || part.rank() == whole.rank()),
           "the operands have one rank, and the dimension");
    Axes axes;
    for (int i = 0; i < whole.rank(); ++i) {
      const int64_t size = loop.shape[i];
      expect((i == dim || size <= whole.shape[i]) && (is_number || size <= part.shape[i]),
             "the index is no larger than the others");
      axes.push_back({size, is_number ? 0 : part.strides[i], i == dim ? 0 : whole.strides[i],
                      loop.strides[i]});
    }
    add_index(index, dim, whole.shape[dim], whole.strides[dim]);
    finish(axes);
  }

  void run(const Frame& frame) const override {
    if (is_unused_) return;
    const IndexKernels& kernels = indexing_kernels();
    const Index* current = &indices_[0];
    try {
      const int64_t* index = frame.at<int64_t>(current->use);
      std::optional<Scratch> offsets;
      if (offset_count_) {
        int64_t* const sums = offsets.emplace(offset_count_ * sizeof(int64_t)).as<int64_t>();
        std::memset(sums, 0, offset_count_ * sizeof(int64_t));
        for (const Index& each : indices_) {
          current = &each;
          kernels.add_offsets(walk_of(each.axes, each.size, each.stride, wraps_),
                              frame.at<int64_t>(each.use), sums);
        }
        index = sums;
      } else if (is_empty_ || (combine_ && !caller_.empty())) {
        kernels.require_within(walk_of(current->axes), Element::int64, index, {wraps_ ? -size_ : 0},
                               {size_ - 1});
      }
      if (is_empty_) return;
      const Walk walk = walk_of(axes_, size_, stride_, wraps_, is_serial_);
      char *const table = frame.at<char>(table_), *const dense = frame.at<char>(dense_);
      combine_ ? kernels.put(walk, element_, Combine(*combine_), index, table, dense)
               : kernels.take(walk, kElements[int(element_)].bytes, index, table, dense);
    } catch (const Stray& stray) {
      complain(caller_, stray.whole, current->dim, current->size);
    }
  }

 private:
  struct Index {
    int use, dim;
    int64_t size, stride;
    Axes axes;  // to check it by or, if there are several, to add its offsets
  };

  Indexed(const Place& table, const Place& dense, std::optional<int> combine,
          const std::string& caller, bool wraps)
      : element_(table.spec->element), combine_(combine), caller_(caller), wraps_(wraps) {
    expect(dense.spec->element == element_, "the operands have one dtype");
    expect(!combine || Combine(*combine) == Combine::replace ||
               (element_ != Element::float16 && element_ != Element::bfloat16),
           "16-bit floats are widened to be combined");
    table_ = combine ? writes(table) : reads(table);
    dense_ = combine ? reads(dense) : writes(dense);
    is_serial_ = (combine ? table : dense).spec->may_overlap;
  }

  static double points_of(const Axes& axes) {
    double points = 1;
    for (const IndexAxis& axis : axes) points = axis.size ? points * axis.size : 0;
    return points;
  }

  // The operand may have further leading dimensions of size 1.
  static void broadcast(const Spec& spec, Axes& axes, int64_t IndexAxis::* stride) {
    for (int i = -spec.rank(); i < 0; ++i) {
      if (spec.shape.end()[i] == 1) continue;
      expect(-i <= int(axes.size()) && spec.shape.end()[i] == axes.end()[i].size,
             "the operands broadcast");
      axes.end()[i].*stride = spec.strides.end()[i];
    }
  }

  void add_index(const Place& index, int dim, int64_t size, int64_t stride) {
    expect(index.spec->element == Element::int64, "an index is int64");
    indices_.push_back({reads(index), dim, size, stride, over_values(*index.spec)});
    size_ = size, stride_ = stride;
  }

  // Several indices add up to one, of offsets, which lies contiguous.
  void join_indices(const Indices& indices, Axes& picked) {
    if (points_of(picked) > 0x1p58) throw std::bad_alloc();
    offset_count_ = 1;
    for (int i = picked.size() - 1; i >= 0; offset_count_ *= picked[i--].size) {
      picked[i].index = offset_count_;
    }
    for (Index& each : indices_) {
      Axes axes;
      for (const IndexAxis& axis : picked) axes.push_back({axis.size, axis.index, 0, 0});
      broadcast(*indices[each.dim]->spec, axes, &IndexAxis::index);
      each.axes = merged(axes, 2);
    }
  }

  void finish(const Axes& axes) {
    axes_ = merged(axes, 2), is_empty_ = !points_of(axes);
    work = std::min(1e9, 2 * points_of(axes) + offset_count_);
  }

  Element element_;
  std::optional<int> combine_;
  std::string caller_;
  int table_, dense_;
  std::vector<Index> indices_;
  Axes axes_;
  int64_t size_, stride_, offset_count_ = 0;
  bool wraps_, is_serial_, is_empty_, is_unused_ = false;
};

class RequireWithin : public Step {
 public:
  RequireWithin(const Place& values, py::handle low, py::handle high, const std::string& caller)
      : spec_(*values.spec),
        axes_(over_values(spec_)),
        values_(reads(values)),
        low_(takes(low)),
        high_(takes(high)),
        caller_(caller) {}

  void run(const Frame& frame) const override {
    const Number low = frame[low_], high = frame[high_];
    try {
      indexing_kernels().require_within(walk_of(axes_), spec_.element, frame.at<char>(values_),
                                        {low.whole, low.real}, {high.whole, high.real});
    } catch (const Stray& stray) {
      if (spec_.is_floating) complain(caller_, stray.real, 0, 0);
      complain(caller_, stray.whole, 0, uint64_t(high.whole) + 1);
    }
  }

 private:
  const Spec& spec_;
  Axes axes_;
  int values_;
  Scalar low_, high_;
  std::string caller_;
};

// coordinates (how many of the mask are true, its rank).
class Nonzero : public Step {
 public:
  Nonzero(const Place& mask, const Place& coordinates) : spec_(*mask.spec) {
    const Shape& shape = coordinates.spec->shape;
    expect(is_contiguous(mask, Element::boolean) && is_contiguous(coordinates, Element::int64) &&
               shape.size() == 2 && shape[1] == spec_.rank(),
           "a contiguous mask has contiguous rows of coordinates");
    count_ = shape[0], mask_ = reads(mask), coordinates_ = writes(coordinates);
  }

  void run(const Frame& frame) const override {
    expect(indexing_kernels().nonzero(frame.at<uint8_t>(mask_), spec_.shape.data(), spec_.rank(),
                                      count_, frame.at<int64_t>(coordinates_)) == count_,
           "a mask does not change after it is counted");
  }

 private:
  const Spec& spec_;
  int64_t count_;
  int mask_, coordinates_;
};

// table (rows, width); sources, sinks and scales (members,); bags (count, width), which are the
// winners if they are int64, and otherwise the sums.
class FillBags : public Step {
 public:
  FillBags(const Place& table, const Place& sources, const Place& sinks,
           const std::optional<Place>& scales, const Place& bags, const std::string& caller)
      : spec_(*table.spec), finds_winners_(bags.spec->element == Element::int64), caller_(caller) {
    const Element wide = spec_.element == Element::float64 ? Element::float64 : Element::float32;
    expect(spec_.is_floating && spec_.is_contiguous && spec_.rank() == 2 &&
               bags.spec->rank() == 2 && bags.spec->shape[1] == spec_.shape[1] &&
               is_contiguous(bags, finds_winners_ ? Element::int64 : wide),
           "the table and the bags are contiguous matrices of one width");
    members_ = sources.spec->numel, count_ = bags.spec->shape[0];
    expect(is_contiguous(sources, Element::int64) && is_contiguous(sinks, Element::int64) &&
               sinks.spec->numel == members_ &&
               (!scales || (is_contiguous(*scales, wide) && scales->spec->numel == members_)),
           "each member has a source, a sink and maybe a scale");
    table_ = reads(table), sources_ = reads(sources), sinks_ = reads(sinks);
    scales_ = scales ? reads(*scales) : -1, bags_ = writes(bags);
    work += std::min(1e9, double(members_) * spec_.shape[1]);
  }

  void run(const Frame& frame) const override {
    const Bags bags = {spec_.element,
                       members_,
                       spec_.shape[1],
                       count_,
                       frame.at<char>(table_),
                       checked(frame.at<int64_t>(sources_), spec_.shape[0]),
                       checked(frame.at<int64_t>(sinks_), count_)};
    if (finds_winners_) return indexing_kernels().bag_winners(bags, frame.at<int64_t>(bags_));
    indexing_kernels().bag_sums(bags, frame.at<char>(scales_), frame.at<char>(bags_));
  }

 private:
  const int64_t* checked(const int64_t* rows, int64_t size) const {
    const IndexAxis axes[] = {{1}, {members_, 0, 1}};
    try {
      indexing_kernels().require_within({axes, 2}, Element::int64, rows, {0}, {size - 1});
    } catch (const Stray& stray) {
      complain(caller_, stray.whole, 0, size);
    }
    return rows;
  }

  const Spec& spec_;
  bool finds_winners_;
  std::string caller_;
  int64_t members_, count_;
  int table_, sources_, sinks_, scales_, bags_;
};

const Submodule index_steps("steps", [](py::module_& m) {
  using Way = std::optional<int>;
  add_resizable_step<Indexed, Place, Indices, Place, Way, std::string, bool>(m, "index");
  add_step<Indexed, Place, int, Place, Place, Way, std::string>(m, "index_along");
  add_step<RequireWithin, Place, py::handle, py::handle, std::string>(m, "require_within");
  add_step<Nonzero, Place, Place>(m, "nonzero");
  add_step<FillBags, Place, Place, Place, std::optional<Place>, Place, std::string>(m, "fill_bags");
});

}  // namespace
}  // namespace minitorch
