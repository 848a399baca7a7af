// Only the product with w_hh has to go step by step. The input's projection before the steps,
// and the gradients of the input and the weights after them, are single large products.
//
// A row of the workspace holds what its cell saved, then the states that its step began with.
// Until the step has run, the first part holds the input's projection.
#include "kernels/recurrent.h"

#include <algorithm>

#include "kernels/matmul/blocks.h"
#include "kernels/recurrent_cells.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// Both passes, in one element type.
template <class T>
struct Passes {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  using Matrix = MatrixOf<T>;
  using Target = TargetOf<T>;
  using Panels = PanelsOf<T>;
  using Output = OutputOf<T>;
  static constexpr int kPanelWidth = kPanelWidthOf<T>;

  // One sequence at one step. Each pointer leads to `hidden` elements for each gate or state.
  struct ForwardRow {
    T* workspace;
    const T* h_gates;
    T* output;
    T* next_state[kMostStates];
  };

  struct BackwardRow {
    const T* workspace;
    const T* grad_output;  // may be null
    T *grad_state, *grad_x_gates, *grad_h_gates;
  };

  // Moves a vector of units for each of several gates or states, which lie `hidden` apart.
  struct Units {
    int64_t first, hidden;
    int lanes;

    template <int Count>
    MT_INLINE void read(const T* row, Vector (&values)[Count]) const {
      unroll<Count>([&](int i) { values[i] = R::load_first(row + i * hidden + first, lanes); });
    }
    template <int Count>
    MT_INLINE void write(T* row, const Vector (&values)[Count]) const {
      unroll<Count>([&](int i) { R::store_first(row + i * hidden + first, values[i], lanes); });
    }
  };

  template <class Cell>
  static void forward_row(ForwardRow row, int64_t hidden, int64_t begin, int64_t end) {
    constexpr CellSizes kSizes = Cell::kSizes;
    for (int64_t unit = begin; unit < end; unit += R::kCount) {
      const Units units = {unit, hidden, R::within(end - unit)};
      Vector x[kSizes.gates], h[kSizes.gates], state[kSizes.states], saved[kSizes.saved];
      units.read(row.workspace, x);
      units.read(row.h_gates, h);
      units.read(row.workspace + kSizes.saved * hidden, state);
      Cell::forward(x, h, state, saved);
      units.write(row.workspace, saved);
      units.write(row.output, {state[0]});
      unroll<kSizes.states>([&](int i) { units.write(row.next_state[i], {state[i]}); });
    }
  }

  template <class Cell>
  static void backward_row(BackwardRow row, int64_t hidden, int64_t begin, int64_t end) {
    constexpr CellSizes kSizes = Cell::kSizes;
    for (int64_t unit = begin; unit < end; unit += R::kCount) {
      const Units units = {unit, hidden, R::within(end - unit)};
      Vector saved[kSizes.saved], state[kSizes.states], grad[kSizes.states];
      Vector x[kSizes.gates], h[kSizes.gates];
      units.read(row.workspace, saved);
      units.read(row.workspace + kSizes.saved * hidden, state);
      units.read(row.grad_state, grad);
      if (row.grad_output) grad[0] += R::load_first(row.grad_output + unit, units.lanes);
      Cell::backward(saved, state, grad, x, h);
      units.write(row.grad_state, grad);
      units.write(row.grad_x_gates, x);
      if constexpr (!Cell::kSumsHalves) units.write(row.grad_h_gates, h);
    }
  }

  struct CellKernels {
    void (*forward)(ForwardRow, int64_t hidden, int64_t begin, int64_t end);
    void (*backward)(BackwardRow, int64_t hidden, int64_t begin, int64_t end);
    bool sums_halves;
  };

  template <class Cell>
  static CellKernels kernels_of() {
    return {forward_row<Cell>, backward_row<Cell>, Cell::kSumsHalves};
  }

