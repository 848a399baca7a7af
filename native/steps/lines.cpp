#include "kernels/reduce/lines.h"

#include <cstring>

#include "core/step.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

using LineAxis = LineTile::Axis;
constexpr int kMostOperands = LineTile::kMostOperands;

// Runs a kernel of kernels/reduce on the lines over `dims`, computing in the dtype named `type`.
// An operand is None, a place, or a place with whether to add to it. The first has all the
// dimensions. The others broadcast with it, or lack just `dims`, or have none.
class AlongLines : public Step {
 public:
  AlongLines(const std::string& name, const std::string& type, const std::vector<int>& dims,
             const py::tuple& operands, const py::tuple& numbers) {
    find_kernel(name, type);
    const LineKernel& kernel = family_().all[index_];
    roles_ = kernel.roles;
    expect(operands.size() <= std::strlen(roles_) && numbers.size() <= LineTile::kMostNumbers,
           "the kernel takes so many operands and numbers");
    expect(!kernel.is_ordered || dims.size() <= 1, "positions lie along one dimension");
    for (const py::handle number : numbers) numbers_.push_back(takes(number));

    std::fill_n(uses_, kMostOperands, -1);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].is_none()) continue;
      const py::tuple operand = operands[i];
      const bool is_request = operand.size() == 2;
      const Place place = is_request ? operand[0].cast<Place>() : operand.cast<Place>();
      operands_[i] = {nullptr, place.spec->element, is_request && operand[1].cast<bool>()};
      uses_[i] = roles_[i] == 'E' || roles_[i] == 'L' ? writes(place) : reads(place);
    }
    expect(uses_[0] >= 0, "there is a first operand");
    lay_out(dims);
    merge(kept_), merge(reduced_);
    cut(kernel);
    choose_widened();
    offer_parts(kernel);
  }

  void run(const Frame& frame) const override try {
    if (tiles_ == 0) return;
    const int threads = pass_threads(family_().all[index_]);
    with_tile(frame, threads, [&](const LineTile& common, auto kernel) {
      const auto run_tiles = [&](int64_t begin, int64_t end) {
        LineTile tile = common;
        for (; begin < end; ++begin) {
          const int64_t row = kept_.size() == 1 ? 0 : begin / tiles_abreast_;
          place(tile, row * kept_[0].size + (begin - row * tiles_abreast_) * width_, count_);
          kernel(tile);
        }
      };
      if (threads > 1 || threads_for(nanoseconds) == 1) return run_tiles(0, tiles_);
      parallel_ranges(tiles_, nanoseconds / tiles_, run_tiles);
    });
  } catch (const ClassOutOfRange& error) {
    throw py::index_error(std::string(error.op) + ": Target " + std::to_string(error.target) +
                          " is out of bounds for " + std::to_string(error.classes) + " classes");
  }

  void run_part(const Frame& frame, Part part) const override {
    with_tile(frame, 1, [&](LineTile tile, auto kernel) {
      for (auto [line, end] = part.of(count_); line < end; line += tile.lines) {
        place(tile, line, end), kernel(tile);
      }
    });
  }

 private:
  // Calls body(what all tiles have in common, the kernel).
  void with_tile(const Frame& frame, int threads, const auto& body) const {
    LineTile::Operand operands[kMostOperands];
    for (int i = 0; i < kMostOperands; ++i) {
      operands[i] = operands_[i], operands[i].data = frame.at<char>(uses_[i]);
    }
    LineTile::Number numbers[LineTile::kMostNumbers] = {};
    for (size_t i = 0; i < numbers_.size(); ++i) {
      numbers[i] = {frame[numbers_[i]].real, frame[numbers_[i]].whole};
    }
    const LineKernel& kernel = family_().all[index_];
    const auto run_tile = [&](const LineTile& tile) {
      widened_ ? line_widening_kernels().run(kernel, tile, widened_) : kernel.run[type_](tile);
    };
    body(LineTile{operands, numbers, kept_[0].strides, reduced_.data(), int(reduced_.size()),
                  length_, is_across_, threads},
         run_tile);
  }

  // Threads share each pass over a tile if there are too few tiles to go round.
  int pass_threads(const LineKernel& kernel) const {
    const int all = threads_for(nanoseconds);
    const int each = kernel.is_serial ? 1 : threads_for(nanoseconds / tiles_ / 2);
    return tiles_ == 1 || (each == all && tiles_ < 3 * all && tiles_ % all) ? each : 1;
  }

  void offer_parts(const LineKernel& kernel) {
    // Integers may be classes, which a kernel checks.
    can_wait = std::ranges::all_of(
        uses, [](const Use& use) { return use.is_written || use.place.spec->is_floating; });
    if (count_ == 0 || length_ == 0 || pass_threads(kernel) > 1) return;
    // A line's last bits may depend on its neighbours in a vector, so those stay together.
    const int64_t abreast = kept_[0].size;
    const int64_t together = abreast > width_ && abreast % kBlock == 0 ? kBlock : abreast;
    rows = lines_interleave() ? count_ / together : count_;
    for (int i = 0; i < kMostOperands; ++i) {
      if (uses_[i] < 0) continue;
      const Spec& spec = *uses[uses_[i]].place.spec;
      const auto stride_of = [=](const LineAxis& axis) { return axis.strides[i]; };
      uses[uses_[i]].bands = Bands::of(kept_, stride_of, spec.span, spec.itemsize);
    }
  }

  void find_kernel(const std::string& name, const std::string& type) {
    constexpr const char* kTypes[] = {"float32", "float64", "int64", "bool"};
    type_ = std::ranges::find(kTypes, type) - kTypes;
    for (const auto family : {line_reductions_kernels, line_norms_kernels, line_softmaxes_kernels,
                              line_scans_kernels, line_distances_kernels}) {
      for (family_ = family, index_ = 0; index_ < family().count; ++index_) {
        const LineKernel& kernel = family().all[index_];
        if (name == kernel.name && type_ < 4 && kernel.run[type_]) return;
      }
    }
    expect(false, "there is such a kernel for this type");
  }

  bool is_per_line(int operand) const { return roles_[operand] == 'l' || roles_[operand] == 'L'; }

  void lay_out(const std::vector<int>& dims) {
    const int rank = uses[uses_[0]].place.spec->rank();
    const auto is_reduced = [&](int dim) { return std::ranges::count(dims, dim) > 0; };
    int kept_rank = 0;
    for (int dim = 0; dim < rank; ++dim) kept_rank += !is_reduced(dim);
    for (int dim = 0, kept_dim = 0; dim < rank; kept_dim += !is_reduced(dim), ++dim) {
      LineAxis axis = {1, {}};
      for (int i = 0; i < kMostOperands; ++i) {
        if (uses_[i] < 0) continue;
        const Spec& spec = *uses[uses_[i]].place.spec;
        expect(spec.rank() == rank || spec.rank() == kept_rank || spec.rank() == 0,
               "an operand has all the dimensions, the kept ones or none");
        const int own = spec.rank() == rank ? dim : is_reduced(dim) || !spec.rank() ? -1 : kept_dim;
        if (own < 0 || spec.shape[own] == 1) continue;
        expect(axis.size == 1 || axis.size == spec.shape[own], "the operands broadcast");
        expect(!is_reduced(dim) || !is_per_line(i), "there is one value for each line");
        axis.size = spec.shape[own], axis.strides[i] = spec.strides[own];
      }
      int64_t& product = is_reduced(dim) ? length_ : count_;
      expect(!__builtin_mul_overflow(product, axis.size, &product), "the lines can be counted");
      if (axis.size != 1) (is_reduced(dim) ? reduced_ : kept_).push_back(axis);
    }
    if (length_ == 0) reduced_ = {LineAxis{}};
  }

  // Puts the innermost first, joins those that continue one another, and leaves at least one.
  static void merge(std::vector<LineAxis>& axes) {
    std::ranges::reverse(axes);
    std::ranges::stable_sort(axes, {},
                             [](const LineAxis& axis) { return uint64_t(axis.strides[0] - 1); });
    std::vector<LineAxis> merged;
    for (const LineAxis& axis : axes) {
      bool continues = !merged.empty();
      for (int i = 0; continues && i < kMostOperands; ++i) {
        continues =
            uint64_t(axis.strides[i]) == uint64_t(merged.back().strides[i]) * merged.back().size;
      }
      continues ? void(merged.back().size *= uint64_t(axis.size)) : merged.push_back(axis);
    }
    if (merged.empty()) merged.push_back({1, {1, 1, 1, 1, 1, 1, 1, 1}});
    axes = merged;
  }

  // About the time for an element if vectors lie along this axis, and a strip costs `overhead`.
  double cost(const LineAxis& axis, double overhead) const {
    double each = 0;
    for (int i = 0; i < kMostOperands; ++i) {
      if (uses_[i] < 0 || is_per_line(i)) continue;
      const int64_t stride = axis.strides[i];
      each += stride == 1 ? 1 : stride == 0 ? 1.5 : stride < 16 ? 5 : 12;
      overhead += stride == 1 ? 0 : 80;
    }
    return each + overhead / std::clamp<int64_t>(axis.size, 1, LineTile::kMostLines);
  }

  bool lines_interleave() const {
    const int64_t apart = kept_[0].strides[0];
    return is_across_ || (apart > 0 && apart < reduced_[0].strides[0]);
  }

  // Chooses which way vectors lie, and how many lines a tile has.
  void cut(const LineKernel& kernel) {
    if (count_ == 0) return;
    const auto along = std::ranges::min_element(reduced_, {}, [&](auto& a) { return cost(a, 60); });
    const auto across = std::ranges::min_element(kept_, {}, [&](auto& a) { return cost(a, 30); });
    is_across_ = count_ > 1 && cost(*across, 30) < cost(*along, 60);
    std::iter_swap(is_across_ ? across : along, (is_across_ ? kept_ : reduced_).begin());

    constexpr int64_t kCachedElements = 4096;
    const int64_t cached = std::max<int64_t>(kCachedElements / std::max<int64_t>(length_, 1),
                                             kernel.is_serial ? 4 : 1);
    width_ =
        lines_interleave() ? LineTile::kMostLines : std::min<int64_t>(cached, LineTile::kMostLines);
    tiles_abreast_ = ceil_div(kept_[0].size, width_);
    tiles_ = count_ / kept_[0].size * tiles_abreast_;
    nanoseconds = count_ * (4 + length_ * kernel.nanoseconds * (type_ == 1 || type_ == 2 ? 2 : 1));
    work += std::min(1e9, double(count_) * length_);
  }

  void choose_widened() {
    const bool is_small = length_ > 0 && width_ <= LineWidening::kMostElements / length_;
    if (type_ != 0 || reduced_.size() > 1 || !is_small) return;
    for (int i = 0; i < kMostOperands; ++i) {
      if (uses_[i] < 0 || is_per_line(i) ||
          std::popcount(widened_) == LineWidening::kMostOperands) {
        continue;
      }
      const ElementInfo& element = kElements[int(operands_[i].element)];
      const bool has_no_gaps = reduced_[0].strides[i] == 1 && kept_[0].strides[i] == length_;
      if (element.is_floating && element.bytes == 2 && has_no_gaps) widened_ |= 1 << i;
    }
  }

  // The lines from `first` on, as many as a tile takes of those before `end`.
  void place(LineTile& tile, int64_t first, int64_t end) const {
    tile.lines = std::min({width_, kept_[0].size - first % kept_[0].size, end - first});
    std::fill_n(tile.offsets, kMostOperands, 0);
    for_each_index(kept_, first, [&](const LineAxis& axis, int64_t index) {
      for (int i = 0; i < kMostOperands; ++i) tile.offsets[i] += index * axis.strides[i];
    });
  }

  const LineKernels& (*family_)();
  int index_, type_;
  const char* roles_;
  int uses_[kMostOperands];
  LineTile::Operand operands_[kMostOperands] = {};
  std::vector<Scalar> numbers_;
  std::vector<LineAxis> kept_, reduced_;
  int64_t count_ = 1, length_ = 1, width_ = 1, tiles_abreast_ = 0, tiles_ = 0;
  bool is_across_ = false;
  unsigned widened_ = 0;
};

const Submodule line_steps("steps", [](py::module_& m) {
  add_resizable_step<AlongLines, std::string, std::string, std::vector<int>, py::tuple, py::tuple>(
      m, "along_lines");
});

}  // namespace
}  // namespace minitorch
