// The threads that share the strips of a SIMD batch. They take those in turn, each a few rows behind the last.
// A member has one counter, which only grows: its present visit, to a strip or a meeting, and its progress in that.
#pragma once
#include "job.h"

class Team {
public:
    static constexpr unsigned DONE = ~0u;
    const int member, members;

    // The start of the shared memory must be zeroed: two lines for each member.
    Team(const Job& job, Memory& memory, int member)
        : member(member), members(job.members), job(job), counters(memory.shared.take<Counter>(members)) {}

    bool leads() const { return member == 0; }
    bool takes(int strip) const { return strip % members == member; }
    bool is_halted() const { return *job.halt; }

    // All members count every visit, whoever makes it.
    void next_visit() { visit += 1ull << 32, seen = 0; }
    void publish(unsigned progress) const {
        __atomic_store_n(&counters[member].at, visit | progress, __ATOMIC_RELEASE);
    }

    // Until the visit before this one, to that strip, has got so far.
    INLINE void follow(int strip, unsigned progress) {
        const unsigned long long wanted = (visit - (1ull << 32)) | progress;
        if (members > 1 && seen < wanted) seen = wait(strip % members, wanted);
    }

    void meet() {
        next_visit();
        publish(DONE);
        for (int other = 0; other < members; ++other) wait(other, visit | DONE);
    }

private:
    struct Counter {
        unsigned long long at;
        char apart[2 * Arena::LINE - sizeof at];
    };
    static constexpr int SPINS = 1 << 17;  // about as long as a rest
    const Job& job;
    Counter* const counters;
    unsigned long long visit = 0, seen = 0;

    __attribute__((noinline)) unsigned long long wait(int other, unsigned long long wanted) const {
        for (Index spins = 0;; ++spins) {
            const unsigned long long at = __atomic_load_n(&counters[other].at, __ATOMIC_ACQUIRE);
            if (at >= wanted || is_halted()) return at;
            if (spins > SPINS) job.rest();
        }
    }
};