  static CellKernels kernels_of(CellKind cell) {
    if (cell == CellKind::lstm) return kernels_of<Lstm>();
    if (cell == CellKind::gru) return kernels_of<Gru>();
    if (cell == CellKind::rnn_tanh) return kernels_of<Elman<CellKind::rnn_tanh>>();
    return kernels_of<Elman<CellKind::rnn_relu>>();
  }

  struct Step {
    int64_t first_row, sequences;
  };

  // The steps in the order in which forward takes them, with an empty one before and after.
  class Timeline {
   public:
    explicit Timeline(const Recurrence<T>& p) : memory_((p.steps + 2) * sizeof(Step)) {
      Step* steps = memory_.template as<Step>() + 1;
      steps[-1] = steps[p.steps] = {0, 0};
      for (int64_t t = 0, row = 0; t < p.steps; row += p.batch_sizes[t++]) {
        steps[p.reverse ? p.steps - 1 - t : t] = {row, p.batch_sizes[t]};
      }
    }
    Step operator[](int64_t index) const { return memory_.template as<Step>()[index + 1]; }

   private:
    Scratch memory_;
  };

  // One task's part of a step.
  struct Share {
    int64_t first_sequence, end_sequence, first_unit, end_unit;

    // How many of its sequences take part in this step.
    int64_t sequences_in(Step step) const {
      return std::max<int64_t>(std::min(end_sequence, step.sequences) - first_sequence, 0);
    }
  };

  // Calls run(phase, share) for each phase in turn. Sequences are independent, so threads that
  // divide them never meet. Threads that divide the units meet after every phase, but each reads
  // only its part of w_hh: that pays when w_hh is large or the sequences are few.
  template <class Run>
  static void for_each_phase(const Recurrence<T>& p, int64_t phases, const Run& run) {
    if (p.batch == 0) return;
    const double weights = sizes_of(p.cell).gates * p.hidden * p.hidden;
    const auto step_nanoseconds = [&](int64_t sequences) {
      return (sequences + 2) * (0.005 * sizeof(T) * weights + 2.0 * p.hidden);
    };
    const int threads = threads_for(phases * step_nanoseconds(p.batch));
    const int64_t panels = ceil_div(p.hidden, kPanelWidth);
    // Weights that come from beyond L2 should serve many sequences, unless that leaves threads
    // idle.
    const bool fits_cache = weights * sizeof(T) <= 0.75 * l2_cache_bytes();
    const int64_t wanted_groups =
        fits_cache ? threads : std::max(ceil_div(p.batch, 32), threads / panels);
    const int64_t groups = std::min<int64_t>({wanted_groups, threads, p.batch});
    const int64_t slices = std::min<int64_t>(
        {panels, threads / groups, threads_for(step_nanoseconds(p.batch / groups))});

    const auto share_of = [&](int64_t task) {
      const int64_t group = task / slices, slice = task % slices;
      return Share{p.batch * group / groups, p.batch * (group + 1) / groups,
                   panels * slice / slices * kPanelWidth,
                   std::min(p.hidden, panels * (slice + 1) / slices * kPanelWidth)};
    };
    const int64_t together = slices == 1 ? phases : 1;
    for (int64_t first = 0; first < phases; first += together) {
      parallel_for(threads, groups * slices, [&](int64_t task, int) {
        const Share share = share_of(task);
        for (int64_t phase = first; phase < first + together; ++phase) run(phase, share);
      });
    }
  }

  // A (depth, parts * hidden) matrix that every step multiplies by, packed once for all of them.
  // Each part starts a panel, so that a share of the units is the same panels in each.
  class StepWeights {
   public:
    StepWeights(const Recurrence<T>& p, const Matrix& matrix, int64_t depth, int parts)
        : matrix_(matrix),
          depth_(depth),
          hidden_(p.hidden),
          parts_(parts),
          packs_(p.steps > 1 && p.rows > 4),
          memory_(packs_ ? parts * packed_size<T>(depth, p.hidden) * sizeof(T) : 0) {
      if (!packs_) return;
      const int64_t panels = ceil_div(hidden_, kPanelWidth);
      parallel_for(threads_for(0.2 * depth * parts * hidden_), panels, [&](int64_t panel, int) {
        const int64_t unit = panel * kPanelWidth;
        for (int part = 0; part < parts; ++part) {
          copy_padded(matrix.from(0, part * hidden_ + unit), depth,
                      std::min<int64_t>(kPanelWidth, hidden_ - unit), packed(part) + unit * depth,
                      packed_stride<T>(hidden_));
        }
      });
    }

