// The vocabulary of the table's elementwise formulas, on vectors of floats or doubles. Each
// function is right to a few units in the last place, and treats infinities and NaN as the C
// library does.
#pragma once

#include "kernels/math/angles.h"
#include "kernels/math/logarithms.h"
#include "kernels/math/normal.h"
