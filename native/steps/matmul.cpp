#include "kernels/matmul/matmul.h"

#include "core/step.h"
#include "kernels/elements.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch {
namespace {

constexpr double kNanosecondsPerProduct = 0.02;
constexpr int64_t kLeastRows = 8 * kRowsInTile;  // for which reading a packed b pays
constexpr int64_t kLargestPacked = 1 << 20;      // bytes

// The last two dimensions.
template <class T>
MatrixOf<T> matrix_of(const T* data, const Spec& spec) {
  return {data, spec.strides.end()[-2], spec.strides.back()};
}

// a (..., M, K) and b (..., K, N) with any strides; bias (N,) or None; c (..., M, N). The factors
// have the dtype of c and the bias, or are bfloat16 for float32.
template <class T, class Factor, ProductKernels<T, Factor> MatmulKernels::* kKernels>
class Multiply : public Step {
 public:
  Multiply(const Place& a, const Place& b, const std::optional<Place>& bias, const Place& c,
           bool add)
      : a_(*a.spec), b_(*b.spec), rank_(a_.rank() - 2), add_(add) {
    expect(rank_ >= 0 && b_.rank() == a_.rank(), "a and b are matrices");
    Shape right = a_.shape, product = a_.shape;
    right[rank_] = a_.shape.back(), right.back() = product.back() = b_.shape.back();
    expect(b_.shape == right && b_.element == a_.element, "b fits a");
    for (const Spec* spec : {&a_, &b_}) {
      expect(sizeof(Factor) > 2 || spec->strides.back() == 1 || spec->strides[rank_] == 1,
             "the rows or the columns of a 16-bit matrix are contiguous");
    }
    left_ = reads(a), right_ = reads(b), bias_ = bias ? reads(dense(*bias, {product.back()})) : -1;
    result_ = writes(dense(c, product));
    const double products = double(c.spec->numel) * a_.shape.back();
    work += std::min(1e9, products / 32);
    can_wait = true, nanoseconds = kNanosecondsPerProduct * products * sizeof(T) / 4;
    if (products) rank_ ? offer_items() : offer_rows();
  }

  void run(const Frame& frame) const override {
    if (!has_packed_rows_) return kernels().multiply(product(frame), batch());
    const Scratch packed(prepared_bytes);
    const Frame with_packed = {frame.data, frame.arguments, packed.as<char>()};
    prepare(with_packed);
    const int threads = threads_for(nanoseconds);
    const int64_t tasks = round_up(ceil_div(rows, 2 * kLeastRows), threads);
    const auto edge = [&](__int128 task) -> int64_t {
      return task == tasks ? rows : task * rows / tasks / kRowsInTile * kRowsInTile;
    };
    parallel_for(threads, tasks, [&](int64_t task, int) {
      run_part(with_packed, {edge(task), edge(task + 1), rows});
    });
  }

  void prepare(const Frame& frame) const override {
    if (has_packed_rows_) kernels().pack(product(frame), reinterpret_cast<T*>(frame.prepared));
  }

  void run_part(const Frame& frame, Part part) const override {
    const auto [begin, end] = part.of(rows);
    if (!has_packed_rows_) return kernels().multiply_items(product(frame), batch(), begin, end);
    kernels().multiply_rows(product(frame), reinterpret_cast<T*>(frame.prepared), begin, end);
  }

 private:
  struct Loop {
    int64_t size;
    int dim;
  };

  static const auto& kernels() { return matmul_kernels().*kKernels; }

  static const Place& dense(const Place& place, const Shape& shape) {
    const Spec& spec = *place.spec;
    expect(spec.element == (sizeof(T) == 4 ? Element::float32 : Element::float64) &&
               spec.is_contiguous && spec.shape == shape,
           "the result and the bias are contiguous, with the right shape and dtype");
    return place;
  }

  // A tall product with a small b packs that once, and goes through a's rows.
  void offer_rows() {
    const int64_t depth = a_.shape[1], columns = b_.shape[1];
    const double bytes = double(depth) * round_up(columns, 64) * sizeof(T);
    has_packed_rows_ = a_.shape[0] >= kLeastRows * num_threads() && a_.strides[1] == 1 &&
                       bytes <= kLargestPacked && (depth > 4 || columns > kBlock);
    if (!has_packed_rows_) return;
    grain = kRowsInTile, prepared_bytes = kernels().packed_size(depth, columns) * sizeof(T);
    cut_along({{a_.shape[0], 0}}, {left_, result_});
  }

  void offer_items() {
    std::vector<Loop> loops;
    int64_t items = 1;
    for (int dim = rank_ - 1; dim >= 0; --dim) {
      if (a_.shape[dim] == 1) continue;
      if (loops.empty() && b_.strides[dim] == 0) return;  // they make one taller product
      loops.push_back({a_.shape[dim], dim}), items *= a_.shape[dim];
    }
    if (items >= 4 * num_threads()) cut_along(loops, {left_, right_, result_});
  }

  void cut_along(const std::vector<Loop>& loops, std::initializer_list<int> cut) {
    for (const Loop& loop : loops) rows *= loop.size;
    for (const int use : cut) {
      const Spec& spec = *uses[use].place.spec;
      const auto stride_of = [&](const Loop& loop) { return spec.strides[loop.dim]; };
      uses[use].bands = Bands::of(loops, stride_of, spec.span, spec.itemsize);
    }
  }

  Batch batch() const { return {rank_, a_.shape.data(), a_.strides.data(), b_.strides.data()}; }

  ProductOf<T, Factor> product(const Frame& frame) const {
    const int64_t columns = b_.shape.back();
    return {a_.shape[rank_],
            a_.shape.back(),
            columns,
            matrix_of(frame.at<Factor>(left_), a_),
            matrix_of(frame.at<Factor>(right_), b_),
            {frame.at<T>(result_), columns, add_, frame.at<T>(bias_), frame.ahead}};
  }

  const Spec &a_, &b_;  // `uses` keeps them
  int rank_, left_, right_, bias_, result_;
  bool add_, has_packed_rows_ = false;
};

std::shared_ptr<Step> multiply(const Place& a, const Place& b, const std::optional<Place>& bias,
                               const Place& c, bool add) {
  using Floats = Multiply<float, float, &MatmulKernels::floats>;
  using Doubles = Multiply<double, double, &MatmulKernels::doubles>;
  using Halves = Multiply<float, BFloat16, &MatmulKernels::halves>;
  if (a.spec->element == Element::float32) return std::make_shared<Floats>(a, b, bias, c, add);
  if (a.spec->element == Element::float64) return std::make_shared<Doubles>(a, b, bias, c, add);
  expect(a.spec->element == Element::bfloat16, "the factors are float32, float64 or bfloat16");
  return std::make_shared<Halves>(a, b, bias, c, add);
}

const Submodule matmul_steps("steps", [](py::module_& m) {
  m.def("multiply", resizable<multiply, Place, Place, std::optional<Place>, Place, bool>);
});

}  // namespace
}  // namespace minitorch
