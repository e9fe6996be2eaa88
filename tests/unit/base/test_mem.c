#include "base/mem.h"
#include "unit/unit.h"

TEST(min_and_max_evaluate_each_argument_once)
{
    int low = 1, high = 5;
    assert_int_equal(MIN(low++, high++), 1);
    assert_int_equal(MAX(MIN(low++, 9), MAX(high++, 0)), 6);
    assert_int_equal(low, 3);
    assert_int_equal(high, 7);
}
