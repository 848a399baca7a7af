// Every copy is some boxes of elements, each cut into blocks for kernels/copy.cpp.
#include "kernels/copy.h"

#include "kernels/elements.h"
#include "runtime/pool.h"
#include "steps/broadcast.h"

namespace minitorch {
namespace {

constexpr double kNanosecondsPerElement = 0.15;

bool is_real(py::handle number_or_argument) {
  PyObject* const given = number_or_argument.ptr();
  const bool is_argument = PyTuple_Check(given) && PyTuple_GET_SIZE(given) == 2;
  return PyFloat_Check(is_argument ? PyTuple_GET_ITEM(given, 1) : given);
}

// As few dimensions as describe the same copy, but three or more, in the order of the target.
std::vector<CopyDim> merged(std::vector<CopyDim> dims) {
  std::erase_if(dims, [](CopyDim dim) { return dim.size == 1 || (!dim.to && !dim.from); });
  std::ranges::sort(dims, {}, &CopyDim::to);
  size_t count = 0;
  for (const CopyDim dim : dims) {
    CopyDim& last = dims[count ? count - 1 : 0];
    if (count && dim.to == last.to * last.size && dim.from == last.from * last.size) {
      last.size *= dim.size;
    } else {
      dims[count++] = dim;
    }
  }
  dims.resize(count);
  dims.resize(std::max<size_t>(count, 3), {1, 0, 0});
  return dims;
}

struct Box {
  struct Ends {
    Element to;
    char* target;
    const char* origin;
  };

  Box(std::vector<CopyDim> unmerged, int64_t to_offset, int source, Element from,
      int64_t from_offset)
      : dims(merged(std::move(unmerged))),
        to_offset(to_offset),
        from_offset(from_offset),
        source(source),
        from(from) {
    // A transposition needs blocks that are long where the source is contiguous, too.
    const auto nearest = std::ranges::min_element(
        dims, {}, [](CopyDim dim) { return dim.from ? std::abs(dim.from) : INT64_MAX; });
    const bool transposes = dims[0].from && nearest != dims.begin();
    if (transposes) std::rotate(dims.begin() + 1, nearest, nearest + 1);
    int64_t room = kCopyBlock;
    for (size_t i = 0; i < dims.size(); ++i) {
      const int64_t spared = i == 0 && transposes ? std::min<int64_t>(dims[1].size, 32) : 1;
      if (i < 3) room /= sides[i] = std::min(dims[i].size, room / spared);
      blocks *= ceil_div(dims[i].size, side(i));
    }
  }

  int64_t side(size_t dim) const { return dim < 3 ? sides[dim] : 1; }
  int64_t size() const {
    int64_t product = 1;
    for (const CopyDim& dim : dims) product *= dim.size;
    return product;
  }

  Bands bands(int64_t CopyDim::* stride, int64_t offset, Element element) const {
    int64_t reach = offset + 1;
    for (const CopyDim& dim : dims) reach += (dim.size - 1) * std::max<int64_t>(dim.*stride, 0);
    const auto stride_of = [=](const CopyDim& dim) { return dim.*stride; };
    return Bands::of(dims, stride_of, reach, kElements[int(element)].bytes);
  }

  void copy_blocks(int64_t begin, int64_t end, const Ends& ends) const {
    copy_blocks(dims, to_offset, from_offset, begin, end, ends);
  }

  void copy_part(Part part, const Ends& ends) const {
    const auto [begin, end] = part.of(size());
    for_each_box(dims, begin, end, [&](int64_t first, size_t top, int64_t count) {
      int64_t to_at = to_offset, from_at = from_offset, inner_blocks = 1;
      for_each_index(dims, first, [&](const CopyDim& dim, int64_t index) {
        to_at += index * dim.to, from_at += index * dim.from;
      });
      CopyDim inner[kMaxRank];
      const size_t rank = std::max<size_t>(top + 1, 3);
      for (size_t i = 0; i < rank; ++i) {
        inner[i] = dims[i];
        if (i >= top) inner[i].size = i == top ? count : 1;
        inner_blocks *= ceil_div(inner[i].size, side(i));
      }
      copy_blocks({inner, rank}, to_at, from_at, 0, inner_blocks, ends);
    });
  }

