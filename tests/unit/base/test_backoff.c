#include "base/backoff.h"

#include "unit/unit.h"

TEST(a_pause_doubles_up_to_the_longest)
{
    assert_int_equal(backoff(SECOND, 0, MINUTE), SECOND);
    assert_int_equal(backoff(SECOND, 5, MINUTE), 32 * SECOND);
    assert_int_equal(backoff(SECOND, 6, MINUTE), MINUTE);
    assert_int_equal(backoff(SECOND, UINT32_MAX, MINUTE), MINUTE);
}
