// Winograd's minimal filtering: convolution in a sixth to a half of the
// multiplications.
//
// The output is cut into small tiles. The input under a tile, d, and each filter, g, are evaluated
// at a few points, where convolving is multiplying:
//
//   output tile      y = A' sum over channels of (G g) * (B d)
//   weight gradient dg = G' sum over tiles    of (A dy) * (B d)
//
// with each matrix applied along the height and the width. Either sum is one matrix product for
// each point. The input gradient is the first line again, with dy for d and mirrored filters. Since
// that convolution has the same weights, the second line also holds with d and dy exchanged. So the
// two gradients can share B dy, the costliest transform.
//
//   matrices.h       A, B and G for one axis
//   arrays.h         float32 or bfloat16 activations
//   tiles.h          where the tiles lie
//   phases.cpp       stride 2, as a sum of convolutions with stride 1
//   transforms.cpp   applying the matrices to tiles and filters
//   products.cpp     the matrix products, which prefetch for the transforms (lookahead.cpp)
//   guard.cpp        the tiles and filters that the direct kernel must take
//   plan.cpp         the choice of tile, of loop order, and of Winograd at all
//   passes.cpp       the three passes
#pragma once

#include "kernels/common.h"
#include "kernels/window.h"

namespace minitorch {

// Activations are blocked. Weights are plain, [out_channels][in_channels][tap].
struct Winograd {
  int64_t batch, in_channels, out_channels;
  Window window;
};

enum class WinogradPass { forward, input_gradient, weight_gradient, both_gradients };

struct GradientsDone {
  bool input, weight;
};

// The passes need a supported problem. One that returns false leaves the work to the direct kernel,
// and an output that was to be added to untouched. The weight gradient does so if rounding has
// spoilt it or it is not finite, and the other two for weights that are not ordinary (guard.h).
// T is float, or the bits of bfloat16.
template <class T>
struct WinogradPasses {
  bool (*forward)(const Winograd&, const T* input, const T* weight, const float* bias,
                  OutputOf<T> output);
  bool (*input_gradient)(const Winograd&, const T* grad, const T* weight, const float* bias,
                         OutputOf<T> input_grad);
  bool (*weight_gradient)(const Winograd&, const T* grad, const T* input, Output weight_grad);
  GradientsDone (*both_gradients)(const Winograd&, const T* grad, const T* input, const T* weight,
                                  OutputOf<T> input_grad, Output weight_grad);
};

struct WinogradKernels : WinogradPasses<float>, WinogradPasses<uint16_t> {
  bool (*supports)(const Winograd&);
  // Whether the pass is supported, and should be faster than the direct kernel. For both gradients:
  // also than one after the other.
  bool (*pays)(const Winograd&, WinogradPass);
};
MT_KERNEL_TABLE(WinogradKernels, winograd)

}  // namespace minitorch