  // Of this box, or of a smaller one inside it.
  void copy_blocks(std::span<const CopyDim> box, int64_t to_first, int64_t from_first,
                   int64_t begin, int64_t end, const Ends& ends) const {
    for (int64_t block = begin; block < end; ++block) {
      CopyDim part[3] = {box[0], box[1], box[2]};
      int64_t to_at = to_first, from_at = from_first, rest = block;
      for (size_t i = 0; blocks > 1 && i < box.size(); ++i) {
        if (box[i].size <= side(i)) continue;
        const int64_t along = ceil_div(box[i].size, side(i)), first = rest % along * side(i);
        rest /= along, to_at += first * box[i].to, from_at += first * box[i].from;
        if (i < 3) part[i].size = std::min(sides[i], box[i].size - first);
      }
      copy_kernels().block(part, ends.to, ends.target + to_at * kElements[int(ends.to)].bytes, from,
                           ends.origin + from_at * kElements[int(from)].bytes);
    }
  }

  std::vector<CopyDim> dims;
  int64_t sides[3], blocks = 1, to_offset, from_offset;
  int source;  // or -1 for the step's number
  Element from;
};

// Writes boxes of one target. None reads what another writes.
class Boxes : public Step {
 public:
  void run(const Frame& frame) const override {
    const int64_t filler = filler_in(frame);
    const auto copy = [&](const Box& box, int64_t begin, int64_t end) {
      box.copy_blocks(begin, end, ends_of(box, frame, filler));
    };
    if (whole_.numel <= 4 * kCopyBlock || whole_.may_overlap || boxes_.empty()) {
      for (const Box& box : boxes_) copy(box, 0, box.blocks);
      return;
    }
    // The boxes advance side by side, so those that share cache lines fill them together.
    const int64_t count = boxes_.size(), rounds = ceil_div(blocks_, count);
    const double each = kNanosecondsPerElement * whole_.numel / (rounds * count);
    parallel_ranges(rounds * count, each, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Box& box = boxes_[i % count];
        const auto reached = [&](__int128 round) { return int64_t(box.blocks * round / rounds); };
        copy(box, reached(i / count), reached(i / count + 1));
      }
    });
  }

  void run_part(const Frame& frame, Part part) const override {
    const int64_t filler = filler_in(frame);
    for (const Box& box : boxes_) box.copy_part(part, ends_of(box, frame, filler));
  }

 protected:
  explicit Boxes(const Place& target) : whole_(*target.spec), target_(writes(target)) {
    can_wait = true, nanoseconds = kNanosecondsPerElement * whole_.numel;
  }

  void set_number(py::handle number) { number_ = takes(number), is_real_ = is_real(number); }

  void add(std::vector<CopyDim> dims, int64_t to_offset, int source = -1, int64_t from_offset = 0) {
    if (std::ranges::count(dims, 0, &CopyDim::size)) return;
    const Element from = source < 0 ? whole_.element : uses[source].place.spec->element;
    const bool is_first_read = source > std::exchange(last_source_, std::max(source, last_source_));
    const Box& box = boxes_.emplace_back(std::move(dims), to_offset, source, from, from_offset);
    blocks_ += box.blocks;
    if (whole_.may_overlap) return;
    const auto note = [&](int use, bool is_first, Bands bands) {
      uses[use].bands = is_first ? bands : bands.with(uses[use].bands);
    };
    rows = std::gcd(boxes_.size() == 1 ? 0 : rows, box.size());
    note(target_, boxes_.size() == 1, box.bands(&CopyDim::to, to_offset, whole_.element));
    if (source >= 0) note(source, is_first_read, box.bands(&CopyDim::from, from_offset, from));
  }

  // The whole target's, from a source with these strides.
  std::vector<CopyDim> dims_from(const Shape& strides) const {
    std::vector<CopyDim> dims(whole_.rank());
    for (size_t i = 0; i < dims.size(); ++i)
      dims[i] = {whole_.shape[i], whole_.strides[i], strides[i]};
    return dims;
  }

