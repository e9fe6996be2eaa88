#include "sim/sim.h"
#include "unit/unit.h"

enum {
    USUAL_SEEDS = 30
};

/* SIM_SEED=n replays one seed with a trace. SIM_SEEDS=n runs that many. */
TEST(the_invariants_hold_under_random_faults)
{
    uint64_t first = 1, count = USUAL_SEEDS;
    struct sim totals = {.is_traced = text_to_uint(text_or_empty(getenv("SIM_SEED")), &first)};
    if (totals.is_traced) {
        sim_run(first, &totals);
        return;
    }
    text_to_uint(text_or_empty(getenv("SIM_SEEDS")), &count);
    for (uint64_t seed = first; seed < first + count; seed++)
        sim_run(seed, &totals);

    /* A world in which nothing happens would keep every invariant too. */
    assert_true(totals.counts.removals > count);
    assert_true(totals.counts.repairs > count);
    assert_true(totals.counts.restarts > count);
}
