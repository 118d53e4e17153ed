// A number with about the digits of a double, for a rule that is faster in float.
#pragma once

struct TwoFloats {
    float high, low;

    TwoFloats() = default;
    __device__ TwoFloats(float number) : high(number), low(0) {}
    __device__ operator double() const { return double(high) + low; }
};
