#include "lifecycle/breaker.h"
#include "unit/unit.h"

/* Repairs the field every `gap`, as far as it is allowed, and returns how many were made. */
static int repair_for(struct breaker *breaker, nanos from, nanos duration, nanos gap)
{
    int repairs = 0;
    for (nanos now = from; now < from + duration; now += gap)
        if (breaker_admit(breaker, "Tags", now) == now) {
            breaker_count(breaker, "Tags", now);
            repairs++;
        }
    return repairs;
}

TEST(the_fifth_repair_in_a_minute_waits_and_the_pauses_grow)
{
    AUTO(breaker_reset) struct breaker breaker = {0};
    assert_int_equal(repair_for(&breaker, SECOND, 30 * SECOND, 2 * SECOND), 4);
    assert_int_equal(breaker_admit(&breaker, "Port", 31 * SECOND), 31 * SECOND);
    assert_int_equal(repair_for(&breaker, 31 * SECOND, HOUR, 2 * SECOND), 9);
}

TEST(rare_repairs_never_wait_and_a_repair_that_holds_closes_it)
{
    AUTO(breaker_reset) struct breaker breaker = {0};
    assert_int_equal(repair_for(&breaker, SECOND, 10 * MINUTE, 20 * SECOND), 30);
    assert_int_equal(repair_for(&breaker, HOUR, 20 * SECOND, SECOND), 4);
    assert_int_equal(repair_for(&breaker, 2 * HOUR, 20 * SECOND, SECOND), 4);
}