    // c = a times the matrix, in the columns of the share's units.
    void multiply(const Matrix& a, int64_t rows, const Share& share, const Target& c) const {
      const int64_t units = share.end_unit - share.first_unit;
      for (int part = 0; part < parts_; ++part) {
        const int64_t column = part * hidden_ + share.first_unit;
        if (packs_) {
          const Panels b = {packed(part), depth_, hidden_, packed_stride<T>(hidden_),
                            depth_ * kPanelWidth};
          multiply_blocks(a, rows, b.slice(share.first_unit, units), c.from(0, column));
        } else {
          multiply_batch<T>({rows, depth_, units, a, matrix_.from(0, column), c.from(0, column)},
                            {});
        }
      }
    }

   private:
    // Block by block, so that weights too large for L2 still come into it only once in a step.
    static void multiply_blocks(const Matrix& a, int64_t rows, const Panels& b, const Target& c) {
      constexpr int64_t kDepth = 512;
      for (int64_t column = 0; column < b.columns; column += kPanelWidth) {
        const Panels panel = b.slice(column, std::min<int64_t>(kPanelWidth, b.columns - column));
        Target to = c.from(0, column);
        for (int64_t k = 0; k < b.depth; k += kDepth, to = {to.data, to.row_stride, true}) {
          const Panels block = {panel.data + k * b.row_stride, std::min(kDepth, b.depth - k),
                                panel.columns, b.row_stride};
          multiply_panels(a.from(0, k), rows, block, to);
        }
      }
    }

    T* packed(int part) const {
      return memory_.template as<T>() + part * packed_size<T>(depth_, hidden_);
    }

    Matrix matrix_;
    int64_t depth_, hidden_;
    int parts_;
    bool packs_;  // not for a matrix that is hardly reused
    Scratch memory_;
  };

  static void forward_steps(const Recurrence<T>& p, const RecurrentForward<T>& io) {
    const CellSizes sizes = sizes_of(p.cell);
    const CellKernels cell = kernels_of(p.cell);
    const int64_t hidden = p.hidden, gates = sizes.gates * hidden;
    const int64_t width = workspace_width(p.cell, hidden);
    const auto state_at = [&](int64_t row, int state) {
      return p.workspace + row * width + (sizes.saved + state) * hidden;
    };

    const Timeline timeline(p);
    for (int64_t t = 0; t < p.steps; ++t) {
      for (int64_t i = timeline[t - 1].sequences; i < timeline[t].sequences; ++i) {
        for (int state = 0; state < sizes.states; ++state) {
          std::copy_n(io.initial[state] + i * hidden, hidden,
                      state_at(timeline[t].first_row + i, state));
        }
      }
    }
    const Matrix w_ih = {p.w_ih, p.input_size}, w_hh = {p.w_hh, hidden};
    const Target x_gates = {p.workspace, width, false, io.b_ih};
    multiply_batch<T>({p.rows, p.input_size, gates, p.input, w_ih.transposed(), x_gates}, {});

    const StepWeights weights(p, w_hh.transposed(), hidden, sizes.gates);
    const Scratch h_gates_memory(p.batch * gates * sizeof(T));
    const Target h_gates = {h_gates_memory.as<T>(), gates, false, io.b_hh};
    for_each_phase(p, p.steps, [&](int64_t t, const Share& share) {
      const Step step = timeline[t], next = timeline[t + 1];
      const int64_t first = share.first_sequence, count = share.sequences_in(step);
      if (count == 0) return;
      weights.multiply({state_at(step.first_row + first, 0), width}, count, share,
                       h_gates.from(first, 0));
      for (int64_t i = first; i < first + count; ++i) {
        const int64_t index = step.first_row + i;
        ForwardRow row = {p.workspace + index * width, h_gates.from(i, 0).data,
                          io.output + index * hidden};
        for (int state = 0; state < sizes.states; ++state) {
          row.next_state[state] = i < next.sequences ? state_at(next.first_row + i, state)
                                                     : io.last[state] + i * hidden;
        }
        cell.forward(row, hidden, share.first_unit, share.end_unit);
      }
    });
  }

