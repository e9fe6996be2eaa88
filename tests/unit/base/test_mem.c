#include "base/mem.h"
#include "base/spare_blocks.h"
#include "unit/unit.h"

#include <string.h>

TEST(min_and_max_evaluate_each_argument_once)
{
    int low = 1, high = 5;
    assert_int_equal(MIN(low++, high++), 1);
    assert_int_equal(MAX(MIN(low++, 9), MAX(high++, 0)), 6);
    assert_int_equal(low, 3);
    assert_int_equal(high, 7);
}

TEST(a_freed_block_is_used_again_only_for_what_fits_in_it)
{
    spare_blocks_start();
    char *block = mem_alloc(1, 40);
    memset(block, 'x', 40);
    mem_free(block);
    AUTO(free_text) char *larger = mem_alloc(1, 41);
    assert_ptr_not_equal(larger, block);
    AUTO(free_text) char *again = mem_alloc(1, 25);
    assert_ptr_equal(again, block);
    assert_memory_equal(again, (char[25]){0}, 25);
    spare_blocks_stop();
}

TEST(no_more_blocks_of_a_size_are_kept_than_were_asked_for)
{
    spare_blocks_start();
    assert_null(spare_block_take(40));
    assert_true(spare_block_keep(malloc(40)));
    void *unasked = malloc(40);
    assert_false(spare_block_keep(unasked));
    free(unasked);
    spare_blocks_stop();
}

TEST(spare_blocks_are_bounded_and_given_back)
{
    enum {
        SIZE = 1000
    };
    spare_blocks_start();
    for (int i = 0; i < 2 * SPARE_BYTES_MAX / SIZE; i++)
        assert_null(spare_block_take(SIZE));
    size_t kept = 0;
    void *block;
    while (kept <= SPARE_BYTES_MAX / SIZE && spare_block_keep(block = malloc(SIZE)))
        kept++;
    assert_int_equal(kept, SPARE_BYTES_MAX / SIZE);
    free(block);
    spare_blocks_flush();
    assert_null(spare_block_take(SIZE));
    spare_blocks_stop();
}
