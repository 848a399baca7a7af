#include "kernels/matmul/matmul.h"

#include "core/step.h"

namespace minitorch {
namespace {

const Spec& floats(const Place& place) {
  expect(place.spec->element == Element::float32, "an operand is float32");
  return *place.spec;
}

// The last two dimensions.
Matrix matrix_of(const float* data, const Spec& spec) {
  return {data, spec.strides.end()[-2], spec.strides.back()};
}

// a (..., M, K) and b (..., K, N) with any strides; bias (N,) or None; c (..., M, N).
class Multiply : public Step {
 public:
  Multiply(const Place& a, const Place& b, const std::optional<Place>& bias, const Place& c,
           bool add)
      : a_(floats(a)), b_(floats(b)), rank_(a_.rank() - 2), add_(add) {
    expect(rank_ >= 0 && b_.rank() == a_.rank() &&
               std::equal(a_.shape.begin(), a_.shape.end() - 2, b_.shape.begin()) &&
               a_.shape.back() == b_.shape[rank_],
           "a and b are matrices that can be multiplied");
    Shape shape = a_.shape;
    shape.back() = b_.shape.back();
    expect(floats(c).shape == shape && c.spec->is_contiguous, "c is their contiguous product");
    expect(!bias || (floats(*bias).shape == Shape{shape.back()} && bias->spec->is_contiguous),
           "the bias is a contiguous row");
    left_ = reads(a), right_ = reads(b), bias_ = bias ? reads(*bias) : -1, result_ = writes(c);
    work += std::min(1e9, double(c.spec->numel) * a_.shape.back() / 32);
  }

  void run(const Frame& frame) const override {
    const int64_t rows = a_.shape[rank_], depth = a_.shape.back(), columns = b_.shape.back();
    const Target target = {frame.at<float>(result_), columns, add_, frame.at<float>(bias_)};
    const Product product = {rows,
                             depth,
                             columns,
                             matrix_of(frame.at<float>(left_), a_),
                             matrix_of(frame.at<float>(right_), b_),
                             target};
    matmul_kernels().multiply(product,
                              {rank_, a_.shape.data(), a_.strides.data(), b_.strides.data()});
  }

 private:
  const Spec &a_, &b_;  // `uses` keeps them
  int rank_, left_, right_, bias_, result_;
  bool add_;
};

// matrix (M, N) with any strides; sums (N,).
class ColumnSums : public Step {
 public:
  ColumnSums(const Place& matrix, const Place& sums, bool add) : spec_(floats(matrix)), add_(add) {
    expect(spec_.rank() == 2 && floats(sums).shape == Shape{spec_.shape[1]} &&
               sums.spec->is_contiguous,
           "there is a contiguous sum for each column of a matrix");
    matrix_ = reads(matrix), sums_ = writes(sums);
  }

  void run(const Frame& frame) const override {
    matmul_kernels().column_sums(matrix_of(frame.at<float>(matrix_), spec_), spec_.shape[0],
                                 spec_.shape[1], {frame.at<float>(sums_), add_});
  }

 private:
  const Spec& spec_;
  int matrix_, sums_;
  bool add_;
};

const Submodule matmul_steps("steps", [](py::module_& m) {
  add_step<Multiply, Place, Place, std::optional<Place>, Place, bool>(m, "multiply");
  add_step<ColumnSums, Place, Place, bool>(m, "column_sums");
});

}  // namespace
}  // namespace minitorch
