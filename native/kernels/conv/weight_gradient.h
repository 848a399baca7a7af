// The weight gradient's entries of the table in conv.h.
#pragma once

#include "kernels/conv/conv.h"

namespace minitorch::MT_ISA::direct {

void weight_gradient(const Convolution& p, const float* grad, const float* input,
                     const Layout* plain, Output weight_grad, Output bias_grad);

void weight_gradient(const Convolution& p, const int16_t* grad, const int16_t* input,
                     const Layout* plain, OutputOf<int32_t> weight_grad,
                     OutputOf<int32_t> bias_grad);

}  // namespace minitorch::MT_ISA::direct
