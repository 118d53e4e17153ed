// Takes matches that do not overlap, best first, as far as that can be done without another sweep.
#include "../common/format.cuh"
#include "runtime.h"

enum Fate : signed char { OPEN, TAKEN, COVERED };

// Candidates are sorted by their ends. `order` has them by total, and `firsts` has the first that ends within each.
// A candidate that stays open may yet give a match, no better than its total, anywhere in what is free of its span.
// `claims` holds the least such total, and starts at +inf.
EXPORT void choose(Index count, const Index* order, const Index* firsts, const double* totals, double* claims,
                   Index* claim_firsts, Fate* fates) {
    Index latest = -1;
    for (Index rank = 0; rank < count; ++rank) {
        const Index candidate = order[rank];
        if (fates[candidate] != OPEN) continue;
        const double total = totals[candidate];
        Index first = firsts[candidate];
        // Or each of a long run of ties would search all the way back to the latest match.
        Index at = first <= latest && latest < candidate ? latest : candidate;
        bool is_claimed = false;
        while (at >= first && fates[at] == OPEN) {
            is_claimed |= claims[at] < total;
            at = (claims[at] < total ? claim_firsts[at] : at) - 1;
        }
        if (at < first && !is_claimed) {
            for (at = first; at < candidate; ++at) fates[at] = COVERED;
            fates[latest = candidate] = TAKEN;
            continue;
        }
        if (at >= first) first = at + 1;
        for (at = candidate; at >= first; --at) {
            if (claims[at] < __builtin_inf()) at = claim_firsts[at];
            else claims[at] = total, claim_firsts[at] = first;
        }
    }
}