  const Spec& whole_;  // `uses` keeps it

 private:
  // The step's number, in its first bytes.
  int64_t filler_in(const Frame& frame) const {
    int64_t filler = 0;
    if (!number_) return filler;
    const Number number = frame[*number_];
    with_type(whole_.element, [&]<class T>(T) {
      const T value = is_real_ ? cast<T>(number.real) : cast<T>(number.whole);
      std::memcpy(&filler, &value, sizeof(T));
    });
    return filler;
  }

  Box::Ends ends_of(const Box& box, const Frame& frame, const int64_t& filler) const {
    return {whole_.element, frame.at<char>(target_),
            box.source < 0 ? reinterpret_cast<const char*>(&filler) : frame.at<char>(box.source)};
  }

  int target_, last_source_ = -1;
  std::optional<Scalar> number_;
  bool is_real_ = false;
  std::vector<Box> boxes_;
  int64_t blocks_ = 0;
};

// `source` is a place or a number, which is broadcast and cast.
struct Copy : Boxes {
  Copy(const Place& target, py::handle source) : Boxes(target) {
    if (is_place(source)) {
      const Place place = source.cast<Place>();
      add(dims_from(broadcast_strides(*place.spec, whole_)), 0, reads(place));
    } else {
      set_number(source);
      add(dims_from(Shape(whole_.rank())), 0);
    }
  }
};

// The parts, end to end along `dim`. One that lacks this dimension takes one position in it.
struct Join : Boxes {
  Join(const Place& target, const std::vector<Place>& parts, int dim) : Boxes(target) {
    expect(dim >= 0 && dim < whole_.rank(), "the result has the dimension");
    int64_t start = 0;
    Shape shape, strides;
    for (const Place& part : parts) {
      shape = part.spec->shape, strides = part.spec->strides;
      if (part.spec->rank() + 1 == whole_.rank()) {
        shape.insert(shape.begin() + dim, 1), strides.insert(strides.begin() + dim, 0);
      }
      expect(std::ssize(shape) == whole_.rank(), "the parts have the result's dimensions");
      const int64_t length = std::exchange(shape[dim], whole_.shape[dim]);
      expect(shape == whole_.shape && length <= shape[dim] - start, "the parts fit the result");
      std::vector<CopyDim> dims = dims_from(strides);
      dims[dim].size = length;
      add(std::move(dims), start * whole_.strides[dim], reads(part));
      start += length;
    }
  }
};

// Along each dimension the target is runs of the source, end to end: see core.windows.Run.
class Rearrange : public Boxes {
 public:
  using Runs = std::vector<std::vector<std::array<int64_t, 3>>>;

  Rearrange(const Place& target, const Place& source, const Runs& runs, py::handle fill)
      : Boxes(target), part_(*source.spec), source_(reads(source)) {
    expect(part_.rank() == whole_.rank() && std::ssize(runs) == whole_.rank(),
           "each dimension has its runs");
    set_number(fill);
    if (whole_.numel) add_from(0, runs, dims_from(Shape(whole_.rank())), 0, 0);
  }

 private:
  void add_from(int dim, const Runs& runs, std::vector<CopyDim> dims, int64_t to, int64_t from) {
    if (dim == whole_.rank()) return add(std::move(dims), to, source_, from);
    int64_t room = whole_.shape[dim];
    for (const auto [start, length, step] : runs[dim]) {
      expect(length > 0 && length <= room && step >= -1 && step <= 1, "a run fits the result");
      dims[dim].size = length, dims[dim].from = step * part_.strides[dim];
      if (start < 0) {
        std::vector<CopyDim> filled = dims;
        for (CopyDim& each : filled) each.from = 0;
        add(std::move(filled), to);
      } else {
        const int64_t size = part_.shape[dim], reach = (length - 1) * step;
        expect(start < size && reach >= -start && reach < size - start, "a run lies in the source");
        add_from(dim + 1, runs, dims, to, from + start * part_.strides[dim]);
      }
      room -= length, to += length * whole_.strides[dim];
    }
  }

  const Spec& part_;
  int source_;
};