  // With no backward to follow, a small workspace serves one stretch of steps after another, and
  // `last` carries the states between them.
  static void forward_without_workspace(const Recurrence<T>& p, RecurrentForward<T> io) {
    const int64_t most_rows = std::min(p.rows, std::max<int64_t>(2048, 8 * p.batch));
    const Scratch workspace(most_rows * workspace_width(p.cell, p.hidden) * sizeof(T));
    for (int state = 0; state < sizes_of(p.cell).states; ++state) {
      std::copy_n(io.initial[state], p.batch * p.hidden, io.last[state]);
      io.initial[state] = io.last[state];
    }
    T* const output = io.output;
    const Timeline timeline(p);
    for (int64_t begin = 0, end = 0; begin < p.steps; begin = end) {
      Recurrence<T> stretch = p;
      stretch.rows = 0;
      while (end < p.steps && stretch.rows + timeline[end].sequences <= most_rows) {
        stretch.rows += timeline[end++].sequences;
      }
      const Step earliest = timeline[p.reverse ? end - 1 : begin];
      stretch.steps = end - begin;
      stretch.batch = earliest.sequences;
      stretch.batch_sizes += p.reverse ? p.steps - end : begin;
      stretch.input = p.input.from(earliest.first_row, 0);
      stretch.workspace = workspace.as<T>();
      io.output = output + earliest.first_row * p.hidden;
      forward_steps(stretch, io);
    }
  }

  static void forward(const Recurrence<T>& p, const RecurrentForward<T>& io) {
    p.workspace ? forward_steps(p, io) : forward_without_workspace(p, io);
  }

  // Goes back through the steps and writes the gradients of each row's gates. `grad_states` has a
  // row of all states for each sequence: those of the last on entry, of the initial on return.
  static void backward_steps(const Recurrence<T>& p, const RecurrentGradients<T>& grad,
                             T* grad_states, const Target& x_gates, const Target& h_gates) {
    const CellSizes sizes = sizes_of(p.cell);
    const CellKernels cell = kernels_of(p.cell);
    const int64_t hidden = p.hidden, width = workspace_width(p.cell, hidden);
    const Target carried = {grad_states, sizes.states * hidden, true};
    const Timeline timeline(p);
    const StepWeights weights(p, {p.w_hh, hidden}, sizes.gates * hidden, 1);

    // The way through w_hh needs a step's gates from all units, so it opens the next phase.
    for_each_phase(p, p.steps + 1, [&](int64_t phase, const Share& share) {
      const Step later = timeline[p.steps - phase], step = timeline[p.steps - phase - 1];
      const int64_t first = share.first_sequence;
      if (const int64_t count = share.sequences_in(later)) {
        weights.multiply({h_gates.from(later.first_row + first, 0).data, h_gates.row_stride}, count,
                         share, carried.from(first, 0));
      }
      for (int64_t i = first; i < first + share.sequences_in(step); ++i) {
        const int64_t index = step.first_row + i;
        cell.backward(
            {p.workspace + index * width, grad.output ? grad.output + index * hidden : nullptr,
             carried.from(i, 0).data, x_gates.from(index, 0).data, h_gates.from(index, 0).data},
            hidden, share.first_unit, share.end_unit);
      }
    });
  }

