// Every alignment that cudtw/_core/graph.py can describe. A cell has a few nodes, and each node's total is a minimum
// over its edges of:  an earlier node's total + weight * cost + penalty.  +inf means no path.
// With a tangent, every number is a dual and the value is the derivative along that tangent.
#pragma once
#include "../costs/source.cuh"
#include "graph.cuh"
#include "rule.cuh"
#include "smoothing.cuh"

template <class Real, class Graph> struct Network : RuleDefaults {
    static constexpr int NODES = Graph::COUNT, LAST = NODES - 1, PARAMETERS = Graph::PARAMETERS;
    static constexpr bool DUAL = Graph::TANGENT != Tangent::NONE, KNOWS_CELLS = true, SCALES_SEED = Graph::LISTED_ENDS;
    static constexpr bool SPLITS_BY_COST = Graph::HAS_WEIGHTS && (Graph::SUMS || Graph::REPORT == Report::WEIGHTS);
    // A turn has a share in one cell of each column, so that is kept for the column and not taped for every cell.
    static constexpr bool RECORDS_COLUMNS = Graph::TURNING_NODES == 1 && Graph::MINIMUM != Minimum::HARD;
    using Totals = NumberOf<double, DUAL>;
    using Total = typename Totals::Type;
    using Number = typename NumberOf<Real, DUAL>::Type;
    static constexpr int LAST_ROW_BYTES = Graph::LAST_TURNS * sizeof(Total);

    struct State {
        Total of[NODES];
    };
    struct Record {
        Number numbers[Graph::RECORDED];
    };
    struct Adjoint {
        Number last_first[NODES];  // the seed goes into the first

        __device__ Number& operator[](int node) { return last_first[LAST - node]; }
        __device__ __forceinline__ Adjoint operator+(Adjoint other) const {
#pragma unroll
            for (int node = 0; node < NODES; ++node) other.last_first[node] = last_first[node] + other.last_first[node];
            return other;
        }
    };
    struct Flow {
        Adjoint up, left, diag;
        Real cost;
    };

    __device__ explicit Network(Parameters) {}
    __device__ __forceinline__ static State unreachable() {
        State state;
#pragma unroll
        for (int node = 0; node < NODES; ++node) state.of[node] = infinity<double>();
        return state;
    }
    __device__ State border(int, int) const { return unreachable(); }
    // Listed ends report their own totals, and take their own seeds.
    __device__ double slope(const State&) const { return !Graph::LISTED_ENDS; }
    __device__ double value(const State& last) const {
        const Total total = oriented(last.of[LAST]);
        return Graph::LISTED_ENDS ? 0 : is_finite(plain(total)) ? outcome(total) : plain(total);
    }

    template <int K, bool BANDED> class InStrip {
    public:
        mutable Record column_records[K] = {};

        template <class Grid>
        __device__ __forceinline__ InStrip(const SweepArguments& job, const Pair& pair, const Strip& strip,
                                           const Grid& grid)
            : job(job), tables(job.network), pair(pair), strip(strip), n(grid.n), m(grid.m) {
            const bool has_tangents = DUAL && tables.tangents && n > 0;
            const auto tangent = [&](int p) { return has_tangents ? tables.tangents[pair.place * PARAMETERS + p] : 0; };
            chooser = Choosing::of(usable_gamma<Real>(job.parameters().gamma), tangent(0));
#pragma unroll
            for (int p = 1; p < PARAMETERS; ++p) {
                const double given = tables.parameters ? __ldg(tables.parameters + p - 1) : tables.given[p - 1];
                parameters[p] = oriented(Totals::with(given, tangent(p)));
            }
#pragma unroll
            for (int k = 0; k < K; ++k) {
                const int j = strip.column + k;
                if constexpr (Graph::template HAS<Gate::TURN>) gates[k] = BANDED ? grid.band.last_row(j - 1) : n - 1;
                if constexpr (Graph::template HAS<Gate::COLUMN>)
                    gates[k] = j < m && tables.open_columns[pair.place * tables.columns + j];
            }
        }

        template <class Cost>
        __device__ __forceinline__ State step(Place place, const State& up, const State& left, const State& diag,
                                              Cost cost) const {
            Record unused;
            return step(place, up, left, diag, cost, unused);
        }

        template <class Cost>
        __device__ __forceinline__ State step(Place place, const State& up, const State& left, const State& diag,
                                              Cost cost, Record& record) const {
            const Cell cell = cell_at(place, cost);
            State here;
            Graph::each([&](auto node) {
                using Node = decltype(node);
                Total candidates[Node::COUNT];
                bool is_pinned = false;
                Node::each([&](auto edge) {
                    using Edge = decltype(edge);
                    Total total = -0.0;
                    if constexpr (Edge::SOURCE != Source::ORIGIN)
                        total = by_source<Edge>(up, left, diag, static_cast<const State&>(here)).of[Edge::NODE];
                    if constexpr (Edge::WEIGHT == Weight::ONE) total = total + cell.cost;
                    else if constexpr (Edge::WEIGHT != Weight::ZERO) total = total + weight<Edge>(cell) * cell.cost;
                    if constexpr (Edge::PENALTY > 0) total = total + parameters[Edge::PENALTY];
                    if constexpr (Edge::INDEX == Node::CHOICES) is_pinned = is_open<Edge>(cell);
                    else if (!is_open<Edge>(cell)) total = infinity<double>();
                    candidates[Edge::INDEX] = total;
                });
                Total total = choose<Node>(cell, candidates, record.numbers + Node::OFFSET);
                if (is_pinned) total = candidates[Node::COUNT - 1];
                if constexpr (!Node::PASSES && Graph::TANGENT == Tangent::GIVEN)
                    total = total + Totals::with(-0.0, read(tables.offsets, cell.at));
                here.of[Node::INDEX] = !Node::PASSES && cell.is_closed ? Total(infinity<double>()) : total;
            });
            if constexpr (Graph::LISTED_ENDS) {
                if (const Index end = tables.ends.find(cell.i, strip.column + cell.k, n, m); end >= 0)
                    of_end(tables.end_totals, end) = here.of[LAST] + Total(tables.ends.weights[end]) * cell.cost;
            }
            return here;
        }

        __device__ __forceinline__ Flow split(Place place, const Record& record, const Adjoint& below,
                                              const Adjoint& right, Real cost = 0) {
            const Cell cell = cell_at(place, cost);
            Adjoint here = below + right;
            Flow flow = {no_adjoint(), no_adjoint(), no_adjoint()};
            Number in_cost = -0.f, marks = -0.f;
            if constexpr (Graph::LISTED_ENDS) {
                if (const Index end = tables.ends.find(cell.i, strip.column + cell.k, n, m); end >= 0) {
                    const Number seed = resized<Real>(of_end(tables.end_seeds, end)) * Number(pair.seed<Real>(job, 1));
                    here[LAST] = here[LAST] + seed, in_cost = seed * Number(tables.ends.weights[end]);
                }
            }
            Graph::backwards([&](auto node) {
                using Node = decltype(node);
                Number shares[Node::COUNT], adjoint = here[Node::INDEX], pinned = 0;
                Node::each([&](auto edge) {
                    using Edge = decltype(edge);
                    if (Edge::INDEX == Node::CHOICES && is_open<Edge>(cell)) pinned = adjoint, adjoint = 0;
                });
                const Number in_gamma = recall<Node>(cell, record.numbers + Node::OFFSET, shares);
                if constexpr (Graph::SUMS && Node::CHOICES > 1) add_to_sum(0, oriented(adjoint * in_gamma));
                Node::each([&](auto edge) {
                    using Edge = decltype(edge);
                    Number part = Edge::INDEX == Node::CHOICES ? pinned : adjoint;
                    if constexpr (Node::CHOICES > 1 && Edge::INDEX < Node::CHOICES)
                        part = adjoint * shares[Edge::INDEX];
                    if constexpr (Edge::SOURCE != Source::ORIGIN) {
                        Number& earlier = by_source<Edge>(flow.up, flow.left, flow.diag, here)[Edge::NODE];
                        earlier = earlier + part;
                    }
                    if constexpr (Edge::WEIGHT == Weight::ONE) in_cost = in_cost + part;
                    else if constexpr (Edge::WEIGHT != Weight::ZERO)
                        in_cost = in_cost + part * resized<Real>(weight<Edge>(cell));
                    if constexpr (Edge::MARK > 0) marks = marks + part * Number(Edge::MARK);
                    if constexpr (Graph::SUMS && Edge::PENALTY > 0) add_to_sum(Edge::PENALTY, part);
                    if constexpr (Graph::SUMS && Edge::WEIGHT == Weight::PARAMETER)
                        add_to_sum(Edge::SLOT, part * resized<Real>(cell.cost));
                    if constexpr (Graph::REPORT == Report::WEIGHTS && Edge::WEIGHT == Weight::CELL)
                        report(cell, Edge::SLOT, part * resized<Real>(cell.cost));
                });
            });
            if constexpr (Graph::REPORT == Report::MARKS) report(cell, 0, marks);
            // Where the tangent is the cost, the value depends on a cost through both.
            flow.cost = Graph::TANGENT == Tangent::MEAN_COST ? plain(in_cost)
                        : Graph::TANGENT == Tangent::COST    ? plain(in_cost) + outcome(in_cost)
                                                             : outcome(in_cost);
            return flow;
        }

        __device__ __forceinline__ void finish(const Group& group) const {
            if constexpr (Graph::SUMS) {
                double* const kept = parameter_sums_of(job, pair, strip);
#pragma unroll
                for (int p = 0; p < PARAMETERS; ++p) {
                    const double sum = group.sum(sums[p]);
                    if (kept && group.is_first()) kept[p] = sum;
                }
            }
        }

    private:
        struct Cell {
            int i, k;
            bool may_turn;  // as far as the compiler knows
            Index at, start;  // its places in the tables and in the list of starts, or -1
            bool is_closed;
            Total cost;
        };
        const SweepArguments& job;
        const NetworkArguments& tables;
        const Pair& pair;
        const Strip strip;
        const int n, m;
        using Choosing = Chooser<Graph::MINIMUM, Real, DUAL, Graph::SUMS>;
        Choosing chooser;
        Total parameters[PARAMETERS];
        int gates[K];
        double sums[PARAMETERS] = {};

        template <class Cost> __device__ __forceinline__ Cell cell_at(Place place, Cost given) const {
            const int i = place.row, j = strip.column + place.k;
            const int tail = Graph::REPORT == Report::MARKS ? job.free_tail : 0;
            const bool is_inside = i < pair.x_length + tail && j < pair.y_length + tail;
            Cell cell = {i, place.k, BANDED || place.may_be_last_row,
                         is_inside ? (pair.place * tables.rows + i) * tables.columns + j : -1, -1};
            if constexpr (Graph::template HAS<Gate::LISTED>) cell.start = tables.starts.find(i, j, n, m);
            // A band closes a cell with +inf, which no score may be.
            cell.is_closed = (BANDED || !Graph::MAXIMISES) && given == infinity<Cost>();
            const double cost = converted<double>(cell.is_closed ? 0 : given), skew = double(i - j) / n;
            const double tangent = Graph::TANGENT == Tangent::GIVEN  ? read(tables.cost_tangents, cell.at)
                                   : Graph::TANGENT == Tangent::SKEW ? skew * skew
                                                                     : cost;
            cell.cost = oriented(Totals::with(Graph::TANGENT == Tangent::MEAN_COST ? 0 : cost, tangent));
            return cell;
        }

        template <class Node>
        __device__ __forceinline__ Total choose(const Cell& cell, const Total* candidates, Number* taped) const {
            if constexpr (RECORDS_COLUMNS && Node::STARTS_WITH_TURN) {
                if (!cell.may_turn) return chooser.template least<Node::CHOICES - 1>(candidates + 1, taped);
                Number whole[Choosing::template RECORDED<Node::CHOICES>];
                const Total total = chooser.template least<Node::CHOICES>(candidates, whole);
                if (turns(cell)) column_records[cell.k].numbers[0] = whole[0];
#pragma unroll
                for (int n = 1; n < Choosing::template RECORDED<Node::CHOICES>; ++n) taped[n - 1] = whole[n];
                return total;
            } else return chooser.template least<Node::CHOICES>(candidates, taped);
        }

        template <class Node>
        __device__ __forceinline__ Number recall(const Cell& cell, const Number* taped, Number* shares) const {
            if constexpr (RECORDS_COLUMNS && Node::STARTS_WITH_TURN) {
                Number whole[Choosing::template RECORDED<Node::CHOICES>];
                whole[0] = turns(cell) ? column_records[cell.k].numbers[0] : Number(Choosing::FIRST_IS_CLOSED);
#pragma unroll
                for (int n = 1; n < Choosing::template RECORDED<Node::CHOICES>; ++n) whole[n] = taped[n - 1];
                return Choosing::template recall<Node::CHOICES>(whole, shares);
            } else return Choosing::template recall<Node::CHOICES>(taped, shares);
        }

        __device__ __forceinline__ bool turns(const Cell& cell) const {
            return cell.may_turn && cell.i == gates[cell.k];
        }

        template <class Edge> __device__ __forceinline__ bool is_open(const Cell& cell) const {
            return Edge::GATE == Gate::CORNER   ? cell.i == 0 && cell.k == 0 && strip.column == 0
                   : Edge::GATE == Gate::LISTED ? cell.start >= 0
                   : Edge::GATE == Gate::TURN   ? turns(cell)
                                                : Edge::GATE == Gate::ALWAYS || gates[cell.k];
        }

        template <class Edge> __device__ __forceinline__ Total weight(const Cell& cell) const {
            if constexpr (Edge::WEIGHT == Weight::PARAMETER) return parameters[Edge::SLOT];
            if constexpr (Edge::WEIGHT == Weight::LISTED) return cell.start < 0 ? 0 : tables.starts.weights[cell.start];
            const Index at = cell.at < 0 ? -1 : cell.at * tables.slots + Edge::SLOT;
            return Totals::with(read(tables.weights, at), read(tables.weight_tangents, at));
        }

        __device__ static double read(const void* table, Index at) {
            return table && at >= 0 ? __ldg(static_cast<const Real*>(table) + at) : 0;
        }
        __device__ Total& of_end(void* table, Index end) const {
            return static_cast<Total*>(table)[pair.place * tables.ends.count + end];
        }
        __device__ __forceinline__ void add_to_sum(int p, Number term) { sums[p] += converted<double>(outcome(term)); }
        __device__ void report(const Cell& cell, int slot, Number number) const {
            const Index at = Graph::REPORT == Report::MARKS ? cell.at : cell.at * tables.slots + slot;
            if (cell.at >= 0) static_cast<Real*>(tables.reports)[at] = outcome(number);
        }
    };

private:
    // Scores and gaps are minus costs and penalties.
    template <class T> __device__ static T oriented(T number) { return Graph::MAXIMISES ? -number : number; }

    template <class Edge, class T> __device__ __forceinline__ static T& by_source(T& up, T& left, T& diag, T& here) {
        return Edge::SOURCE == Source::UP     ? up
               : Edge::SOURCE == Source::LEFT ? left
               : Edge::SOURCE == Source::DIAG ? diag
                                              : here;
    }

    // Adding to -0 takes no instruction.
    __device__ __forceinline__ static Adjoint no_adjoint() {
        Adjoint adjoint;
#pragma unroll
        for (int node = 0; node < NODES; ++node) adjoint[node] = -0.f;
        return adjoint;
    }
};
