// What a sweep is told, and the memory that it works in.
// cudtw/_engine/cpu/arguments.py mirrors the argument structs. Each field takes 8 bytes, so none is padded.
#pragma once
#include "../common/arguments.cuh"

// What the forward pass is for, besides the values.
enum Task { VALUES, PREFIXES, ENDS, PATHS, GRADIENTS };

struct Side {
    const void* points;    // (points, channels)
    const Index* starts;   // each series' first point
    const Index* lengths;  // not positive for a series that cannot be used
    const Index* series;   // those that this call takes, or null for all in their order
    Index count, longest;  // of those
    void* gradient;        // (points, channels), zeroed, or null
    const Index* gradient_starts;  // for each pair
};

struct Job {
    Side x, y;
    Index channels;
    Layout layout;
    Index pair_count;
    const Index* selected;  // the numbers of those pairs, or null for all
    Index row_places;       // of all pairs' results
    Index mirrors;          // whether a result also goes to the other triangle
    Parameters parameters;
    double cost_scale, cost_gain;
    Index row_order, column_order;  // of dyadic refinement
    Index free_tail;
    Index radius;  // negative for no Sakoe-Chiba band
    double slope;  // 0 for no Itakura band
    Index margin;  // rows that are swept on both sides of the band

    Index group;            // the lanes that share a pair
    Index columns;          // the most that a lane takes
    Index height, strips;   // the most rows of a strip, and the most strips of a pair
    Index recomputes;       // whether a thread's tape holds one strip alone
    Index members;          // the threads of a team
    Index* tickets;         // a zeroed counter
    const volatile Index* halt;  // another thread may set this, and the work is then abandoned
    void (*rest)();         // gives the core away for a moment

    void* values;  // (pairs, value_count); a pair's own value is its last
    Index value_count, reports_levels, values_are_double;
    const void* weights;     // of each pair's derivatives, or null for 1
    double* parameter_sums;  // (pairs, parameter_count), zeroed, or null
    Index parameter_count;
    void* alignment;  // (pairs, alignment_rows, alignment_columns), zeroed, or null
    Index alignment_rows, alignment_columns;
    Index x_reach, y_reach;  // how far from the last cell the reported ends lie, at most
    Cursor* cursors;         // for each pair
    Span* spans;             // zeroed
    const Index* span_starts;
    NetworkArguments network;

    bool has_band() const { return radius >= 0 || slope > 0; }
    int pairs_at_once() const { return LANES / group; }
    // A lane is this many rows behind its left neighbour, so that all lanes enter a refined segment together.
    int lag() const { return group > 1 ? 1 << row_order : 1; }
    Index most_steps() const { return height + (group - 1) * lag(); }
};

// Hands out a workspace in aligned pieces. Without one it only adds up their sizes.
struct Arena {
    static constexpr Index LINE = 64;
    const __UINTPTR_TYPE__ start;
    Index used = 0;

    explicit Arena(void* memory = nullptr) : start(reinterpret_cast<__UINTPTR_TYPE__>(memory)) {}
    template <class T> T* take(Index count) {
        T* const piece = reinterpret_cast<T*>(start + used);
        used += (count * sizeof(T) + LINE - 1) / LINE * LINE;
        return piece;
    }
};

struct Memory {
    Arena shared, own;  // by a team, and a thread's
};

template <class T> INLINE inline void clear(T* values, Index count) {
    for (Index at = 0; at < count; ++at) values[at] = T{};
}
