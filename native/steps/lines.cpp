#include "kernels/reduce/lines.h"

#include <cstring>

#include "core/step.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

using Axis = LineTile::Axis;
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
  }

  void run(const Frame& frame) const override try {
    if (tiles_ == 0) return;
    LineTile::Operand operands[kMostOperands];
    for (int i = 0; i < kMostOperands; ++i) {
      operands[i] = operands_[i], operands[i].data = frame.at<char>(uses_[i]);
    }
    LineTile::Number numbers[LineTile::kMostNumbers] = {};
    for (size_t i = 0; i < numbers_.size(); ++i) {
      numbers[i] = {frame[numbers_[i]].real, frame[numbers_[i]].whole};
    }
    const LineKernel& kernel = family_().all[index_];
    const int threads = threads_for(nanoseconds_);
    const int pass_threads = kernel.is_serial ? 1 : threads_for(nanoseconds_ / tiles_ / 2);
    const bool shares_passes = pass_threads == threads && tiles_ < 3 * threads && tiles_ % threads;
    const LineTile common = {operands,
                             numbers,
                             kept_[0].strides,
                             reduced_.data(),
                             int(reduced_.size()),
                             length_,
                             is_across_,
                             shares_passes || tiles_ == 1 ? pass_threads : 1};
    const auto run_tiles = [&](int64_t begin, int64_t end) {
      LineTile tile = common;
      for (; begin < end; ++begin) place(tile, begin), kernel.run[type_](tile);
    };
    if (threads == 1 || common.threads > 1) return run_tiles(0, tiles_);
    parallel_ranges(tiles_, nanoseconds_ / tiles_, run_tiles);
  } catch (const ClassOutOfRange& error) {
    throw py::index_error(std::string(error.op) + ": Target " + std::to_string(error.target) +
                          " is out of bounds for " + std::to_string(error.classes) + " classes");
  }

 private:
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
      Axis axis = {1, {}};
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
    if (length_ == 0) reduced_ = {Axis{}};
  }

  // Puts the innermost first, joins those that continue one another, and leaves at least one.
  static void merge(std::vector<Axis>& axes) {
    std::ranges::reverse(axes);
    std::ranges::stable_sort(axes, {},
                             [](const Axis& axis) { return uint64_t(axis.strides[0] - 1); });
    std::vector<Axis> merged;
    for (const Axis& axis : axes) {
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
  double cost(const Axis& axis, double overhead) const {
    double each = 0;
    for (int i = 0; i < kMostOperands; ++i) {
      if (uses_[i] < 0 || is_per_line(i)) continue;
      const int64_t stride = axis.strides[i];
      each += stride == 1 ? 1 : stride == 0 ? 1.5 : stride < 16 ? 5 : 12;
      overhead += stride == 1 ? 0 : 80;
    }
    return each + overhead / std::clamp<int64_t>(axis.size, 1, LineTile::kMostLines);
  }

  // Chooses which way vectors lie, and how many lines a tile has.
  void cut(const LineKernel& kernel) {
    if (count_ == 0) return;
    const auto along = std::ranges::min_element(reduced_, {}, [&](auto& a) { return cost(a, 60); });
    const auto across = std::ranges::min_element(kept_, {}, [&](auto& a) { return cost(a, 30); });
    is_across_ = count_ > 1 && cost(*across, 30) < cost(*along, 60);
    std::iter_swap(is_across_ ? across : along, (is_across_ ? kept_ : reduced_).begin());

    constexpr int64_t kCachedElements = 4096;
    const int64_t apart = kept_[0].strides[0];
    const bool interleave = is_across_ || (apart > 0 && apart < reduced_[0].strides[0]);
    const int64_t cached = std::max<int64_t>(kCachedElements / std::max<int64_t>(length_, 1),
                                             kernel.is_serial ? 4 : 1);
    width_ = interleave ? LineTile::kMostLines : std::min<int64_t>(cached, LineTile::kMostLines);
    tiles_abreast_ = ceil_div(kept_[0].size, width_);
    tiles_ = count_ / kept_[0].size * tiles_abreast_;
    nanoseconds_ = count_ * (4 + length_ * kernel.nanoseconds * (type_ == 1 || type_ == 2 ? 2 : 1));
    work += std::min(1e9, double(count_) * length_);
  }

  void place(LineTile& tile, int64_t index) const {
    const int64_t first = (kept_.size() == 1 ? index : index % tiles_abreast_) * width_;
    tile.lines = std::min(width_, kept_[0].size - first);
    for (int i = 0; i < kMostOperands; ++i) tile.offsets[i] = first * kept_[0].strides[i];
    for (size_t axis = 1; axis < kept_.size(); ++axis) {
      index /= axis == 1 ? tiles_abreast_ : kept_[axis - 1].size;
      const int64_t position = index % kept_[axis].size;
      for (int i = 0; i < kMostOperands; ++i) tile.offsets[i] += position * kept_[axis].strides[i];
    }
  }

  const LineKernels& (*family_)();
  int index_, type_;
  const char* roles_;
  int uses_[kMostOperands];
  LineTile::Operand operands_[kMostOperands] = {};
  std::vector<Scalar> numbers_;
  std::vector<Axis> kept_, reduced_;
  int64_t count_ = 1, length_ = 1, width_ = 1, tiles_abreast_ = 0, tiles_ = 0;
  bool is_across_ = false;
  double nanoseconds_ = 0;
};

const Submodule line_steps("steps", [](py::module_& m) {
  add_step<AlongLines, std::string, std::string, std::vector<int>, py::tuple, py::tuple>(
      m, "along_lines");
});

}  // namespace
}  // namespace minitorch
