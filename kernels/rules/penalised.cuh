// A rule whose steps up and left each cost a penalty more.
#pragma once
#include "rule.cuh"

template <class Rule> struct Penalised : Rule {
    using State = typename Rule::State;
    const typename Rule::Surcharge surcharge;
    const bool is_usable;

    __device__ explicit Penalised(Parameters parameters)
        : Rule(parameters), surcharge(Rule::surcharge_of(parameters.penalty)),
          is_usable(is_finite(parameters.penalty)) {}
    __device__ Each<double> value(State last) const {
        return where(is_usable, Rule::value(last), not_a_number<double>());
    }

    template <class... Rest> __device__ State step(State up, State left, State diag, Rest&&... rest) const {
        return Rule::step(Rule::charged(up, surcharge), Rule::charged(left, surcharge), diag, rest...);
    }
};
