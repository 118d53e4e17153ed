// The edit distances: D(i,j) = min(diag + match, up + deletion, left + insertion), where each step has a cost of its
// own. An Edit derives from EditDefaults, and gives steps(from, cell), which adds those to the three totals.
#pragma once
#include "open_starts.cuh"

template <class Number> struct ByStep {
    Number up, left, diag;
};

template <class Real> struct EditDefaults {
    using Number = Each<Real>;
    static constexpr int NOTES = 0;  // numbers that Python has worked out for each point
    static constexpr bool HAS_DIAGONALS = false, HAS_BORDER = false;
    static constexpr bool PAYS_COST_TWICE = false;  // whether the diagonal step out of a cell adds its cost as well
    static constexpr bool HAS_GAPS = false;         // whether only diagonal steps pair points, and so are on the path
    Real parameter;
    Each<int> n, m;

    // What a cell is told of its two points, from their first notes.
    __device__ static Number point(Number note) { return note; }
    // With HAS_DIAGONALS: on_diagonal(|i - j|), which is what a cell is told of that.
    // With HAS_BORDER: border(points, the last note of the last of them), for leaving out so many at a series' start.
    __device__ static Flag pairs_points(Number) { return true; }  // on a diagonal step, at this cost
};

// A Hard is the HardMin whose minimum, ties and default border it has.
template <class Real, class Hard, template <class> class Edits> struct EditMin : RuleDefaults {
    using Edit = Edits<Real>;
    using Number = Each<Real>;
    using Record = Each<Step>;
    static constexpr bool IS_BRIEF = true, KNOWS_CELLS = true, EDITS = true;
    static constexpr int STEPS = 3 + Edit::HAS_GAPS, ONWARD = Edit::PAYS_COST_TWICE;
    static constexpr Step STEP_PAST = 3;  // diagonally, without pairing the points
    struct State {
        Number of[1 + ONWARD];  // the total, and that with which a diagonal step leaves
    };
    const Parameters parameters;

    __device__ explicit EditMin(Parameters parameters) : parameters(parameters) {}
    __device__ static State unreachable() { return state_of(infinity<Real>(), 0); }
    __device__ State border(int, int) const { return unreachable(); }
    __device__ Each<double> value(const State& last) const { return as<double>(last.of[0]); }

    template <class Listing> __device__ __forceinline__ static void retrace(Step step, Cursor& at, Listing list) {
        go_back(at, step != STEP_LEFT, step != STEP_UP, !Edit::HAS_GAPS || step == STEP_DIAG, list);
    }

    template <class Site> class InStrip {
    public:
        template <class Band>
        __device__ __forceinline__ InStrip(const Site& site, const Band&)
            : edit{{converted<Real>(site.tables().given[0]), site.n, site.m}}, tables(site.tables()),
              columns(site.columns), column(site.column()), x_start(site.x_start()), y_start(site.y_start()) {
#pragma unroll
            for (int k = 0; Edit::NOTES > 0 && k < count(); ++k) y[k] = edit.point(note(false, column + k, 0));
        }
        template <class... Lanes> __device__ void finish(const Lanes&...) const {}

        __device__ __forceinline__ State border(const EditMin& rule, int i, int j) const {
            if constexpr (!Edit::HAS_BORDER) return state_of(Hard(rule.parameters).border(i, j), 0);
            else return state_of(edit.border(i + j + 2, note(i >= 0, i >= 0 ? i : j, Edit::NOTES - 1)), 0);
        }

        __device__ __forceinline__ void begin_at(Each<int> i) {
#pragma unroll
            for (int k = 0; Edit::HAS_DIAGONALS && k < count(); ++k) diagonals[k] = on_diagonal(i - 1, k);
        }
        // Each diagonal moves one column on, so a row has only one to work out.
        __device__ __forceinline__ void enter(Each<int> i) {
            x = edit.point(note(true, i, 0, Site::IS_ONE_LANE));
            if constexpr (Edit::HAS_DIAGONALS) {
#pragma unroll
                for (int k = count() - 1; k > 0; --k) diagonals[k] = diagonals[k - 1];
                diagonals[0] = on_diagonal(i, 0);
            }
        }

        template <class... Records>
        __device__ __forceinline__ State step(Place place, const State& up, const State& left, const State& diag,
                                              Number cost, Records&... record) const {
            const Cell cell = {cost, x, y[Edit::NOTES > 0 ? place.k : 0], diagonals[Edit::HAS_DIAGONALS * place.k]};
            const ByStep<Number> by = edit.steps({up.of[0], left.of[0], diag.of[ONWARD]}, cell);
            const Number best = Hard::least(by.up, by.diag, by.left);
            if constexpr (sizeof...(Records) > 0) {
                const Record taken = Hard::step_to(best, by.up, by.left, by.diag);
                ((record = where(Flag(taken == STEP_DIAG) && !edit.pairs_points(cost), STEP_PAST, taken)), ...);
            }
            return state_of(best, cost);
        }

    private:
        const Edit edit;
        using Point = decltype(edit.point(Number()));
        struct Cell {
            Number cost;
            Point x, y;
            Number diagonal;
        };
        const RuleArguments& tables;
        const int columns;
        const Each<int> column;
        const Each<Index> x_start, y_start;
        Point x = {}, y[Edit::NOTES > 0 ? Site::MOST_COLUMNS : 1] = {};
        Number diagonals[Edit::HAS_DIAGONALS ? Site::MOST_COLUMNS : 1] = {};

        __device__ int count() const { return Site::IS_ONE_LANE ? Site::MOST_COLUMNS : columns; }
        // It is 0 outside the series.
        __device__ __forceinline__ Number note(bool of_x, Each<int> point, int which, bool is_inside = false) const {
            if constexpr (Edit::NOTES == 0) return 0;
            const Real* const notes = static_cast<const Real*>(of_x ? tables.x_notes : tables.y_notes) + which;
            const Flag exists = Flag(is_inside) || as<unsigned>(point) < as<unsigned>(of_x ? edit.n : edit.m);
            return gather(exists, notes, ((of_x ? x_start : y_start) + as<Index>(point)) * Edit::NOTES);
        }
        __device__ __forceinline__ Number on_diagonal(Each<int> i, int k) const {
            if constexpr (Edit::HAS_DIAGONALS) return edit.on_diagonal(fabs(as<Real>(i - column - k)));
            else return 0;
        }
    };

private:
    __device__ __forceinline__ static State state_of(Number total, Number cost) {
        if constexpr (Edit::PAYS_COST_TWICE) return {{total, total + cost}};
        else return {{total}};
    }
};