  // Products of a row of ones with short stretches of rows, and then the sums of those: the
  // rounding error of one long running sum would grow with its length.
  static void column_sums(const Matrix& matrix, int64_t rows, int64_t columns, Output sums) {
    constexpr int64_t kStretch = 32;
    const T one = 1;
    const Matrix ones = {&one, 0, 0};
    if (rows <= 2 * kStretch) {
      return multiply_batch<T>({1, rows, columns, ones, matrix, {sums.data, columns, sums.add}},
                               {});
    }
    const int64_t stretches = rows / kStretch, rest = rows % kStretch;
    const int64_t ones_stride = 0, matrix_stride = kStretch * matrix.row_stride;
    const Scratch memory(stretches * columns * sizeof(T));
    T* const partial = memory.as<T>();
    multiply_batch<T>({1, kStretch, columns, ones, matrix, {partial, columns}},
                      {1, &stretches, &ones_stride, &matrix_stride});
    if (rest) column_sums(matrix.from(rows - rest, 0), rest, columns, {partial, true});
    column_sums({partial, columns}, stretches, columns, sums);
  }

  static void backward(const Recurrence<T>& p, const RecurrentGradients<T>& grad) {
    const CellSizes sizes = sizes_of(p.cell);
    const int64_t hidden = p.hidden, gates = sizes.gates * hidden;
    const Scratch grad_states(p.batch * sizes.states * hidden * sizeof(T));
    const auto for_each_state = [&](const auto& visit) {
      T* carried = grad_states.as<T>();
      for (int64_t i = 0; i < p.batch; ++i) {
        for (int state = 0; state < sizes.states; ++state, carried += hidden) {
          for (int64_t unit = 0; unit < hidden; ++unit) {
            visit(state, i * hidden + unit, carried[unit]);
          }
        }
      }
    };
    const int64_t h_offset = kernels_of(p.cell).sums_halves ? 0 : gates;
    const int64_t stride = gates + h_offset + kBlock;  // padded against cache aliasing
    const Scratch grad_gates(p.rows * stride * sizeof(T));
    T *const x_data = grad_gates.as<T>(), *const h_data = x_data + h_offset;

    for_each_state([&](int state, int64_t index, T& carried) {
      carried = grad.last[state] ? grad.last[state][index] : 0;
    });
    backward_steps(p, grad, grad_states.as<T>(), {x_data, stride}, {h_data, stride});
    for_each_state([&](int state, int64_t index, T carried) {
      const Output& to = grad.initial[state];
      if (to.data) to.data[index] = to.add ? to.data[index] + carried : carried;
    });

    const auto multiply = [](Output c, int64_t rows, int64_t depth, int64_t columns, Matrix a,
                             Matrix b) {
      if (c.data) multiply_batch<T>({rows, depth, columns, a, b, {c.data, columns, c.add}}, {});
    };
    const Matrix x_gates = {x_data, stride}, h_gates = {h_data, stride};
    const Matrix previous_h = {p.workspace + sizes.saved * hidden, workspace_width(p.cell, hidden)};
    multiply(grad.input, p.rows, gates, p.input_size, x_gates, {p.w_ih, p.input_size});
    multiply(grad.w_ih, gates, p.rows, p.input_size, x_gates.transposed(), p.input);
    multiply(grad.w_hh, gates, p.rows, hidden, h_gates.transposed(), previous_h);
    if (!grad.b_ih.data && !grad.b_hh.data) return;

    // One pass over the rows serves both biases.
    const Scratch sums(stride * sizeof(T));
    const Matrix summed = {sums.as<T>(), stride};
    column_sums(x_gates, p.rows, h_offset + gates, {sums.as<T>()});
    if (grad.b_ih.data) column_sums(summed, 1, gates, grad.b_ih);
    if (grad.b_hh.data) column_sums(summed.from(0, h_offset), 1, gates, grad.b_hh);
  }
};

}  // namespace

const RecurrentKernels recurrent = {{Passes<float>::forward, Passes<float>::backward},
                                    {Passes<double>::forward, Passes<double>::backward}};

}  // namespace minitorch::MT_ISA
