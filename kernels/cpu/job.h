// What a sweep is told, and the memory that it works in.
// cudtw/_engine/cpu/arguments.py mirrors the argument structs. Each field takes 8 bytes, so none is padded.
#pragma once
#include "../common/arguments.cuh"

// What the forward pass is for, besides the values.
enum Task { VALUES, PREFIXES, PREFIX_TABLE, ENDS, LEAST_END, TABLE, UNLESS_FAR, PATHS, GRADIENTS };

struct Side {
    const void* points;    // (points, channels)
    const Index* starts;   // each series' first point
    const Index* lengths;  // not positive for a series that cannot be used
    const Index* series;   // those that this call takes, or null for all in their order
    Index count, longest;  // of those
    void* gradient;        // (points, channels), zeroed, or null
    const Index* gradient_starts;  // for each pair
};

struct Job : Request {
    Side x, y;
    const Index* selected;  // the numbers of the pairs, or null for all
    Index row_places;       // of all pairs' results
    Index mirrors;          // whether a result also goes to the other triangle

    Index group;            // the lanes that share a pair
    Index columns;          // the most that a lane takes
    Index height, strips;   // the most rows of a strip, and the most strips of a pair
    Index recomputes;       // whether a thread's tape holds one strip alone
    Index members;          // the threads of a team
    Index* tickets;         // a zeroed counter
    const volatile Index* halt;  // another thread may set this, and the work is then abandoned
    void (*rest)();         // gives the core away for a moment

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
