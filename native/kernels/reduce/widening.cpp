// A tile of 16-bit floats, as float32.
#include "kernels/convert.h"
#include "kernels/reduce/lines.h"

namespace minitorch::MT_ISA {
namespace {

void run(const LineKernel& kernel, const LineTile& narrow, unsigned chosen) {
  // The extra block keeps them in different cache sets.
  alignas(64) float buffers[LineWidening::kMostOperands][LineWidening::kMostElements + kBlock];
  LineTile::Operand operands[LineTile::kMostOperands];
  LineTile wide = narrow;
  wide.operands = operands;
  const int64_t count = narrow.lines * narrow.length;
  const auto first = [&](int i) { return narrow.operands[i].data + 2 * narrow.offsets[i]; };
  for (int i = 0, used = 0; i < LineTile::kMostOperands; ++i) {
    LineTile::Operand& operand = operands[i] = narrow.operands[i];
    if (!(chosen >> i & 1)) continue;
    float* const buffer = buffers[used++];
    if (kernel.roles[i] == 'e' || operand.add) {
      conversion(Element::float32, operand.element)(buffer, first(i), count);
    }
    operand = {reinterpret_cast<char*>(buffer), Element::float32, operand.add}, wide.offsets[i] = 0;
  }
  kernel.run[0](wide);
  for (int i = 0; i < LineTile::kMostOperands; ++i) {
    if (!(chosen >> i & 1) || kernel.roles[i] != 'E') continue;
    conversion(narrow.operands[i].element, Element::float32)(first(i), operands[i].data, count);
  }
}

}  // namespace

const LineWidening line_widening = {run};

}  // namespace minitorch::MT_ISA
