#include "kernels/matmul/matmul.h"

#include "steps/real_step.h"

namespace minitorch {
namespace {

// The last two dimensions.
template <class T>
MatrixOf<T> matrix_of(const T* data, const Spec& spec) {
  return {data, spec.strides.end()[-2], spec.strides.back()};
}

// a (..., M, K) and b (..., K, N) with any strides; bias (N,) or None; c (..., M, N).
class Multiply : public RealStep {
 public:
  Multiply(const Place& a, const Place& b, const MaybePlace& bias, const Place& c, bool add)
      : RealStep(a), a_(*a.spec), b_(*b.spec), rank_(a_.rank() - 2), add_(add) {
    expect(rank_ >= 0 && b_.rank() == a_.rank(), "a and b are matrices");
    Shape right = a_.shape, product = a_.shape;
    right[rank_] = a_.shape.back(), right.back() = product.back() = b_.shape.back();
    checked(b, right);
    left_ = reads(a), right_ = reads(b), bias_ = reads_dense(bias, {product.back()});
    result_ = writes_dense(c, product);
    count_products(double(c.spec->numel) * a_.shape.back());
  }

  void run(const Frame& frame) const override {
    const Batch batch = {rank_, a_.shape.data(), a_.strides.data(), b_.strides.data()};
    if (element_ == Element::float32)
      return matmul_kernels().multiply(product<float>(frame), batch);
    matmul_kernels().multiply_doubles(product<double>(frame), batch);
  }

 private:
  template <class T>
  ProductOf<T> product(const Frame& frame) const {
    const int64_t rows = a_.shape[rank_], depth = a_.shape.back(), columns = b_.shape.back();
    const TargetOf<T> c = {frame.at<T>(result_), columns, add_, frame.at<T>(bias_)};
    return {
        rows, depth, columns, matrix_of(frame.at<T>(left_), a_), matrix_of(frame.at<T>(right_), b_),
        c};
  }

  const Spec &a_, &b_;  // `uses` keeps them
  int rank_, left_, right_, bias_, result_;
  bool add_;
};

const Submodule matmul_steps("steps", [](py::module_& m) {
  add_step<Multiply, Place, Place, std::optional<Place>, Place, bool>(m, "multiply");
});

}  // namespace
}  // namespace minitorch