// Contiguous matrices, with zeros on one side of a diagonal, which is kept.
class Triangle : public Step {
 public:
  Triangle(const Place& target, const Place& source, int64_t diagonal, bool upper)
      : spec_(*target.spec), target_(writes(target)), source_(reads(source)), upper_(upper) {
    expect(spec_.rank() >= 2 && spec_.matches(*source.spec) && spec_.is_contiguous &&
               source.spec->is_contiguous,
           "both are the same contiguous matrices");
    first_cut_ = std::clamp(diagonal, -spec_.shape.end()[-2], spec_.shape.back()) + !upper;
  }

  void run(const Frame& frame) const override {
    if (!spec_.numel) return;
    const int64_t rows = spec_.shape.end()[-2], columns = spec_.shape.back();
    const int64_t bytes = columns * spec_.itemsize;
    const double each = 5 + kNanosecondsPerElement * columns;
    parallel_ranges(spec_.numel / columns, each, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin, row = begin % rows; i < end;
           ++i, row = row + 1 < rows ? row + 1 : 0) {
        const int64_t cut = std::clamp<int64_t>(first_cut_ + row, 0, columns) * spec_.itemsize;
        const int64_t kept = upper_ ? bytes - cut : cut, first = i * bytes + (upper_ ? cut : 0);
        std::memcpy(frame.at<char>(target_) + first, frame.at<char>(source_) + first, kept);
        std::memset(frame.at<char>(target_) + i * bytes + (upper_ ? 0 : cut), 0, bytes - kept);
      }
    });
  }

 private:
  const Spec& spec_;
  int target_, source_;
  bool upper_;
  int64_t first_cut_;
};

// start, start + step, ... in a contiguous target.
class Arange : public Step {
 public:
  Arange(const Place& target, py::handle start, py::handle step)
      : spec_(*target.spec),
        target_(writes(target)),
        start_(takes(start)),
        step_(takes(step)),
        is_real_(spec_.is_floating || is_real(start) || is_real(step)) {
    expect(spec_.is_contiguous, "the result is contiguous");
  }

  void run(const Frame& frame) const override {
    const Number start = frame[start_], step = frame[step_];
    char* const target = frame.at<char>(target_);
    is_real_ ? count(Element::float64, start.real, step.real, target)
             : count<uint64_t>(Element::int64, start.whole, step.whole, target);
  }

 private:
  static constexpr int kGroup = 8, kStrip = 512;

  template <class T>
  void count(Element element, T start, T step, char* target) const {
    parallel_ranges(ceil_div(spec_.numel, kStrip), 0.4 * kStrip, [&](int64_t begin, int64_t end) {
      T buffer[kStrip];
      for (int64_t first = begin * kStrip; first < end * kStrip; first += kStrip) {
        const int64_t size = std::min<int64_t>(spec_.numel - first, kStrip);
        char* const strip = target + first * spec_.itemsize;
        T* const values = element == spec_.element && size == kStrip ? (T*)strip : buffer;
        const T from = start, by = step;  // which no store can change
        for (int64_t i = 0; i < size; i += kGroup) {
          const T position = first + i;
#pragma GCC unroll 8
          for (int j = 0; j < kGroup; ++j) values[i + j] = from + by * (position + T(j));
        }
        const CopyDim dims[] = {{size, 1, 1}, {1, 0, 0}, {1, 0, 0}};
        if (values == buffer) copy_kernels().block(dims, spec_.element, strip, element, buffer);
      }
    });
  }

  const Spec& spec_;
  int target_;
  Scalar start_, step_;
  bool is_real_;
};

const Submodule copy_steps("steps", [](py::module_& m) {
  add_resizable_step<Copy, Place, py::object>(m, "copy");
  add_step<Join, Place, std::vector<Place>, int>(m, "join");
  add_step<Rearrange, Place, Place, Rearrange::Runs, py::handle>(m, "rearrange");
  add_step<Triangle, Place, Place, int64_t, bool>(m, "triangle");
  add_step<Arange, Place, py::handle, py::handle>(m, "arange");
});

}  // namespace
}  // namespace minitorch
