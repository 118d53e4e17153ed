// How the edge of a lane's columns reaches its neighbour: within a vector by a shift, and between strips by a seam.
// A seam's row holds each field of a T for the lanes of one position. Rows are written in rising order, with whole
// vectors whose excess the next field or row overwrites. Loads have such an excess too, which is padded for.
#pragma once
#include "simd_batch.h"

enum Direction { BACKWARD = -1, FORWARD = 1 };

template <class T, Direction DIRECTION> class Seams {
public:
    // With `keeps_all`, they are the checkpoints from which a strip is swept again.
    Seams(const Job& job, Memory& memory, bool keeps_all)
        : pairs(job.pairs_at_once()), lag(job.lag()), row_bytes(sizeof(T) / job.group),
          seam_bytes(job.height * row_bytes + sizeof(T)),
          count(min(job.strips - 1, keeps_all ? job.strips : job.members + 1)),
          seams(memory.shared.take<char>(count * seam_bytes + sizeof(T)) + sizeof(T)),
          waiting(memory.own.take<T>(lag + 2) + 1) {
        Each<int> lane;
        for (int number = 0; number < LANES; ++number) lanes_of(lane)[number] = number;
        is_outermost = DIRECTION == FORWARD ? lane < pairs : lane >= LANES - pairs;
    }

    // The seam between a strip and the next.
    char* after(int strip) const { return seams + strip % max(count, 1) * seam_bytes; }
    char* row(char* seam, int number) const { return seam + number * row_bytes; }

    void open(const T& nothing) const {
        for (int slot = 0; slot < lag; ++slot) waiting[slot] = nothing;
    }

    // What each lane's neighbour gave for the same row. The outermost take a seam's row, or else `outside`.
    INLINE T take(int step, const char* seam_row, const T& outside) const {
        T taken;
        const Index shift = DIRECTION * pairs, early = DIRECTION == FORWARD ? 0 : LANES - pairs;
        const Flag outermost = is_outermost;
        for_fields(taken, waiting[step & (lag - 1)], [&]<class Field>(Field& field, const Field& given) INLINE {
            field = load<Field>(lanes_of(given) - shift);
            if (!seam_row) return;
            field = where(outermost, load<Field>(seam_row - early * sizeof(Scalar<Field>)), field);
            seam_row += pairs * sizeof(Scalar<Field>);
        });
        return seam_row ? taken : where(outermost, outside, taken);
    }

    INLINE void give(int step, const T& edge, char* seam_row) const {
        T& given = waiting[step & (lag - 1)] = edge;
        if (!seam_row) return;
        for_fields(given, given, [&]<class Field>(Field& field, const Field&) INLINE {
            store(seam_row, load<Field>(lanes_of(field) + (DIRECTION == FORWARD ? LANES - pairs : 0)));
            seam_row += pairs * sizeof(Scalar<Field>);
        });
    }

private:
    const int pairs, lag;
    const Index row_bytes, seam_bytes, count;
    char* const seams;
    T* const waiting;  // for `lag` steps
    Flag is_outermost;
};
